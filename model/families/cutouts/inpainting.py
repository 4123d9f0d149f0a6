"""Fill a hole with what lies around it: patches copied from nearby for detail, under a smooth guess at the colours."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from slotpaint.model.families.cutouts.inpainting_network import SIDE, InpaintingNetwork
from slotpaint.model.filters import band_sum, blur, distance_to, fill, floats, levels, mix, ramp, resize, scaled
from slotpaint.model.portraits import Floats

# Patches are matched on a copy in which the hole has about this many pixels, and is at most this wide.
HOLE_PIXELS = 2600
LONGEST_SIDE = 176
PATCH = 16
STRIDE = 6
MOST_SOURCES = 5000
# The cost of a pixel of distance between a patch and its source. Perspective changes textures, most of all upwards.
NEARNESS = 3e-5
# How much the smooth guess counts in a match, beside real pixels and patches that are already copied.
GUIDE_WEIGHT = 0.12
# Colours that vary more slowly than this many pixels of the copy come from the smooth guess.
COLOUR_BLUR = 1.0
# Copied detail is at most this many times as strong as is usual around its source, plus a little. So grain and weave
# are copied, but not a stray edge or speck. What is usual is the median over this many pixels of the copy.
DETAIL_LIMIT = 4
DETAIL_FLOOR = 0.01
DETAIL_WINDOW = 13


def _patch_sources(
    guide: Floats, unknown: NDArray[np.bool_], hole: NDArray[np.bool_]
) -> list[tuple[int, int, int, int]]:
    """Return the top and left of patches that cover `hole`, each with those of the known patch that continues it best.

    They are chosen from the rim inwards, and each also matches those before it, so that lines and patterns run on.
    """
    height, width = hole.shape
    blocked = sliding_window_view(sliding_window_view(unknown, PATCH, 0).any(-1), PATCH, 1).any(-1)
    sources = np.argwhere(~blocked)
    if not len(sources):
        return []
    # Neighbouring sources are much alike, and a random share of them still reaches every phase of a pattern.
    sources = np.random.default_rng(0).permutation(sources)[:MOST_SOURCES]
    windows = sliding_window_view(guide, (PATCH, PATCH), (0, 1))[sources[:, 0], sources[:, 1], :, ::2, ::2]
    keys = windows.reshape(len(sources), -1)
    keys = np.hstack([keys, (windows**2).sum(1).reshape(len(sources), -1)])
    depth = distance_to(~unknown)
    tops, lefts = ({*range(0, side - PATCH, STRIDE), side - PATCH} for side in (height, width))
    inner = slice((PATCH - STRIDE) // 2, (PATCH + STRIDE) // 2)
    targets = [(top, left) for top in tops for left in lefts if hole[top : top + PATCH, left : left + PATCH].any()]
    canvas = guide.copy()
    weights = np.where(unknown, np.float32(GUIDE_WEIGHT), np.float32(1))
    pairs = []
    for top, left in sorted(targets, key=lambda at: (depth[at[0] :, at[1] :][:PATCH, :PATCH].sum(), at)):
        box = np.s_[top : top + PATCH, left : left + PATCH]
        weight = weights[box][::2, ::2]
        query = np.append(-2 * canvas[box][::2, ::2].transpose(2, 0, 1) * weight, weight)
        costs = keys @ query + NEARNESS * weight.sum() * np.hypot(*(sources - (top, left)).T * [[2], [1]])
        y, x = sources[costs.argmin()].tolist()
        new = (weights[box] == GUIDE_WEIGHT)[inner, inner]
        canvas[box][inner, inner][new] = guide[y : y + PATCH, x : x + PATCH][inner, inner][new]
        weights[box][inner, inner][new] = 0.5
        pairs.append((top, left, y, x))
    return pairs


def _copied(detail: Floats, pairs: Sequence[tuple[int, int, int, int]], zoom: float) -> Floats:
    """Copy the patches of a picture's detail at full size, with short overlaps."""
    side = int(PATCH * zoom) - 1
    profile = np.exp(-0.5 * ((np.arange(side, dtype=np.float32) - (side - 1) / 2) / (0.22 * STRIDE * zoom)) ** 2)
    window = np.outer(profile, profile) + np.float32(1e-12)
    total = np.zeros_like(detail)
    weight = np.full(detail.shape[:2], 1e-28, np.float32)
    for pair in pairs:
        top, left, y, x = (
            min(round(at * zoom), limit - side) for at, limit in zip(pair, detail.shape[:2] * 2, strict=True)
        )
        box = np.s_[top : top + side, left : left + side]
        total[box] += scaled(detail[y : y + side, x : x + side], window)
        weight[box] += window**2
    # An average of unrelated textures is flatter than each of them. This keeps their variance.
    return scaled(total, 1 / np.sqrt(weight))


def _grain(detail: Floats, shape: tuple[int, ...]) -> Floats:
    """Return `detail` without its unusually strong edges, judged on a copy of that `shape`."""
    # The median filter takes bytes, and detail is faint, so it is stretched to use more of their range.
    strength = levels(4 * resize(band_sum(np.abs(detail)) / 3, shape))
    usual = resize(floats(cv2.medianBlur(strength, DETAIL_WINDOW)) / 4, detail.shape[:2])
    limit = (DETAIL_LIMIT * usual + DETAIL_FLOOR)[..., None]
    return np.asarray(detail.clip(-limit, limit))


def _guess(network: InpaintingNetwork, colours: Floats, unknown: NDArray[np.bool_]) -> Floats:
    """Return the network's view of `colours`, with the `unknown` pixels filled."""
    known = (~unknown).astype(np.float32)
    share = resize(known, (SIDE, SIDE))
    view = scaled(resize(scaled(colours, known), (SIDE, SIDE)), 1 / share.clip(1e-6))
    return network.guess(view, share < 0.5 * share.max())


def inpaint(network: InpaintingNetwork, colours: Floats, hole: NDArray[np.bool_], avoided: NDArray[np.bool_]) -> Floats:
    """Return `colours` (height, width, 3) with `hole` filled. Nothing is copied from the pixels that are `avoided`."""
    unknown = hole | avoided
    if unknown.all():
        return np.full_like(colours, 0.5)
    zoom = max(math.sqrt(hole.sum() / HOLE_PIXELS), max(hole.shape) / LONGEST_SIDE, 1)
    shape = tuple(max(round(side / zoom), 1) for side in hole.shape)
    small_unknown = resize(floats(unknown * np.uint8(255)), shape) > 0.01
    small = resize(colours, shape)
    smooth = mix(small, resize(_guess(network, colours, unknown), shape), small_unknown.astype(np.float32))
    guide = mix(colours, resize(smooth, hole.shape), unknown.astype(np.float32))
    if min(shape) < PATCH:
        return guide
    pairs = _patch_sources(smooth, small_unknown, resize(hole.astype(np.float32), shape) > 0)
    coarse = blur(smooth, COLOUR_BLUR)
    detail = _copied(_grain(guide - resize(coarse, hole.shape), shape), pairs, zoom)
    # The colours are exact at the rim, where the seam would show.
    rim = coarse + fill(smooth - resize(detail, shape) - coarse, ~small_unknown)
    base = mix(rim, coarse, ramp(distance_to(~small_unknown), 0, 3))
    return np.asarray((detail + resize(base, hole.shape)).clip(0, 1))
