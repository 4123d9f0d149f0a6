"""Hair IoU by skin tone, hair colour and hard case, on the first 500 photographs of CelebAMask-HQ.

python benchmarks/photo_groups.py FOLDER_WITH_IMAGES_AND_MASKS

The groups are computed from the true masks and the pixels, so they follow the light as well as the person.
"""

import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import slotpaint

WALL = 0
SKIN = 1
GLASSES = 3
HAIR = 13
HAT = 14
LEAST_SHARE = 0.01


def skin_tone(lightness, yellow):
    """By the individual typology angle, with its six usual bands merged in pairs."""
    angle = np.degrees(np.arctan2(lightness - 50, yellow))
    return "light" if angle > 41 else "medium" if angle > 10 else "dark"


def hair_colour(lightness, red, yellow):
    if lightness < 15:
        return "black"
    if lightness > 30 and np.hypot(red, yellow) < 9:
        return "grey"
    return "red" if red > 14 and red > 0.8 * yellow else "blond" if lightness > 42 else "brown"


def groups(picture, labels):
    lab = cv2.cvtColor(np.asarray(picture, np.float32) / 255, cv2.COLOR_RGB2LAB)
    colour = {part: np.median(lab[labels == part], 0) for part in (WALL, SKIN, HAIR) if (labels == part).any()}
    yield f"Skin: {skin_tone(*colour[SKIN][::2])}"
    if HAIR in colour:
        yield f"Hair: {hair_colour(*colour[HAIR])}"
        if WALL in colour and max(colour[WALL][0], colour[HAIR][0]) < 20:
            yield "With dark hair on a dark wall"
    yield from (f"With {name}" for name, part in (("a hat", HAT), ("glasses", GLASSES)) if (labels == part).any())


def main(folder):
    studio = slotpaint.load("portraits")
    overlaps = defaultdict(list)
    bald = []
    faceless = 0
    for path in sorted((folder / "images").iterdir())[:500]:
        picture = Image.open(path)
        labels = np.asarray(Image.open(folder / "masks" / f"{path.stem}.png"))
        truth = np.isin(labels, (HAIR, HAT))
        found = np.zeros(labels.shape, bool)
        try:
            for slot in studio.decompose(picture).slots:
                found |= (np.asarray(slot.mask.resize(picture.size)) > 127) & (slot.concept == "hair")
        except slotpaint.InputError:
            faceless += 1
        if truth.mean() < LEAST_SHARE:
            bald.append(found.mean())
            continue
        for group in ("All", *groups(picture, labels)):
            overlaps[group].append((found & truth).sum() / (found | truth).sum())
    for group, values in sorted(overlaps.items()):
        print(f"{group}: {np.mean(values):.3f} on {len(values)}")
    print(f"Share of the picture called hair, on {len(bald)} bald heads:", np.sort(bald).round(3))
    print(f"No face was found in {faceless}, which score 0.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
