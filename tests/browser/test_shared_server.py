"""The editor of a server that others use: it has a token, and is read-only."""

import os
import shutil
import socket
import subprocess
import sys
import threading

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect

from slotpaint.server.access import Access
from slotpaint.server.app import create_app

TOKEN = "a-long-secret"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A thread is quicker to start than `slotpaint serve`. Requests wait at the socket until it is ready."""
    app = create_app(tmp_path_factory.mktemp("data"), "cpu", access=Access(TOKEN, read_only=True))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                client.get("/health").raise_for_status()
                yield client
        finally:
            server.should_exit = True
            thread.join()


def test_a_visitor_gives_the_token_sees_that_nothing_is_kept_and_copies_code_that_works(new_editor, tmp_path):
    editor = new_editor()
    page = editor.page
    page.goto("/?model=shapes")
    for token in ("a-wrong-guess", TOKEN):
        page.get_by_label("Token").fill(token)
        editor.button("Continue").click()
        if token != TOKEN:
            expect(editor.error).to_contain_text("not this server")
    expect(editor.tiles("object").first).to_be_visible()
    expect(editor.card("object")).to_be_visible()

    expect(page.locator(".bar")).to_contain_text("Read-only")
    for name in ("Save this prompt", "Keep Object in the library", "Rename this concept", "New model"):
        expect(editor.button(name)).to_have_count(0)

    for language, interpreter in {"Python": sys.executable, "curl": shutil.which("curl") and "sh"}.items():
        editor.button("Settings and code").click()
        editor.button(f"Copy as {language}").click()
        expect(page.locator("#news")).to_contain_text(f"Copied as {language}. It reads the token")
        code = page.evaluate("navigator.clipboard.readText()")
        assert TOKEN not in code
        if interpreter:
            (folder := tmp_path / language).mkdir()
            env = os.environ | {"no_proxy": "127.0.0.1", "SLOTPAINT_TOKEN": TOKEN}
            subprocess.run([interpreter], input=code.encode(), cwd=folder, env=env, check=True)
            assert editor.pixels((folder / "slotpaint.png").read_bytes()).shape == editor.pixels(editor.shown()).shape
