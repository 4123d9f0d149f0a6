"""Score hair swaps between real photographs, by their true masks: python benchmarks/photo_swaps.py FOLDER

FOLDER has `images/` and `masks/` as CelebAMask-HQ has, at 512 px. Its faces are aligned, so between two people who look
the same way, the donor's true mask says where the new hair belongs. Each case takes three photographs, in name order:
a picture, a donor, and a real one to measure realism against.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from scipy import ndimage

import slotpaint
from slotpaint.imaging.pictures import to_tensor
from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD

SIDE = 512
RESNET = "microsoft/resnet-50"
LABELS = {"wall": (0,), "hair": (13, 14), "eyes": (4, 5), "nose": (2,), "mouth": (10, 11, 12)}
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
        self.size = tuple(rng.randint(700, 1100) for _ in range(2))
        self.corner = tuple(rng.randint(90, side - SIDE - 90) for side in self.size)
        self.turn = {"resample": Image.Resampling.BICUBIC, "center": [at + SIDE // 2 for at in self.corner]}
        self.degrees = rng.uniform(-20, 20)

    def hang(self, photograph, its_wall):
        shown = np.asarray(photograph)[its_wall]
        colour = tuple(np.median(shown, 0).astype(int).tolist()) if len(shown) else (128, 128, 128)
        wall = Image.new("RGB", self.size, colour)
        wall.paste(photograph, self.corner)
        return wall.rotate(self.degrees, fillcolor=colour, **self.turn)

    def take_down(self, picture):
        left, top = self.corner
        return picture.resize(self.size).rotate(-self.degrees, **self.turn).crop((left, top, left + SIDE, top + SIDE))


def plain_paste(file, donor_file):
    """Fill the old hair with the nearest other pixel, and lay the donor's over it, both by their true masks."""
    picture, donor = (np.asarray(Image.open(each).convert("RGB")) for each in (file, donor_file))
    nearest = ndimage.distance_transform_edt(masks_of(file)["hair"], return_distances=False, return_indices=True)
    return Image.fromarray(np.where(masks_of(donor_file)["hair"][..., None], donor, picture[tuple(nearest)]))


@torch.inference_mode()
def realism(results, pasted, real):
    """The kernel distance of the results' ResNet-50 features from the real ones', over that of the plain pastes."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network = transformers.ResNetModel.from_pretrained(RESNET)

    def features(picture):
        small = to_tensor(picture.convert("RGB").resize((224, 224), Image.Resampling.LANCZOS))
        return network(((small - IMAGENET_MEAN) / IMAGENET_STD)[None]).pooler_output.flatten().double()

    def mean_kernel(a, b):
        kernel = (a @ b.T / a.shape[1] + 1) ** 3
        return float(kernel[~torch.eye(len(a), dtype=bool)].mean() if a is b else kernel.mean())

    *fakes, real = (torch.stack([features(picture) for picture in each]) for each in (results, pasted, real))
    ours, plain = (mean_kernel(fake, fake) + mean_kernel(real, real) - 2 * mean_kernel(fake, real) for fake in fakes)
    return ours / plain


def judge(studio, file, donor_file, rng=None):
    """Return the swap's scores, and its picture. With `rng`, both photographs are loosely framed."""
    picture, donor = (Image.open(each).convert("RGB") for each in (file, donor_file))
    own, theirs = masks_of(file), masks_of(donor_file)
    new_hair = theirs["hair"]
    wall = Wall(rng) if rng else None
    upload, given = (
        (wall.hang(picture, own["wall"]), Wall(rng).hang(donor, theirs["wall"])) if wall else (picture, donor)
    )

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
    scores |= {"right": all(scores.values()), "hair IoU": iou}
    return scores, Image.fromarray((255 * result).round().astype(np.uint8))


def cases(folder, count, rng):
    """Return pairs of files that look the same way, and as many others."""
    files = sorted((folder / "images").iterdir())[: 3 * count]
    pairs = list(zip(sorted(files[0::3], key=gaze), sorted(files[1::3], key=gaze), strict=False))
    return rng.sample(pairs, len(pairs)), files[2::3]


def means(scores):
    return {name: np.nanmean([each[name] for each in scores]) for name in scores[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="portraits")
    parser.add_argument("--cases", type=int, default=150)
    parser.add_argument("--loose", action="store_true", help="tilt the photographs, and put them off-centre on a wall")
    args = parser.parse_args()
    if args.cases < 2:
        parser.error("realism needs at least two cases")
    rng = random.Random(0)
    pairs, others = cases(args.folder, args.cases, rng)
    studio = slotpaint.load(args.model, device="cpu")
    scores, results = zip(*(judge(studio, *pair, rng if args.loose else None) for pair in pairs), strict=True)
    pasted = (plain_paste(*pair) for pair in pairs)
    figures = means(scores) | {"realism": realism(results, pasted, map(Image.open, others))}
    print(f"{len(scores)} cases", *(f"{name} {value:.3f}" for name, value in figures.items()), sep=", ")


if __name__ == "__main__":
    main()
