"""Lay parts of other subjects into a picture, and fill what the old ones leave."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import scipy

from slotpaint.model.families.parts.grouping import fit_groups
from slotpaint.model.families.parts.subjects import AnchoredSubject, Anchors
from slotpaint.model.filters import (
    blur,
    dilate,
    distance_to,
    erode,
    fill,
    floats,
    levels,
    mix,
    ramp,
    resize,
    whole_levels,
)
from slotpaint.model.inpainting.inpainter import Inpainter
from slotpaint.model.matting import with_matte
from slotpaint.model.portraits import BACKGROUND, Composite, Floats, PartsPrompt, PartTransform, Pixels
from slotpaint.model.transforms import MIRROR, Transform, apply, inverse, scale_of, scaled_shape, similarity, warp

# How much the other parts count in aligning one.
OTHERS = 0.1
# How strongly a part is kept upright.
UPRIGHT = 0.5
# A donor is mirrored if that leaves less than this share of the misfit.
MIRRORED = 0.5
# These are in sides of the subject's close-up.
RIM = 0.012
SEAM = 0.012
GAP = 0.3
SLIVER = 0.05
# Holes are divided among the parts at this size.
LAYOUT_SIDE = 192
PLAIN = 0.92
"""The grey that replaces a removed background."""


def alignment(donor: Anchors, base: Anchors, groups: Sequence[int]) -> Transform:
    """Return the transform from a donor's pixels to the base's that puts `groups` where the base has them."""
    own = np.isin(np.arange(len(base.areas)), groups)
    weights = np.minimum(donor.areas, base.areas) * np.where(own, 1, OTHERS)
    if weights.sum() < 0.01:
        return base.frame @ inverse(donor.frame)
    starts = ((centres, donor.variances) for centres in (donor.centres, apply(MIRROR, donor.centres)))
    straight, mirrored = (fit_groups(start, (base.centres, base.variances), weights, UPRIGHT) for start in starts)
    return mirrored[1] @ MIRROR if mirrored[0] < MIRRORED * straight[0] else straight[1]


def _moved(
    placed: Transform, donor: AnchoredSubject, part: int, base: AnchoredSubject, change: PartTransform
) -> Transform:
    if change.flip:
        placed = base.anchors.frame @ MIRROR @ inverse(base.anchors.frame) @ placed
    x, y = apply(placed, np.array(scipy.ndimage.center_of_mass(donor.masks[..., part] + 1e-6)[::-1]))
    across, down = np.multiply(change.shift, base.pixels.shape[1::-1])
    return similarity(change.scale, 0, x + across, y + down) @ similarity(1, 0, -x, -y) @ placed


class WarpedPart(NamedTuple):
    """A donor's part, in the base's pixels."""

    colours: Floats
    opacity: Floats
    beside: Floats
    """Where the donor has its other parts."""


def _layer(donor: AnchoredSubject, part: int, placed: Transform, shape: tuple[int, ...]) -> WarpedPart:
    to_donor = inverse(placed)
    opacity, background = (floats(donor.masks[..., each]) for each in (part, BACKGROUND))
    own = warp(opacity, to_donor, shape)
    beside = warp((1 - background - opacity).clip(0), to_donor, shape)
    return WarpedPart(floats(warp(donor.strands, to_donor, shape, None)), own, beside)


def _extended(inpaint: Inpainter, pixels: Pixels, mask: Floats, wanted: Floats, size: float) -> Floats:
    """Return a picture in which the part in `mask` goes on wherever it is `wanted`. Nothing else is copied."""
    # The outline of another part may be a little outside its mask.
    unknown = erode(mask, RIM * size) < 0.9
    unknown = mask < mask.max() if unknown.all() else unknown
    return floats(inpaint(pixels, unknown & (wanted > 0), unknown, 0))


def _backdrop(inpaint: Inpainter, base: AnchoredSubject, donor: AnchoredSubject | None, wanted: Floats) -> Floats:
    """Return a donor's background, carried on behind its subject where that is `wanted`, at the base's size."""
    shape = base.pixels.shape
    if donor is None:
        return np.full(shape, PLAIN, np.float32)
    height, width = donor.pixels.shape[:2]
    step = min(height / shape[0], width / shape[1])
    covering = similarity(step, 0, (width - step * shape[1]) / 2, (height - step * shape[0]) / 2)
    pixels, mask = (warp(each, covering, shape, None) for each in (donor.pixels, floats(donor.masks[..., BACKGROUND])))
    return _extended(inpaint, pixels, mask, wanted, scale_of(donor.anchors.frame) / step)


def _closed_over(kept: Floats, gone: Floats, layers: Sequence[WarpedPart], size: float) -> Floats:
    """Return where the parts that stay must grow: into holes that they surround, and up to a new part's seam."""
    step = min(LAYOUT_SIDE / max(kept.shape), 1)
    shape = scaled_shape(kept.shape, step)
    staying = resize(kept, shape) > 0.5
    new, beside = np.zeros((2, *shape), bool)
    for layer in layers:
        new |= resize(layer.opacity, shape) > 0.5
        beside |= resize(layer.beside, shape) > 0.5
    hole = dilate(resize(gone, shape) > 0.3, 1) > 0
    bridging = hole & beside & (distance_to(staying) + distance_to(new) < GAP * size * step)
    under_seam = (
        new & (distance_to(staying | bridging) < 3 * SEAM * size * step) & (erode(new | staying | bridging, 2) > 0)
    )
    enclosed = scipy.ndimage.binary_fill_holes(staying | new | bridging) & ~new & hole
    return ramp(resize(blur(staying | bridging | under_seam | enclosed, 1), kept.shape), 0.4, 0.6) * (
        resize(blur(dilate(bridging | under_seam | enclosed, 1), 1), kept.shape) > 0.3
    )


def _patched(inpaint: Inpainter, layer: WarpedPart, bare: Floats, size: float) -> WarpedPart:
    """Extend a part over the holes in it through which the `bare` background would show, as under a shirt's print."""
    shape = scaled_shape(bare.shape, min(LAYOUT_SIDE / max(bare.shape), 1))
    shown = resize(layer.opacity, shape) > 0.5
    enclosed = dilate(scipy.ndimage.binary_fill_holes(shown) & ~shown, 2)
    holes = resize(enclosed, bare.shape) * layer.beside * ramp(bare, 0, 0.5)
    if holes.max() < 0.5:
        return layer
    colours = _extended(inpaint, levels(layer.colours), layer.opacity, dilate(holes, RIM * size), size)
    return WarpedPart(colours, layer.opacity + holes, layer.beside - holes)


def compose(prompt: PartsPrompt, groups: Sequence[Sequence[int]], inpaint: Inpainter) -> Composite:
    """Draw a prompt at the size of its base's pixels. `groups` lists each part's."""
    base = cast(AnchoredSubject, prompt.base)
    donors = cast(Sequence[AnchoredSubject | None], prompt.donors)
    shape = base.pixels.shape[:2]
    size = scale_of(base.anchors.frame)
    changed = [part for part in range(1, len(donors)) if donors[part] is not base or part in prompt.transforms]
    if not changed and donors[BACKGROUND] is base:
        return Composite(base.pixels, base.masks)
    layers = {}
    for part in changed:
        if donor := donors[part]:
            placed = np.eye(3) if donor is base else alignment(donor.anchors, base.anchors, groups[part])
            placed = _moved(placed, donor, part, base, prompt.transforms.get(part, PartTransform()))
            layers[part] = _layer(donor, part, placed, shape)

    masks = floats(base.masks)
    gone = masks[..., changed].sum(-1)
    masks[..., changed] = 0
    kept = masks[..., 1:].sum(-1)
    masks[..., BACKGROUND] += gone
    emptied = ramp(blur(dilate(gone > 0.1, RIM * size), 0.3 * RIM * size + 0.5), 0.02, 0.9)
    emptied = (emptied if donors[BACKGROUND] is base else np.ones_like(gone)) * (kept < 0.998)
    behind = mix(_backdrop(inpaint, base, donors[BACKGROUND], emptied), floats(base.strands), kept)
    canvas = mix(floats(base.pixels), behind, emptied)

    if changed and (kept > 0.5).sum() > (SLIVER * size) ** 2:
        grown = _closed_over(kept, gone, list(layers.values()), size) * (1 - ramp(kept, 0.9, 1))
        if grown.any():
            canvas = mix(canvas, _extended(inpaint, base.pixels, kept, grown, size), grown)
            owners = fill(masks * (np.arange(len(donors)) > 0).astype(np.float32), kept > 0.9)
            masks = masks + (owners / (owners.sum(-1, keepdims=True) + 1e-6) - masks) * grown[..., None]

    # Smaller parts go in front, as eyes do of a face.
    for part, pasted in sorted(layers.items(), key=lambda item: -float(item[1].opacity.sum())):
        layer = _patched(inpaint, pasted, masks[..., BACKGROUND], size)
        # A cut through the donor fades into what it meets. Its outline against the background stays crisp.
        whole = layer.opacity + layer.beside
        inside = blur(layer.opacity, SEAM * size) / (blur(whole, SEAM * size) + 1e-4)
        opacity = np.minimum(layer.opacity, 1 - (1 - ramp(inside, 0.45, 0.95)) * (1 - masks[..., BACKGROUND]))
        canvas = mix(canvas, layer.colours, opacity)
        masks = with_matte(masks, part, opacity)
    return Composite(levels(canvas), whole_levels(masks))
