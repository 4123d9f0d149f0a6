"""A real server, a real browser, and a fresh browser profile for each test."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from slotpaint.folders import SHIPPED
from tests.browser.editor import TIMEOUT_S, Editor

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
    "--no-pings",
]
DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
POLICY = re.compile("Content.Security.Policy")

SEEDED = "{ let state = 1; Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647; }"


@contextmanager
def serving(folder, *flags, **settings):
    """A client of a `slotpaint serve` that keeps its data in `folder`, with those flags and environment variables."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "slotpaint", "serve", "--no-browser", "--port", str(port), *flags]
    log, env = folder / "log.txt", os.environ | settings
    with log.open("w") as output:
        server = subprocess.Popen([*command, "--data-dir", folder / "data"], stdout=output, stderr=output, env=env)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=TIMEOUT_S, trust_env=False) as client:
            deadline = time.monotonic() + 4 * TIMEOUT_S
            while not _is_ready(client):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield client
    finally:
        server.terminate()
        server.wait()


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """The usual server. The user's one model, `twin`, is `avatars` with no completer."""
    folder = tmp_path_factory.mktemp("server")
    shutil.copytree(SHIPPED / "avatars", folder / "data/models/twin", ignore=shutil.ignore_patterns("completer.*"))
    (folder / "portraits").mkdir()
    # The other tests would leave a job of the lowest priority no processor.
    with serving(folder, SLOTPAINT_PORTRAITS=str(folder / "portraits"), SLOTPAINT_JOB_NICENESS="0") as client:
        yield client


@pytest.fixture(scope="session")
def serve():
    """For a module that needs a server of its own as its `api`."""
    return serving


@pytest.fixture(scope="session")
def photo(portraits):
    """Gives the file of a portrait, by its name."""
    return lambda name: (portraits / name).read_bytes()


def _is_ready(client):
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def driver():
    """Playwright holds the thread's event loop while it is open, so it must close before other tests run."""
    expect.set_options(timeout=TIMEOUT_S * 1000)
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(driver):
    path = os.environ.get("SLOTPAINT_CHROMIUM") or shutil.which("chromium")
    with driver.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS) as chromium:
        yield chromium


@pytest.fixture(scope="module")
def downloads():
    """The folder to look for downloads in, for a browser that does not report them."""
    return None


@pytest.fixture
def new_editor(browser, api, downloads):
    """Makes an editor that has not loaded yet. A script error, or a breach of the CSP, fails the test."""
    contexts, faults = [], []

    def watch(page):
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: POLICY.search(line.text) and faults.append(line.text))

    def make(phone=False, **options):
        if browser.browser_type.name == "chromium":
            options = {"permissions": ["clipboard-read", "clipboard-write"], "reduced_motion": "reduce"} | options
        context = browser.new_context(base_url=str(api.base_url), **(PHONE if phone else DESKTOP) | options)
        contexts.append(context)
        context.add_init_script(SEEDED)
        context.on("page", watch)
        return Editor(context.new_page(), api, downloads)

    yield make
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def editor(new_editor):
    return new_editor().load()


@pytest.fixture
def phone(new_editor):
    return new_editor(phone=True).load()
