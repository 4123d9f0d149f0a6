"""Lay a settled swap into the picture at its own size: the painted area, then borrowed skin, then the hair."""

from dataclasses import replace

import cv2
import numpy as np

from slotpaint.model.families.photo.alignment import remap
from slotpaint.model.families.photo.filters import blur, dilate, floats, levels, mix, ramp, scaled, whole_levels
from slotpaint.model.families.photo.geometry import apply, inverse, resize, scale_of, similarity, warp
from slotpaint.model.families.photo.matting import with_matte
from slotpaint.model.families.photo.painter import SIDE, UNIT
from slotpaint.model.families.photo.portrait import Floats, Pixels, Portrait
from slotpaint.model.families.photo.settings import BACKGROUND, FACE, HAIR
from slotpaint.model.families.photo.swapping import GRID, Swap
from slotpaint.model.families.photo.texture import BLOCK, COARSE, detail_offsets

SHADOW = 0.22
"""How much hair darkens the skin and the clothes right beside it."""
# Hair that runs off the canvas fades out.
EDGE_FADE = ramp(np.minimum(GRID, SIDE - 1 - GRID).min(-1), 0, 8)


class Region:
    """The box of the picture that a mask on the canvas covers."""

    def __init__(self, swap: Swap, changed: Floats) -> None:
        left, top, width, height = cv2.boundingRect((changed > 0.002).astype(np.uint8))
        corners = np.array([(x, y) for x in (left - 1, left + width) for y in (top - 1, top + height)])
        placed, limit = apply(swap.to_picture, corners), swap.base.pixels.shape[1::-1]
        (left, top), (right, bottom) = (
            np.clip(ends, 0, limit).astype(int) for ends in (placed.min(0), placed.max(0) + 2)
        )
        self.box, self.shape = np.s_[top:bottom, left:right], (bottom - top, right - left)
        self.to_canvas = inverse(swap.to_picture) @ similarity(1, 0, left, top)
        self.unit = UNIT * scale_of(swap.to_picture)

    def __call__(self, maps: Floats) -> Floats:
        """From the canvas to the box."""
        return warp(np.ascontiguousarray(maps, np.float32), self.to_canvas, self.shape, None)


def _detail(swap: Swap, region: Region, painted: Floats) -> Floats:
    """The grain and the fine pattern that the painted colours lack."""
    offsets, found = detail_offsets(painted, swap.shares, swap.known, swap.hole * (swap.hair < 0.99))
    to_blocks = similarity(1 / BLOCK, 0, *[0.5 / BLOCK - 0.5] * 2) @ region.to_canvas
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    places = region(GRID) + cv2.warpAffine(offsets, to_blocks[:2], region.shape[::-1], flags=flags)
    fine = floats(remap(swap.base.pixels, np.asarray(cv2.transform(places, swap.to_picture[:2]))))
    return scaled(fine - remap(blur(painted, COARSE), places), region(resize(found, (SIDE, SIDE))))


def lay(swap: Swap, painted: Floats) -> Portrait:
    """The base, as the swap leaves it. `painted` is the canvas with its hole filled."""
    base, donor, fit = swap.base, swap.donor, swap.alignment
    hole = ramp(blur(swap.hole, 0.9), 0.05, 0.6) * EDGE_FADE
    wanted, gain, offsets = swap.borrowed_skin()
    hair = np.maximum(swap.hair, swap.gap)
    # The light is taken to come from above. The donor's own skin brings its shadows along.
    beside = (
        blur(np.roll(hair, 2, 0), 0.07 * UNIT) * (1 - swap.shares[..., BACKGROUND]) * (1 - dilate(swap.features, 3))
    )
    shade = SHADOW * ramp(blur(beside, 1), 0.05, 0.7) * EDGE_FADE
    region = Region(swap, hole + wanted * dilate(swap.theirs.masks[..., FACE], 1) + dilate(hair, 1) + shade)
    if min(region.shape) < 1:
        return base
    result = mix(floats(base.pixels[region.box]), region(painted) + _detail(swap, region, painted), region(hole))
    masks = region(swap.shares)
    if donor and fit:
        result = scaled(result, 1 - region(shade))
        field = region(fit.field)
        theirs = fit.sample(donor.masks, field, region.unit)
        alpha = theirs[..., HAIR] * region(dilate(swap.theirs.inside, 1))
        skin = ramp(theirs[..., FACE] / (1.01 - theirs[..., HAIR]), 0.45, 0.9) * region(wanted)
        toned = np.asarray(cv2.transform(fit.sample(donor.pixels, field, region.unit), np.diag(gain))) + region(offsets)
        alpha = np.maximum(alpha, (alpha + region(swap.gap)).clip(max=1)) * region(EDGE_FADE)
        strands = fit.sample(donor.strands, region(swap.strand_field(fit.field)), region.unit)
        result = mix(mix(result, toned, skin), strands, alpha)
        masks = scaled(masks, 1 - skin)
        masks[..., FACE] += skin
        masks = with_matte(masks, HAIR, alpha)
    return replace(
        base,
        pixels=_pasted(base.pixels, region, levels(result)),
        masks=_pasted(base.masks, region, whole_levels(masks)),
    )


def _pasted(whole: Pixels, region: Region, part: Pixels) -> Pixels:
    result = whole.copy()
    result[region.box] = part
    return result
