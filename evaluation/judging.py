"""Judge edits. A picture is right when it is nearer to the renderer's truth than to every near miss."""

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
SHOWN = 10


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
    """How often each near miss was the nearest."""


def pixels(image: Image.Image) -> NDArray[np.float32]:
    """Return an image as it is scored, (SCORED_SIZE, SCORED_SIZE, 3) in [0, 1]."""
    small = image.convert("RGB").resize((SCORED_SIZE, SCORED_SIZE), Image.Resampling.BOX)
    return np.asarray(small, np.float32) / np.float32(255)


def judge(attempt: Attempt, no_strays: bool = False) -> tuple[str | None, float]:
    """Return what is wrong with the reply, if anything, and its PSNR against the truth."""
    reply = pixels(attempt.reply)
    truth = pixels(attempt.truth)
    error = float(((reply - truth) ** 2).mean())
    misses = {name: pixels(miss) for name, miss in attempt.misses.items()}
    errors = {n: ((m - reply) ** 2).mean() for n, m in misses.items() if ((m - truth) ** 2).mean() >= INDISTINGUISHABLE}
    wrong = min((name for name in errors if errors[name] <= error), key=errors.__getitem__, default=None)
    if no_strays and ndimage.minimum_filter(np.abs(reply - truth).max(-1), STRAY_SIDE).max() > STRAY_ERROR:
        wrong = wrong or "a stray"
    return wrong, float(-10 * np.log10(max(error, 1e-6)))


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
