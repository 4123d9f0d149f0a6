"""Replace the parts that lie under the hair. Each keeps its outline in the picture, and takes the donor's pixels.

A plate is one part's texture, extended over the whole picture so that any mask can be cut from it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from slotpaint.model.families.portraits.alignment import align_part
from slotpaint.model.families.portraits.geometry import CANVAS, head_of
from slotpaint.model.families.portraits.painter import SIDE
from slotpaint.model.filters import (
    dilate,
    floats,
    levels,
    mix,
    ramp,
    resize,
)
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, PartTransform, Pixels, Subject
from slotpaint.model.texture import PLAIN, completed
from slotpaint.model.transforms import inverse, scale_of, similarity, warp


def _plate(base: Subject, donor: Subject, part: int, template: Floats, transform: PartTransform | None) -> Floats:
    """Return the donor's part, aligned with the base and extended over the whole of the base's picture."""
    shape = base.pixels.shape[:2]
    donor_shape = donor.pixels.shape[:2]
    donor_mask = donor.masks[..., part]
    if part == BACKGROUND:
        step = min(donor_shape[0] / shape[0], donor_shape[1] / shape[1])
        covering = similarity(step, 0, (donor_shape[1] - step * shape[1]) / 2, 0)
        return warp(completed(floats(donor.pixels), floats(donor_mask)), covering, shape, None)
    alignment = align_part(base, donor, template, part, transform)
    head = head_of(base.subject_crop, shape)
    if part == FACE:
        to_canvas = inverse(head @ CANVAS.to_head(SIDE))
        field = warp(alignment.field, to_canvas, shape, None)
        inside = alignment.inside(donor_shape) * np.pad(np.ones((SIDE - 2,) * 2, np.float32), 1)
        pixels = alignment.sample(donor.pixels, field, scale_of(head))
        mask = alignment.sample(donor_mask, field, scale_of(head)) * warp(inside, to_canvas, shape)
    else:
        to_donor = alignment.rigid @ inverse(head)
        pixels = floats(warp(donor.pixels, to_donor, shape))
        mask = floats(warp(donor_mask, to_donor, shape))
    if mask.max() > 0.5:
        return completed(pixels, mask)
    return completed(resize(floats(donor.pixels), shape), resize(floats(donor_mask), shape))


def _covered(base: Subject, pixels: Pixels, plate: Floats, mask: Floats) -> Pixels:
    """Blend `plate` into `pixels` by `mask`. At the hair's rim, its own colour replaces its mix with the old part."""
    rim = ramp(floats(base.masks[..., HAIR]), 0, 0.1) * dilate(mask > 0.02, 1)
    return levels(mix(mix(floats(pixels), floats(base.strands), rim), plate, mask))


def with_parts(
    base: Subject, donors: Sequence[Subject | None], template: Floats, transforms: Mapping[int, PartTransform]
) -> Subject:
    """Return the base with each part but the hair taken from its donor. Where that is None, the background shows."""
    if all(part == HAIR or (donor is base and part not in transforms) for part, donor in enumerate(donors)):
        return base
    pixels = base.pixels
    masks = base.masks.copy()
    missing = [part for part, donor in enumerate(donors) if donor is None and part not in (BACKGROUND, HAIR)]
    for part in missing:
        masks[..., BACKGROUND] += masks[..., part]
        masks[..., part] = 0
    for part, donor in enumerate(donors):
        if part == HAIR or part in missing:
            continue
        mask = floats(masks[..., part])
        if donor is None:
            pixels = _covered(base, pixels, np.full(pixels.shape, PLAIN, np.float32), mask)
        elif donor is not base or part in transforms:
            pixels = _covered(base, pixels, _plate(base, donor, part, template, transforms.get(part)), mask)
        elif part == BACKGROUND and missing:
            own = floats(base.masks[..., part])
            gone = dilate(mask - own, 2) * ramp(mask, 0, 1)
            pixels = _covered(base, pixels, completed(floats(base.pixels), own), gone)
    return replace(base, pixels=pixels, masks=masks, others=base.others if donors[BACKGROUND] is base else None)
