"""Lay a settled swap into the picture at its own size: the painted area, then borrowed skin, then the hair."""

from dataclasses import replace

import cv2
import numpy as np

from slotpaint.model.families.photo.alignment import remap
from slotpaint.model.families.photo.filters import blur, dilate, floats, levels, mix, ramp, scaled, whole_levels
from slotpaint.model.families.photo.geometry import apply, inverse, resize, scale_of, similarity, warp
from slotpaint.model.families.photo.matting import with_matte
from slotpaint.model.families.photo.painter import SIDE, UNIT, draft
from slotpaint.model.families.photo.portrait import Floats, Pixels, Portrait
from slotpaint.model.families.photo.settings import BACKGROUND, FACE, HAIR
from slotpaint.model.families.photo.skin import borrowed_skin, shaded
from slotpaint.model.families.photo.swapping import GRID, SHAPE, Swap, Y
from slotpaint.model.families.photo.texture import BLOCK, COARSE, detail_offsets

SHADOW = 0.22
"""How much hair darkens the skin and the clothes right beside it."""
# Skin takes no more detail than this, or lips and lashes would be copied onto the neck.
SKIN_GRAIN = 0.008
# Hair that runs off the canvas fades out.
EDGE_FADE = ramp(np.minimum(GRID, SIDE - 1 - GRID).min(-1), 0, 8)
# Each pixel's block of detail. The blocks' edges wander, as straight seams would catch the eye.
RAGGED_BLOCKS = (GRID + 0.5 + 7 * blur(np.random.default_rng(0).standard_normal(GRID.shape), 1.2)) / BLOCK - 0.5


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
    offsets, found, limit = detail_offsets(painted, swap.shares, swap.known, swap.hole * (swap.hair < 0.99))
    places = region(GRID) + cv2.remap(offsets, region(RAGGED_BLOCKS), None, cv2.INTER_NEAREST)  # type: ignore[call-overload]
    fine = floats(remap(swap.base.pixels, np.asarray(cv2.transform(places, swap.to_picture[:2]))))
    detail = scaled(fine - remap(blur(painted, COARSE), places), region(resize(found, SHAPE)))
    limit = np.minimum(resize(limit, SHAPE), SKIN_GRAIN + 1 - dilate(swap.shares[..., FACE] > 0.3, 1))
    most = region(np.dstack([limit] * 3))
    return np.asarray(np.minimum(np.maximum(detail, -most), most))


def _crisp_outline(swap: Swap, region: Region) -> Floats | float:
    """What sharpens the painted outline of the body, which is soft once the canvas is enlarged."""
    wall = swap.fills[BACKGROUND]
    if wall is None or region.unit < 1.5 * UNIT:
        return 0.0
    body = swap.shares.copy()
    body[..., BACKGROUND] = 0
    contrast = draft(wall, np.zeros(SHAPE, np.float32), body, swap.fills) - wall
    soft = region(1 - swap.shares[..., BACKGROUND])
    width = 0.8 * UNIT / region.unit
    return scaled(region(contrast), ramp(soft, 0.5 - width, 0.5 + width) - soft)


def _grade(swap: Swap) -> Floats:
    """A matrix (3, 4) that gives the donor's hair the picture's blacks, and no colour if the picture has none."""
    ours, theirs = (each.colours[::3, ::3][each.inside[::3, ::3] > 0.99] for each in (swap.ours, swap.theirs))
    if min(len(ours), len(theirs)) < 10:
        return np.eye(3, 4, dtype=np.float32)
    lift = (0.7 * (np.percentile(ours, 0.5, 0) - np.percentile(theirs, 0.5, 0))).clip(-0.04, 0.06)
    saturation = np.clip(np.percentile(np.ptp(ours, axis=1), 95) / 0.1, 0, 1)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    return np.column_stack([(1 - lift)[:, None] * mixing, lift]).astype(np.float32)


def lay(swap: Swap, painted: Floats) -> Portrait:
    """The base, as the swap leaves it. `painted` is the canvas with its hole filled."""
    base, donor, fit = swap.base, swap.donor, swap.alignment
    hole = ramp(blur(swap.hole, 0.9), 0.05, 0.6) * EDGE_FADE
    borrowed = borrowed_skin(swap)
    wanted = borrowed.wanted if borrowed else 0 * hole
    hair = np.maximum(swap.hair, swap.gap)
    # The light is taken to come from above. The donor's own skin brings its shadows along.
    beside = (
        blur(np.roll(hair, 2, 0), 0.07 * UNIT) * (1 - swap.shares[..., BACKGROUND]) * (1 - dilate(swap.features, 3))
    )
    shade = SHADOW * ramp(blur(beside, 1), 0.05, 0.7) * EDGE_FADE
    region = Region(swap, hole + wanted * dilate(swap.theirs.masks[..., FACE], 1) + dilate(hair, 1) + shade)
    if min(region.shape) < 1:
        return base
    beneath = region(painted) + _detail(swap, region, painted) + _crisp_outline(swap, region)
    result = mix(floats(base.pixels[region.box]), beneath, region(hole))
    masks = region(swap.shares)
    if donor and fit:
        result = scaled(result, 1 - region(shade))
        field = region(fit.field)
        clear_of_features = 1 - blur(swap.features * ramp(Y, -0.15, -0.05), 1)
        theirs = fit.sample(donor.masks, field, region.unit)
        alpha = theirs[..., HAIR] * region(dilate(swap.theirs.inside, 1))
        skin = ramp(theirs[..., FACE] / (1.01 - theirs[..., HAIR]), 0.45, 0.9) * region(wanted)
        if borrowed:
            tones = map(region, (borrowed.theirs, borrowed.ours, borrowed.strength))
            result = mix(result, shaded(fit.sample(donor.pixels, field, region.unit), *tones), skin)
        alpha = np.maximum(alpha, (alpha + region(swap.gap)).clip(max=1)) * region(EDGE_FADE * clear_of_features)
        strands = fit.sample(donor.strands, region(swap.strand_field(fit.field)), region.unit)
        result = mix(result, np.asarray(cv2.transform(strands, _grade(swap))), alpha)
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
