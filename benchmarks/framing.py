"""Swaps on avatars that are not framed as the training pictures were, against what the renderer draws for each swap.

python benchmarks/framing.py [--cases 100] [--seed 0] [--sheets FOLDER] [FRAMING ...]

The picture and its donor are framed in the same way, each by its own chance. The cases take turns at the four parts.
"""

import argparse
import io
import random
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw

import slotpaint
from slotpaint import FromPicture
from slotpaint.evaluation.judging import Attempt, judge
from slotpaint.evaluation.synthetic.avatar_edits import DONOR, OPTIONS, SOURCE, STRANGERS, TRUTH, outcomes
from slotpaint.evaluation.synthetic.fresh_avatars import draw_options
from slotpaint.imaging.pictures import on_white
from slotpaint.training.synthetic import avatars

FRAMINGS = ("tight", "shifted", "half", "margins", "border", "circle", "circle-margins", "jpeg", "grey")
CLEAR = (0, 0, 0, 0)
# Outside the avatar's square, at most this share of the picture may be wrong by this many levels.
SPILT = 0.001
SPILL_LEVELS = 40
SHOWN = 12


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
        canvas.alpha_composite(avatar.crop((-self.corner[0], -self.corner[1], *np.subtract(self.canvas, self.corner))))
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("framings", nargs="*", metavar="FRAMING", help=f"any of {', '.join(FRAMINGS)}")
    parser.add_argument("--cases", type=int, default=100, help="of each framing")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sheets", type=Path, help="write the failures, and then the first cases, of each framing")
    args = parser.parse_args()
    torch.set_num_threads(1)
    studio = slotpaint.load(device="cpu")
    print("| Framing | Right | PSNR | Median time | Wrong |\n|---|---|---|---|---|")
    for framing in args.framings or FRAMINGS:
        parts = list(OPTIONS)
        generators = (random.Random(f"framing {args.seed} {case}") for case in range(args.cases))
        results = [attempt(studio, framing, parts[case % 4], rng) for case, rng in enumerate(generators)]
        wrongs, psnrs, seconds, _ = zip(*results, strict=True)
        failures = Counter(wrong.partition(" #")[0] for wrong in wrongs if wrong)
        figures = (
            f"{1 - failures.total() / args.cases:.1%} | {np.mean(psnrs):.1f} dB | {1000 * np.median(seconds):.0f} ms"
        )
        print(
            f"| {framing} | {figures} | {', '.join(f'{n} {name}' for name, n in failures.most_common())} |", flush=True
        )
        if args.sheets:
            args.sheets.mkdir(parents=True, exist_ok=True)
            columns = [result[-1] for result in sorted(results, key=lambda result: result[0] is None)[:SHOWN]]
            slotpaint.grid([picture for row in zip(*columns, strict=True) for picture in row], len(columns)).save(
                args.sheets / f"{framing}.png"
            )


if __name__ == "__main__":
    main()
