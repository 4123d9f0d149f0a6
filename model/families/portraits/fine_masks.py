"""Enlarge the coarse masks of a person to the size of their picture, and matte the hair."""

from itertools import accumulate

import cv2
import numpy as np

from slotpaint.model.filters import (
    band_sum,
    box_around,
    levels,
    resize,
    scaled,
)
from slotpaint.model.matting import Matte
from slotpaint.model.portraits import HAIR, Floats, Pixels
from slotpaint.model.transforms import (
    scaled_shape,
)

OUTLINE_SCALE = 96
"""The parts under the hair are outlined with at most this many pixels to a head unit, and then enlarged."""


def _under_hair(coarse: Floats, shape: tuple[int, ...], unit: float) -> list[Pixels]:
    """Return running totals, at `shape`, of the shares that the parts but the background would have with no hair."""
    sharp = np.square(coarse)
    sharp[..., HAIR] = 0
    # They get crisp outlines, as the network's are soft wherever it is unsure.
    outlined = scaled_shape(shape, min(OUTLINE_SCALE / unit, 1))
    sharp = np.square(resize(scaled(sharp, 1 / (band_sum(sharp) + 1e-9)), outlined)) + np.float32(1e-4)
    background, *shares = (share for part, share in enumerate(cv2.split(sharp)) if part != HAIR)
    totals = list(accumulate(shares))
    whole = totals[-1] + background
    return [resize(levels(total / whole), shape) for total in totals]


def fine_masks(picture: Pixels, coarse: Floats, unit: float) -> tuple[Pixels, Pixels]:
    """Return `Subject.masks` and `Subject.strands` at the picture's size, by matting the hair of `coarse` masks."""
    hair = resize(np.ascontiguousarray(coarse[..., HAIR]), picture.shape)
    strands = picture.copy()
    opacity = np.zeros(hair.shape, np.uint8)
    if box := box_around(hair > 0.1, round(0.5 * unit)):
        alpha, strands[box] = Matte(picture[box], np.ascontiguousarray(hair[box]), unit).with_colours()
        opacity[box] = levels(alpha)
    left = 255 - opacity
    # Rounding and enlarging keep running totals in order, so their differences sum to exactly 255.
    totals = [cv2.multiply(total, left, scale=1 / 255) for total in _under_hair(coarse, picture.shape, unit)]
    bands = [left - totals[-1], totals[0], *map(np.subtract, totals[1:], totals)]
    bands.insert(HAIR, opacity)
    return np.asarray(cv2.merge(bands), np.uint8), strands
