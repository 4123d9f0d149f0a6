"""Composite a swap into the picture at full size: the painted area, then the missing skin, then the hair."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from slotpaint.model.families.portraits.anatomy import FAINT, GRID, HALF, SURE, X
from slotpaint.model.families.portraits.lighting import light_of, relit
from slotpaint.model.families.portraits.painter import SHAPE, SIDE, UNIT, draft
from slotpaint.model.families.portraits.patches import Patch, Region
from slotpaint.model.families.portraits.swapping import Swap
from slotpaint.model.filters import blur, dilate, erode, floats, levels, ramp, resize, scaled, whole_levels
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, Pixels, Subject
from slotpaint.model.texture import COARSE, GRAIN, detail_offsets, limited, pixel_offsets, ragged_blocks
from slotpaint.model.transforms import remap

SHADOW = 0.22
"""How much hair darkens the skin and the clothes right beside it."""
SHADOW_BLUR = 0.07
"""In head units."""
KEPT_SKIN = 0.4, 0.8
"""The shares of skin at which a pixel of the face starts to be kept, and is wholly kept."""
# Hair that runs off the canvas fades out.
EDGE_FADE = ramp(np.minimum(GRID, SIDE - 1 - GRID).min(-1), 0, 8)
_BLOCKS = ragged_blocks(SIDE)


def _detail(swap: Swap, painted: Floats) -> Callable[[Region], Floats]:
    """Return the grain and fine pattern that the painted colours lack, copied from elsewhere in the picture."""
    offsets, strength, limit = detail_offsets(painted, swap.shares, swap.known, swap.hole * (swap.hair < 0.99))
    coarse, strength = levels(blur(painted, COARSE)), resize(strength / 255, SHAPE)
    # Skin takes only grain, or lips and lashes would be copied onto the neck.
    limit = np.minimum(resize(limit, SHAPE), GRAIN + 1 - dilate(swap.shares[..., FACE] > 0.3, 1))

    def within(region: Region) -> Floats:
        places = region(GRID) + pixel_offsets(offsets, region(_BLOCKS))
        sharp = remap(swap.head.subject.pixels, np.asarray(cv2.transform(places, swap.head.to_picture[:2])))
        detail = np.subtract(sharp, remap(coarse, places), dtype=np.float32)
        return limited(detail, region(strength), cv2.merge([region(limit)] * 3))

    return within


def _crisp_outline(swap: Swap, unit: float) -> Callable[[Region], Floats | float]:
    """Return a correction that sharpens the body's painted outline, which is soft once the canvas is enlarged."""
    background = swap.fills[BACKGROUND]
    if background is None or unit < 1.5 * UNIT:
        return lambda _: 0.0
    body = swap.shares.copy()
    body[..., BACKGROUND] = 0
    contrast = draft(background, np.zeros(SHAPE, np.float32), body, swap.fills) - background
    outline, width = 1 - swap.shares[..., BACKGROUND], 0.8 * UNIT / unit
    return lambda region: scaled(region(contrast), ramp(soft := region(outline), 0.5 - width, 0.5 + width) - soft)


def _clear_of_features(swap: Swap) -> Floats:
    """Return where new hair may lie on the canvas. It never covers the eyes, nor the face below them."""
    anatomy = swap.head.anatomy
    return np.asarray(EDGE_FADE * (1 - np.maximum(blur(anatomy.features, 1), anatomy.cheeks)))


def _add_painting(swap: Swap, painted: Floats, pixels: Pixels, masks: Pixels) -> None:
    """Composite the painted area in place. Where the new hair is opaque, the old is left for it to cover."""
    hole = ramp(blur(swap.hole, 1), 0, HALF) * EDGE_FADE
    if region := Region(swap.head, hole * (erode(swap.hair * _clear_of_features(swap), 2) < 1 - 4 / 255)):
        detail, crisp = _detail(swap, painted), _crisp_outline(swap, region.unit)
        for strip in region.strips():
            strip.blend(pixels, levels(strip(painted) + detail(strip) + crisp(strip)), strip(hole))
            masks[strip.box] = whole_levels(strip(swap.shares))


def _restore(swap: Swap, where: Floats, pixels: Pixels, masks: Pixels) -> None:
    """Put back, in place, the skin that showed in some of the canvas."""
    base = swap.head.subject
    if region := Region(swap.head, where := blur(where, 1)):
        alpha = region(where) * ramp(floats(base.masks[region.box][..., FACE]), *KEPT_SKIN)
        region.blend(pixels, base.pixels[region.box], alpha)
        region.claim(masks, FACE, alpha)


def _add_shadow(swap: Swap, pixels: Pixels) -> None:
    """Darken the skin and clothes beside the new hair, in place. The light is assumed to come from above."""
    beside = blur(np.roll(np.maximum(swap.hair, swap.gap), 2, 0), SHADOW_BLUR * UNIT)
    beside *= (1 - swap.shares[..., BACKGROUND]) * (1 - dilate(swap.head.anatomy.features, 3))
    shade = SHADOW * ramp(blur(beside, 1), FAINT / 3, SURE - FAINT) * EDGE_FADE
    if region := Region(swap.head, shade):
        pixels[region.box] = cv2.multiply(pixels[region.box], cv2.merge([region(1 - shade)] * 3), dtype=cv2.CV_8U)


def hair_patch(swap: Swap) -> Patch | None:
    """Return the donor's hair in the picture's light, extended over the gap that the layout fills with hair."""
    donor, alignment = swap.donor, swap.alignment
    if not (donor and alignment and (region := Region(swap.head, dilate(np.maximum(swap.hair, swap.gap), 2)))):
        return None
    alpha = alignment.sample(cv2.extractChannel(donor.masks, HAIR), region(alignment.field), region.unit)
    alpha = (alpha * region(dilate(swap.theirs.inside, 1) * swap.outline) + region(swap.gap)).clip(max=1)
    strands = alignment.sample(donor.strands, region(swap.strand_field(alignment.field)), region.unit)
    if (ours := swap.head.light) and (theirs := light_of(donor)):
        mirrored = np.linalg.det(alignment.rigid) < 0
        strands = relit(strands, region(np.broadcast_to(X, SHAPE)), theirs, ours, mirrored)
    return Patch(region, HAIR, levels(strands), alpha * region(_clear_of_features(swap)))


def composite(
    swap: Swap, painted: Floats, skin: Callable[[], list[Patch]], hair: Callable[[], Patch | None]
) -> Subject:
    """Return the edited portrait. `painted` is the canvas with its hole inpainted, and the patches go over that."""
    base = swap.head.subject
    pixels, masks = base.pixels.copy(), base.masks.copy()
    _add_painting(swap, painted, pixels, masks)
    for patch in skin():
        patch.lay(pixels, masks)
    _restore(swap, swap.head.own, pixels, masks)
    _add_shadow(swap, pixels)
    if new := hair():
        new.lay(pixels, masks)
        _restore(swap, swap.bare_ears, pixels, masks)
    return replace(base, pixels=pixels, masks=masks)
