"""Filters on masks and pictures. Maps are float32 arrays (height, width) or (height, width, bands)."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from slotpaint.model.families.photo.geometry import resize
from slotpaint.model.portraits import Floats, Pixels


def floats(levels: NDArray[Any]) -> Floats:
    """Bytes as numbers from 0 to 1."""
    return np.asarray(np.multiply(levels, np.float32(1 / 255), dtype=np.float32))


def levels(values: NDArray[Any]) -> Pixels:
    """The inverse of `floats`."""
    return np.asarray(cv2.convertScaleAbs(np.maximum(values, 0), alpha=255), np.uint8).reshape(values.shape)


def whole_levels(masks: Floats) -> Pixels:
    """Masks (height, width, parts) as bytes that sum to exactly 255. The first part takes what rounding leaves."""
    rest = masks[..., 1:] @ np.triu(np.ones((masks.shape[-1] - 1,) * 2, np.float32))
    running = levels(rest)
    totals = cv2.split(running)
    return np.asarray(cv2.merge([255 - totals[-1], totals[0], *map(np.subtract, totals[1:], totals)]), np.uint8)


def ramp(values: NDArray[Any], zero: float, one: float) -> Floats:
    """0 at `zero` and beyond, 1 at `one` and beyond, and linear between."""
    scaled = np.subtract(values, zero, dtype=np.float32)
    scaled *= np.float32(1 / (one - zero))
    return np.asarray(scaled.clip(0, 1, out=scaled))


def blur(maps: NDArray[Any], sigma: float) -> Floats:
    """Gaussian. A wide one is computed at a small size."""
    maps = np.ascontiguousarray(maps, np.float32)
    if sigma > 4 and min(maps.shape[:2]) > 15:
        return resize(blur(resize(maps, (maps.shape[0] // 2, maps.shape[1] // 2)), sigma / 2), maps.shape)
    size = 2 * round(2.5 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(maps, (size, size), sigma))


def _disc(radius: float) -> NDArray[Any]:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)


def dilate(mask: NDArray[Any], radius: float) -> Floats:
    return np.asarray(
        cv2.dilate(mask.astype(np.uint8 if mask.dtype == bool else np.float32), _disc(radius)), np.float32
    )


def erode(mask: NDArray[Any], radius: float) -> Floats:
    return np.asarray(cv2.erode(mask.astype(np.uint8 if mask.dtype == bool else np.float32), _disc(radius)), np.float32)


def distance_to(mask: NDArray[np.bool_]) -> Floats:
    """In pixels, and very large where the mask is empty."""
    return np.asarray(cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5).clip(max=1e4))


def mix(under: Floats, over: Floats, alpha: Floats) -> Floats:
    """`over` laid on `under` (height, width, 3), with the opacity `alpha` (height, width)."""
    alpha = np.ascontiguousarray(alpha, np.float32)
    return np.asarray(cv2.blendLinear(under, over, 1 - alpha, alpha))


def scaled(maps: Floats, factor: NDArray[Any]) -> Floats:
    """Every band times `factor` (height, width). NumPy's broadcasting over a few bands is several times slower."""
    return np.asarray(maps * cv2.merge([np.asarray(factor, np.float32)] * maps.shape[2]))


def fill(maps: Floats, known: NDArray[Any]) -> Floats:
    """Spread what is known over the rest, coarse to fine. `maps` has bands, and `known` is from 0 to 1."""
    weight = np.asarray(known, np.float32)
    return _pulled(scaled(maps, weight), weight)


def _pulled(weighted: Floats, weight: Floats) -> Floats:
    height, width = weight.shape
    if max(height, width) <= 2:
        return np.full_like(weighted, weighted.sum((0, 1)) / max(float(weight.sum()), 1e-9))
    half = np.asarray(cv2.pyrDown(weight), np.float32)
    gain = np.minimum(3, 1 / np.maximum(half, 1e-9))
    coarse = _pulled(scaled(np.asarray(cv2.pyrDown(weighted), np.float32), gain), half * gain)
    return weighted + scaled(np.asarray(cv2.pyrUp(coarse, dstsize=(width, height))), 1 - weight)


def level_fill(maps: Floats, known: NDArray[np.bool_]) -> Floats:
    """As `fill`, but a horizon or a shelf that shows on both sides of a gap runs on through it."""
    width = known.shape[1]
    columns = np.arange(width)
    starts = width * np.arange(len(known))[:, None]
    left = np.maximum.accumulate(np.where(known, columns, -1), 1)
    right = np.minimum.accumulate(np.where(known, columns, width)[:, ::-1], 1)[:, ::-1]
    spread = fill(maps, known)
    rows = np.asarray(cv2.blur(spread, (5, 1))).reshape(-1, 3)
    before, after = (rows.take(starts + ends.clip(0, width - 1), 0) for ends in (left - 2, right + 2))
    unlike = np.where((left < 0) | (right == width), 0.5, np.abs(before - after) @ np.ones(3, np.float32))
    level = mix(before, after, (columns - left) / (right - left).clip(1))
    # Leaves differ from one row to the next, and would be drawn out into streaks.
    return mix(spread, level, ramp(blur(unlike * ~known, 2) / (blur(~known, 2) + 1e-3), 0.3, 0.1) * ~known)


def hull(points: Floats, shape: tuple[int, ...]) -> Floats:
    """The mask of the points' convex hull."""
    corners = cv2.convexHull((points * 16).round().clip(-1e6, 1e6).astype(np.int32))
    return floats(cv2.fillConvexPoly(np.zeros(shape[:2], np.uint8), corners, (255,), cv2.LINE_AA, 4))


def touching(mask: NDArray[np.bool_], seed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The connected pieces of `mask` that overlap `seed`."""
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    labels = np.asarray(pieces, np.intp)
    return np.asarray((np.bincount(labels[seed & mask], minlength=count) > 0)[labels])
