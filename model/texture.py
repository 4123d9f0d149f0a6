"""Fine detail for painted areas, copied from the places of the picture that they most resemble."""

from typing import Any

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from slotpaint.model.filters import band_sum, blur, erode, fill, level_fill, mix, ramp, resize, scaled
from slotpaint.model.portraits import Floats
from slotpaint.model.transforms import pixel_places, remap

PLAIN = 0.92
"""The grey that replaces a removed background."""
BLOCK = 6
"""Detail is copied in squares of this many pixels."""
SMALL = 40 * BLOCK
"""The side at which a plate is inpainted, before detail is added at full size."""
COARSE = 2.0
"""What a blur of this many pixels removes is detail."""
# The shifts (rows, columns) that are tried, in blocks. Horizontal ones continue a horizon across a hole.
_TURNS = np.arange(96)
_SPIRAL = (2 + 20 * (_TURNS / 96) ** 1.4) * np.exp(2.4j * _TURNS)
_SIDEWAYS = [(0, sign * length) for length in (3, 4, 6, 8, 10, 13, 16, 20) for sign in (1, -1)]
SHIFTS = np.unique(
    np.concatenate([np.column_stack([_SPIRAL.imag, _SPIRAL.real]).round().astype(int), _SIDEWAYS]), axis=0
)
REACH = int(np.abs(SHIFTS).max())
ENOUGH_BLOCKS = 120
"""A part needs about this many known blocks to give its full detail."""
GRAIN = 0.008
"""The change of colour that detail may always make."""
NO_SOURCE = 0.24
"""The cost of a shift that ends on an unknown place, or on another part."""


def ragged_blocks(side: int) -> Floats:
    """Return each pixel's block, (side, side, 2). The blocks' edges wander, as straight seams would catch the eye."""
    wander = 7 * blur(np.random.default_rng(0).standard_normal((side, side, 2)), 1.2)
    return np.asarray((pixel_places((side, side)) + 0.5 + wander) / BLOCK - 0.5, np.float32)


def detail_offsets(colours: Floats, shares: Floats, known: Floats, wanted: Floats) -> tuple[Floats, Floats, Floats]:
    """Choose, for each block that is `wanted`, a known place of the same part to copy detail from.

    Return three maps with one entry a block: the offset (x, y) to that place, the share of its detail to take, and the
    most by which that may change a colour. `colours` has the unknown pixels painted, and its sides are multiples of
    BLOCK. Neighbours share their costs, so that they choose one shift and a pattern is copied whole.
    """
    blocks = len(known) // BLOCK, known.shape[1] // BLOCK
    offsets = np.zeros((*blocks, 2), np.float32)
    strength = np.zeros(blocks, np.float32)
    shares = resize(shares, blocks)
    parts = shares.argmax(-1)
    pure = (resize(erode(known > 0.99, 2), blocks) > 0.99) & (shares.max(-1) > 0.98)
    left, top, width, height = cv2.boundingRect((resize(wanted, blocks) > 0.01).astype(np.uint8))
    if not pure.any() or not width:
        return offsets, strength, strength
    smooth = blur(colours, COARSE)
    roughness = resize(band_sum(np.abs(colours - smooth)), blocks) + 0.004
    # Leaves are rough all over. Lettering on a plain wall has a plain block near, and must not be scattered about.
    usual = np.zeros_like(roughness)
    least = np.minimum(1.5 * erode(np.where(pure, roughness, 1), 1.6), roughness)
    plenty = np.zeros_like(roughness)
    for part in np.unique(parts[pure]):
        of_part = parts == part
        logs = fill(np.dstack([np.log(least)] * 2), 0.5 * (pure & of_part))[..., 0]
        usual = np.where(of_part, np.exp(blur(logs, 1)), usual)
        # A sliver of a part is mostly edges, and repeating it would leave blotches.
        plenty[of_part] = np.clip((pure & of_part).sum() / ENOUGH_BLOCKS - 0.3, 0, 1)

    box = np.s_[top : top + height, left : left + width]
    block_colours = resize(smooth, blocks)
    queries = np.dstack([block_colours, 0.4 * np.sqrt(usual)])
    keys = np.dstack([block_colours, 0.4 * np.sqrt(roughness)])
    keys = np.pad(keys, ((REACH, REACH), (REACH, REACH), (0, 0))).reshape(-1, 4)
    sources = np.pad(np.where(pure, parts, -1), REACH, constant_values=-1)
    starts = np.arange(sources.size).reshape(sources.shape)[REACH:, REACH:][box]
    ends = starts[..., None] + SHIFTS @ (sources.shape[1], 1)
    usable = sources.take(ends) == parts[box][..., None]
    misfit = np.sqrt(band_sum(np.square(keys.take(ends, 0) - queries[box][:, :, None])))
    costs = scipy.ndimage.uniform_filter(np.where(usable, misfit.clip(max=0.3), np.float32(NO_SOURCE)), (5, 5, 1))
    best = (costs + ~usable + 0.001 * np.hypot(*SHIFTS.T)).argmin(-1)[..., None]
    has_source = np.take_along_axis(usable, best, -1)[..., 0]
    offsets[box] = BLOCK * SHIFTS[best[..., 0], ::-1]
    source_roughness = np.square(keys[np.take_along_axis(ends, best, -1)[..., 0], 3] / 0.4)
    # A stray edge is worse than too little detail.
    strength[box] = has_source * (1.3 * usual[box] / (source_roughness + 1e-6)).clip(max=1) ** 1.5
    return offsets, strength, (GRAIN + plenty * usual * (0.3 + 2.2 * ramp(usual, 0.02, 0.08))).astype(np.float32)


def pixel_offsets(offsets: NDArray[Any], blocks: Floats) -> Floats:
    """Give each pixel its block's offset, (height, width, 2). `blocks` is a resampled `ragged_blocks`."""
    return np.asarray(cv2.remap(offsets, blocks, None, cv2.INTER_NEAREST))


def limited(detail: Floats, strength: Floats, limit: NDArray[Any]) -> Floats:
    """Weight copied `detail` (height, width, 3) by `strength` (height, width), and clip it to ±`limit` in each band."""
    detail = scaled(detail, strength)
    return np.asarray(np.minimum(np.maximum(detail, -limit, out=detail), limit, out=detail))


def completed(picture: Floats, mask: Floats) -> Floats:
    """Return the picture (height, width, 3) with the part in `mask` extended over everything else."""
    shape = picture.shape[:2]
    small = resize(picture, (SMALL, SMALL))
    shown = resize(mask, (SMALL, SMALL))
    known = erode(shown > 0.9, 3)
    if not known.any():
        return resize(fill(small, shown), shape)
    painted = level_fill(small, known > 0)
    offsets, strength, limit = detail_offsets(painted, np.dstack([np.ones_like(known), 0 * known]), known, 1 - known)
    stretch = np.array(shape[::-1], np.float32) / SMALL
    blocks = resize(ragged_blocks(SMALL), shape)
    places = pixel_places(shape) + pixel_offsets(offsets * stretch, blocks)
    detail = scaled(picture - resize(blur(painted, COARSE), shape), resize(known, shape))
    detail = limited(remap(detail, places), resize(strength, shape), resize(np.dstack([limit] * 3), shape))
    return mix(resize(painted, shape) + detail, picture, resize(ramp(blur(known, 0.7), 0.5, 1), shape))
