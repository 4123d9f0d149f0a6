"""Where a head lies in a picture, and resampling between the two.

Head coordinates start between the eyes, with x to the right and y down. Their unit is about the distance between the
eyes, so the chin is near y = 1.8. A transform is a 3 by 3 matrix, and a pixel's centre has whole coordinates.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from slotpaint.model.filters import resize
from slotpaint.model.portraits import Floats, HeadCrop

Transform = NDArray[np.float64]
LANDMARK_CENTRE = (0.0, 0.4)
"""The mean of the landmarks. With `LANDMARK_RADIUS`, it defines head coordinates."""
LANDMARK_RADIUS = 0.96
"""The root-mean-square distance of the landmarks from their mean."""
MIRROR = np.diag([-1.0, 1, 1])


@dataclass(frozen=True)
class Window:
    """An upright square in head coordinates."""

    span: float
    centre_y: float

    def to_head(self, side: int) -> Transform:
        """Return the transform from the window's pixels to head coordinates, when it is `side` pixels wide."""
        step = self.span / side
        start = (step - self.span) / 2
        return np.array([[step, 0, start], [0, step, start + self.centre_y], [0, 0, 1]])

    def places(self, side: int) -> tuple[Floats, Floats]:
        """Return the head coordinates x (1, side) and y (side, 1) of the window's pixels."""
        line = ((np.arange(side) + 0.5) / side - 0.5) * self.span
        return np.float32(line)[None], np.float32(line + self.centre_y)[:, None]  # type: ignore[index]


CLOSE_UP = Window(6.6, 0.7)
"""The crop around a head that the reader segments in detail."""
CANVAS = Window(9.0, 1.3)
"""The area in which a swap is composed. It has room for hair to the chest."""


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


def as_template(shape: Floats) -> Floats:
    """Centre and scale upright landmarks (landmarks, 2), so that they are in head coordinates."""
    around = shape - shape.mean(0)
    return np.asarray(around * LANDMARK_RADIUS / np.sqrt((around**2).sum(1).mean()) + LANDMARK_CENTRE, np.float32)


def mirrored(template: Floats, landmarks: Floats) -> Floats:
    """Return the landmarks of the head's mirror image. All landmarks are in head coordinates."""
    twins = np.linalg.norm(apply(MIRROR, template)[:, None] - template, axis=-1).argmin(1)
    return template + apply(MIRROR, (landmarks - template)[twins])


def crop_of(head: Transform, shape: tuple[int, ...]) -> HeadCrop:
    """Describe `head`, the transform from head coordinates to the pixels of a picture of `shape`, as a crop."""
    x, y = apply(head, np.array([0, CLOSE_UP.centre_y])).tolist()
    size = scale_of(head) * CLOSE_UP.span / max(shape[:2])
    return HeadCrop((x + 0.5) / shape[1], (y + 0.5) / shape[0], size, angle_of(head))


def head_of(head_crop: HeadCrop, shape: tuple[int, ...]) -> Transform:
    """Return the transform from head coordinates to the pixels of a picture of `shape`. It inverts `crop_of`."""
    scale = head_crop.size * max(shape[:2]) / CLOSE_UP.span
    centred = similarity(scale, head_crop.angle, head_crop.x * shape[1] - 0.5, head_crop.y * shape[0] - 0.5)
    return centred @ similarity(1, 0, 0, -CLOSE_UP.centre_y)


def scaled_shape(shape: tuple[int, ...], scale: float, least: int = 1) -> tuple[int, ...]:
    """Return a picture's height and width times `scale`, each at least `least`."""
    return tuple(max(round(side * scale), least) for side in shape[:2])


def halved_for(image: NDArray[Any], step: float) -> tuple[NDArray[Any], Transform]:
    """Halve an image until samples `step` pixels apart do not alias. Return it and the transform to its pixels."""
    small = image
    while step > 1.7 and min(small.shape[:2]) > 3:
        small = resize(small, (small.shape[0] // 2, small.shape[1] // 2))
        step = step / 2
    return small, resizing(image.shape, small.shape)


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
