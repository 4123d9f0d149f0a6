"""Filters on masks and pictures. Maps are float32 arrays (height, width) or (height, width, bands)."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from slotpaint.model.portraits import Floats, Pixels

Mask = NDArray[np.bool_]
Box = tuple[slice, slice]
"""Rows and columns."""


def floats(levels: NDArray[Any]) -> Floats:
    """Convert bytes to floats in [0, 1]."""
    return np.asarray(np.multiply(levels, np.float32(1 / 255), dtype=np.float32))


def levels(values: NDArray[Any]) -> Pixels:
    """Convert floats in [0, 1] to bytes, clipping those outside it."""
    return np.asarray(cv2.convertScaleAbs(np.maximum(values, 0), alpha=255), np.uint8).reshape(values.shape)


def whole_levels(masks: Floats) -> Pixels:
    """Convert masks (height, width, parts) to bytes that sum to exactly 255. The first part takes the remainder."""
    running = masks[..., 1:] @ np.triu(np.ones((masks.shape[-1] - 1,) * 2, np.float32))
    totals = cv2.split(levels(running))
    return np.asarray(cv2.merge([255 - totals[-1], totals[0], *map(np.subtract, totals[1:], totals)]), np.uint8)


def ramp(values: NDArray[Any], zero: float, one: float) -> Floats:
    """Map `values` linearly so that `zero` becomes 0 and `one` becomes 1, and clip them to [0, 1]."""
    result = np.subtract(values, zero, dtype=np.float32)
    result *= np.float32(1 / (one - zero))
    return np.asarray(result.clip(0, 1, out=result))


def blur(maps: NDArray[Any], sigma: float) -> Floats:
    """Apply a Gaussian blur. A wide one is computed at a reduced size, for speed."""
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
    """Return each pixel's distance to the mask, in pixels. It is very large if the mask is empty."""
    return np.asarray(cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5).clip(max=1e4))


def mix(under: NDArray[Any], over: NDArray[Any], alpha: Floats) -> NDArray[Any]:
    """Blend `over` onto `under` (height, width, 3) with the opacity `alpha` (height, width). Both may be bytes."""
    alpha = np.ascontiguousarray(alpha, np.float32)
    return np.asarray(cv2.blendLinear(under, over, 1 - alpha, alpha))


def scaled(maps: Floats, factor: NDArray[Any]) -> Floats:
    """Multiply every band by `factor` (height, width). NumPy's broadcasting is several times slower at this."""
    return np.asarray(maps * cv2.merge([np.asarray(factor, np.float32)] * np.atleast_3d(maps).shape[2]))


def band_sum(maps: Floats) -> Floats:
    """Sum over the last axis. It is a product because NumPy sums slowly along a short axis."""
    return maps @ np.ones(maps.shape[-1], np.float32)


def fill(maps: Floats, known: NDArray[Any]) -> Floats:
    """Inpaint `maps` (height, width, bands) smoothly from where `known` (height, width), in [0, 1], is set."""
    weight = np.asarray(known, np.float32)
    return _pull_push(scaled(maps, weight), weight)


def _pull_push(weighted: Floats, weight: Floats) -> Floats:
    """Fill the gaps of premultiplied maps from ever coarser levels of their Gaussian pyramid."""
    height, width = weight.shape
    if max(height, width) <= 2:
        return np.full_like(weighted, weighted.sum((0, 1)) / max(float(weight.sum()), 1e-9))
    half = np.asarray(cv2.pyrDown(weight), np.float32)
    gain = np.minimum(3, 1 / np.maximum(half, 1e-9))
    coarse = _pull_push(scaled(np.asarray(cv2.pyrDown(weighted), np.float32), gain), half * gain)
    return weighted + scaled(np.asarray(cv2.pyrUp(coarse, dstsize=(width, height))), 1 - weight)


def level_fill(maps: Floats, known: NDArray[np.bool_]) -> Floats:
    """Inpaint as `fill` does, but continue a horizontal edge, such as a horizon, that shows on both sides of a gap."""
    width = known.shape[1]
    columns = np.arange(width)
    starts = width * np.arange(len(known))[:, None]
    left = np.maximum.accumulate(np.where(known, columns, -1), 1)
    right = np.minimum.accumulate(np.where(known, columns, width)[:, ::-1], 1)[:, ::-1]
    spread = fill(maps, known)
    rows = np.asarray(cv2.blur(spread, (5, 1))).reshape(-1, 3)
    before = rows.take(starts + (left - 2).clip(0, width - 1), 0)
    after = rows.take(starts + (right + 2).clip(0, width - 1), 0)
    mismatch = np.where((left < 0) | (right == width), 0.5, band_sum(np.abs(before - after)))
    bridged = mix(before, after, (columns - left) / (right - left).clip(1))
    # Leaves differ from one row to the next, and would be drawn out into streaks.
    return mix(spread, bridged, ramp(blur(mismatch * ~known, 2) / (blur(~known, 2) + 1e-3), 0.3, 0.1) * ~known)


def light_of(picture: Pixels) -> Floats:
    """Return the colour of a picture's lighter parts, which tells of its light more than of its paint."""
    sample = floats(picture[:: len(picture) // 48 + 1, :: picture.shape[1] // 48 + 1]).reshape(-1, 3)
    brightness = sample.sum(1)
    return np.asarray(sample[brightness >= np.quantile(brightness, 0.7)].mean(0))


def hull(points: Floats, shape: tuple[int, ...]) -> Floats:
    """Return the antialiased mask, of `shape`, of the convex hull of `points` (points, 2)."""
    corners = cv2.convexHull((points * 16).round().clip(-1e6, 1e6).astype(np.int32))
    return floats(cv2.fillConvexPoly(np.zeros(shape[:2], np.uint8), corners, (255,), cv2.LINE_AA, 4))


def enclosed(mask: Mask) -> Floats:
    """Return the convex hull of a mask."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return hull(np.concatenate(contours, dtype=np.float32), mask.shape) if contours else np.zeros_like(mask, np.float32)


def touching(mask: NDArray[np.bool_], seed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the connected components of `mask` that overlap `seed`."""
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    labels = np.asarray(pieces, np.intp)
    return np.asarray((np.bincount(labels[seed & mask], minlength=count) > 0)[labels])


def despeckled(mask: Mask, kept: Iterable[tuple[int, int]] = (), speck: float = 0.03, pinhole: float = 0.005) -> Mask:
    """Drop a mask's specks, unless they hold a row and column that is `kept`, and close its pinholes.

    A `speck` is that share of the largest piece, and a `pinhole` of the whole.
    """
    if (box := box_around(mask, 1)) is None:
        return mask
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(mask[box].astype(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]
    stays = areas >= speck * areas[1:].max()
    for row, column in kept:
        if mask[row, column]:
            stays[pieces[row - box[0].start, column - box[1].start]] = True
    stays[0] = False
    gaps = np.pad(~stays.take(pieces), 1, constant_values=True)
    _, holes, statistics, _ = cv2.connectedComponentsWithStats(gaps.view(np.uint8), connectivity=4)
    closed = statistics[:, cv2.CC_STAT_AREA] < pinhole * areas[stays].sum()
    closed[0], closed[holes[0, 0]] = True, False
    result = np.zeros_like(mask)
    result[box] = closed.take(holes[1:-1, 1:-1])
    return result


def resize(image: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Resize an image with any number of bands: by area when it shrinks, and bilinearly when it grows."""
    if image.shape[:2] == shape[:2]:
        return image
    method = cv2.INTER_AREA if shape[0] < image.shape[0] else cv2.INTER_LINEAR
    if image.ndim == 3 and image.shape[2] > 4:
        return np.dstack([resize(band, shape) for band in cv2.split(image)])
    # Shrinking by exactly a half has a kernel that is many times faster.
    while all(side % 2 == 0 and side >= 8 * wanted for side, wanted in zip(image.shape[:2], shape, strict=False)):
        image = halved(image)
    return cv2.resize(image, (shape[1], shape[0]), interpolation=method)


def halved(image: NDArray[Any]) -> NDArray[Any]:
    """Average each two by two pixels. If a side is odd, its last pixels stand alone or are dropped."""
    if image.ndim == 3 and image.shape[2] > 4:
        return np.dstack([halved(band) for band in cv2.split(image)])
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def box_around(mask: NDArray[Any], margin: int = 0) -> Box | None:
    """Return the box of the pixels that are not zero in any band, with a margin. It is None if there are none."""
    bands = np.atleast_3d(mask).shape[2]
    left, top, width, height = cv2.boundingRect(mask.reshape(len(mask), -1).view(np.uint8))
    if not width:
        return None
    rows = slice(max(top - margin, 0), min(top + height + margin, mask.shape[0]))
    return rows, slice(max(left // bands - margin, 0), min((left + width - 1) // bands + 1 + margin, mask.shape[1]))


def enlarged_box(box: Box, small: tuple[int, ...], large: tuple[int, ...]) -> Box:
    """Return the rows and columns of a picture of the `large` shape that a box of its `small` copy shows."""
    rows, columns = (
        slice(round(each.start * after / before), round(each.stop * after / before))
        for each, before, after in zip(box, small, large, strict=False)
    )
    return rows, columns
