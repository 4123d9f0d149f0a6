"""Score the edits of the models that draw: python benchmarks/drawn.py COMMAND --help"""

import io
import random
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from fastapi.testclient import TestClient
from PIL import Image, ImageDraw
from serving import encoded, subcommands

import slotpaint
from slotpaint import FromPicture
from slotpaint.evaluation.judging import Attempt, judge
from slotpaint.evaluation.synthetic.avatar_edits import (
    DONOR,
    OPTIONS,
    SOURCE,
    STRANGERS,
    TRUTH,
    outcomes,
    score_requests,
)
from slotpaint.evaluation.synthetic.fresh_avatars import draw_options
from slotpaint.evaluation.synthetic.library_prompts import PARTS, ROOMS, score_library_prompts
from slotpaint.evaluation.synthetic.object_cases import SIZE
from slotpaint.evaluation.synthetic.object_edits import EDITS, score_edits
from slotpaint.evaluation.synthetic.unusual_prompts import score_unusual
from slotpaint.folders import data_folder
from slotpaint.imaging.pictures import on_white
from slotpaint.server.app import create_app
from slotpaint.training.synthetic import avatars

FRAMINGS = ("tight", "shifted", "half", "margins", "border", "circle", "circle-margins", "jpeg", "grey")
CLEAR = (0, 0, 0, 0)
# Outside the avatar's square, at most this share of the picture may be wrong by this many levels.
SPILT = 0.001
SPILL_LEVELS = 40
SHOWN = 12
IMAGES = Path(__file__).parents[1] / "docs" / "images"


def report(edit, score, sheet):
    print(f"{edit}: {score.right:.1%} of {score.cases} right, at {score.psnr:.1f} dB. Wrong: {score.failures}")
    if sheet:
        sheet.parent.mkdir(parents=True, exist_ok=True)
        score.sheet.save(sheet)


def swaps(
    part: OPTIONS,
    *,
    model="avatars",
    data_dir=None,
    cases=200,
    seed=2026,
    size=288,
    format="PNG",
    preserve=False,
    sheet: Path | None = None,
):
    """Score swaps of an avatar's part through `POST /replace_slot`, in uploads of this size and format."""

    def swap(source, donor):
        own, other = ({"image": encoded(picture, format)} for picture in (source, donor))
        body = own | {"model": model, "target": {"concept": part}, "replacement": other | {"concept": part}}
        reply = client.post("/replace_slot", json=body | {"preserve": preserve}, headers={"Accept": "image/png"})
        return Image.open(io.BytesIO(reply.raise_for_status().content))

    with TestClient(create_app(data_folder(data_dir), "cpu"), "http://127.0.0.1:8000") as client:
        report(part, score_requests(swap, part, cases, seed, size), sheet)


def worlds(
    world: EDITS,
    *,
    model=None,
    data_dir=None,
    device="cpu",
    cases=200,
    seed=2026,
    preserve=False,
    only=(),
    sheets: Path | None = None,
):
    """Score a model of a built-in world, by default the shipped one. --only names edits, and skips unusual prompts."""
    name = model or world
    studio = slotpaint.load(name, data_dir=data_dir, device=device)
    scores = score_edits(studio, world, cases, seed, preserve, only)
    if not (only or preserve):
        scores |= score_unusual(studio, world, cases, seed)
    has_room_concepts = world in ROOMS and set(PARTS) <= {concept.name for concept in studio.library.concepts()}
    if has_room_concepts and not preserve and (not only or "library prompts" in only):
        scores["library prompts"] = score_library_prompts(studio, world, cases, seed)
    for edit, score in scores.items():
        report(edit, score, sheets and sheets / f"{name} {edit}.png".replace(" ", "-"))


@dataclass(frozen=True)
class Layout:
    """Where an avatar of `side` lies on a canvas, which has a `matte` or else the avatar's background."""

    side: int
    canvas: tuple[int, int]
    corner: tuple[int, int]
    matte: str | tuple[int, ...] | None
    circle: bool

    @staticmethod
    def drawn(framing, rng):
        side = rng.choice([288, 400, 576])
        canvas, corner, matte = (side, side), (0, 0), None
        if framing == "shifted":
            corner = tuple(round(side * rng.uniform(-0.1, 0.1)) for _ in "xy")
        elif framing == "half":
            side //= 2
            corner = tuple(rng.randint(0, side) for _ in "xy")
        elif framing in ("margins", "border", "circle-margins", "jpeg"):
            widths = [round(side * rng.uniform(0.02, 0.4)) * (rng.random() < 0.7) for _ in range(4)]
            left, top, right, bottom = [round(0.03 * side)] * 4 if rng.random() < 0.2 or not any(widths) else widths
            canvas, corner = (left + side + right, top + side + bottom), (left, top)
        if framing == "border":
            matte = rng.choice(["black", "#884422", CLEAR])
        elif framing.startswith("circle"):
            matte = rng.choice(["white", "black", CLEAR])
        return Layout(side, canvas, corner, matte, framing.startswith("circle"))

    @property
    def box(self):
        return (*self.corner, self.corner[0] + self.side, self.corner[1] + self.side)

    def picture(self, options):
        avatar = avatars.render(options, self.side)
        mask = Image.new("L", (4 * self.side,) * 2, 0 if self.circle else 255)
        ImageDraw.Draw(mask).ellipse((0, 0, mask.width - 1, mask.height - 1), 255)
        canvas = Image.new("RGBA", self.canvas, self.matte or options["backgroundColor"])
        avatar.putalpha(mask.reduce(4))
        left, top = self.corner
        canvas.alpha_composite(avatar.crop((-left, -top, canvas.width - left, canvas.height - top)))
        return canvas if self.matte == CLEAR else canvas.convert("RGB")


def as_jpeg(picture):
    picture.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return Image.open(buffer)


def on_teal(picture):
    """Show transparency in a colour that no avatar has."""
    return on_white(Image.alpha_composite(Image.new("RGBA", picture.size, "teal"), picture.convert("RGBA")))


def spilt(reply, truth, layout):
    """Whether the edit shows wrongly outside the avatar's square, as a smear or an old background would."""
    wrong = np.abs(np.asarray(reply, int) - np.asarray(truth)).max(-1) > SPILL_LEVELS
    left, top, right, bottom = layout.box
    wrong[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2] = False
    return wrong.mean() > SPILT


def attempt(studio, framing, part, rng):
    """Make one swap. Return what is wrong with it, its PSNR, its processor time, and its pictures."""
    source, donor, *strangers = (draw_options(rng) for _ in range(2 + STRANGERS))
    layout, donors_layout = Layout.drawn(framing, rng), Layout.drawn(framing, rng)
    pictures = {name: layout.picture(options) for name, options in outcomes(part, source, donor, *strangers).items()}
    given = [pictures[SOURCE], donors_layout.picture(donor)]
    if framing == "jpeg":
        given = list(map(as_jpeg, given))
    elif framing == "grey":
        given = [picture.convert("L") for picture in given]
        pictures = {name: picture.convert("L") for name, picture in pictures.items()}
    start = time.process_time()
    reply = studio.replace(given[0], part, FromPicture(given[1], part)).image
    seconds = time.process_time() - start
    reply, shown = on_teal(reply), [on_teal(given[0]), on_teal(given[1])]
    truth = on_teal(pictures[TRUTH])
    # The avatar's own square is judged, so that wide margins cannot make a poor swap look close.
    misses = {name: on_teal(picture).crop(layout.box) for name, picture in pictures.items()}
    wrong, psnr = judge(Attempt([misses[SOURCE], misses[DONOR]], reply.crop(layout.box), misses.pop(TRUTH), misses))
    wrong = wrong or ("spilt out of the frame" if spilt(reply, truth, layout) else None)
    return wrong, psnr, seconds, [*shown, reply, truth]


def framing(*framings: FRAMINGS, cases=100, seed=0, sheets: Path | None = None):
    """Score swaps on avatars that are not framed as the training pictures were, against what the renderer draws.

    The picture and its donor are framed in the same way, each by its own chance. The cases take turns at the four
    parts. A sheet has the failures, and then the first cases.
    """
    torch.set_num_threads(1)
    studio = slotpaint.load(device="cpu")
    print("| Framing | Right | PSNR | Median time | Wrong |\n|---|---|---|---|---|")
    for kind in framings or FRAMINGS:
        parts = list(OPTIONS)
        generators = (random.Random(f"framing {seed} {case}") for case in range(cases))
        results = [attempt(studio, kind, parts[case % 4], rng) for case, rng in enumerate(generators)]
        wrongs, psnrs, seconds, _ = zip(*results, strict=True)
        failures = Counter(wrong.partition(" #")[0] for wrong in wrongs if wrong)
        figures = f"{1 - failures.total() / cases:.1%} | {np.mean(psnrs):.1f} dB | {1000 * np.median(seconds):.0f} ms"
        print(f"| {kind} | {figures} | {', '.join(f'{n} {name}' for name, n in failures.most_common())} |", flush=True)
        if sheets:
            sheets.mkdir(parents=True, exist_ok=True)
            columns = [result[-1] for result in sorted(results, key=lambda result: result[0] is None)[:SHOWN]]
            slotpaint.grid([picture for row in zip(*columns, strict=True) for picture in row], len(columns)).save(
                sheets / f"{kind}.png"
            )


def unusual(world, *kinds):
    """For each kind of prompt, the first four replies above the renderer's truth."""
    with tempfile.TemporaryDirectory() as home:
        scores = score_unusual(slotpaint.load(world, data_dir=home, device="cpu"), world, 4, 2026)
    return [np.asarray(scores[kind].sheet)[-2 * SIZE :] for kind in kinds]


def figures():
    """Redraw the picture of unusual prompts in docs/images."""
    blocks = unusual("scenes", "the empty scene", "1 to 2 objects", "7 to 8 objects") + unusual("stacks", "two towers")
    spaced = [np.pad(block, ((8, 8), (8, 8), (0, 0)), constant_values=255) for block in blocks]
    Image.fromarray(np.vstack([np.hstack(spaced[:2]), np.hstack(spaced[2:])])).save(IMAGES / "unusual.webp", quality=90)


if __name__ == "__main__":
    subcommands(__doc__, swaps, worlds, framing, figures)
