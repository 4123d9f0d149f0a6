"""Sheets of hairstyles on some heads, drawn as previews.

python benchmarks/hairstyles.py dozens SHEET.jpg PICTURE...    each head's first twelve suggestions, and their time
python benchmarks/hairstyles.py library SHEET.jpg PICTURE...   every listed style on each head
python benchmarks/hairstyles.py warnings SHEET.jpg PICTURE...  48 swaps with any donor, marked where they are warned of
"""

import argparse
import random
import time

import numpy as np

import slotpaint
from slotpaint import FromLibrary, FromPicture
from slotpaint.imaging.sheets import labelled

SIDE = 192


def previews(studio, picture, tiles):
    return studio.variations(picture, "hair", [FromLibrary(tile.id) for tile in tiles], preview=SIDE)


def dozens(studio, pictures):
    """The head has been read when the clock starts, and the donors have not."""
    figures = []
    for picture in pictures:
        tiles = studio.suggest(picture)
        start = np.array([time.perf_counter(), time.process_time()])
        drawn = previews(studio, picture, tiles)
        kinds = [{tile.tags[0] for tile in tiles}, {tile.colour for tile in tiles}, {(t.tags, t.colour) for t in tiles}]
        figures.append([*([time.perf_counter(), time.process_time()] - start), *map(len, kinds)])
        yield from (labelled(r.image, " ".join([t.colour, *t.tags])) for r, t in zip(drawn, tiles, strict=True))
    print("Medians of seconds, CPU seconds, lengths, colours and different styles:", np.median(figures, 0).round(2))


def library(studio, pictures):
    tiles = studio.library.tiles("hair")
    for tile in tiles:
        yield from (labelled(previews(studio, picture, [tile])[0].image, tile.id) for picture in pictures)


def warnings(studio, pictures):
    for seed in range(48):
        picture, donor = random.Random(seed).sample(sorted(pictures), 2)
        result = studio.replace(picture, "hair", FromPicture(donor, "hair"))
        print(seed, *result.warnings)
        yield labelled(result.image.resize((SIDE, SIDE)), f"{seed}{' warned' * bool(result.warnings)}")


def main():
    kinds = {kind.__name__: kind for kind in (dozens, library, warnings)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("sheet")
    parser.add_argument("pictures", nargs="+")
    args = parser.parse_args()
    cards = list(kinds[args.kind](slotpaint.load("portraits"), args.pictures))
    slotpaint.grid(cards, 8 if args.kind == "warnings" else 12, cards[0].height).save(args.sheet)


if __name__ == "__main__":
    main()
