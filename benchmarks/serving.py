"""What the scripts share: subcommands, avatars that no model has seen, a real server and a real browser."""

import argparse
import base64
import inspect
import io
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
from typing import get_args

import httpx
import psutil
from playwright.sync_api import sync_playwright

from slotpaint.training.synthetic import avatars


def _argument(parameter):
    """Return argparse's options for a parameter. Its annotation is a type, or a collection of choices."""
    kind, default = next(iter(get_args(parameter.annotation)), parameter.annotation), parameter.default
    if kind is parameter.empty:
        options = {"type": int if isinstance(default, int) else str}
    else:
        options = {"type": kind} if isinstance(kind, type) else {"help": f"one of {', '.join(kind)}"}
    if parameter.kind == parameter.VAR_POSITIONAL:
        return options | {"nargs": "+" if kind is Path else "*"}
    if default is parameter.empty:
        return options | ({} if "type" in options else {"choices": kind})
    if default is False:
        return {"action": "store_true"}
    return options | {
        "default": default,
        "help": "default: %(default)s",
        "nargs": "+" if type(default) is tuple else None,
    }


def subcommands(description, *functions):
    """Run the function that the command line names. Its keyword-only parameters are flags."""
    parser = argparse.ArgumentParser(description=description)
    commands = parser.add_subparsers(dest="command", required=True)
    for function in functions:
        about = inspect.getdoc(function)
        command = commands.add_parser(function.__name__, help=about.partition("\n")[0], description=about)
        command.set_defaults(function=function)
        for name, parameter in inspect.signature(function).parameters.items():
            is_flag = parameter.kind == parameter.KEYWORD_ONLY
            command.add_argument(f"--{name.replace('_', '-')}" if is_flag else name, **_argument(parameter))
    given = vars(parser.parse_args())
    call = inspect.signature(function := given["function"]).bind_partial()
    call.arguments.update({name: given[name] for name in call.signature.parameters})
    function(*call.args, **call.kwargs)


def encoded(picture, format="JPEG", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return base64.b64encode(file.getvalue()).decode()


def whole_avatar(rng):
    """The options of each part, none of them absent."""
    while True:
        parts = {part: avatars.draw_part(part, rng) for part in avatars.PARTS}
        if all(parts[part] != avatars.ABSENT[part] for part in avatars.PARTS[1:]):
            return parts


def rendered(parts, size):
    return avatars.render({key: value for options in parts.values() for key, value in options.items()}, size)


@contextmanager
def server(*flags, env=None, program=("-m", "slotpaint")):
    """Gives its URL, its process, and the seconds until `/health` answered."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as data_dir, httpx.Client() as client:
        words = ["serve", "--port", str(port), "--no-browser", "--data-dir", data_dir, *flags]
        start = time.monotonic()
        url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-P", *program, *words]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env) as process:
            try:
                while process.poll() is None:
                    with suppress(httpx.TransportError):
                        client.get(f"{url}/health", timeout=60).raise_for_status()
                        break
                    time.sleep(0.05)
                yield url, process, time.monotonic() - start
            finally:
                process.terminate()


def family(process):
    """A process and its children, such as FAISS's."""
    parent = psutil.Process(None if process == "self" else process)
    return [parent, *parent.children()]


def megabytes(process="self", kind="VmHWM"):
    """VmHWM is the peak of resident memory, and VmRSS is its size now. Children count too. Linux only."""
    statuses = "".join(Path(f"/proc/{member.pid}/status").read_text() for member in family(process))
    return sum(map(int, re.findall(rf"{kind}:\s+(\d+)", statuses))) / 1024


def reset_peak(process):
    for member in family(process):
        Path(f"/proc/{member.pid}/clear_refs").write_text("5")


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
