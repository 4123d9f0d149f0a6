"""Fine detail for painted areas, copied from the places of the picture that they most resemble."""

import cv2
import numpy as np
from scipy import ndimage

from slotpaint.model.families.photo.filters import blur, erode, fill, ramp
from slotpaint.model.families.photo.geometry import pixel_places, resize
from slotpaint.model.portraits import Floats

BLOCK = 6
"""Detail is copied in squares of this many pixels."""
COARSE = 2.0
"""What a blur of this many pixels removes is detail."""
# The shifts (rows, columns) that are tried, in blocks. Level ones carry horizons and shelves across a hole.
_TURNS = np.arange(96)
_SPIRAL = (2 + 20 * (_TURNS / 96) ** 1.4) * np.exp(2.4j * _TURNS)
_LEVEL = [(0, sign * length) for length in (3, 4, 6, 8, 10, 13, 16, 20) for sign in (1, -1)]
SHIFTS = np.unique(np.concatenate([np.column_stack([_SPIRAL.imag, _SPIRAL.real]).round().astype(int), _LEVEL]), axis=0)
REACH = int(np.abs(SHIFTS).max())
ENOUGH_BLOCKS = 120
GRAIN = 0.008
"""The change of colour that detail may always make."""
NO_SOURCE = 0.24
"""The cost of a shift that ends on an unknown place, or on another part."""


def ragged_blocks(side: int) -> Floats:
    """(side, side, 2): each pixel's block. The blocks' edges wander, as straight seams would catch the eye."""
    wander = 7 * blur(np.random.default_rng(0).standard_normal((side, side, 2)), 1.2)
    return np.asarray((pixel_places((side, side)) + 0.5 + wander) / BLOCK - 0.5, np.float32)


def detail_offsets(colours: Floats, shares: Floats, known: Floats, wanted: Floats) -> tuple[Floats, Floats, Floats]:
    """For each block, the offset (x, y) to a known place of the same part, the share of its detail to take, and
    the most by which that may change a colour.

    `colours` has the unknown pixels painted, and its sides are multiples of BLOCK. Neighbours share their costs, so
    that they choose one shift and a pattern arrives whole.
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
    roughness = resize(np.abs(colours - smooth) @ np.ones(3, np.float32), blocks) + 0.004
    # Leaves are rough all over. Lettering on a plain wall has a plain block near, and must not be scattered about.
    usual = np.zeros_like(roughness)
    least = np.minimum(1.5 * erode(np.where(pure, roughness, 1), 1.6), roughness)
    plenty = np.zeros_like(roughness)
    for part in np.unique(parts[pure]):
        logs = fill(np.dstack([np.log(least)] * 2), 0.5 * (pure & (parts == part)))[..., 0]
        usual = np.where(parts == part, np.exp(blur(logs, 1)), usual)
        # A sliver of a part is mostly edges, and repeating it would leave blotches.
        plenty[parts == part] = np.clip((pure & (parts == part)).sum() / ENOUGH_BLOCKS - 0.3, 0, 1)

    box = np.s_[top : top + height, left : left + width]
    ours, theirs = (np.dstack([resize(smooth, blocks), 0.4 * np.sqrt(maps)]) for maps in (usual, roughness))
    padding = ((REACH, REACH), (REACH, REACH))
    theirs = np.pad(theirs, (*padding, (0, 0))).reshape(-1, 4)
    sources = np.pad(np.where(pure, parts, -1), padding, constant_values=-1)
    ends = np.arange(sources.size).reshape(sources.shape)[REACH:, REACH:][box][..., None] + SHIFTS @ (
        sources.shape[1],
        1,
    )
    usable = sources.take(ends) == parts[box][..., None]
    misfit = np.sqrt(np.square(theirs.take(ends, 0) - ours[box][:, :, None]) @ np.ones(4, np.float32))
    costs = ndimage.uniform_filter(np.where(usable, misfit.clip(max=0.3), np.float32(NO_SOURCE)), (5, 5, 1))
    best = (costs + ~usable + 0.001 * np.hypot(*SHIFTS.T)).argmin(-1)[..., None]
    found = np.take_along_axis(usable, best, -1)[..., 0]
    offsets[box] = BLOCK * SHIFTS[best[..., 0], ::-1]
    taken = np.square(theirs[np.take_along_axis(ends, best, -1)[..., 0], 3] / 0.4)
    # A stray edge is worse than too little detail.
    strength[box] = found * (1.3 * usual[box] / (taken + 1e-6)).clip(max=1) ** 1.5
    return offsets, strength, (GRAIN + plenty * usual * (0.3 + 2.2 * ramp(usual, 0.02, 0.08))).astype(np.float32)
