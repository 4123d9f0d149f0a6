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
from slotpaint.threads import side_by_side

INWARDS = 0.07
"""How far inside the coarse outline colours may change the matte, in head units."""
OUTWARDS = 0.14
"""How far outside it they may."""
COLOUR_SCALE = 40
"""Colours are estimated at this many pixels to a head unit."""
CACHED_PIXELS = 2**16
"""The maps of this many pixels fit in a core's cache."""
RIM_SHARE = 1 / 700
"""A cut-out's rim is a pixel wide, and this share of its picture's longer side more."""


class Matte:
    """Refines the `coarse` mask of a part of a picture. A head unit is `unit` pixels.

    Near the outline, a pixel is a mix of the colours just inside and just outside. Where those two differ by more
    than each varies, the mix gives the opacity. Elsewhere, as with dark hair on a dark wall, `coarse` is kept.
    """

    def __init__(self, picture: Pixels, coarse: Floats, unit: float) -> None:
        self._picture, self._coarse = picture, coarse
        shrink = min(COLOUR_SCALE / unit, 1)
        shape = scaled_shape(coarse.shape, shrink)
        self._small = small = floats(resize(picture, shape))
        mask = resize(coarse, shape)
        self._step = step = unit * shrink
        depth, distance = (distance_to(side) / step for side in (mask < 0.5, mask >= 0.5))
        self._depth = depth
        inside = ramp(depth, 0.5 * INWARDS, INWARDS)
        outside = ramp(distance, 0.5 * OUTWARDS, OUTWARDS) * (mask < 0.2)
        self._guides: list[Floats] = []
        if not inside.any() or not outside.any():
            return
        moments = np.asarray(cv2.merge([small, band_sum(small * small)]), np.float32)

        def spread_from(known: Floats) -> tuple[Floats, Floats]:
            filled = blur(fill(moments, known), 0.04 * step)
            mean = np.asarray(cv2.cvtColor(filled, cv2.COLOR_RGBA2RGB), np.float32)
            return mean, np.subtract(filled[..., 3], band_sum(mean * mean)).clip(0)

        (front, streaks), (back, clutter) = side_by_side(spread_from, (inside, outside))
        contrast = band_sum((front - back) ** 2)
        # Streaks in the hair mislead less than a busy wall does.
        trust = ramp(contrast / (0.25 * streaks + 5 * clutter + 0.004), 1.0, 4.0)
        trust *= 1 - ramp(depth, INWARDS, 2 * INWARDS)
        trust *= 1 - ramp(distance, OUTWARDS, 1.6 * OUTWARDS) * (1 - ramp(mask, 0.02, 0.2))
        self._front, self._guides = front, [back, scaled(front - back, 1 / (contrast + 1e-4)), trust]

    def _enlarged(self, rows: slice, *guides: Floats) -> list[Floats]:
        to_guides = resizing(self._coarse.shape, self._small.shape) @ similarity(1, 0, 0, rows.start)
        return [warp(guide, to_guides, self._coarse[rows].shape, None) for guide in guides]

    def _mixture(self, rows: slice) -> tuple[Floats, Floats, Floats]:
        """Return the opacity in some rows, the background's colours there, and the picture's less those."""
        back, axis, trust = self._enlarged(rows, *self._guides)
        coarse, change = self._coarse[rows], floats(self._picture[rows]) - back
        # The coarse mask biases the estimate: highlights inside stay opaque, and stains outside stay clear.
        by_colour = ramp(band_sum(change * axis) + 0.3 * (coarse - 0.5), -0.02, 0.95)
        return ramp(coarse, 0.15, 0.85) * (1 - trust) + by_colour * trust, back, change

    def opacity(self) -> Floats:
        if not self._guides:
            return self._coarse
        return np.vstack(side_by_side(lambda rows: self._mixture(rows)[0], strips(self._coarse.shape, CACHED_PIXELS)))

    def with_colours(self) -> tuple[Floats, Pixels]:
        """Return the opacity, and the part's own colours (height, width, 3)."""
        if not self._guides:
            return self._coarse, self._picture
        # Near the outline the part takes the hue from further in, so that leaves or sky seen through it leave no stain.
        depth = self._depth
        cores = ramp(depth, min(2 * INWARDS, 0.4 * depth.max()), min(3 * INWARDS, 0.7 * depth.max()))
        hues = blur(fill(self._small, cores), 0.1 * self._step) + np.float32(0.02)
        hues = scaled(hues, 1 / band_sum(hues))

        def unmixed(rows: slice) -> tuple[Floats, Pixels]:
            alpha, back, change = self._mixture(rows)
            front, hue, core = self._enlarged(rows, self._front, hues, cores)
            # At the faint rim, unmixing would magnify whatever the estimate of the background missed.
            own = mix(front, back + scaled(change, 1 / alpha.clip(0.3)), ramp(alpha, 0.25, 0.9) ** 2).clip(0, 1)
            return alpha, levels(mix(scaled(hue, band_sum(own)), own, core))

        alphas, colours = zip(*side_by_side(unmixed, strips(self._coarse.shape, CACHED_PIXELS)), strict=True)
        return np.vstack(alphas), np.vstack(colours)


def clean_edge(picture: Pixels, mask: Pixels, cell: float) -> Pixels:
    """Return the opacity of a solid object, given a `mask` whose outline is right to within `cell` pixels.

    It has no specks and no pinholes, and is partly clear only along its outline.
    """
    alpha = Matte(picture, blur(floats(mask), cell / 3), cell / (INWARDS + OUTWARDS) * 2).opacity()
    solid = despeckled(alpha > 0.5)
    outline = cv2.morphologyEx(solid.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    is_soft = (distance_to(outline) < cell / 2) & (solid == (alpha > 0.5))
    opacity = solid * np.uint8(255)
    opacity[is_soft] = (255 * ramp(alpha[is_soft], 0.15, 0.85)).round()
    return opacity


def own_colours(picture: Pixels, opacity: Pixels, side: int) -> Pixels:
    """Return an object's box with its rim's colours taken from just inside. `side` is the picture's longer one."""
    rim = min(1 + RIM_SHARE * side, 0.1 * opacity.size**0.5)
    depth = distance_to(np.pad(opacity < 240, 1, constant_values=True))[1:-1, 1:-1]
    # A thin part has no inside, so its middle stands for that.
    deepest = cv2.dilate(depth, np.ones((2 * round(rim) + 3,) * 2))
    known = ramp(depth - np.minimum(rim, deepest - 1), 0, 1) * (depth > 0)
    if not known.any():
        return picture
    is_rim = (known < 1) & (opacity > 0)
    return np.asarray(cv2.copyTo(levels(fill(floats(picture), known)), is_rim.view(np.uint8), picture.copy()))


def with_matte(masks: Floats, part: int, alpha: Floats) -> Floats:
    """Return masks (height, width, parts) in which `part` is `alpha`, and the others share what is left."""
    others = masks + np.float32(1e-4)
    others[..., part] = 0
    result = scaled(others, (1 - alpha) / band_sum(others))
    result[..., part] = alpha
    return result
