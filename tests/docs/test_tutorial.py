"""Follow docs/tutorial.md as a reader would: run its blocks in order, in a scratch copy of the project's folder."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
ADDRESS = "http://127.0.0.1:8000"
TIMEOUT_S = 300

START = "Before you start"
SWAP = "1. Make your first swap"
PHOTOGRAPH = "2. Edit your own photograph"
FOLDER = "3. Train on your own folder"
REQUEST = "4. Send your first request"
# How each block begins. A new block needs an entry here, and a check of its result in its section's test.
KNOWN_BLOCKS = {
    START: ["make run", "source .venv/bin/activate"],
    SWAP: ["slotpaint replace samples/1.png"],
    PHOTOGRAPH: ["slotpaint replace me.jpg"],
    FOLDER: ["slotpaint compose", "slotpaint train"],
    REQUEST: ["curl", "import base64"],
}
# Besides the server's address and the reader's two photographs, this is all that differs from the tutorial.
SUBSTITUTIONS = {
    "make run": "make --assume-old=.venv/.installed run ARGS='--port 0 --no-browser'",
    "--count 200": "--count 52",
    "--minutes 3": "--minutes 0.001",
}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux is sure to take XDG_DATA_HOME")


def blocks_by_section():
    """Each section's fenced blocks, as (language, code)."""
    sections = {}
    heading = None
    for match in re.finditer(r"^## ([^\n]*)|^ *(```|~~~)([^\n]*)\n(.*?)^ *\2$", TUTORIAL, re.M | re.S):
        if match[1]:
            heading = match[1]
        else:
            sections.setdefault(heading, []).append((match[3], match[4]))
    return sections


def known_blocks(section):
    blocks = blocks_by_section()[section]
    assert len(blocks) == len(KNOWN_BLOCKS[section]), f"{section!r} has gained or lost a block"
    for (language, code), start in zip(blocks, KNOWN_BLOCKS[section], strict=True):
        assert language in ("sh", "python") and code.startswith(start), f"this block is unknown:\n{code}"
    return blocks


class Reader:
    """A terminal, which keeps its folder and its environment from one block to the next."""

    def __init__(self, project):
        self.project = self.folder = project
        self.address = None
        self._saved_environment = project / "environment"
        self.environment = os.environ | {
            "XDG_DATA_HOME": str(project / "data"),
            "SLOTPAINT_PORTRAITS": str(project / "no-portraits"),
            "OMP_NUM_THREADS": "1",
            "no_proxy": "127.0.0.1",
        }

    def adapt(self, code):
        for written, used in SUBSTITUTIONS.items():
            code = code.replace(written, used)
        return code.replace(ADDRESS, self.address) if self.address else code

    def run(self, language, code):
        """Returns what the block printed."""
        code = self.adapt(code)
        if language == "python":
            (self.folder / "swap.py").write_text(code)
            code = "python swap.py\n"
        command = ["bash", "-e", "-o", "pipefail", "-c", f'{code}env -0 > "$0"', self._saved_environment]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=TIMEOUT_S
        )
        assert done.returncode == 0, f"{code}{done.stdout}{done.stderr}"
        self.environment = dict(pair.split("=", 1) for pair in self._saved_environment.read_text().split("\0")[:-1])
        self.folder = Path(self.environment["PWD"])
        return done.stdout + done.stderr

    def follow(self, section):
        return "".join(self.run(*block) for block in known_blocks(section))

    def pixels(self, name):
        return np.asarray(Image.open(self.folder / name).convert("RGB")).astype(int)

    def ask(self, method, path, body=None):
        reply = httpx.request(method, self.address + path, json=body, timeout=TIMEOUT_S, trust_env=False)
        return reply.raise_for_status().json()


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """The reader's second terminal, with the server running in the first."""
    project = tmp_path_factory.mktemp("tutorial")
    (project / ".venv").symlink_to(sys.prefix)
    (project / "no-portraits").mkdir()
    shutil.copy(ROOT / "Makefile", project)
    shutil.copytree(ROOT / "checkpoints/avatars/samples", project / "checkpoints/avatars/samples")
    reader = Reader(project)
    (_, serve), prepare = known_blocks(START)

    command = ["bash", "-c", reader.adapt(serve)]
    with subprocess.Popen(
        command, cwd=project, env=reader.environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            announced = (re.match(r"Slotpaint is at (\S+)", line) for line in server.stdout)
            found = next(filter(None, announced), None)
            assert found, "the server never gave its address"
            reader.address = found[1]
            reader.run(*prepare)
            yield reader
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)


def region(pixels, left, top, right, bottom):
    """The bounds are fractions of the picture."""
    height, width = pixels.shape[:2]
    return pixels[int(top * height) : int(bottom * height), int(left * width) : int(right * width)]


def assert_only_the_hair_changed(before, after, above_the_brow, nose):
    assert before.shape == after.shape
    changed = np.abs(before - after).max(-1) > 24
    assert region(changed, *above_the_brow).mean() > 0.2
    assert not region(changed, *nose).any()
    assert (before == after).all(-1).mean() > 0.4


def test_every_block_is_known():
    assert list(blocks_by_section()) == list(KNOWN_BLOCKS)
    code = "".join(code for section in KNOWN_BLOCKS for _, code in known_blocks(section))
    assert all(code.count(written) == 1 for written in SUBSTITUTIONS)


def test_first_swap(reader):
    printed = reader.follow(SWAP)
    assert f"`{printed.strip()}`" in TUTORIAL

    before, donor, after = map(reader.pixels, ["samples/1.png", "samples/6.png", "swapped.png"])
    assert_only_the_hair_changed(before, after, (0.3, 0.05, 0.7, 0.25), (0.45, 0.45, 0.55, 0.55))
    crown = (0.45, 0.11, 0.55, 0.15)
    assert np.abs(region(after, *crown) - region(donor, *crown)).mean() < 12


def test_own_photograph(portraits, reader):
    shutil.copy(portraits / "male-10.jpg", reader.folder / "me.jpg")
    shutil.copy(portraits / "female-10.jpg", reader.folder / "friend.jpg")
    reader.follow(PHOTOGRAPH)

    before, after = map(reader.pixels, ["me.jpg", "new-look.png"])
    assert_only_the_hair_changed(before, after, (0.2, 0.0, 0.8, 0.25), (0.45, 0.5, 0.55, 0.6))


def test_own_folder(reader, kit):
    printed = reader.follow(FOLDER)
    pictures = sorted((reader.folder / "cartoons").glob("*.png"))
    assert len(pictures) == 52
    assert re.search(r"Found \d parts that the pictures have in common\.", printed)
    assert Path(re.search(r"(\S+samples\.png)", printed)[1]).is_file()

    # The server has been running since before the model existed.
    assert "my-cartoons" in [model["name"] for model in reader.ask("GET", "/models")["models"]]
    concepts = reader.ask("GET", "/models/my-cartoons/concepts")["concepts"]
    # So short a run learns too little for its parts, or its drawings, to be checked.
    picture = Image.open(pictures[0])
    part = {"concept": concepts[0]["name"]}
    swap = {"model": "my-cartoons", "image": kit.base64(picture), "target": part, "replacement": part}
    assert kit.decoded(reader.ask("POST", "/replace_slot", swap)["image"]).size == picture.size


def test_first_request(reader):
    printed = reader.follow(REQUEST)
    assert f"`{printed.strip()}`" in TUTORIAL

    before, after = map(reader.pixels, ["composed.png", "restyled.png"])
    assert_only_the_hair_changed(before, after, (0.3, 0.05, 0.7, 0.25), (0.45, 0.45, 0.55, 0.55))


def test_the_readmes_request(reader):
    [command] = re.findall(r"^```sh\n(curl .*?)^```$", (ROOT / "README.md").read_text("utf-8"), re.M | re.S)
    project = reader.project
    reader.run("sh", f"(cd '{project}'\n{command})\n")

    before, after = (reader.pixels(project / name) for name in ["checkpoints/avatars/samples/1.png", "swapped.png"])
    assert_only_the_hair_changed(before, after, (0.3, 0.05, 0.7, 0.25), (0.45, 0.45, 0.55, 0.55))
