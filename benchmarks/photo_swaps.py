"""Score hair swaps between real photographs, by their true masks: python benchmarks/photo_swaps.py FOLDER

FOLDER has `images/` and `masks/` as CelebAMask-HQ has, at 512 px. Its faces are aligned, so between two people who look
the same way, the donor's true mask says where the new hair belongs. Pairs come from the first 450 in name order.
"""

import argparse
import random
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

import slotpaint

SIDE = 512
PHOTOGRAPHS = 450
LABELS = {"hair": (13, 14), "eyes": (4, 5), "nose": (2,), "mouth": (10, 11, 12)}
KEPT_DECIBELS = 35
# A region with less of the picture than this is not judged.
LEAST_AREA = 0.01


def masks_of(file):
    labels = np.asarray(Image.open(file.parents[1] / "masks" / f"{file.stem}.png"))
    return {part: np.isin(labels, numbers) for part, numbers in LABELS.items()}


def gaze(file):
    """The nose's mean column, which tells where an aligned face looks."""
    columns = masks_of(file)["nose"].nonzero()[1]
    return columns.mean() if columns.size else SIDE / 2


def core(mask, pixels):
    return ndimage.minimum_filter(mask, 2 * pixels + 1)


def as_floats(image):
    return np.asarray(image.convert("RGB"), np.float32) / 255


def face_kept(result, before, own, new_hair):
    uncovered = core(~own["hair"], 8) & core(~new_hair, 24)
    features = [own[part] & uncovered for part in ("eyes", "nose", "mouth")]
    return all(np.square(result - before)[at].mean() < 10 ** (-KEPT_DECIBELS / 10) for at in features if at.any())


def hair_taken(result, before, donor, new_hair):
    """Whether, where the two differ, the colours of the new hair are far nearer to the donor's than to the old."""
    result, before, donor = (ndimage.gaussian_filter(image, (8, 8, 0)) for image in (result, before, donor))
    judged = core(new_hair, 12) & (np.abs(before - donor).mean(-1) > 0.1)
    if judged.mean() < LEAST_AREA:
        return True
    return np.abs(result - donor)[judged].mean() < 0.6 * np.abs(result - before)[judged].mean()


def old_hair_gone(result, before, old_hair, new_hair):
    bared = core(old_hair, 4) & core(~new_hair, 16)
    return bared.mean() < LEAST_AREA or (np.abs(result - before).max(-1) < 0.008)[bared].mean() < 0.2


class Wall:
    """Tilts a photograph and puts it off-centre on a plain wall, and takes a picture of that wall back."""

    def __init__(self, rng):
        self.size = [rng.randint(700, 1100) for _ in range(2)]
        self.corner = [rng.randint(90, side - SIDE - 90) for side in self.size]
        self.turn = {"resample": Image.Resampling.BICUBIC, "center": [at + SIDE // 2 for at in self.corner]}
        self.degrees = rng.uniform(-20, 20)

    def hang(self, photograph):
        colour = tuple(np.median(np.asarray(photograph)[:32].reshape(-1, 3), 0).astype(int).tolist())
        wall = Image.new("RGB", self.size, colour)
        wall.paste(photograph, self.corner)
        return wall.rotate(self.degrees, fillcolor=colour, **self.turn)

    def take_down(self, picture):
        left, top = self.corner
        return picture.resize(self.size).rotate(-self.degrees, **self.turn).crop((left, top, left + SIDE, top + SIDE))


def judge(studio, file, donor_file, rng):
    """Return the swap's scores. With `rng`, both photographs are loosely framed."""
    picture, donor = (Image.open(each).convert("RGB") for each in (file, donor_file))
    own, new_hair = masks_of(file), masks_of(donor_file)["hair"]
    wall = Wall(rng) if rng else None
    upload, given = (wall.hang(picture), Wall(rng).hang(donor)) if wall else (picture, donor)

    def aligned(image):
        return as_floats(wall.take_down(image) if wall else image.resize((SIDE, SIDE)))

    result = aligned(studio.replace(upload, "hair", slotpaint.FromPicture(given, "hair")).image)
    before = aligned(upload)
    scores = {
        "face kept": face_kept(result, before, own, new_hair),
        "hair taken": hair_taken(result, before, as_floats(donor), new_hair),
        "old hair gone": old_hair_gone(result, before, own["hair"], new_hair),
    }
    masks = [aligned(slot.mask)[..., 0] for slot in studio.decompose(upload).slots if slot.concept == "hair"]
    found = sum(masks, np.zeros((SIDE, SIDE))) > 0.5
    iou = (found & own["hair"]).sum() / (found | own["hair"]).sum() if own["hair"].mean() >= LEAST_AREA else np.nan
    return scores | {"right": all(scores.values()), "hair IoU": iou}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="portraits")
    parser.add_argument("--cases", type=int, default=150)
    parser.add_argument("--loose", action="store_true", help="tilt the photographs, and put them off-centre on a wall")
    args = parser.parse_args()
    files = sorted((args.folder / "images").iterdir())[:PHOTOGRAPHS]
    pairs = list(zip(sorted(files[0::3], key=gaze), sorted(files[1::3], key=gaze), strict=False))
    rng = random.Random(0)
    rng.shuffle(pairs)
    studio = slotpaint.load(args.model, device="cpu")
    scores = [judge(studio, *pair, rng if args.loose else None) for pair in pairs[: args.cases]]
    means = (f"{name} {np.nanmean([each[name] for each in scores]):.3f}" for name in scores[0])
    print(f"{len(scores)} cases", *means, sep=", ")


if __name__ == "__main__":
    main()
