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

REACH = 1.0
"""A landmark's pull on the bend reaches this many head units."""
STIFFNESS = 0.15
"""The bend's ridge term, which keeps it from following a noisy landmark."""
DONOR_STIFFNESS = 1.5
ALIKE = 0.05, 0.15
"""A donor whose turn is within this is bent less, or their hair would be distorted by how their features differ."""
# A mirrored donor must leave at most this share of the misfit, since it parts its hair on the other side.
MIRROR_GAIN = 0.6
SIDE_LANDMARKS = 0.95
"""The landmarks that lie this far out, of the face's half width, are beside the ears."""
SKULL_DEPTH = 0.6
"""The skull moves by this share of what the sides of the face do."""
INNER_FACE = 0, 0.55, 0.8, 0.6
"""The x, y, half width and half height of the box that holds the eyes and the mouth."""
_PLACES = [np.dstack(np.broadcast_arrays(*CANVAS.places(side))) for side in (CELLS, SIDE)]


def shape_of(portrait: Subject) -> Floats:
    """Return a portrait's landmarks (landmarks, 2) in head coordinates."""
    return apply(inverse(head_of(portrait.subject_crop, portrait.pixels.shape)), portrait.landmarks)


def bend(start: Floats, end: Floats, places: Floats, reach: float = REACH, stiffness: float = STIFFNESS) -> Floats:
    """Move `places` (..., 2) by a smooth map that takes the points `start` near to `end`, and fades far from them."""

    def kernel(points: Floats) -> Floats:
        squares = (points**2).sum(-1)[..., None] - 2 * points @ start.T + (start**2).sum(-1)
        return np.asarray(np.exp(squares / (-2 * reach**2)))

    weights = np.linalg.solve(kernel(start) + stiffness * np.eye(len(start)), end - start)
    return places + kernel(places) @ weights.astype(np.float32)


def bent_places(
    start: Floats, end: Floats, reach: float, stiffness: float = STIFFNESS, moving: Transform | None = None
) -> Floats:
    """Return the head coordinates (SIDE, SIDE, 2) of the canvas, after any `moving` and then a `bend`."""
    coarse, fine = _PLACES if moving is None else (apply(moving, places) for places in _PLACES)
    return np.asarray(fine + resize(bend(start, end, coarse, reach, stiffness) - coarse, (SIDE, SIDE)))


def turn_of(shape: Floats, template: Floats) -> Floats:
    """Return how far the sides of a face have moved. They lie behind it, so they go the other way as the head turns."""
    sides = abs(template[:, 0]) > SIDE_LANDMARKS * abs(template[:, 0]).max()
    return np.asarray((shape - template)[sides].mean(0))


def _skull(shape: Floats, template: Floats) -> Transform:
    """Return how a skull lies, against that of the mean face.

    The jaw says little of its size. The eyes and the mouth do, along whichever axis the head's turn leaves longer.
    """
    x, y = abs(template - INNER_FACE[:2]).T
    inner = ((x < INNER_FACE[2]) & (y < INNER_FACE[3])) + 1e-3
    spreads = (np.cov(points.T, aweights=inner).diagonal() for points in (shape, template))
    size = float(np.sqrt(np.divide(*spreads)).max())
    eyes = np.average(shape - size * template, 0, inner * (template[:, 1] < INNER_FACE[1]) + 1e-3)
    return similarity(size, 0, *eyes + SKULL_DEPTH * turn_of(shape, template))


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
    ours, theirs = (turn_of(shape, template)[0] for shape in (base_shape, donor_shape))
    stiffness = (
        STIFFNESS if donor is base else float(np.interp(abs(ours - theirs), ALIKE, (DONOR_STIFFNESS, STIFFNESS)))
    )
    # Away from the face, hair follows the skull.
    turning = _skull(donor_shape, template) @ inverse(_skull(base_shape, template))
    moving = turning if unmoving is None else turning @ unmoving
    places = bent_places(apply(turning, base_shape), donor_shape, REACH, stiffness, moving)
    field = cv2.transform(places, head[:2])
    rigid = head if unmoving is None else head @ unmoving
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
