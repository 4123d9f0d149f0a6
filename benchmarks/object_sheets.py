"""Sheets of `photos`, to count faults by eye: python benchmarks/object_sheets.py KIND SEED OUT FOLDER...

Each folder gives an equal share of 24 pictures, in an order shuffled by the seed. The kind `removals` takes out the
largest person who takes between 1% and 25% of a picture, and `cutouts` puts the subject on white.
"""

import random
import sys
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import slotpaint
from slotpaint.imaging.files import pictures_in, read_file

CASES, COLUMNS, TILE = 24, 8, 250


def removal(studio, picture):
    slots = studio.open(picture).slots
    people = [slot for slot in slots if slot.category == "person" and 0.01 < slot.area < 0.25]
    if not people:
        return None
    person = max(people, key=lambda slot: slot.area)
    result = studio.replace(picture, slotpaint.Selector(index=slots.index(person)), None).image
    box = ((np.array(person.bounds) + np.array([-1, -1, 1, 1]) / 5).clip(0, 1) * (picture.size * 2)).tolist()
    return picture.crop(box), result.crop(box)


def cutout(studio, picture):
    return picture, studio.replace(picture, None, slotpaint.Fill("white")).image


def main(kind, seed, out, *folders):
    studio = slotpaint.load("photos")
    edit = {"removals": removal, "cutouts": cutout}[kind]
    tiles = []
    for folder in folders:
        files = sorted(pictures_in(Path(folder)))
        random.Random(int(seed)).shuffle(files)
        pairs = filter(None, (edit(studio, read_file(file)) for file in files))
        tiles += [tile for pair in islice(pairs, CASES // len(folders)) for tile in pair]
    sheet = Image.new("RGB", (COLUMNS * TILE, 2 * CASES // COLUMNS * TILE))
    for number, tile in enumerate(tiles):
        sheet.paste(ImageOps.pad(tile, (TILE, TILE)), (number % COLUMNS * TILE, number // COLUMNS * TILE))
    sheet.save(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
