"""Take the pictures of the README and the tutorial, in docs/images: python benchmarks/screenshots.py [SET ...]

The sets are editor, cartoons, tutorial and training, and by default all are taken. The photographs are the CC0
portraits that the library downloads. The tutorial's commands are read from its page, and training takes its minutes.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import httpx
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from serving import drag_onto_picture, editor, server

import slotpaint
from slotpaint.folders import SHIPPED

DOCS = Path(__file__).resolve().parents[1] / "docs"
PORTRAIT, STYLE, AVATAR_TILE = 2, 1, 7
SIDE, CAPTION = 256, 32


def save(picture, name):
    picture.thumbnail((1280, 864), Image.Resampling.LANCZOS)
    picture.convert("RGB").save(path := DOCS / "images" / f"{name}.webp", quality=82, method=6)
    print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")


def shoot(page, name, steps):
    expect(page.locator("#history button")).to_have_count(steps)
    page.mouse.move(0, 0)
    page.wait_for_function("() => [...tiles.querySelectorAll('img')].every((image) => image.naturalWidth)")
    expect(page.locator("#news")).to_be_empty()
    save(Image.open(io.BytesIO(page.screenshot(animations="disabled"))), name)


def follow(start, url=""):
    """Run the tutorial's one block that starts with these words."""
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```$", (DOCS / "tutorial.md").read_text("utf-8"), re.M | re.S)
    [(language, code)] = [(language, code) for language, code in blocks if code.startswith(start)]
    program = sys.executable if language == "python" else "bash"
    subprocess.run([program, "-c", code.replace("http://127.0.0.1:8000", url)], check=True)


def side_by_side(*names):
    row = slotpaint.grid(names, len(names), SIDE)
    sheet = Image.new("RGB", (row.width, SIDE + CAPTION), "white")
    sheet.paste(row)
    for number, name in enumerate(names):
        middle = ((number + 0.5) * row.width / len(names), SIDE + CAPTION / 2)
        ImageDraw.Draw(sheet).text(middle, name, "#221f2e", anchor="mm", font_size=16)
    return sheet


def photograph():
    with server() as (url, *_), editor(url) as page, httpx.Client(base_url=url, timeout=None) as client:
        while (listed := client.get("/models/portraits/concepts/hair/slots")).status_code == 503:
            page.wait_for_timeout(1000 * int(listed.headers["Retry-After"]))
        portrait = client.get(f"/models/portraits/slots/{listed.json()['slots'][PORTRAIT]['id']}/picture.jpg")
        file = {"name": "portrait.jpg", "mimeType": "image/jpeg", "buffer": portrait.content}
        page.locator("#sources [data-receiver=picture]").set_input_files(file)
        expect(page.locator("#prompt .card-name", has_text="Person")).to_be_visible()
        page.locator("#concepts [data-control=hair]").click()
        expect(page.locator("[data-slot-id] .tried-on").nth(STYLE)).to_be_visible()
        drag_onto_picture(page, STYLE)
        expect(page.locator("#tiles img:not(.tried-on)")).to_have_count(0)
        shoot(page, "editor", steps=2)


def cartoons():
    """From the top: each sample, the next as the donor of its hair, and the result."""
    studio = slotpaint.load("cartoons")
    heads = sorted((SHIPPED / "cartoons" / "samples").iterdir())
    donors = heads[1:] + heads[:1]
    swaps = [
        studio.replace(head, "hair", slotpaint.FromPicture(donor, "hair"))
        for head, donor in zip(heads, donors, strict=True)
    ]
    save(slotpaint.grid([*heads, *donors, *swaps], len(heads), SIDE), "cartoons")


def tutorial():
    shutil.copytree(SHIPPED / "avatars" / "samples", "samples")
    follow("slotpaint replace samples")
    save(side_by_side("samples/1.png", "samples/6.png", "swapped.png"), "tutorial-replace")
    with server() as (url, *_), editor(url) as page:
        shoot(page, "tutorial-editor", steps=1)
        drag_onto_picture(page, AVATAR_TILE)
        shoot(page, "tutorial-swapped", steps=2)
        follow("curl", url)
        follow("import base64", url)
    save(side_by_side("composed.png", "restyled.png"), "tutorial-request")


def training():
    follow("slotpaint compose")
    follow("slotpaint train")
    [samples] = Path().glob("data/**/runs/*/samples.png")
    save(Image.open(samples), "tutorial-training")


if __name__ == "__main__":
    sets = {"editor": photograph, "cartoons": cartoons, "tutorial": tutorial, "training": training}
    if not set(names := sys.argv[1:] or sets) <= set(sets):
        sys.exit(__doc__)
    expect.set_options(timeout=300_000)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.update(PATH=path, OMP_NUM_THREADS="1", XDG_DATA_HOME=f"{scratch}/data")
        for name in names:
            sets[name]()
