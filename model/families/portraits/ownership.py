"""Decide which of a picture's pixels are one person's, and which are other people's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from slotpaint.model.families.portraits.geometry import head_of
from slotpaint.model.families.portraits.reading import SAME_FACE, SOMEBODY, CloseUp, inset
from slotpaint.model.filters import Mask, blur, dilate, distance_to, erode, hull, ramp, resize, scaled, touching
from slotpaint.model.matting import with_matte
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Detection, Floats, Pixels
from slotpaint.model.transforms import Transform, inverse, pixel_places, resizing, scale_of, warp


@dataclass(frozen=True)
class OwnershipSettings:
    """Lengths are in head units."""

    fringe: float = 0.4
    """Wisps and blur reach this far past a person's outline."""
    edge: float = 0.15
    """An edge of the coarse masks may be this far out."""
    scalp: float = 1.1
    """Hair must come this near to the face."""
    brows: float = -0.4
    shoulders: float = 2.0
    narrowing: float = 0.3
    """Below the shoulders, a head's claim on a pixel weakens by this much for each unit."""


SETTINGS = OwnershipSettings()


class Share(NamedTuple):
    """One person's share of a picture."""

    masks: Floats
    """(height, width, parts): coarse masks, in which everyone else is background."""
    foreign: Mask
    """The pixels of those that may be somebody else's."""
    others: Pixels | None
    """`Subject.others`."""


def _places(head: Transform, shape: tuple[int, ...]) -> Sequence[Floats]:
    """Return each pixel's x and y in a head's coordinates."""
    return [np.asarray(each) for each in cv2.split(cv2.transform(pixel_places(shape), inverse(head)[:2]))]


def _nearer_to_others(head: Transform, others: Sequence[Transform], shape: tuple[int, ...]) -> Mask:
    """Return the pixels that are nearer to the line down through another head than to this one's."""
    distances = [
        np.hypot(x, np.minimum(y, 0) + SETTINGS.narrowing * np.maximum(y - SETTINGS.shoulders, 0))
        for x, y in (_places(each, shape) for each in (head, *others))
    ]
    return np.asarray(np.argmin(distances, 0) > 0)


def _hair_in_outline(masks: Floats, outline: Mask, head: Transform) -> Floats:
    """Return masks whose hair ends near a person's outline, and takes in all of a hat that the outline holds."""
    unit, y = scale_of(head), _places(head, outline.shape)[1]
    dressed = masks[..., HAIR + 1 :].sum(-1) > 0.5
    body = touching(dressed, y > SETTINGS.shoulders) | touching(masks[..., FACE] > 0.25, y > 0)
    worn = erode(outline, SETTINGS.edge * unit) * (y < SETTINGS.brows) * (1 - dilate(body, SETTINGS.edge * unit))
    near = ramp(distance_to(outline), SETTINGS.fringe * unit, SETTINGS.edge * unit)
    return with_matte(masks, HAIR, np.maximum(masks[..., HAIR] * near, blur(worn, 1)))


def _attached(masks: Floats, foreign: Mask, close: CloseUp) -> Floats:
    """Return masks in which what is `foreign`, or does not reach a face, is background."""
    unit, face = scale_of(close.head), hull(close.landmarks, foreign.shape) > 0.5
    body = touching((masks[..., BACKGROUND] < SOMEBODY) & ~foreign, face)
    person = ramp(blur(dilate(body, SETTINGS.edge * unit) * ~foreign, 1), 0.2, 0.8)
    # Hair that does not reach the head is something else, such as a fur collar, a dark branch or an eyebrow.
    hair = touching((masks[..., HAIR] > 0.25) & ~foreign, (dilate(face, SETTINGS.scalp * unit) > 0) & ~face)
    masks = scaled(with_matte(masks, HAIR, masks[..., HAIR] * dilate(hair, SETTINGS.edge * unit)), person)
    masks[..., BACKGROUND] += 1 - person
    return masks


def share_of(
    detection: Detection,
    person: int,
    close: CloseUp,
    shape: tuple[int, ...],
    to_small: Transform,
    small: tuple[int, ...],
) -> Share:
    """Return a person's share of a picture of `shape`. The masks and `close` are in a `small` copy of a box of it.

    Outlines decide what is whose. Where one holds several heads, or there are none, each has the pixels nearest to it.
    """

    def in_small(maps: Floats | Pixels) -> Floats:
        return warp(maps, resizing(shape, maps.shape) @ inverse(to_small), small, None)

    masks = inset(in_small(detection.masks), close.masks, inverse(close.to_picture))
    crops, people = detection.subject_crops, detection.people
    owners = detection.owners or [0] * len(crops)
    foreign, others = np.zeros(small, bool), None
    if people is not None and (outlined := (people > 0) & (people != owners[person])).any():
        theirs, own = (in_small(each.astype(np.float32)) > 0.5 for each in (outlined, (people > 0) & ~outlined))
        from_theirs, from_own = (distance_to(each) / scale_of(close.head) for each in (theirs, own))
        foreign, rims = (from_theirs < np.minimum(from_own, reach) for reach in (SETTINGS.fringe, SETTINGS.edge))
        others = np.maximum(resize(outlined * np.uint8(255), shape), warp(rims * np.uint8(255), to_small, shape))
        masks = _hair_in_outline(masks, own, close.head) if own.any() else masks
    heads = (to_small @ head_of(crop, shape) for crop in crops)
    mates = [head for other, head in enumerate(heads) if other != person and owners[other] == owners[person]]
    # A face that is upside down may have been found twice.
    if rivals := [head for head in mates if np.hypot(*(inverse(close.head) @ head)[:2, 2]) > SAME_FACE]:
        beyond = _nearer_to_others(close.head, rivals, small)
        bodies = warp((beyond & (masks[..., BACKGROUND] < 0.5)) * np.uint8(255), to_small, shape)
        foreign, others = foreign | beyond, bodies if others is None else np.maximum(others, bodies)
    return Share(_attached(masks, foreign, close), foreign, others)
