"""Fit one head to another: a turn and a scale, a mirror if that helps, and a smooth bend to the face's outline."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from slotpaint.model.families.photo.filters import floats
from slotpaint.model.families.photo.geometry import (
    CANVAS,
    MIRROR,
    Transform,
    apply,
    halved_for,
    head_of,
    inverse,
    mirrored,
    resize,
    scale_of,
)
from slotpaint.model.families.photo.painter import SIDE, UNIT
from slotpaint.model.families.photo.settings import CELLS
from slotpaint.model.portraits import Floats, Portrait

# The bend reaches this many head units, and gives way this much rather than follow a noisy landmark.
REACH = 1.5
STIFFNESS = 0.15
# A mirrored donor must leave at most this share of the misfit, since it parts its hair on the other side.
MIRROR_GAIN = 0.6


def shape_of(portrait: Portrait) -> Floats:
    """Its landmarks in head coordinates."""
    return apply(inverse(head_of(portrait.head_crop, portrait.pixels.shape)), portrait.landmarks)


def bend(start: Floats, end: Floats, places: Floats) -> Floats:
    """Where `places` (..., 2) go under a smooth map that takes `start` near to `end`, and far places nowhere."""

    def kernel(points: Floats) -> Floats:
        squares = (points**2).sum(-1)[..., None] - 2 * points @ start.T + (start**2).sum(-1)
        return np.asarray(np.exp(squares / (-2 * REACH**2)))

    weights = np.linalg.solve(kernel(start) + STIFFNESS * np.eye(len(start)), end - start)
    return places + kernel(places) @ weights.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Alignment:
    field: Floats
    """(SIDE, SIDE, 2): the donor's pixel for each pixel of the canvas."""
    unit: float
    """A head unit, in the donor's pixels."""
    rigid: Transform
    """From the base's head coordinates to the donor's pixels, without the bend."""

    def sample(self, image: NDArray[Any], field: Floats | None = None, unit: float = UNIT) -> Floats:
        """The donor's bytes on the canvas, or along another `field` that has `unit` pixels to a head unit."""
        small, shrinking = halved_for(image, self.unit / unit)
        field = self.field if field is None else field
        if small is not image:
            field = np.asarray(cv2.transform(field, shrinking[:2]))
        return floats(remap(small, field))

    def inside(self, shape: tuple[int, ...]) -> Floats:
        """Where the donor's picture reaches on the canvas."""
        x, y = cv2.split(self.field)
        room = np.minimum(np.minimum(x, shape[1] - 1 - x), np.minimum(y, shape[0] - 1 - y))
        return np.asarray((room * (UNIT / self.unit) + 0.5).clip(0, 1), np.float32)


def remap(image: NDArray[Any], field: Floats) -> NDArray[Any]:
    if image.ndim == 3 and image.shape[2] > 4:
        return np.dstack([remap(band, field) for band in cv2.split(image)])
    return cv2.remap(image, field, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def align(base: Portrait, donor: Portrait, template: Floats) -> Alignment:
    ours = shape_of(base)
    theirs = shape_of(donor)
    head = head_of(donor.head_crop, donor.pixels.shape)
    flipped = mirrored(template, theirs)
    if np.linalg.norm(flipped - ours) < MIRROR_GAIN * np.linalg.norm(theirs - ours):
        theirs = flipped
        head = head @ MIRROR
    places, fine = (np.dstack(np.broadcast_arrays(*CANVAS.places(side))) for side in (CELLS // 2, SIDE))
    field = cv2.transform(fine + resize(bend(ours, theirs, places) - places, (SIDE, SIDE)), head[:2])
    return Alignment(np.asarray(field), scale_of(head), head)
