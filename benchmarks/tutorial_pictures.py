"""Make the tutorial's pictures by following it: python benchmarks/tutorial_pictures.py [--no-training]

The commands are read from docs/tutorial.md. Training takes its three minutes, on one thread as the tutorial says.
No photograph is shown or downloaded, because the library of `portraits` is pointed at an empty folder.
"""

import argparse
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw
from playwright.sync_api import expect
from serving import drag_onto_picture, editor, server

ROOT = Path(__file__).parents[1]
BLOCKS = re.findall(r"^```(sh|python)\n(.*?)^```$", (ROOT / "docs" / "tutorial.md").read_text("utf-8"), re.M | re.S)
VIEWPORT = {"width": 1366, "height": 768}
SIDE = 256
GAP = 12
CAPTION = 32
HAIR_TILE = 7


def save(picture, name):
    path = ROOT / "docs" / "images" / f"tutorial-{name}.webp"
    picture.convert("RGB").save(path, quality=85, method=6)
    print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")


def follow(start, folder, url=""):
    """Run the tutorial's one block that starts with these words."""
    [(language, code)] = [(language, code) for language, code in BLOCKS if code.startswith(start)]
    program = sys.executable if language == "python" else "bash"
    subprocess.run([program, "-c", code.replace("http://127.0.0.1:8000", url)], cwd=folder, check=True)


def side_by_side(folder, *names):
    sheet = Image.new("RGB", (len(names) * (SIDE + GAP) + GAP, GAP + SIDE + CAPTION), "white")
    for number, name in enumerate(names):
        left = GAP + number * (SIDE + GAP)
        sheet.paste(Image.open(folder / name).resize((SIDE, SIDE), Image.Resampling.LANCZOS), (left, GAP))
        middle = (left + SIDE / 2, GAP + SIDE + CAPTION / 2)
        ImageDraw.Draw(sheet).text(middle, name, "#221f2e", anchor="mm", font_size=16)
    return sheet


def screenshot(page):
    page.mouse.move(0, 0)
    page.wait_for_load_state("networkidle")
    page.wait_for_timeout(1000)
    return Image.open(io.BytesIO(page.screenshot(animations="disabled")))


def shoot_editor(url):
    expect.set_options(timeout=30_000)
    with editor(url) as page:
        page.set_viewport_size(VIEWPORT)
        save(screenshot(page), "editor")

        drag_onto_picture(page, HAIR_TILE)
        expect(page.locator("#history button")).to_have_count(2)
        save(screenshot(page), "swapped")


def shoot_training(folder):
    follow("slotpaint compose", folder)
    follow("slotpaint train", folder)
    [samples] = folder.glob("data/**/runs/*/samples.png")
    sheet = Image.open(samples)
    sheet.thumbnail((864, 864), Image.Resampling.LANCZOS)
    save(sheet, "training")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-training", action="store_true", help="keep the picture of training as it is")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "no-portraits").mkdir()
        shutil.copytree(ROOT / "checkpoints" / "avatars" / "samples", folder / "samples")
        os.environ.update(
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            OMP_NUM_THREADS="1",
            XDG_DATA_HOME=str(folder / "data"),
            SLOTPAINT_PORTRAITS=str(folder / "no-portraits"),
        )

        follow("slotpaint replace samples", folder)
        save(side_by_side(folder, "samples/1.png", "samples/6.png", "swapped.png"), "replace")
        with server() as (url, *_):
            shoot_editor(url)
            follow("curl", folder, url)
            follow("import base64", folder, url)
        save(side_by_side(folder, "composed.png", "restyled.png"), "request")
        if not args.no_training:
            shoot_training(folder)


if __name__ == "__main__":
    main()
