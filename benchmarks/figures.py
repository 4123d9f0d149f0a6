"""Redraw the pictures in docs/images with the shipped models: python benchmarks/figures.py"""

import random
import tempfile
from pathlib import Path

import numpy as np
from edits import rendered, whole_avatar
from PIL import Image

import slotpaint
from slotpaint.evaluation.synthetic.object_cases import SIZE
from slotpaint.evaluation.synthetic.unusual_prompts import score_unusual

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def swap(studio, rng, size, preserve):
    picture, donor = (rendered(whole_avatar(rng), size) for _ in range(2))
    return (
        picture,
        donor,
        studio.replace(picture, "hair", slotpaint.FromPicture(donor, "hair"), preserve=preserve).image,
    )


def unusual(world, *kinds):
    """For each kind of prompt, the first four replies above the renderer's truth."""
    with tempfile.TemporaryDirectory() as home:
        scores = score_unusual(slotpaint.load(world, data_dir=home, device="cpu"), world, 4, 2026)
    return [np.asarray(scores[kind].sheet)[-2 * SIZE :] for kind in kinds]


def main():
    IMAGES.mkdir(exist_ok=True)
    studio = slotpaint.load()
    rng = random.Random("figures")
    sheet = Image.fromarray(np.hstack([np.vstack(swap(studio, rng, 288, False)) for _ in range(12)]))
    sheet.reduce(2).save(IMAGES / "swaps.png", optimize=True)
    before, _, after = swap(studio, random.Random("before and after"), 512, True)
    Image.fromarray(np.hstack([before, after])).save(IMAGES / "before-after.png", optimize=True)
    blocks = unusual("scenes", "the empty scene", "1 to 2 objects", "7 to 8 objects") + unusual("stacks", "two towers")
    spaced = [np.pad(block, ((8, 8), (8, 8), (0, 0)), constant_values=255) for block in blocks]
    Image.fromarray(np.vstack([np.hstack(spaced[:2]), np.hstack(spaced[2:])])).save(IMAGES / "unusual.webp", quality=90)


if __name__ == "__main__":
    main()
