"""Composite a swap into the picture at full size: the inpainted area, then the donor's skin, then the hair."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from slotpaint.model.families.portraits.painter import SHAPE, SIDE, UNIT, draft
from slotpaint.model.families.portraits.skin import borrowed_skin, shaded
from slotpaint.model.families.portraits.swapping import GRID, Swap, Y
from slotpaint.model.filters import blur, dilate, erode, levels, mix, ramp, resize, scaled, whole_levels
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, Pixels, Subject
from slotpaint.model.texture import COARSE, GRAIN, detail_offsets, limited, pixel_offsets, ragged_blocks
from slotpaint.model.transforms import apply, inverse, remap, scale_of, similarity, warp

SHADOW = 0.22
"""How much hair darkens the skin and the clothes right beside it."""
# Hair that runs off the canvas fades out.
EDGE_FADE = ramp(np.minimum(GRID, SIDE - 1 - GRID).min(-1), 0, 8)
_BLOCKS = ragged_blocks(SIDE)


class Region:
    """The box of the picture that a mask on the canvas covers. It is false if that is empty."""

    def __init__(self, swap: Swap, changed: Floats) -> None:
        left, top, width, height = cv2.boundingRect((changed > 0.002).astype(np.uint8))
        corners = np.array([(x, y) for x in (left - 1, left + width) for y in (top - 1, top + height)])
        placed = apply(swap.to_picture, corners)
        limit = swap.base.pixels.shape[1::-1]
        left, top = np.clip(placed.min(0), 0, limit).astype(int)
        right, bottom = np.clip(placed.max(0) + 2, 0, limit).astype(int)
        self.box = np.s_[top:bottom, left:right]
        self.shape = (bottom - top, right - left)
        self.to_canvas = inverse(swap.to_picture) @ similarity(1, 0, left, top)
        self.unit = UNIT * scale_of(swap.to_picture)
        self._empty = not width or min(self.shape) < 1

    def __bool__(self) -> bool:
        return not self._empty

    def blend(self, pixels: Pixels, over: Pixels, alpha: Floats) -> None:
        """Blend the colours `over` into the box of `pixels`, in place."""
        pixels[self.box] = mix(pixels[self.box], over, alpha)

    def claim(self, masks: Pixels, part: int, alpha: Floats) -> None:
        """Give `part` the share `alpha` of each pixel in the box of `masks`, and the remainder of rounding."""
        kept = (256.5 - 256 * alpha).astype(np.uint16)
        bands = [(np.asarray(band, np.uint16) * kept >> 8).astype(np.uint8) for band in cv2.split(masks[self.box])]
        bands[part] += 255 - sum(bands)
        masks[self.box] = cv2.merge(bands)

    def __call__(self, maps: Floats) -> Floats:
        """Resample maps from the canvas to the box."""
        return warp(np.ascontiguousarray(maps, np.float32), self.to_canvas, self.shape, None)


class Patch(NamedTuple):
    """Pixels of one of the donor's parts, with their opacity, at the size of their region."""

    region: Region
    part: int
    colours: Pixels
    alpha: Floats


def _detail(swap: Swap, region: Region, painted: Floats) -> Floats:
    """Return the grain and fine pattern that the painted colours lack, copied from elsewhere in the picture."""
    offsets, strength, limit = detail_offsets(painted, swap.shares, swap.known, swap.hole * (swap.hair < 0.99))
    places = region(GRID) + pixel_offsets(offsets, region(_BLOCKS))
    sharp = remap(swap.base.pixels, np.asarray(cv2.transform(places, swap.to_picture[:2])))
    smooth = remap(levels(blur(painted, COARSE)), places)
    detail = np.subtract(sharp, smooth, dtype=np.float32)
    # Skin takes only grain, or lips and lashes would be copied onto the neck.
    limit = np.minimum(resize(limit, SHAPE), GRAIN + 1 - dilate(swap.shares[..., FACE] > 0.3, 1))
    return limited(detail, region(resize(strength / 255, SHAPE)), cv2.merge([region(limit)] * 3))


def _crisp_outline(swap: Swap, region: Region) -> Floats | float:
    """Return a correction that sharpens the body's painted outline, which is soft once the canvas is enlarged."""
    background = swap.fills[BACKGROUND]
    if background is None or region.unit < 1.5 * UNIT:
        return 0.0
    body = swap.shares.copy()
    body[..., BACKGROUND] = 0
    contrast = draft(background, np.zeros(SHAPE, np.float32), body, swap.fills) - background
    soft = region(1 - swap.shares[..., BACKGROUND])
    width = 0.8 * UNIT / region.unit
    return scaled(region(contrast), ramp(soft, 0.5 - width, 0.5 + width) - soft)


def _grade(swap: Swap) -> Floats:
    """Return a colour matrix (3, 4) that matches the donor's hair to the picture's black level and saturation."""
    ours, theirs = (view.colours[::3, ::3][view.inside[::3, ::3] > 0.99] for view in (swap.ours, swap.theirs))
    if min(len(ours), len(theirs)) < 10:
        return np.eye(3, 4, dtype=np.float32)
    lift = (0.7 * (np.percentile(ours, 0.5, 0) - np.percentile(theirs, 0.5, 0))).clip(-0.04, 0.035)
    saturation = np.clip(np.percentile(np.ptp(ours, axis=1), 95) / 0.1, 0, 1)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    return np.column_stack([(1 - lift)[:, None] * mixing, lift]).astype(np.float32)


def _add_painting(swap: Swap, painted: Floats, pixels: Pixels, masks: Pixels) -> None:
    """Composite the inpainted area in place. Where the new hair is opaque, the old is left for it to cover."""
    hole = ramp(blur(swap.hole, 0.9), 0.05, 0.6) * EDGE_FADE
    if region := Region(swap, hole * (erode(swap.hair * _clear_of_features(swap), 2) < 0.98)):
        beneath = region(painted)
        beneath += _detail(swap, region, painted)
        beneath += _crisp_outline(swap, region)
        region.blend(pixels, levels(beneath), region(hole))
        masks[region.box] = whole_levels(region(swap.shares))


def _add_shadow(swap: Swap, pixels: Pixels) -> None:
    """Darken the skin and clothes beside the new hair, in place. The light is assumed to come from above."""
    beside = blur(np.roll(np.maximum(swap.hair, swap.gap), 2, 0), 0.07 * UNIT) * (1 - swap.shares[..., BACKGROUND])
    shade = SHADOW * ramp(blur(beside * (1 - dilate(swap.features, 3)), 1), 0.05, 0.7) * EDGE_FADE
    if region := Region(swap, shade):
        pixels[region.box] = cv2.multiply(pixels[region.box], cv2.merge([region(1 - shade)] * 3), dtype=cv2.CV_8U)


def skin_layer(swap: Swap) -> Patch | None:
    """Return the donor's skin that the swap needs, if any. It can be computed before the layout is decoded."""
    donor = swap.donor
    alignment = swap.alignment
    if not (donor and alignment and (borrowed := borrowed_skin(swap))):
        return None
    if not (region := Region(swap, borrowed.wanted * dilate(swap.theirs.masks[..., FACE], 1))):
        return None
    field = region(alignment.field)
    masks = alignment.sample(donor.masks, field, region.unit)
    skin = ramp(masks[..., FACE] / (1.01 - masks[..., HAIR]), 0.45, 0.9) * region(borrowed.wanted)
    tones = map(region, (borrowed.donor_tone, borrowed.base_tone, borrowed.strength))
    return Patch(region, FACE, levels(shaded(alignment.sample(donor.pixels, field, region.unit), *tones)), skin)


def hair_layer(swap: Swap) -> Patch | None:
    """Return the donor's hair, if there is any, extended over the gap that the layout fills with hair."""
    donor = swap.donor
    alignment = swap.alignment
    if not (donor and alignment and (region := Region(swap, dilate(np.maximum(swap.hair, swap.gap), 1)))):
        return None
    alpha = alignment.sample(cv2.extractChannel(donor.masks, HAIR), region(alignment.field), region.unit)
    alpha = (alpha * region(dilate(swap.theirs.inside, 1)) + region(swap.gap)).clip(max=1)
    strands = alignment.sample(donor.strands, region(swap.strand_field(alignment.field)), region.unit)
    return Patch(region, HAIR, levels(cv2.transform(strands, _grade(swap))), alpha * region(_clear_of_features(swap)))


def _clear_of_features(swap: Swap) -> Floats:
    """Return where new hair may lie on the canvas. It never covers the eyes, the nose or the mouth."""
    return EDGE_FADE * (1 - blur(swap.features * ramp(Y, -0.15, -0.05), 1))


def composite(swap: Swap, painted: Floats, layers: Iterable[Patch | None]) -> Subject:
    """Return the edited portrait. `painted` is the canvas with its hole inpainted, and `layers` go over that."""
    pixels = swap.base.pixels.copy()
    masks = swap.base.masks.copy()
    _add_painting(swap, painted, pixels, masks)
    _add_shadow(swap, pixels)
    for region, part, colours, alpha in filter(None, layers):
        region.blend(pixels, colours, alpha)
        region.claim(masks, part, alpha)
    return replace(swap.base, pixels=pixels, masks=masks)
