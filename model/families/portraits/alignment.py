"""Align one head with another: a similarity transform, a mirror if that helps, and a smooth non-rigid bend."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from slotpaint.model.families.portraits.geometry import CANVAS, head_of, mirrored
from slotpaint.model.families.portraits.painter import SIDE, UNIT
from slotpaint.model.families.portraits.settings import CELLS
from slotpaint.model.filters import floats, resize
from slotpaint.model.portraits import Floats, PartTransform, Subject
from slotpaint.model.transforms import MIRROR, Transform, apply, halved_for, inverse, remap, scale_of, similarity

REACH = 1.5
"""A landmark's pull on the bend reaches this many head units."""
STIFFNESS = 0.15
"""The bend's ridge term, which keeps it from following a noisy landmark."""
# A mirrored donor must leave at most this share of the misfit, since it parts its hair on the other side.
MIRROR_GAIN = 0.6


def shape_of(portrait: Subject) -> Floats:
    """Return a portrait's landmarks (landmarks, 2) in head coordinates."""
    return apply(inverse(head_of(portrait.subject_crop, portrait.pixels.shape)), portrait.landmarks)


def bend(start: Floats, end: Floats, places: Floats) -> Floats:
    """Move `places` (..., 2) by a smooth map that takes the points `start` near to `end`, and fades far from them."""

    def kernel(points: Floats) -> Floats:
        squares = (points**2).sum(-1)[..., None] - 2 * points @ start.T + (start**2).sum(-1)
        return np.asarray(np.exp(squares / (-2 * REACH**2)))

    weights = np.linalg.solve(kernel(start) + STIFFNESS * np.eye(len(start)), end - start)
    return places + kernel(places) @ weights.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Alignment:
    """The map from the canvas around the base's head to the donor's picture."""

    field: Floats
    """(SIDE, SIDE, 2): the donor's pixel for each pixel of the canvas."""
    unit: float
    """The length of a head unit, in the donor's pixels."""
    rigid: Transform
    """The transform from the base's head coordinates to the donor's pixels, without the bend."""

    def sample(self, image: NDArray[Any], field: Floats | None = None, unit: float = UNIT) -> Floats:
        """Resample a byte image of the donor onto the canvas, as floats.

        Another `field` may be given in place of the canvas's, with `unit` of its pixels to a head unit.
        """
        small, shrinking = halved_for(image, self.unit / unit)
        field = self.field if field is None else field
        if small is not image:
            field = np.asarray(cv2.transform(field, shrinking[:2]))
        return floats(remap(small, field))

    def inside(self, shape: tuple[int, ...]) -> Floats:
        """Return the mask (SIDE, SIDE) of the canvas that the donor's picture, of `shape`, covers."""
        x, y = cv2.split(self.field)
        room = np.minimum(np.minimum(x, shape[1] - 1 - x), np.minimum(y, shape[0] - 1 - y))
        return np.asarray((room * (UNIT / self.unit) + 0.5).clip(0, 1), np.float32)


def align(
    base: Subject, donor: Subject, template: Floats, flip: bool = False, unmoving: Transform | None = None
) -> Alignment:
    """Align the donor's head with the base's. `template` (landmarks, 2) is the mean shape of a face.

    `flip` mirrors the donor from how it fits best. `unmoving` takes head coordinates to those that are to show there.
    """
    base_shape = shape_of(base)
    donor_shape = shape_of(donor)
    head = head_of(donor.subject_crop, donor.pixels.shape)
    flipped = mirrored(template, donor_shape)
    if (np.linalg.norm(flipped - base_shape) < MIRROR_GAIN * np.linalg.norm(donor_shape - base_shape)) != flip:
        donor_shape = flipped
        head = head @ MIRROR
    places, fine = (np.dstack(np.broadcast_arrays(*CANVAS.places(side))) for side in (CELLS // 2, SIDE))
    rigid = head
    if unmoving is not None:
        places, fine, rigid = apply(unmoving, places), apply(unmoving, fine), head @ unmoving
    field = cv2.transform(fine + resize(bend(base_shape, donor_shape, places) - places, (SIDE, SIDE)), head[:2])
    return Alignment(np.asarray(field), scale_of(rigid), rigid)


def align_part(
    base: Subject, donor: Subject, template: Floats, part: int, transform: PartTransform | None
) -> Alignment:
    """Align the donor so that one of its parts is moved by `transform`."""
    alignment = align(base, donor, template, bool(transform and transform.flip))
    if transform is None or transform == PartTransform(flip=transform.flip):
        return alignment
    mask = alignment.sample(cv2.extractChannel(donor.masks, part)) * alignment.inside(donor.pixels.shape) + 1e-9
    head = head_of(base.subject_crop, base.pixels.shape)
    moments = cv2.moments(mask)
    centre = apply(head @ CANVAS.to_head(SIDE), np.array([moments["m10"], moments["m01"]]) / moments["m00"])
    x, y = centre * (1 - transform.scale) + np.multiply(transform.shift, base.pixels.shape[1::-1])
    return align(base, donor, template, transform.flip, inverse(similarity(transform.scale, 0, x, y) @ head) @ head)
