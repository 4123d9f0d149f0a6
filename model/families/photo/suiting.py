"""What tells, before any swap is made, how well one head's hair will suit another."""

import numpy as np

from slotpaint.model.families.photo.filters import ramp
from slotpaint.model.families.photo.geometry import CLOSE_UP, Transform, mirrored, resize, warp
from slotpaint.model.families.photo.portrait import Floats
from slotpaint.model.families.photo.settings import FACE, HAIR

SIDE, OUTLINE_SIDE = 48, 6
# Against the landmarks, in head units: how much the hair's outline counts, and how much the face's look.
OUTLINE_WEIGHT, FACE_WEIGHT = 0.2, 0.5
# Skin of this many square head units beside the head, where no ear reaches, is a hand.
HAND = 0.25


def upright(masks: Floats, head: Transform) -> Floats:
    """The masks of the close-up, at a small size."""
    bands = np.moveaxis(masks, -1, 0)
    return np.dstack([warp(band.copy(), head @ CLOSE_UP.to_head(SIDE), (SIDE, SIDE), None) for band in bands])


def poses(shape: Floats, template: Floats, close_up: Floats, face: Floats) -> tuple[Floats, Floats]:
    """A head's pose vector, and its mirror image's.

    A donor that is near in the landmarks needs little bending, one that is near in its hair's outline leaves little
    to paint, and one that is near in its `face` vector lends a forehead of the right age.
    """
    outline = OUTLINE_WEIGHT * resize(close_up[..., HAIR].copy(), (OUTLINE_SIDE, OUTLINE_SIDE))
    own, mirror = (
        np.concatenate([(points - template).ravel(), hair.ravel(), FACE_WEIGHT * face])
        for points, hair in ((shape, outline), (mirrored(template, shape), outline[:, ::-1]))
    )
    return own, mirror


def cut_off(hair: Floats, close_up: Floats, shape: Floats) -> float:
    """How much of the hair's outline is the edge of its picture. It is 1 if a hand is in the hair."""
    x, y = CLOSE_UP.places(SIDE)
    beyond_ears = ramp(np.maximum(shape[:, 0].min() - x, x - shape[:, 0].max()), 0.55, 0.7) * (y < 1.5)
    if (close_up[..., FACE] * beyond_ears).sum() * (CLOSE_UP.span / SIDE) ** 2 > HAND:
        return 1.0
    shown = hair > 0.5
    edge = sum(int(line.sum()) for line in (shown[0], shown[-1], shown[:, 0], shown[:, -1]))
    return edge / max(edge + int(np.diff(shown, axis=0).sum() + np.diff(shown, axis=1).sum()), 1)
