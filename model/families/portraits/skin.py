"""Borrow from the donor the skin that the old hair hid: the forehead, the scalp and the ears.

Only the donor's shading is taken. The colour is the edited face's own, so any two skin tones go together.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from slotpaint.model.families.portraits.painter import SHAPE, SIDE, UNIT
from slotpaint.model.families.portraits.swapping import Swap, Y
from slotpaint.model.filters import blur, distance_to, erode, fill, ramp, resize, scaled
from slotpaint.model.portraits import FACE, Floats

# Added to colours before their logarithm, so that dark skin does not have more contrast than light skin.
FLOOR = 0.12
# The most that shading may raise the logarithm of the skin's brightness.
BRIGHTEST = 0.15
# The most that it may lower it.
DARKEST = -1.2
# The most that it may change the logarithm of one colour band against the others.
MOST_TINT = 0.05
# The mean shading that a forehead keeps. A donor's deep wrinkles and shine are not the hair's doing.
WRINKLES = 0.022
LIGHT_RANGE = 0.9, 1.12
_MEAN = np.full(3, 1 / 3, np.float32)


@dataclass(frozen=True, eq=False)
class BorrowedSkin:
    """Maps on the canvas that say where the donor's skin is used, and how it is recoloured."""

    wanted: Floats
    """Where the donor's skin is used."""
    strength: Floats
    """How much of the donor's shading is taken."""
    base_tone: Floats
    """The smooth colour of the edited face, spread over the canvas."""
    donor_tone: Floats
    """The same for the donor's face."""


def _tone(colours: Floats, known: Floats) -> Floats:
    """Return the `known` colours, smoothed and spread over the canvas, at a third of its size."""
    small = (SIDE // 3, SIDE // 3)
    return blur(fill(resize(colours, small), resize(known.clip(max=1), small)), 0.04 * UNIT)


def borrowed_skin(swap: Swap) -> BorrowedSkin | None:
    """Plan the skin to borrow. Return None if either picture shows too little skin to tell its colour."""
    ours = swap.ours
    theirs = swap.theirs
    our_skin = ours.masks[..., FACE] * swap.known
    features = np.maximum(swap.features, swap.brows)
    from_hole = distance_to(swap.hole > 0.5) / UNIT
    from_hair = distance_to(swap.hair > 0.5) / UNIT
    # Hair shades the skin beside it, and the brows and the eyes are no guide either.
    plain = (1 - features) * (swap.from_face < 0.5) * (Y < 1.2) + 0.02 * swap.face
    our_plain = erode(our_skin > 0.9, 1) * plain * ramp(from_hole, 0, 0.25) ** 2
    their_plain = erode(theirs.masks[..., FACE] > 0.9, 1) * plain * ramp(from_hair, 0, 0.25) ** 2 * (1 - swap.ears)
    if our_plain.sum() < 1 or not their_plain.any():
        return None

    near_edge = ramp(np.minimum(from_hair, distance_to(our_skin < 0.5) / UNIT), 0.25, 0.06)
    forehead = np.maximum(near_edge * ramp(Y, -0.2, -0.5), ramp(from_hole, 0.22, 0.04) * ramp(Y, 0.25, 0))
    wanted = blur(np.maximum(forehead * swap.skull, swap.ears), 0.8)
    wanted *= ramp(distance_to(features * (1 - swap.hole) > 0.5), 0, 0.1 * UNIT)
    wanted *= ramp(distance_to(theirs.inside < 1), 0, 0.15 * UNIT)
    strength = np.maximum.reduce([swap.ears, swap.brows, ramp(from_hair, 0.2, 0.05)])
    tone = _tone(theirs.colours, their_plain)
    compared = _tone(theirs.colours, their_plain * (0.003 + our_plain))
    # A hidden forehead is as much lighter than the skin that shows as the donor's is.
    light = ((tone @ _MEAN + FLOOR) / (compared @ _MEAN + FLOOR)).clip(*LIGHT_RANGE)
    lit = scaled(_tone(ours.colours, our_plain), light)
    tone = resize(tone, SHAPE)
    brow = (their_plain > 0.5) & (Y < -0.3)
    wrinkles = np.abs(np.log((theirs.colours[brow] + FLOOR) / (tone[brow] + FLOOR))).sum() / (3 * brow.sum() + 1)
    strength = strength.clip(min(WRINKLES / (wrinkles + 1e-6), 0.8))
    return BorrowedSkin(wanted, blur(strength, 1.5), resize(lit, SHAPE), tone)


def shaded(donor: Floats, donor_tone: Floats, base_tone: Floats, strength: Floats) -> Floats:
    """Return `base_tone`, made lighter and darker as the `donor`'s pixels are against `donor_tone`."""
    logs = np.log((donor + FLOOR) / (donor_tone + FLOOR))
    light = np.asarray(cv2.transform(logs, np.full((3, 3), 1 / 3, np.float32)))
    tint = (logs - light).clip(-MOST_TINT, MOST_TINT)
    light = np.minimum(light.clip(DARKEST), BRIGHTEST * np.tanh(light.clip(0) / (2 * BRIGHTEST)))
    return np.asarray((base_tone + FLOOR) * np.exp(scaled(light + tint, strength)) - FLOOR, np.float32).clip(0, 1)
