"""Lay a settled swap into the picture at its own size: the painted area, then borrowed skin, then the hair."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from slotpaint.model.families.photo.alignment import remap
from slotpaint.model.families.photo.filters import blur, dilate, erode, levels, ramp, scaled, whole_levels
from slotpaint.model.families.photo.geometry import apply, inverse, resize, scale_of, similarity, warp
from slotpaint.model.families.photo.painter import SIDE, UNIT, draft
from slotpaint.model.families.photo.skin import borrowed_skin, shaded
from slotpaint.model.families.photo.swapping import GRID, SHAPE, Swap, Y
from slotpaint.model.families.photo.texture import COARSE, GRAIN, detail_offsets, ragged_blocks
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, Pixels, Portrait

SHADOW = 0.22
"""How much hair darkens the skin and the clothes right beside it."""
# Hair that runs off the canvas fades out.
EDGE_FADE = ramp(np.minimum(GRID, SIDE - 1 - GRID).min(-1), 0, 8)
_BLOCKS = ragged_blocks(SIDE)


class Region:
    """The box of the picture that a mask on the canvas covers."""

    def __init__(self, swap: Swap, changed: Floats) -> None:
        left, top, width, height = cv2.boundingRect((changed > 0.002).astype(np.uint8))
        corners = np.array([(x, y) for x in (left - 1, left + width) for y in (top - 1, top + height)])
        placed = apply(swap.to_picture, corners)
        limit = swap.base.pixels.shape[1::-1]
        (left, top), (right, bottom) = (
            np.clip(ends, 0, limit).astype(int) for ends in (placed.min(0), placed.max(0) + 2)
        )
        self.box = np.s_[top:bottom, left:right]
        self.shape = (bottom - top, right - left)
        self.to_canvas = inverse(swap.to_picture) @ similarity(1, 0, left, top)
        self.unit = UNIT * scale_of(swap.to_picture)
        self._empty = not width or min(self.shape) < 1

    def __bool__(self) -> bool:
        return not self._empty

    def blend(self, pixels: Pixels, over: Pixels, alpha: Floats) -> None:
        """Lay colours into the box of `pixels`."""
        pixels[self.box] = cv2.blendLinear(pixels[self.box], over, 1 - alpha, alpha)

    def claim(self, masks: Pixels, part: int, alpha: Floats) -> None:
        """Give `part` that share of each pixel in the box of `masks`. It gets what rounding leaves, too."""
        kept = (256.5 - 256 * alpha).astype(np.uint16)
        bands = [(np.asarray(band, np.uint16) * kept >> 8).astype(np.uint8) for band in cv2.split(masks[self.box])]
        bands[part] += 255 - sum(bands)
        masks[self.box] = cv2.merge(bands)

    def __call__(self, maps: Floats) -> Floats:
        """From the canvas to the box."""
        return warp(np.ascontiguousarray(maps, np.float32), self.to_canvas, self.shape, None)


class Layer(NamedTuple):
    """Some of the donor, at the size of its region."""

    region: Region
    part: int
    colours: Pixels
    alpha: Floats


def _detail(swap: Swap, region: Region, painted: Floats) -> Floats:
    """The grain and the fine pattern that the painted colours lack."""
    offsets, found, limit = detail_offsets(painted, swap.shares, swap.known, swap.hole * (swap.hair < 0.99))
    places = region(GRID) + cv2.remap(offsets, region(_BLOCKS), None, cv2.INTER_NEAREST)
    sharp = remap(swap.base.pixels, np.asarray(cv2.transform(places, swap.to_picture[:2])))
    smooth = remap(levels(blur(painted, COARSE)), places)
    detail = scaled(np.subtract(sharp, smooth, dtype=np.float32), region(resize(found / 255, SHAPE)))
    # Skin takes only grain, or lips and lashes would be copied onto the neck.
    limit = np.minimum(resize(limit, SHAPE), GRAIN + 1 - dilate(swap.shares[..., FACE] > 0.3, 1))
    most = cv2.merge([region(limit)] * 3)
    return np.asarray(np.minimum(np.maximum(detail, -most, out=detail), most, out=detail))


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
    lift = (0.7 * (np.percentile(ours, 0.5, 0) - np.percentile(theirs, 0.5, 0))).clip(-0.04, 0.035)
    saturation = np.clip(np.percentile(np.ptp(ours, axis=1), 95) / 0.1, 0, 1)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    return np.column_stack([(1 - lift)[:, None] * mixing, lift]).astype(np.float32)


def _lay_painting(swap: Swap, painted: Floats, pixels: Pixels, masks: Pixels) -> None:
    """Where the new hair is solid, the old is left for it to cover."""
    hole = ramp(blur(swap.hole, 0.9), 0.05, 0.6) * EDGE_FADE
    if region := Region(swap, hole * (erode(swap.hair * _clear_of_features(swap), 2) < 0.98)):
        beneath = region(painted)
        beneath += _detail(swap, region, painted)
        beneath += _crisp_outline(swap, region)
        region.blend(pixels, levels(beneath), region(hole))
        masks[region.box] = whole_levels(region(swap.shares))


def _lay_shadow(swap: Swap, pixels: Pixels) -> None:
    """The light is taken to come from above."""
    beside = blur(np.roll(np.maximum(swap.hair, swap.gap), 2, 0), 0.07 * UNIT) * (1 - swap.shares[..., BACKGROUND])
    shade = SHADOW * ramp(blur(beside * (1 - dilate(swap.features, 3)), 1), 0.05, 0.7) * EDGE_FADE
    if region := Region(swap, shade):
        pixels[region.box] = cv2.multiply(pixels[region.box], cv2.merge([region(1 - shade)] * 3), dtype=cv2.CV_8U)


def skin_layer(swap: Swap) -> Layer | None:
    """It does not depend on the layout."""
    donor = swap.donor
    fit = swap.alignment
    if not (donor and fit and (borrowed := borrowed_skin(swap))):
        return None
    if not (region := Region(swap, borrowed.wanted * dilate(swap.theirs.masks[..., FACE], 1))):
        return None
    field = region(fit.field)
    theirs = fit.sample(donor.masks, field, region.unit)
    skin = ramp(theirs[..., FACE] / (1.01 - theirs[..., HAIR]), 0.45, 0.9) * region(borrowed.wanted)
    tones = map(region, (borrowed.theirs, borrowed.ours, borrowed.strength))
    return Layer(region, FACE, levels(shaded(fit.sample(donor.pixels, field, region.unit), *tones)), skin)


def hair_layer(swap: Swap) -> Layer | None:
    donor = swap.donor
    fit = swap.alignment
    if not (donor and fit and (region := Region(swap, dilate(np.maximum(swap.hair, swap.gap), 1)))):
        return None
    alpha = fit.sample(cv2.extractChannel(donor.masks, HAIR), region(fit.field), region.unit)
    alpha = (alpha * region(dilate(swap.theirs.inside, 1)) + region(swap.gap)).clip(max=1)
    strands = fit.sample(donor.strands, region(swap.strand_field(fit.field)), region.unit)
    return Layer(region, HAIR, levels(cv2.transform(strands, _grade(swap))), alpha * region(_clear_of_features(swap)))


def _clear_of_features(swap: Swap) -> Floats:
    """New hair never covers the eyes, the nose or the mouth."""
    return EDGE_FADE * (1 - blur(swap.features * ramp(Y, -0.15, -0.05), 1))


def lay(swap: Swap, painted: Floats, layers: Iterable[Layer | None]) -> Portrait:
    """The base, as the swap leaves it. `painted` is the canvas with its hole filled, and `layers` go over that."""
    pixels = swap.base.pixels.copy()
    masks = swap.base.masks.copy()
    _lay_painting(swap, painted, pixels, masks)
    _lay_shadow(swap, pixels)
    for region, part, colours, alpha in filter(None, layers):
        region.blend(pixels, colours, alpha)
        region.claim(masks, part, alpha)
    return replace(swap.base, pixels=pixels, masks=masks)
