"""A real server and a real browser, for the scripts that need them."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from playwright.sync_api import sync_playwright


@contextmanager
def server(*flags):
    """Gives its URL, its process, and the seconds until `/health` answered."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as data_dir, httpx.Client() as client:
        words = ["serve", "--port", str(port), "--no-browser", "--data-dir", data_dir, *flags]
        start = time.monotonic()
        url = f"http://127.0.0.1:{port}"
        with subprocess.Popen([sys.executable, "-m", "slotpaint", *words], stdout=subprocess.DEVNULL) as process:
            try:
                while process.poll() is None:
                    with suppress(httpx.TransportError):
                        client.get(f"{url}/health").raise_for_status()
                        break
                    time.sleep(0.05)
                yield url, process, time.monotonic() - start
            finally:
                process.terminate()


def megabytes(process="self", kind="VmHWM"):
    """VmHWM is the peak of resident memory, and VmRSS is its size now. Linux only."""
    return int(re.search(rf"{kind}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024


@contextmanager
def editor(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=os.getenv("SLOTPAINT_CHROMIUM") or shutil.which("chromium")
        )
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(url)
        page.locator("[data-slot-id]").first.wait_for()
        page.wait_for_load_state("networkidle")
        yield page


def drag_onto_picture(page, tile, milliseconds=0):
    page.locator("[data-slot-id]").nth(tile).hover()
    page.mouse.down()
    box = page.locator("#picture").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.wait_for_timeout(milliseconds)
    page.mouse.up()
