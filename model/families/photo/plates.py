"""Change the parts that lie under the hair. Each keeps its outline in the picture, and takes the donor's pixels."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from slotpaint.model.families.photo.alignment import align, remap
from slotpaint.model.families.photo.filters import (
    blur,
    dilate,
    erode,
    fill,
    floats,
    level_fill,
    levels,
    mix,
    ramp,
    scaled,
)
from slotpaint.model.families.photo.geometry import (
    CANVAS,
    head_of,
    inverse,
    pixel_places,
    resize,
    scale_of,
    similarity,
    warp,
)
from slotpaint.model.families.photo.painter import SIDE
from slotpaint.model.families.photo.texture import BLOCK, COARSE, detail_offsets, ragged_blocks
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, Pixels, Portrait

PLAIN = 0.92
"""The grey that stands in for a background."""
SMALL = 40 * BLOCK


def completed(picture: Floats, mask: Floats) -> Floats:
    """The picture with the part of `mask` continued over everything else."""
    shape = picture.shape[:2]
    small = resize(picture, (SMALL, SMALL))
    shown = resize(mask, (SMALL, SMALL))
    known = erode(shown > 0.9, 3)
    if not known.any():
        return resize(fill(small, shown), shape)
    painted = level_fill(small, known > 0)
    offsets, found, limit = detail_offsets(painted, np.dstack([np.ones_like(known), 0 * known]), known, 1 - known)
    stretch = np.array(shape[::-1], np.float32) / SMALL
    blocks = resize(ragged_blocks(SMALL), shape)
    places = pixel_places(shape) + cv2.remap(offsets * stretch, blocks, None, cv2.INTER_NEAREST)
    detail = scaled(picture - resize(blur(painted, COARSE), shape), resize(known, shape))
    most = resize(np.dstack([limit] * 3), shape)
    detail = scaled(remap(detail, places), resize(found, shape)).clip(-most, most)
    return mix(resize(painted, shape) + detail, picture, resize(ramp(blur(known, 0.7), 0.5, 1), shape))


def _plate(base: Portrait, donor: Portrait, part: int, template: Floats) -> Floats:
    """The donor's part, over the whole of the base's picture."""
    shape = base.pixels.shape[:2]
    theirs = donor.pixels.shape[:2]
    if part == BACKGROUND:
        step = min(theirs[0] / shape[0], theirs[1] / shape[1])
        covering = similarity(step, 0, (theirs[1] - step * shape[1]) / 2, 0)
        return warp(completed(floats(donor.pixels), floats(donor.masks[..., part])), covering, shape, None)
    fit = align(base, donor, template)
    head = head_of(base.head_crop, shape)
    if part == FACE:
        field = warp(fit.field, inverse(head @ CANVAS.to_head(SIDE)), shape, None)
        pixels, mask = (fit.sample(maps, field, scale_of(head)) for maps in (donor.pixels, donor.masks[..., part]))
        mask = mask * warp(
            fit.inside(theirs) * np.pad(np.ones((SIDE - 2,) * 2, np.float32), 1),
            inverse(head @ CANVAS.to_head(SIDE)),
            shape,
        )
    else:
        pixels, mask = (
            floats(warp(maps, fit.rigid @ inverse(head), shape)) for maps in (donor.pixels, donor.masks[..., part])
        )
    return (
        completed(pixels, mask)
        if mask.max() > 0.5
        else completed(resize(floats(donor.pixels), shape), resize(floats(donor.masks[..., part]), shape))
    )


def _covered(base: Portrait, pixels: Pixels, plate: Floats, mask: Floats) -> Pixels:
    """At the hair's rim, the hair's own colour replaces its mix with the old part."""
    rim = ramp(floats(base.masks[..., HAIR]), 0, 0.1) * dilate(mask > 0.02, 1)
    return levels(mix(mix(floats(pixels), floats(base.strands), rim), plate, mask))


def with_parts(base: Portrait, prompt: Sequence[Portrait | None], template: Floats) -> Portrait:
    """The base with all of the prompt but its hair. Where a part is missing, the background shows."""
    pixels = base.pixels
    masks = base.masks.copy()
    missing = [part for part, donor in enumerate(prompt) if donor is None and part not in (BACKGROUND, HAIR)]
    for part in missing:
        masks[..., BACKGROUND] += masks[..., part]
        masks[..., part] = 0
    for part, donor in enumerate(prompt):
        if part == HAIR or part in missing:
            continue
        mask = floats(masks[..., part])
        if donor is None:
            pixels = _covered(base, pixels, np.full(pixels.shape, PLAIN, np.float32), mask)
        elif donor is not base:
            pixels = _covered(base, pixels, _plate(base, donor, part, template), mask)
        elif part == BACKGROUND and missing:
            own = floats(base.masks[..., part])
            gone = dilate(mask - own, 2) * ramp(mask, 0, 1)
            pixels = _covered(base, pixels, completed(floats(base.pixels), own), gone)
    return base if pixels is base.pixels else replace(base, pixels=pixels, masks=masks)
