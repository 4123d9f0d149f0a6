"""Judge edits. A picture is right when it is nearer to the truth than to every near miss, and is clean and sharp."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

SCORED_SIZE = 96
# A miss whose mean squared difference from the truth is less than this is no miss.
INDISTINGUISHABLE = 2e-4
# A stray is a square of this many pixels a side that are all wrong by this much. An object is 12 or more across.
STRAY_SIDE = 4
STRAY_ERROR = 0.15
# The floor on quality. The whole picture's PSNR would hide a ruined small object, so the edit's box has its own.
LEAST_PSNR = 25
LEAST_PSNR_IN_EDIT = 20
# The least share of the truth's squared gradients. Edges that are three times as wide keep about this much.
LEAST_SHARPNESS = 1 / 3
# A pixel is part of the edit if the truth differs from the first given picture by this much.
EDITED = 0.05
# Where the truth's mean squared gradient is less than this, it has no edge that could be blurred.
EDGELESS = 1e-4
SHOWN = 10

Pixels = NDArray[np.float32]


@dataclass(frozen=True)
class Attempt:
    """One edit: the pictures that a model was given, its reply, the true result, and named wrong results."""

    given: Sequence[Image.Image]
    reply: Image.Image
    truth: Image.Image
    misses: dict[str, Image.Image]


@dataclass(frozen=True)
class EditScore:
    """How well a model did one kind of edit."""

    cases: int
    right: float
    """The share of the cases that it got right."""
    psnr: float
    sheet: Image.Image
    """The first cases, a column each: what was given, the reply, and the truth."""
    failures: dict[str, int]
    """How often each near miss was the nearest, and how often the quality was under the floor."""


def pixels(image: Image.Image) -> Pixels:
    """Return an image as it is scored, (SCORED_SIZE, SCORED_SIZE, 3) in [0, 1]."""
    small = image.convert("RGB").resize((SCORED_SIZE, SCORED_SIZE), Image.Resampling.BOX)
    return np.asarray(small, np.float32) / np.float32(255)


def _error(a: Pixels, b: Pixels) -> float:
    return float(((a - b) ** 2).mean())


def _psnr(a: Pixels, b: Pixels) -> float:
    return float(-10 * np.log10(max(_error(a, b), 1e-6)))


def _sharpness(image: Pixels) -> float:
    return _error(image[1:], image[:-1]) + _error(image[:, 1:], image[:, :-1])


def _under_floor(reply: Pixels, truth: Pixels, source: Pixels) -> str | None:
    """Say how the reply's quality is under the floor, in the whole picture or in the box around the edit."""
    edited = ndimage.binary_dilation(np.abs(truth - source).max(-1) > EDITED, iterations=2)
    boxes = [(box, LEAST_PSNR_IN_EDIT) for box in ndimage.find_objects(edited.astype(np.uint8))]
    for box, least in [(np.s_[:, :], LEAST_PSNR), *boxes]:
        if _psnr(reply[box], truth[box]) < least:
            return "too far from the truth"
        if _sharpness(truth[box]) > max(EDGELESS, _sharpness(reply[box]) / LEAST_SHARPNESS):
            return "too blurred"
    return None


def judge(attempt: Attempt, no_strays: bool = False) -> tuple[str | None, float]:
    """Return what is wrong with the reply, if anything, and its PSNR against the truth."""
    reply = pixels(attempt.reply)
    truth = pixels(attempt.truth)
    given = {f"a given picture #{n}": pixels(picture) for n, picture in enumerate(attempt.given)}
    misses = {name: pixels(miss) for name, miss in attempt.misses.items()} | given
    errors = {name: _error(miss, reply) for name, miss in misses.items() if _error(miss, truth) >= INDISTINGUISHABLE}
    error = _error(reply, truth)
    wrong = min((name for name in errors if errors[name] <= error), key=errors.__getitem__, default=None)
    if no_strays and ndimage.minimum_filter(np.abs(reply - truth).max(-1), STRAY_SIDE).max() > STRAY_ERROR:
        wrong = wrong or "a stray"
    return wrong or _under_floor(reply, truth, next(iter(given.values()), truth)), _psnr(reply, truth)


def score(attempts: Iterable[Attempt], no_strays: bool = False) -> EditScore:
    """Judge every attempt. A miss's name may end in ` #n`, to tell several of a kind apart."""
    psnrs = []
    columns = list[np.ndarray]()
    failures = Counter[str]()
    for attempt in attempts:
        wrong, psnr = judge(attempt, no_strays)
        psnrs.append(psnr)
        if wrong is not None:
            failures[wrong.partition(" #")[0]] += 1
        if len(columns) < SHOWN:
            shown = (*attempt.given, attempt.reply, attempt.truth)
            columns.append(np.vstack([np.asarray(image.convert("RGB").resize(attempt.truth.size)) for image in shown]))
    right = 1 - failures.total() / len(psnrs)
    return EditScore(len(psnrs), right, float(np.mean(psnrs)), Image.fromarray(np.hstack(columns)), dict(failures))
