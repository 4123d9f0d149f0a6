"""Wear over ten edits, withheld pairings, and the warning on foreign pictures, on avatars of a fresh seed.

python benchmarks/edits.py [FOLDER_OF_FOREIGN_PICTURES ...]
"""

import io
import random
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from serving import rendered, whole_avatar

import slotpaint
from slotpaint import FromPicture
from slotpaint.imaging.files import pictures_in, read_file
from slotpaint.training.synthetic import avatars


def psnr(a, b):
    return -10 * np.log10(max(np.square((np.asarray(a, float) - np.asarray(b)) / 255).mean(), 1e-10))


def wear(studio, rng, preserve):
    picture = start = rendered(whole_avatar(rng), 288 * (1 + preserve))
    for donor in [*(rendered(whole_avatar(rng), 288) for _ in range(9)), start]:
        picture = studio.replace(picture, "hair", FromPicture(donor, "hair"), preserve=preserve).image
    return psnr(picture, start)


def swap(studio, rng, hairstyles):
    wearer = whole_avatar(rng)
    donor = whole_avatar(rng)
    wearer["face"]["facialHairProbability"] = 100
    donor["face"]["facialHairProbability"] = 0
    donor["hair"]["topVariant"] = rng.choice(hairstyles)
    result = studio.replace(rendered(wearer, 288), "hair", FromPicture(rendered(donor, 288), "hair"), preserve=False)
    return psnr(result.image, rendered(wearer | {"hair": donor["hair"]}, 288))


def as_saved(rng, number):
    if number % 2:
        return rendered(whole_avatar(rng), rng.choice([128, 288, 512]))
    buffer = io.BytesIO()
    rendered(whole_avatar(rng), rng.choice([700, 1400])).save(buffer, "JPEG", quality=rng.choice([60, 75, 90]))
    return Image.open(buffer)


def main():
    studio = slotpaint.load()
    rng = random.Random("edits")
    for preserve in (True, False):
        scores = [wear(studio, rng, preserve) for _ in range(20)]
        print(f"ten edits, preserve={preserve}: mean {np.mean(scores):.1f} dB, worst of 20 {min(scores):.1f} dB")
    for name, hairstyles in (
        ("withheld", avatars.WITHHELD_WITH_BEARDS),
        ("seen", ["curly", "straight02", "miaWallace"]),
    ):
        print(f"{name} hair onto a beard: {np.mean([swap(studio, rng, hairstyles) for _ in range(40)]):.1f} dB")
    print(f"warned of its own kind: {sum(bool(studio.open(as_saved(rng, n)).warnings) for n in range(400))} of 400")
    for folder in map(Path, sys.argv[1:]):
        warned = [bool(studio.open(read_file(file)).warnings) for file in pictures_in(folder)]
        print(f"warned of {folder.name}: {sum(warned)} of {len(warned)}")


if __name__ == "__main__":
    main()
