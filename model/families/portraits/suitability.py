"""Measures that predict, before any swap is made, how well one head's hair will suit another."""

import numpy as np

from slotpaint.model.families.portraits.geometry import CLOSE_UP, mirrored
from slotpaint.model.filters import blur, dilate, erode, ramp, resize, scaled
from slotpaint.model.portraits import CLOTHES, FACE, HAIR, Floats
from slotpaint.model.transforms import Transform, warp

SIDE = 48
OUTLINE_SIDE = 6
# How much the hair's outline counts in a pose vector, against landmarks in head units.
OUTLINE_WEIGHT = 0.2
# How much the face's appearance counts.
FACE_WEIGHT = 0.5
# Skin of this many square head units beside the head, where no ear reaches, is a hand.
HAND = 0.25


def upright(masks: Floats, head: Transform) -> Floats:
    """Crop masks (height, width, parts) to the head's close-up, (SIDE, SIDE, parts)."""
    bands = np.moveaxis(masks, -1, 0)
    return np.dstack([warp(band.copy(), head @ CLOSE_UP.to_head(SIDE), (SIDE, SIDE), None) for band in bands])


def poses(shape: Floats, template: Floats, close_up: Floats, face: Floats) -> tuple[Floats, Floats]:
    """Return a head's pose vector, and its mirror image's.

    A donor that is near in the landmarks needs little bending, one that is near in its hair's outline leaves little
    to paint, and one that is near in its `face` vector gives a forehead of the right age.
    """
    outline = OUTLINE_WEIGHT * resize(close_up[..., HAIR].copy(), (OUTLINE_SIDE, OUTLINE_SIDE))

    def pose(points: Floats, hair: Floats) -> Floats:
        return np.concatenate([(points - template).ravel(), hair.ravel(), FACE_WEIGHT * face])

    return pose(shape, outline), pose(mirrored(template, shape), outline[:, ::-1])


def _runs_into_clothes(masks: Floats, colours: Floats) -> int:
    """Return the length of the hair's outline across which a bright colour continues, as a scarf's does."""
    if masks.shape[2] <= CLOTHES:
        return 0
    hair = masks[..., HAIR] > 0.5
    clothes = masks[..., CLOTHES] > 0.5
    inner, outer = (scaled(blur(scaled(colours, side), 4), 1 / (blur(side, 4) + 1e-3)) for side in (hair, clothes))
    seam = hair & (erode(hair, 1) == 0) & (dilate(clothes, 3) > 0)
    return int((seam & (np.abs(inner - outer).max(-1) < 0.1) & (inner.max(-1) > 0.3)).sum())


def cut_off(masks: Floats, colours: Floats, close_up: Floats, shape: Floats) -> float:
    """Return the share of the hair's outline at which it is cut off and does not end. It is 1 if a hand is in it."""
    x, y = CLOSE_UP.places(SIDE)
    beyond_ears = ramp(np.maximum(shape[:, 0].min() - x, x - shape[:, 0].max()), 0.55, 0.7) * (y < 1.5)
    if (close_up[..., FACE] * beyond_ears).sum() * (CLOSE_UP.span / SIDE) ** 2 > HAND:
        return 1.0
    shown = masks[..., HAIR] > 0.5
    edge = sum(int(line.sum()) for line in (shown[0], shown[-1], shown[:, 0], shown[:, -1]))
    # A cut in the middle of the picture shows more than one at its edge.
    cut = edge + 3 * _runs_into_clothes(masks, colours)
    return cut / max(cut + int(np.diff(shown, axis=0).sum() + np.diff(shown, axis=1).sum()), 1)
