"""From SAM's coarse mask to an edge that follows the picture's own."""

import math

import numpy as np
import scipy
from numpy.typing import NDArray

from slotpaint.model.cutouts import Cutout
from slotpaint.model.filters import (
    band_sum,
    blur,
    dilate,
    distance_to,
    erode,
    fill,
    floats,
    levels,
    ramp,
    resize,
    scaled,
)
from slotpaint.model.portraits import Floats, Pixels

# Colours are estimated at this many pixels to one of the mask's cells.
COLOUR_SCALE = 2


def surroundings(cutout: Cutout, margin: float) -> tuple[slice, slice]:
    """Return the rows and columns within `margin` pixels of an object's box, as far as its picture has them."""
    height, width, _ = cutout.picture.shape
    reach = math.ceil(margin)
    rows = slice(max(cutout.rows.start - reach, 0), min(cutout.rows.stop + reach, height))
    return rows, slice(max(cutout.columns.start - reach, 0), min(cutout.columns.stop + reach, width))


def size_of(cutout: Cutout) -> float:
    """Return the side, in pixels, of a square with the area of the object's box."""
    return math.sqrt(cutout.mask.size)


def cut_out(picture: Pixels, logits: Floats, mask: NDArray[np.bool_]) -> Cutout | None:
    """Matte the part of `logits` (cells, cells) that `mask` keeps. Return None if no pixel is left of it.

    Near the outline, a pixel is a mix of the colours just inside and just outside. Where those differ by more than each
    varies, the mix gives the opacity. Elsewhere SAM's outline stands.
    """
    if not mask.any():
        return None
    # Where SAM is unsure, its logits have a checked pattern that would leave pinholes.
    pinholes = scipy.ndimage.binary_fill_holes(mask) & (erode(dilate(mask, 1), 1) > 0) & ~mask
    kept = np.where(pinholes, 2, np.where(dilate(mask, 1) > 0, logits, np.minimum(logits, -2))).clip(-6, 6)
    enlarged = resize(blur(kept, 0.5), picture.shape)
    if not (enlarged > 0).any():
        return None
    cell = max(math.sqrt(enlarged.size / logits.size), 1.5)
    box = surroundings(Cutout.of(picture, (enlarged > 0).astype(np.uint8)), 3 * cell)
    opacity = np.zeros(picture.shape[:2], np.uint8)
    opacity[box] = levels(_matte(floats(picture[box]), enlarged[box] > 0, cell))
    return Cutout.of(picture, opacity) if opacity.any() else None


def _matte(colours: Floats, rough: NDArray[np.bool_], cell: float) -> Floats:
    depth = np.where(rough, distance_to(~rough) - 0.5, 0.5 - distance_to(rough)) / cell
    smooth = ramp(blur(rough, max(0.3 * cell, 0.6)), 0.5 - min(0.9 / cell, 0.45), 0.5 + min(0.9 / cell, 0.45))
    shape = tuple(max(round(side * min(COLOUR_SCALE / cell, 1)), 1) for side in rough.shape)
    small = resize(colours, shape)
    small_depth = resize(depth, shape)
    if not ((small_depth > 0.7).any() and (small_depth < -0.7).any()):
        return smooth
    moments = np.dstack([small, band_sum(small * small)])
    front, back = (fill(moments, (sign * small_depth > 0.7) & (sign * small_depth < 2.5)) for sign in (1, -1))
    front, back = (blur(side, 1) for side in (front, back))
    axis = front[..., :3] - back[..., :3]
    contrast = band_sum(axis * axis)
    spread = sum((side[..., 3] - band_sum(side[..., :3] ** 2)).clip(0) for side in (front, back))
    trust = resize(ramp(contrast / (spread + 0.002), 1.5, 5), rough.shape) * ramp(np.abs(depth), 1.2, 0.8)
    share = band_sum(
        (colours - resize(back[..., :3], rough.shape)) * resize(scaled(axis, 1 / (contrast + 1e-4)), rough.shape)
    )
    # SAM's outline still counts, so that a highlight inside stays opaque and a shadow outside stays clear.
    return ramp(smooth + trust * (ramp(share + 0.35 * depth, 0.15, 0.85) - smooth), 0.05, 0.95)


def own_colours(cutout: Cutout) -> Floats:
    """Return the colours (rows, columns, 3) of an object's box, with those of its rim taken from just inside it."""
    colours = floats(cutout.picture[cutout.rows, cutout.columns])
    rim = min(1 + max(cutout.picture.shape) / 700, 0.1 * size_of(cutout))
    depth = distance_to(np.pad(cutout.mask < 240, 1, constant_values=True))[1:-1, 1:-1]
    return fill(colours, ramp(depth, rim, rim + 1)) if (depth > rim + 1).any() else colours
