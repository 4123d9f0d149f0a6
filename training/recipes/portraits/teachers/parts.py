"""Turn MediaPipe's labels into masks of the four parts, with SAM 2.1 for the outlines that MediaPipe lacks.

    python -m slotpaint.training.recipes.portraits.teachers.parts PICTURES MEDIAPIPE_LABELS OUT

A large portrait gets whole masks. A tight crop of a face gets only its skin and the hair that is certain. A picture
in a folder named `scenery` shows nobody, and is all background.
"""

import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from slotpaint.events import track
from slotpaint.imaging.files import read_file, training_pictures_in
from slotpaint.model.filters import blur, dilate, erode, floats, hull, levels, ramp, resize, touching
from slotpaint.model.matting import Matte
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.sam2 import Embedding
from slotpaint.model.transforms import apply, fit_similarity, inverse, pixel_places, resizing, scale_of
from slotpaint.training.recipes.portraits.labels import mean_shape, save_labels
from slotpaint.training.recipes.portraits.teachers.sam import SIDE, Sam

SMALLEST_PORTRAIT = 400


def _points(mask: NDArray[Any], count: int) -> Floats:
    """Return up to `count` points (points, 2) that are deep inside a mask, and far from one another."""
    depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1].copy()
    points: list[tuple[int, int]] = []
    while len(points) < count and depth.max() > 4:
        row, column = divmod(int(depth.argmax()), depth.shape[1])
        points.append((column, row))
        cv2.circle(depth, (column, row), max(round(2 * float(depth.max())), SIDE // 12), (0,), -1)
    return np.array(points, np.float32).reshape(-1, 2)


def _outline(sam: Sam, embedding: Embedding, inside: NDArray[Any], outside: NDArray[Any], count: int) -> Floats:
    """Return the guess of SAM's that best covers `inside` and avoids `outside`."""
    guesses = sam.masks(embedding, _points(inside, count), _points(outside, count))
    return max(guesses, key=lambda mask: float(mask[inside].sum() - mask[outside].sum()))


def whole_masks(
    sam: Sam,
    embedding: Embedding,
    picture: Pixels,
    hair: Floats,
    person: Floats,
    landmarks: Floats,
    template: Floats,
) -> Floats:
    """Return the masks (SIDE, SIDE, 4) of a large portrait. Every argument is at SAM's size."""
    head = fit_similarity(template, landmarks)
    unit = scale_of(head)
    x, y = np.moveaxis(apply(inverse(head), pixel_places(hair.shape)), -1, 0)
    oval = hull(landmarks, hair.shape)
    hair = (
        hair * dilate(touching(hair > 0.3, (np.abs(x) < 2) & (y < 2.5)), 8) * (1 - ramp(y, 0.9, 1.1) * erode(oval, 6))
    )
    sure = erode(person > 0.9, 6) > 0
    body = _outline(sam, embedding, sure | (hair > 0.9), (dilate(person + hair > 0.1, 12) == 0), 5)
    body = np.maximum(
        body * dilate(person + hair > 0.05, 0.4 * unit), np.maximum(erode(sure, 0.15 * unit), erode(oval, 6))
    )

    lab = blur(cv2.cvtColor(floats(picture), cv2.COLOR_RGB2LAB), 2) * np.array([0.3, 1, 1], np.float32)
    cheeks = (erode(oval, 0.1 * unit) > 0) & (y > -0.4) & (hair < 0.1)
    tones = lab[cheeks][:: max(cheeks.sum() // 60, 1)]
    unlike = resize(np.sort(np.linalg.norm(lab[::4, ::4, None] - tones, axis=-1))[..., 3], hair.shape)
    foreign = (unlike > 11) & (body > 0.5) & (dilate(oval, 0.1 * unit) == 0)
    skin = _outline(sam, embedding, cheeks, foreign | (hair > 0.9), 4)
    throat = (np.abs(x) < 0.35) & (y > 1.9) & (y < 2.9) & (oval == 0) & (unlike < 6) & (hair < 0.1)
    if len(_points(throat, 1)):
        guesses = sam.masks(embedding, _points(throat, 2), _points(foreign & (y > 2), 3))
        neck = max(guesses, key=lambda mask: float((mask * (hair < 0.5) * np.clip(8 - unlike, -12, 2)).sum()))
        skin = np.maximum(skin, neck * (np.median(unlike[neck > 0.5]) < 7 if neck.max() > 0.5 else 0))
    skin = np.maximum(skin * dilate(body, 2), erode(oval, 0.05 * unit) * ramp(y, -0.4, -0.3))

    # Whatever else of the person lies around the head is worn on it, or is hair that the segmenter missed.
    rest = (body > 0.5) & (skin < 0.5) & (hair < 0.5)
    worn = (erode(rest, 0.06 * unit) > 0) & (y < -0.5) & (np.abs(x) < 2.5)
    if worn.sum() > 0.25 * unit**2:
        hat = _outline(sam, embedding, worn, cheeks | (body < 0.1), 3)
        hair = np.maximum(hair, np.maximum(hat, ramp(y, 0.6, 0.4) * (np.abs(x) < 2.5)) * body * (1 - skin))
    alpha = Matte(picture, hair.astype(np.float32), unit).opacity()
    # Around the head, what no network has claimed is left unknown.
    remainder = (body - skin).clip(0)
    clothes = remainder * np.maximum(ramp(y, 1.3, 1.5), ramp(np.abs(x), 2.5, 3))
    clothes *= dilate(erode((clothes > 0.5) & (alpha < 0.5), 5), 7)
    background = 1 - skin - np.maximum(clothes, remainder * dilate(erode((remainder > 0.5) & (alpha < 0.5), 2), 3))
    return np.dstack([background * (1 - alpha), skin * (1 - alpha), alpha, clothes * (1 - alpha)])


def partial_masks(hair: Floats, landmarks: Floats, template: Floats) -> Floats:
    """Return the masks (height, width, 4) of a tight crop.

    The forehead may be under a hat, so only the face below the brows is called skin.
    """
    head = fit_similarity(template, landmarks)
    below_brows = hull(landmarks[template[:, 1] > -0.35], hair.shape)
    skin = erode(below_brows, 0.04 * scale_of(head)) * (hair < 0.2)
    return np.dstack([0 * hair, skin, (hair > 0.9) * (1 - below_brows), 0 * hair])


def main(pictures: Path, labels: Path, out: Path) -> None:
    named = {file: file.relative_to(pictures).with_suffix(".npz") for file in training_pictures_in(pictures)}
    template = mean_shape([np.load(file)["landmarks"] for file in sorted(labels.rglob("*.npz"))])
    sam = Sam()
    for file, name in track(named.items(), "Labelling"):
        if "scenery" in name.parts:
            save_labels(out / name, np.array([[[255, 0, 0, 0]]], np.uint8), np.zeros((0, 2), np.float32))
        elif (labels / name).exists():
            mediapipe = np.load(labels / name)
            picture = np.asarray(read_file(file).convert("RGB"))
            if min(picture.shape[:2]) < SMALLEST_PORTRAIT:
                masks = partial_masks(floats(mediapipe["hair"]), mediapipe["landmarks"], template)
                save_labels(out / name, levels(masks), mediapipe["landmarks"])
                continue
            landmarks = apply(resizing(picture.shape, (SIDE, SIDE)), mediapipe["landmarks"])
            picture, hair, person = (
                resize(maps, (SIDE, SIDE)) for maps in (picture, mediapipe["hair"], mediapipe["person"])
            )
            masks = whole_masks(sam, sam.embed(picture), picture, floats(hair), floats(person), landmarks, template)
            save_labels(out / name, levels(masks), landmarks)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]))
