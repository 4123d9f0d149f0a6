"""Transforms of the plane, and resampling pictures with them.

A transform is a 3 by 3 matrix, and a pixel's centre has whole coordinates.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from slotpaint.model.filters import halved
from slotpaint.model.portraits import Floats

Transform = NDArray[np.float64]
MIRROR = np.diag([-1.0, 1, 1])


def similarity(scale: float, angle: float = 0, x: float = 0, y: float = 0) -> Transform:
    """Return the transform that scales, rotates by `angle` radians, and then shifts by (x, y)."""
    cos = scale * math.cos(angle)
    sin = scale * math.sin(angle)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def resizing(start: tuple[int, ...], end: tuple[int, ...]) -> Transform:
    """Return the transform from a picture's pixels at the shape `start` (height, width) to those at the shape `end`."""
    y = end[0] / start[0]
    x = end[1] / start[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def scale_of(transform: Transform) -> float:
    return math.sqrt(abs(np.linalg.det(transform)))


def angle_of(transform: Transform) -> float:
    return math.atan2(transform[1, 0], transform[0, 0])


def inverse(transform: Transform) -> Transform:
    return np.linalg.inv(transform).astype(np.float64)


def apply(transform: Transform, points: NDArray[Any]) -> Floats:
    """Transform `points` (..., 2)."""
    return np.asarray(points @ transform[:2, :2].T + transform[:2, 2], np.float32)


def pixel_places(shape: tuple[int, ...]) -> Floats:
    """Return each pixel's x and y, (height, width, 2)."""
    return np.dstack(np.meshgrid(np.arange(shape[1], dtype=np.float32), np.arange(shape[0], dtype=np.float32)))


def fit_similarity(start: Floats, end: Floats, tolerance: float = math.inf) -> Transform:
    """Fit a similarity from the points `start` to `end`. Those that miss by more than `tolerance` count for little."""
    a, b = (points[:, 0] + 1j * points[:, 1] for points in (start.astype(float), end.astype(float)))
    weights = np.ones(len(a))
    for _ in range(8 if tolerance < math.inf else 1):
        weights /= weights.sum()
        around = a - weights @ a
        turn = weights @ (around.conj() * b) / (weights @ abs(around) ** 2)
        shift = weights @ (b - turn * a)
        weights = 1 / (1 + (abs(turn * a + shift - b) / tolerance) ** 2)
    return similarity(max(abs(turn), 1e-3), np.angle(turn), shift.real, shift.imag)


def scaled_shape(shape: tuple[int, ...], scale: float, least: int = 1) -> tuple[int, ...]:
    """Return a picture's height and width times `scale`, each at least `least`."""
    return tuple(max(round(side * scale), least) for side in shape[:2])


def halved_for(image: NDArray[Any], step: float) -> tuple[NDArray[Any], Transform]:
    """Halve an image until samples `step` pixels apart do not alias. Return it and the transform to its pixels."""
    shrinking = similarity(1)
    while step > 1.7 and min(image.shape[:2]) > 3:
        image = halved(image)
        shrinking = similarity(0.5, 0, -0.25, -0.25) @ shrinking
        step = step / 2
    return image, shrinking


def warp(
    image: NDArray[Any], transform: Transform, shape: tuple[int, ...], outside: tuple[float, ...] | None = (0,)
) -> NDArray[Any]:
    """Resample an image to `shape`. `transform` takes the result's pixels to the image's.

    Beyond the image lies the colour `outside`. If that is None, the image's edges repeat.
    """
    small, shrinking = halved_for(image, scale_of(transform))
    return cv2.warpAffine(
        small,
        (shrinking @ transform)[:2],
        (shape[1], shape[0]),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT,
        borderValue=outside or (0,),
    )


def close_up(picture: NDArray[Any], transform: Transform, side: int) -> NDArray[Any]:
    """Crop a square of `side` pixels. Beyond the picture it is grey, as a mirrored edge would show a second head."""
    return warp(picture, transform, (side, side), (128, 128, 128))


def remap(image: NDArray[Any], field: Floats) -> NDArray[Any]:
    """Sample an image with any number of bands at `field` (height, width, 2), bilinearly. Its edges are mirrored."""
    if image.ndim == 3 and image.shape[2] > 4:
        return np.dstack([remap(band, field) for band in cv2.split(image)])
    return cv2.remap(image, field, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
