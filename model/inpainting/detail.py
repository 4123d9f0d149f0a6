"""Fill a large hole in a reduced copy, and then give it the lines and the grain of the picture's own size."""

import hashlib
import threading
from collections.abc import Callable

import cv2
import numpy as np
import torch
from cachetools import LRUCache, cached
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from slotpaint.memory import strips
from slotpaint.model.filters import Mask, blur, box_around, levels, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.transforms import pixel_places, resizing, scaled_shape, similarity

BLOCK = 4
"""Detail is copied in squares of this many of the copy's pixels. Each is matched with a PATCH around it."""
PATCH = 10
MOST_SOURCES = 12_000
AT_ONCE = 64
"""The costs of this many blocks fit in a core's cache."""
SMOOTHING = 0.7
"""What a blur of this many of the copy's pixels removes is detail."""
NEARNESS = 1e-5
"""The cost of each pixel between a patch and its source, beside the mean squared difference of their colours."""
WANDER = 2.0
"""The blocks' edges stray by about this many pixels of the copy, as straight seams would catch the eye."""
MIDDLE = 128
STRIP_PIXELS = 2**17
CACHED_BYTES = 8 * 2**20
Fill = Callable[[Pixels, Mask, Mask, int], Pixels]


def _key(fill: Fill, picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> tuple[object, ...]:
    return fill, picture.shape, seed, *(hashlib.sha256(each.tobytes()).digest() for each in (picture, hole, avoided))


@cached(LRUCache(CACHED_BYTES, lambda pixels: pixels.nbytes), _key, threading.Lock())
def _filled(fill: Fill, picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
    """When one more object is removed, the holes of the others are not filled again."""
    return fill(np.ascontiguousarray(picture), hole, avoided & ~hole, seed)


def _reduced(mask: Mask, shape: tuple[int, ...]) -> Mask:
    return np.asarray(resize(mask * np.uint8(255), shape) > 0)


def _offsets(guide: Floats, hole: Mask, unknown: Mask, rng: np.random.Generator) -> NDArray[np.intp] | None:
    """Return the way (rows, columns, 2), as x and y, from each block of the hole to the known patch most like it."""
    if min(hole.shape) < PATCH:
        return None
    is_blocked = sliding_window_view(sliding_window_view(unknown, PATCH, 0).any(-1), PATCH, 1).any(-1)
    if not len(sources := rng.permutation(np.argwhere(~is_blocked))[:MOST_SOURCES]):
        return None
    blocks = cv2.dilate(hole.view(np.uint8), np.ones((3 * BLOCK,) * 2))[::BLOCK, ::BLOCK] > 0
    targets = (BLOCK * np.argwhere(blocks) - (PATCH - BLOCK) // 2).clip(0, np.subtract(hole.shape, PATCH))
    patches = sliding_window_view(guide, (PATCH, PATCH), (0, 1))[..., ::2, ::2]
    keys, queries = (torch.from_numpy(patches[*corners.T]).flatten(1) for corners in (sources, targets))
    places, starts = (torch.from_numpy(corners).float() for corners in (sources, targets))
    # A query's own length adds the same to all of its costs, so it is left out.
    lengths, weights = keys.square().mean(1), keys.T * (-2 / keys.shape[1])
    best = [
        torch.add(lengths, torch.cdist(start, places), alpha=NEARNESS).addmm_(query, weights).numpy().argmin(1)
        for query, start in zip(queries.split(AT_ONCE), starts.split(AT_ONCE), strict=True)  # type: ignore[no-untyped-call]
    ]
    offsets = np.zeros((*blocks.shape, 2), np.intp)
    offsets[blocks] = (sources[np.concatenate(best)] - targets)[:, ::-1]
    return offsets


def at_full_size(fill: Fill, picture: Pixels, hole: Mask, avoided: Mask, zoom: float, seed: int) -> Pixels:
    """Run `fill` on a copy that is `zoom` times as large, and return `picture` with the hole filled."""
    if (box := box_around(hole)) is None:
        return picture.copy()
    if zoom >= 1:
        return np.where(hole[..., None], _filled(fill, picture, hole, avoided, seed), picture)
    shape = scaled_shape(hole.shape, zoom)
    small_hole = _reduced(hole, shape)
    small_avoided = _reduced(avoided, shape)
    guide = blur(_filled(fill, resize(picture, shape), small_hole, small_avoided, seed), SMOOTHING) / np.float32(255)
    coarse = resize(levels(guide), hole.shape)
    result, inside = picture.copy(), np.ascontiguousarray(hole).view(np.uint8)
    cv2.copyTo(coarse[box], inside[box], result[box])
    rng = np.random.default_rng(seed)
    if (offsets := _offsets(guide, small_hole, small_hole | small_avoided, rng)) is None:
        return result
    # Detail is held about MIDDLE. A wandering edge may reach back into the hole, where the old object's is not taken.
    detail = cv2.addWeighted(result, 1, coarse, -1, MIDDLE)
    ways = (offsets * np.divide(hole.shape, shape)[::-1]).round().astype(np.float32)
    strays = blur(rng.standard_normal((*shape, 2)), 1)
    blocks = (pixel_places(shape) + 0.5 + 2 * WANDER * strays) / BLOCK - 0.5
    for rows in strips(hole[box].shape, STRIP_PIXELS):
        corner = box[1].start, box[0].start + rows.start
        to_copy = (resizing(hole.shape, shape) @ similarity(1, 0, *corner))[:2]
        size, flags = hole[box][rows].shape[::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        block = cv2.warpAffine(blocks, to_copy, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        way = cv2.remap(
            ways + np.array(corner, np.float32), block, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
        )
        taken = cv2.remap(detail, way, None, cv2.INTER_NEAREST | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REFLECT)
        cv2.copyTo(cv2.addWeighted(coarse[box][rows], 1, taken, 1, -MIDDLE), inside[box][rows], result[box][rows])
    return result
