"""Score models' masks with foreground ARI, mBO and mIoU, and write the report."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from slotpaint.editing.studio import Studio
from slotpaint.errors import InputError, Unavailable
from slotpaint.evaluation.evaluator import Figures
from slotpaint.evaluation.masks.truths import IGNORED, Truth
from slotpaint.evaluation.report import about, write_pages
from slotpaint.evaluation.segmentation import adjusted_rand, mean_best_overlap, mean_iou
from slotpaint.events import skip, track
from slotpaint.imaging.files import read_file
from slotpaint.imaging.pictures import shrink
from slotpaint.imaging.sheets import overlay
from slotpaint.training.data.masks import check_shape

SHOWN = 8
SHOWN_SIDE = 256
MEASURES = ("foreground_ari", "mbo", "miou")
Labels = NDArray[np.int64]


def scores(owners: Labels, labels: Labels) -> tuple[float | None, ...]:
    """Return `MEASURES` for one picture with some foreground. Ignored pixels count for nothing."""
    slots, truth = (torch.from_numpy(each[labels != IGNORED]) for each in (owners, labels))
    return adjusted_rand(slots[truth > 0], truth[truth > 0]), mean_best_overlap(slots, truth), mean_iou(slots, truth)


def _read(truth: Truth, size: int | None) -> tuple[Image.Image, Labels]:
    """Return a picture and its labels. With `size`, both are cut to their central square, and the labels resized."""
    picture, labels = read_file(truth.picture), truth.labels()
    height, width = labels.shape
    check_shape(truth.mask, (width, height), picture.size)
    if size:
        side = min(picture.size)
        left, top = (picture.width - side) // 2, (picture.height - side) // 2
        centres = (np.arange(size) + 0.5) / size * side
        rows, columns = (top + centres) * height / picture.height, (left + centres) * width / picture.width
        labels = labels[np.ix_(rows.astype(int), columns.astype(int))]
        picture = picture.crop((left, top, left + side, top + side))
    if not (labels > 0).any():
        raise InputError(str(truth.picture), "its mask shows no object")
    return picture, labels


def _owners(studio: Studio, picture: Image.Image, shape: tuple[int, ...]) -> Labels | None:
    """Return the slot that shows at each pixel, or None if the model refuses the picture."""
    try:
        masks = [slot.mask for slot in studio.open(picture).slots if slot.mask]
    except Unavailable:
        raise
    except InputError:
        return None
    owners, strongest = np.zeros(shape, np.int64), np.zeros(shape, np.uint8)
    for number, mask in enumerate(masks, 1):
        strength = np.asarray(mask.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
        owners[strength > strongest] = number
        np.maximum(strongest, strength, out=strongest)
    return owners


def _tinted(picture: Image.Image, labels: NDArray[Any]) -> Image.Image:
    masks = [Image.fromarray(labels == label).convert("L") for label in np.unique(labels[labels > 0])]
    return overlay(shrink(picture, SHOWN_SIDE), masks, 0.45)


def evaluate_masks(studios: Sequence[Studio], truths: Sequence[Truth], out: Path, size: int | None) -> Figures:
    """Score each model on each picture, and report the means over the pictures."""
    start = time.monotonic()
    scored: dict[str, list[Any]] = {studio.name: [] for studio in studios}
    refused = dict.fromkeys(scored, 0)
    rows: dict[str, list[Image.Image]] = {"The true masks": [], **{f"The slots of {name}": [] for name in scored}}
    count = 0
    for truth in track(truths, "Scoring masks"):
        try:
            picture, labels = _read(truth, size)
        except InputError as error:
            skip(error.field, error.cause)
            continue
        shown = [labels]
        for studio in studios:
            owners = _owners(studio, picture, labels.shape)
            refused[studio.name] += owners is None
            shown.append(np.zeros_like(labels) if owners is None else owners)
            scored[studio.name].append(scores(shown[-1], labels))
        if (count := count + 1) <= SHOWN:
            for row, each in zip(rows.values(), shown, strict=True):
                row.append(_tinted(picture, each))
    if not count:
        raise InputError("masks", "none of them can be read and shows an object")
    notes = [f"{name} refused {n:,} pictures, each of which counts as one slot." for name, n in refused.items() if n]
    if count < len(truths):
        notes.append(f"{len(truths) - count:,} pictures were left out, as they have no object or cannot be read.")
    means = {name: dict(zip(MEASURES, np.mean(values, 0).tolist(), strict=True)) for name, values in scored.items()}
    models = [about(studio) | {"masks": {"pictures": count} | means[studio.name]} for studio in studios]
    report = {"size": size, "models": models, "notes": notes, "seconds": round(time.monotonic() - start, 1)}
    return write_pages(out, report, "masks/report.html", rows=rows)
