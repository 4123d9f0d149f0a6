"""A contact sheet of 48 hair swaps in seed order. Each shows the picture, the donor and the result.

python benchmarks/photo_sheets.py SHEET.png PICTURE... [--model NAME] [--any-donor]
"""

import argparse
import random

from PIL import Image, ImageOps

import slotpaint
from slotpaint import FromLibrary, FromPicture

COLUMNS = 4
ROWS = 12
SIDE = 256
FIRST_SUGGESTIONS = 3


def swap(studio, picture, others, rng, any_donor):
    """The donor is one of the library's first suggestions, or any of the other pictures."""
    if any_donor:
        donor = Image.open(rng.choice(others))
        return donor, studio.replace(picture, "hair", FromPicture(donor, "hair")).image
    tile = rng.choice(studio.suggest(picture, "hair", FIRST_SUGGESTIONS))
    return studio.library.thumbnail(tile.id), studio.replace(picture, "hair", FromLibrary(tile.id)).image


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheet")
    parser.add_argument("pictures", nargs="+")
    parser.add_argument("--model", default="portraits")
    parser.add_argument("--any-donor", action="store_true")
    args = parser.parse_args()
    studio = slotpaint.load(args.model)
    paths = random.Random(0).sample(sorted(args.pictures), len(args.pictures))
    sheet = Image.new("RGB", (COLUMNS * SIDE * 3 // 2, ROWS * SIDE))
    for seed in range(COLUMNS * ROWS):
        picture = Image.open(path := paths[seed % len(paths)])
        try:
            donor, result = swap(studio, picture, [p for p in paths if p != path], random.Random(seed), args.any_donor)
        except slotpaint.InputError as error:
            print(f"Seed {seed} is left black: {error}")
            continue
        left = seed % COLUMNS * SIDE * 3 // 2
        top = seed // COLUMNS * SIDE
        half = SIDE // 2
        for image, side, x, y in ((picture, half, 0, 0), (donor, half, 0, half), (result, SIDE, half, 0)):
            sheet.paste(ImageOps.pad(image.convert("RGB"), (side, side)), (left + x, top + y))
    sheet.save(args.sheet)


if __name__ == "__main__":
    main()
