"""Time every feature through Python, REST, the browser and the command line, and print one Markdown table.

python benchmarks/speed.py SCENES PORTRAITS [--only PATTERN] [--ways WAY ...]

SCENES is a folder of everyday photographs, and PORTRAITS one of heads and shoulders. Each picture is resized, and a
large one is given a camera's grain. Features follow one another on a picture that the process has not seen, in the
table's order, and each takes a file and gives one in its format. A command is a new process every time. Linux only.
"""

import argparse
import base64
import io
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import cv2
import httpx
import numpy as np
from PIL import Image, ImageOps
from serving import editor, megabytes, rendered, reset_peak, server, whole_avatar

import slotpaint
from slotpaint import Adjusted, Fill, FromConcept, FromPicture, Placed, Selector
from slotpaint.folders import SHIPPED
from slotpaint.imaging.files import pictures_in
from slotpaint.memory import keep_freed_memory

SIZES = {"small": None, "12 MP": (4000, 3000)}
LIBRARY_PICTURES = 8
QUIET_SECONDS, WAIT_SECONDS = 0.3, 60
PLACE = (0.35, 0.6)
HAIR, SUBJECT, FIRST = {"concept": "hair"}, {"concept": "subject"}, {"index": 1}
SHOWS_ANOTHER = """(old) => {
    const problem = document.querySelector("#errors").innerText.trim(), picture = document.querySelector("#picture");
    if (problem) throw new Error(problem);
    return picture.getAttribute("src") != old && picture.complete && !document.querySelector("#frame[aria-busy=true]");
}"""


class Case(NamedTuple):
    model: str
    file: Path
    donor: Path
    """A small picture that is new too."""
    known: Path
    """One that the process has read."""


class Feature(NamedTuple):
    name: str
    python: Callable | None = None
    """It takes the studio and the case."""
    rest: tuple[str, dict] | None = None
    """A route, and its body but for the model and the pictures."""
    command: str | None = None
    browser: Callable | None = None
    """It takes the page and the case, prepares, and returns what is to be timed."""
    after: str | None = None
    """The feature that must have come before it."""


def settle(page):
    """Wait until the page has asked the server for nothing for a while."""
    deadline = time.monotonic() + WAIT_SECONDS
    while page.asking or time.monotonic() - page.asked_at < QUIET_SECONDS:
        if time.monotonic() > deadline:
            raise TimeoutError(f"The page is still asking for {[request.url[:80] for request in page.asking]}")
        page.wait_for_timeout(100)


def until_redrawn(page, act):
    """Return a function that acts, and waits until the page shows another picture."""
    settle(page)
    shown = page.locator("#picture").get_attribute("src")
    return lambda: (act(), page.wait_for_function(SHOWS_ANOTHER, arg=shown, polling=10))


def choose_file(page, case):
    page.goto(f"{page.url.partition('?')[0]}?model={case.model}")
    page.locator("#prompt .card").first.wait_for()
    with page.expect_file_chooser() as chooser:
        page.locator("#open").click()
    return until_redrawn(page, partial(chooser.value.set_files, case.file))


def press_on_subject(key, page, case):
    """The subject is selected by its deepest point, in the picture as it was opened."""
    page.locator("#history button").first.click()
    body = {"model": case.model, "image": text_of(case.file), "target": SUBJECT}
    mask = page.request.post(page.url.partition("?")[0] + "select", data=body).json()["slots"][0]["mask"]
    depth = cv2.distanceTransform(np.pad(Image.open(io.BytesIO(base64.b64decode(mask))), 1) // 128, cv2.DIST_L2, 3)
    y, x = np.divide(np.unravel_index(depth.argmax(), depth.shape), depth.shape)
    box = page.locator("#picture").bounding_box()
    page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
    page.locator("#outline").wait_for()
    return until_redrawn(page, partial(page.keyboard.press, key))


def click_hair(page, _):
    """The pointer does not rest on the tile first, which would have the swap drawn ahead."""
    page.locator("#concepts [data-control=hair]").click()
    tile = page.locator("[data-slot-id][data-concept=hair]").nth(1)
    return until_redrawn(page, partial(tile.dispatch_event, "click"))


def download(page, _):
    settle(page)

    def act():
        with page.expect_download() as started:
            page.locator("#download").click()
        started.value.path()

    return act


def edit(name, target, new, body, flags=None, browser=None, after=None):
    """A replacement. `new` takes the case, and `body` is the same reference in JSON."""

    def python(studio, case):
        return studio.replace(case.file, Selector(**target), new(case)).file(case.file.suffix[1:], recipe=False)

    rest = "/replace_slot", {"target": target, "replacement": body}
    return Feature(name, python, rest, flags and f"replace {flags}", browser, after)


def opening(name, command=None):
    return Feature(
        name, lambda studio, case: studio.open(case.file), ("/open", {"max_size": 1024}), command, choose_file
    )


def hair_swaps(command=True):
    first = "A first hair swap, from a new picture"
    flags = "--target hair --with {donor}" if command else None
    return [
        edit(first, HAIR, lambda case: FromPicture(case.donor, "hair"), HAIR | {"image": "donor"}, flags),
        edit(SECOND, HAIR, lambda case: FromPicture(case.known, "hair"), HAIR | {"image": "known"}, after=first),
        edit("A third, from the library", HAIR, lambda _: FromConcept("hair"), HAIR, after=SECOND),
    ]


def cut_out(studio, case):
    return studio.cutout(case.file).png(recipe=False)


def as_psd(studio, case):
    return studio.open(case.file).file("psd")


def previews(studio, case):
    return [each.png() for each in studio.variations(case.file, "hair", [FromConcept("hair")] * 4, preview=160)]


OPEN, REMOVE, SECOND = "Open it, with all its objects", "Remove the subject", "A second, from one that it has read"
IN_THE_EDITOR = [
    Feature("Open it in the editor", browser=choose_file),
    Feature("Click a hairstyle", browser=click_hair, after="Open it in the editor"),
    Feature("Download the result", browser=download, after="Click a hairstyle"),
]
# By the model, and the kind of picture.
FLOWS = {
    ("photos", "scenes"): [
        opening(OPEN, "decompose"),
        Feature("Select at a point", lambda studio, case: studio.select(case.file, Selector(at=PLACE)),
                ("/select", {"target": {"at": PLACE}}), after=OPEN),
        edit(REMOVE, SUBJECT, lambda _: None, None, "--target subject --remove",
             partial(press_on_subject, "Delete"), OPEN),
        edit("Move it afterwards", SUBJECT, lambda _: Placed(None, PLACE), {"place": PLACE}, None,
             partial(press_on_subject, "ArrowLeft"), REMOVE),
        Feature("Download the result", browser=download, after="Move it afterwards"),
        Feature("Cut it out, as a PNG", cut_out, ("/cutout", {"target": SUBJECT}), "cutout", after=OPEN),
        edit("Put it on white", SUBJECT, lambda _: Fill("white"), {"fill": "white"}, after=OPEN),
        Feature("Export the layers as a PSD", as_psd, after=OPEN),
    ],
    ("portraits", "portraits"): [
        *hair_swaps(),
        edit("Recolour the hair", HAIR, lambda _: Adjusted(None, colour="red"), {"colour": "red"}, after=SECOND),
        Feature("Preview four hairstyles", previews,
                ("/variations", {"target": HAIR, "replacements": [HAIR] * 4, "preview": 160}), after=SECOND),
    ],
    ("photos", "portraits"): [*hair_swaps(command=False), *IN_THE_EDITOR],
    ("avatars", "avatars"): [
        edit("A hair swap", HAIR, lambda _: FromConcept("hair"), HAIR, "--target hair --with hair"),
        Feature("Find similar hair", lambda studio, case: studio.similar(FromPicture(case.file, "hair")),
                ("/similar", {"slot": HAIR | {"image": "file"}}), after="A hair swap"),
        *IN_THE_EDITOR,
    ],
    ("cartoons", "cartoons"): [edit("A hair swap", HAIR, lambda _: FromConcept("hair"), HAIR)],
    ("scenes", "renders"): [edit("Add an object", FIRST, lambda _: FromConcept("object"), {"concept": "object"})],
}  # fmt: skip


def text_of(file):
    return base64.b64encode(file.read_bytes()).decode()


def with_pillow(file):
    picture = Image.open(io.BytesIO(file.read_bytes()))
    picture.save(io.BytesIO(), picture.format, quality=92)


@cache
def pillows_process():
    """It keeps its freed memory, so Pillow is at its best. Where it gets fresh pages, it takes half as long again."""
    return ProcessPoolExecutor(1, get_context("spawn"), keep_freed_memory)


class Pictures:
    """Makes each case's files when they are first needed."""

    def __init__(self, options, folder):
        self.folder = folder
        self.originals = {"scenes": pictures_in(options.scenes), "portraits": pictures_in(options.portraits)}
        for kind, model in (("cartoons", "cartoons"), ("renders", "scenes")):
            self.originals[kind] = pictures_in(SHIPPED / model / "samples")
        (library := folder / "library").mkdir()
        for file in self.originals["portraits"][-LIBRARY_PICTURES:]:
            shutil.copy(file, library)
        os.environ["SLOTPAINT_PORTRAITS"] = str(library)

    def file(self, kind, size, number, is_donor=False):
        """A small photograph is a JPEG of 1,024 px, and a small drawing a PNG of 512."""
        if is_donor:
            return self.file(kind, "small", number + (25 if SIZES[size] else 50))
        is_photograph = kind in ("scenes", "portraits")
        file = self.folder / f"{kind}-{bool(SIZES[size])}-{number}.{'jpg' if is_photograph or SIZES[size] else 'png'}"
        if file.exists():
            return file
        side = 3464 if SIZES[size] else 1024 if is_photograph else 512
        if kind == "avatars":
            picture = rendered(whole_avatar(random.Random(f"speed {number}")), side)
        else:
            picture = Image.open(self.originals[kind][number % len(self.originals[kind])])
        shape = SIZES[size] if SIZES[size] and kind == "scenes" else (side, side)
        picture = (ImageOps.fit if SIZES[size] else ImageOps.contain)(picture.convert("RGB"), shape)
        if is_photograph and SIZES[size]:
            grain = np.random.default_rng(0).integers(0, 9, shape[::-1], np.uint8)
            picture = Image.fromarray(cv2.add(np.asarray(picture), cv2.merge([grain] * 3)))
        picture.save(file, quality=92)
        return file


@contextmanager
def in_python(folder):
    load = cache(partial(slotpaint.load, data_dir=folder / "data", device="cpu"))
    yield lambda feature, case: partial(feature.python, load(case.model), case), None


@contextmanager
def over_rest(_):
    def prepare(feature, case):
        path, body = feature.rest
        body = body | {"model": case.model} | ({} if "slot" in body else {"image": text_of(case.file)})
        for field in ("replacement", "slot"):
            if name := (body.get(field) or {}).get("image"):
                body[field] = body[field] | {"image": text_of(getattr(case, name))}
        is_jpeg = case.file.suffix == ".jpg" and path != "/cutout"
        request = client.build_request(
            "POST", path, json=body, headers={"Accept": f"image/{'jpeg' if is_jpeg else 'png'}"}
        )
        return lambda: client.send(request).raise_for_status()

    with server("--device", "cpu") as (url, process, _), httpx.Client(base_url=url, timeout=600) as client:
        yield prepare, process


@contextmanager
def in_the_browser(_):
    with server("--device", "cpu") as (url, _, _), editor(url) as page:
        page.set_default_timeout(1000 * WAIT_SECONDS)
        page.asking, page.asked_at = set(), 0

        def note(change, request):
            change(request)
            page.asked_at = time.monotonic()

        page.on("request", partial(note, page.asking.add))
        page.on("requestfinished", partial(note, page.asking.discard))
        page.on("requestfailed", partial(note, page.asking.discard))
        page.on("load", lambda _: page.asking.clear())
        yield lambda feature, case: feature.browser(page, case), None


@contextmanager
def as_a_command(folder):
    def prepare(feature, case):
        command, *flags = (word.format(donor=case.donor) for word in feature.command.split())
        out = {"decompose": "slots", "cutout": "result.png"}.get(command, f"result{case.file.suffix}")
        flags += ["--model", case.model, "--device", "cpu", "--data-dir", folder / "data", "-o", folder / out]
        words = [sys.executable, "-m", "slotpaint", command, case.file, *flags]
        return partial(subprocess.run, words, check=True, capture_output=True)

    yield prepare, None


WAYS = {"python": in_python, "rest": over_rest, "command": as_a_command, "browser": in_the_browser}
TITLES = {"python": "Python", "rest": "REST", "browser": "Browser", "command": "Command"}


def wanted(flow, way, title, only):
    """Return a flow's features that match and have this way, with those that must come before them."""
    names = {feature.name for feature in flow if getattr(feature, way) and only.search(f"{title}: {feature.name}")}
    for feature in reversed(flow * (way != "command")):
        names |= {feature.after} if feature.name in names else set()
    return [feature for feature in flow if feature.name in names and getattr(feature, way)]


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cases(pictures, place, size, count):
    """Yield the pictures of a flow. The first is small, and is not counted, as it loads the networks."""
    model, kind = list(FLOWS)[place]
    first = 10 * place
    known = pictures.file(kind, "small", first + 1)
    yield Case(model, pictures.file(kind, "small", first), known, known)
    for number in range(first + 2, first + 2 + count):
        yield Case(model, pictures.file(kind, size, number), pictures.file(kind, size, number, is_donor=True), known)


def measure(way, pictures, options, rows):
    count = {"command": 1, "browser": max(options.count - 1, 1)}.get(way, options.count)
    with WAYS[way](pictures.folder) as (prepare, process):
        for (place, ((model, _), flow)), size in product(enumerate(FLOWS.items()), SIZES):
            if not (features := wanted(flow, way, f"`{model}`, {size}", options.only)):
                continue
            warm_up, *timed = cases(pictures, place, size, count)
            if way != "command" and not any(row[way] for (at, *_), row in rows.items() if at == place):
                for feature in features:
                    prepare(feature, warm_up)()
            for case in timed:
                baseline = min(pillows_process().map(seconds, [partial(with_pillow, case.file)] * 4))
                for feature in features:
                    work, row = prepare(feature, case), rows[place, size, feature.name]
                    if process:
                        reset_peak(process.pid)
                    row[way].append((seconds(work), baseline))
                    row["memory"] += [megabytes(process.pid)] if process else []


def table(rows, ways):
    yield ["Feature", "Pillow", *(TITLES[way] for way in ways), "The server's peak"]
    yield ["---", *["--:"] * (len(ways) + 2)]
    for (place, ((model, _), flow)), size in product(enumerate(FLOWS.items()), SIZES):
        for feature in flow:
            row = rows[place, size, feature.name]
            if baselines := [baseline for way in ways for _, baseline in row[way]]:
                times = (
                    f"{np.median(row[way], 0)[0]:.2f} s, {np.median(np.divide(*np.transpose(row[way]))):.1f}x"
                    if row[way]
                    else ""
                    for way in ways
                )
                peak = f"{max(row['memory']):,.0f} MB" if row["memory"] else ""
                yield [f"`{model}`, {size}: {feature.name}", f"{1000 * np.median(baselines):.0f} ms", *times, peak]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("portraits", type=Path)
    parser.add_argument("--only", type=re.compile, default="", help="a pattern of rows, such as '12 MP: Remove'")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--count", type=int, choices=range(1, 5), default=3, help="pictures for each median")
    options = parser.parse_args()
    # An installed package has been compiled.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    rows = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        pictures = Pictures(options, Path(folder))
        try:
            for way in options.ways:
                took = seconds(partial(measure, way, pictures, options, rows))
                print(f"{TITLES[way]} took {took:.0f} s", file=sys.stderr)
        finally:
            for cells in table(rows, options.ways):
                print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
