"""Redraw the pictures in docs/images with the shipped model: python benchmarks/figures.py"""

import random
from pathlib import Path

import numpy as np
from edits import rendered, whole_avatar
from PIL import Image

import slotpaint

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def swap(studio, rng, size, preserve):
    picture, donor = (rendered(whole_avatar(rng), size) for _ in range(2))
    return (
        picture,
        donor,
        studio.replace(picture, "hair", slotpaint.FromPicture(donor, "hair"), preserve=preserve).image,
    )


def main():
    IMAGES.mkdir(exist_ok=True)
    studio, rng = slotpaint.load(), random.Random("figures")
    sheet = Image.fromarray(np.hstack([np.vstack(swap(studio, rng, 288, False)) for _ in range(12)]))
    sheet.reduce(2).save(IMAGES / "swaps.png", optimize=True)
    before, _, after = swap(studio, random.Random("before and after"), 512, True)
    Image.fromarray(np.hstack([before, after])).save(IMAGES / "before-after.png", optimize=True)


if __name__ == "__main__":
    main()
