"""Refine a coarse mask into an alpha matte that follows the picture's own edges, down to single locks of hair."""

import cv2
import numpy as np

from slotpaint.memory import strips
from slotpaint.model.filters import (
    band_sum,
    blur,
    despeckled,
    distance_to,
    fill,
    floats,
    levels,
    mix,
    ramp,
    resize,
    scaled,
)
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.transforms import resizing, scaled_shape, similarity, warp

INWARDS = 0.07
"""How far inside the coarse outline colours may change the matte, in head units."""
OUTWARDS = 0.14
"""How far outside it they may."""
COLOUR_SCALE = 40
"""Colours are estimated at this many pixels to a head unit."""
CACHED_PIXELS = 2**15
"""The maps of this many pixels fit in a core's cache."""
RIM_SHARE = 1 / 700
"""A cut-out's rim is a pixel wide, and this share of its picture's longer side more."""


def matte(picture: Floats, coarse: Floats, unit: float) -> tuple[Floats, Floats]:
    """Return a part's opacity (height, width) and its own colour (height, width, 3). A head unit is `unit` pixels.

    Near the outline, a pixel is a mix of the colours just inside and just outside. Where those two differ by more
    than each varies, the mix gives the opacity. Elsewhere, as with dark hair on a dark wall, `coarse` is kept.
    """
    shrink = min(COLOUR_SCALE / unit, 1)
    shape = scaled_shape(coarse.shape, shrink)
    small = resize(picture, shape)
    mask = resize(coarse, shape)
    step = unit * shrink
    depth = distance_to(mask < 0.5) / step
    distance = distance_to(mask >= 0.5) / step
    inside = ramp(depth, 0.5 * INWARDS, INWARDS)
    outside = ramp(distance, 0.5 * OUTWARDS, OUTWARDS) * (mask < 0.2)
    if not inside.any() or not outside.any():
        return coarse, picture
    moments = np.dstack([small, band_sum(small * small)])
    front, front_square = np.split(blur(fill(moments, inside), 0.04 * step), [3], -1)
    back, back_square = np.split(blur(fill(moments, outside), 0.04 * step), [3], -1)
    contrast = band_sum((front - back) ** 2)
    # Streaks in the hair mislead less than a busy wall does.
    spread = 0.25 * (front_square[..., 0] - band_sum(front**2)).clip(0)
    spread += 5 * (back_square[..., 0] - band_sum(back**2)).clip(0)
    trust = ramp(contrast / (spread + 0.004), 1.0, 4.0) * (1 - ramp(depth, INWARDS, 2 * INWARDS))
    trust *= 1 - ramp(distance, OUTWARDS, 1.6 * OUTWARDS) * (1 - ramp(mask, 0.02, 0.2))
    axis = scaled(front - back, 1 / (contrast + 1e-4))
    # Near the outline the part takes the hue from further in, so that leaves or sky seen through it leave no stain.
    core = ramp(depth, min(2 * INWARDS, 0.4 * depth.max()), min(3 * INWARDS, 0.7 * depth.max()))
    hue = blur(fill(small, core), 0.1 * step) + np.float32(0.02)
    guides = [np.ascontiguousarray(maps) for maps in (front, back, axis, trust, scaled(hue, 1 / band_sum(hue)), core)]

    alpha, colours = np.empty_like(coarse), np.empty_like(picture)
    for rows in strips(coarse.shape, CACHED_PIXELS):
        to_guides = resizing(coarse.shape, shape) @ similarity(1, 0, 0, rows.start)
        enlarged = (warp(guide, to_guides, coarse[rows].shape, None) for guide in guides)
        alpha[rows], colours[rows] = _unmixed(picture[rows], coarse[rows], *enlarged)
    return alpha, colours


def _unmixed(
    picture: Floats, coarse: Floats, front: Floats, back: Floats, axis: Floats, trust: Floats, hue: Floats, core: Floats
) -> tuple[Floats, Floats]:
    """Return the opacity and colour of each pixel, from what `matte` estimated around it."""
    # The coarse mask biases the estimate: highlights inside stay opaque, and stains outside stay clear.
    by_colour = ramp(band_sum((picture - back) * axis) + 0.3 * (coarse - 0.5), -0.02, 0.95)
    alpha = ramp(coarse, 0.15, 0.85) * (1 - trust) + by_colour * trust
    unmixed = back + scaled(picture - back, 1 / alpha.clip(0.3))
    # At the faint rim, unmixing would magnify whatever the estimate of the background missed.
    own = mix(front, unmixed, ramp(alpha, 0.25, 0.9) ** 2).clip(0, 1)
    return alpha, mix(scaled(hue, band_sum(own)), own, core).clip(0, 1)


def clean_edge(picture: Pixels, mask: Pixels, cell: float) -> Pixels:
    """Return the opacity of a solid object, given a `mask` whose outline is right to within `cell` pixels.

    It has no specks and no pinholes, and is partly clear only along its outline.
    """
    alpha, _ = matte(floats(picture), blur(floats(mask), cell / 3), cell / (INWARDS + OUTWARDS) * 2)
    solid = despeckled(alpha > 0.5)
    outline = cv2.morphologyEx(solid.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    soft = ramp(alpha, 0.15, 0.85) * (solid == (alpha > 0.5)) + solid * (alpha <= 0.5)
    return levels(np.where(distance_to(outline) < cell / 2, soft, solid).astype(np.float32))


def own_colours(picture: Pixels, opacity: Pixels, side: int) -> Pixels:
    """Return an object's box with its rim's colours taken from just inside. `side` is the picture's longer one."""
    rim = min(1 + RIM_SHARE * side, 0.1 * opacity.size**0.5)
    depth = distance_to(np.pad(opacity < 240, 1, constant_values=True))[1:-1, 1:-1]
    # A thin part has no inside, so its middle stands for that.
    deepest = cv2.dilate(depth, np.ones((2 * round(rim) + 3,) * 2))
    known = ramp(depth - np.minimum(rim, deepest - 1), 0, 1) * (depth > 0)
    if not known.any():
        return picture
    return np.where(((known < 1) & (opacity > 0))[..., None], levels(fill(floats(picture), known)), picture)


def with_matte(masks: Floats, part: int, alpha: Floats) -> Floats:
    """Return masks (height, width, parts) in which `part` is `alpha`, and the others share what is left."""
    others = masks + np.float32(1e-4)
    others[..., part] = 0
    result = scaled(others, (1 - alpha) / band_sum(others))
    result[..., part] = alpha
    return result
