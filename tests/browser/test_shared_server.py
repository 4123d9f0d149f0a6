"""The editor of a server that others use: it has a token, is read-only, and may be behind a real nginx."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn
from PIL import Image
from playwright.sync_api import expect

import slotpaint
from slotpaint.folders import SHIPPED
from slotpaint.server.access import Access
from slotpaint.server.app import create_app

TOKEN = "a-long-secret"
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
MANUAL = Path(__file__).parents[2] / "docs" / "serving.md"


@contextmanager
def nginx(folder, location):
    """Gives the address of an nginx with this one `location`."""
    if NGINX is None:
        pytest.skip("nginx is not installed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {}\n"
        f"http {{ access_log off; {temporary} server {{ listen {address}; {location} }} }}"
    )
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            # It writes this file once it listens.
            while not (folder / "pid").exists():
                assert process.poll() is None
                time.sleep(0.01)
            yield f"http://{address}"
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A thread is quicker to start than `slotpaint serve`. Requests wait at the socket until it is ready."""
    (broken := (data := tmp_path_factory.mktemp("data")) / "models" / "<b>").mkdir(parents=True)
    (broken / "settings.json").write_text("{")
    app = create_app(data, "cpu", access=Access(TOKEN, read_only=True, root_path="/paint"))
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


@pytest.fixture
def site(api, tmp_path):
    """It strips the sub-path and hides the host. As over plain HTTP to another machine, no Sec-Fetch-Site arrives."""
    if NGINX is None:
        yield str(api.base_url)
        return
    location = f'location /paint/ {{ proxy_pass {api.base_url}/; proxy_set_header Sec-Fetch-Site ""; }}'
    with nginx(tmp_path, location) as address:
        yield address


def test_the_manuals_nginx_serves_programs(api, tmp_path):
    [location] = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text("utf-8"), re.S)
    with (
        nginx(tmp_path, location.replace("http://127.0.0.1:8000", str(api.base_url))) as address,
        httpx.Client(base_url=address, headers={"Origin": address}, timeout=60, trust_env=False) as client,
    ):
        assert client.get(f"/paint/docs?token={TOKEN}", follow_redirects=True).url.path == "/paint/docs"
        assert client.get("/paint/openapi.json").json()["servers"] == [{"url": "/paint"}]
        [tile] = client.post("/paint/similar", json={"slot": {"concept": "hair"}, "k": 1}).json()["slots"]
        assert client.get(tile["thumbnail"]).headers["Content-Type"] == "image/png"
        assert client.patch("/paint/models/avatars/concepts/hair", json={"label": "Wigs"}).status_code == 403
        assert client.post("/paint/compose", content=bytes(2**21)).status_code == 415


def test_a_notebooks_editor_works_through_a_hubs_proxy(new_editor, tmp_path, monkeypatch, kit):
    monkeypatch.setenv("JUPYTERHUB_SERVICE_PREFIX", "/user/me%40home/")
    sample = SHIPPED / "avatars" / "samples" / "6.png"
    with slotpaint.edit(sample, data_dir=tmp_path, device="cpu") as cell:
        port = cell.url.split("/")[4]
        kernel = f"http://127.0.0.1:{port}"
        location = f"location /user/me@home/proxy/{port}/ {{ proxy_pass {kernel}/; proxy_set_header Host hub.test; }}"
        with nginx(tmp_path, location) as address:
            editor = new_editor()
            with editor.page.expect_response("**/request"):
                editor.page.goto(address + cell.url)
            expect(editor.page.locator("#file-name")).to_have_text(sample.name)
            assert kit.psnr(cell.picture(), Image.open(sample)) > 40
            editor.page.close()
        assert httpx.get(f"{kernel}/models", trust_env=False).status_code == 404


def test_a_visitor_gives_the_token_sees_that_nothing_is_kept_and_copies_code_that_works(new_editor, site, tmp_path):
    editor = new_editor()
    page = editor.page
    failed = []
    page.on("response", lambda reply: reply.status in (403, 404) and failed.append(reply.url))
    page.goto(f"{site}/paint/?model=shapes")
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

    editor.button("1 set aside").click()
    expect(page.locator("dialog[open] textarea")).to_have_value(re.compile("“<b>”: .*settings.json is damaged"))
    page.keyboard.press("Escape")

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
    assert failed == []
