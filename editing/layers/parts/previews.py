"""Reduce the subjects of a prompt, so that the model draws a small close-up of it quickly."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image

from slotpaint.editing.layers.layer import Layer, Prompt, of_kind
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.library.layers.subjects import SubjectReading
from slotpaint.model.filters import floats, resize, whole_levels
from slotpaint.model.portraits import Subject, SubjectCrop
from slotpaint.model.transforms import apply, resizing, scaled_shape


def _close_up_side(subject: Subject) -> float:
    return subject.subject_crop.size * int(max(subject.pixels.shape[:2]))


def _reduced(subject: Subject, side: float) -> Subject:
    """Return a subject whose close-up has at most `side` pixels along a side."""
    shape = subject.pixels.shape[:2]
    small = scaled_shape(shape, min(side / _close_up_side(subject), 1))
    arrays = {name: each for name, each in vars(subject).items() if isinstance(each, np.ndarray)}
    maps = {name: resize(each, small) for name, each in arrays.items() if each.shape[:2] == shape}
    maps["masks"] = whole_levels(floats(maps["masks"]))
    return replace(subject, **maps | {"landmarks": apply(resizing(shape, small), subject.landmarks)})  # type: ignore[arg-type]


def reduced_prompts(prompts: Sequence[Prompt], side: int) -> list[Prompt]:
    # A picture that is smaller than its close-up is shown whole, and so needs more pixels.
    base = of_kind(PartLayer, [prompts[0].canvas])[0].reading.subject
    zoom = max(_close_up_side(base) / min(base.pixels.shape[:2]), 1)

    @cache
    def reading(whole: SubjectReading) -> SubjectReading:
        return replace(whole, subject=_reduced(whole.subject, zoom * side))

    def parts(layers: Sequence[Layer]) -> list[PartLayer]:
        return [replace(part, reading=reading(part.reading), upload=None) for part in of_kind(PartLayer, layers)]

    return [Prompt(parts([canvas])[0], parts(layers), parts(shown)) for canvas, layers, shown in prompts]


def square_view(picture: Image.Image, box: Sequence[float], side: int) -> Image.Image:
    """Return a square box of a picture at `side` pixels. The box is moved, and shrunk if need be, to lie inside."""
    span = min(box[2] - box[0], *picture.size)
    corner = (np.add(box[:2], box[2:]) / 2 - span / 2).clip(0, np.subtract(picture.size, span))
    (left, top), (right, bottom) = corner.tolist(), np.minimum(corner + span, picture.size).tolist()
    return picture.resize((side, side), Image.Resampling.LANCZOS, (left, top, right, bottom))


def close_up(picture: Image.Image, crop: SubjectCrop, side: int) -> Image.Image:
    x, y, half = crop.x * picture.width, crop.y * picture.height, crop.size * max(picture.size) / 2
    return square_view(picture, (x - half, y - half, x + half, y + half), side)
