"""Where a head lies in a picture.

Head coordinates start between the eyes, with x to the right and y down. Their unit is about the distance between the
eyes, so the chin is near y = 1.8.
"""

from dataclasses import dataclass

import numpy as np

from slotpaint.model.portraits import Floats, SubjectCrop
from slotpaint.model.transforms import MIRROR, Transform, angle_of, apply, scale_of, similarity

LANDMARK_CENTRE = (0.0, 0.4)
"""The mean of the landmarks. With `LANDMARK_RADIUS`, it defines head coordinates."""
LANDMARK_RADIUS = 0.96
"""The root-mean-square distance of the landmarks from their mean."""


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
NEARER = Window(4.4, 0.15)
"""A second, mirrored crop, in which the hairline and the ears are larger."""
CANVAS = Window(9.0, 1.3)
"""The area in which a swap is composed. It has room for hair to the chest."""


def as_template(shape: Floats) -> Floats:
    """Centre and scale upright landmarks (landmarks, 2), so that they are in head coordinates."""
    around = shape - shape.mean(0)
    return np.asarray(around * LANDMARK_RADIUS / np.sqrt((around**2).sum(1).mean()) + LANDMARK_CENTRE, np.float32)


def mirrored(template: Floats, landmarks: Floats) -> Floats:
    """Return the landmarks of the head's mirror image. All landmarks are in head coordinates."""
    twins = np.linalg.norm(apply(MIRROR, template)[:, None] - template, axis=-1).argmin(1)
    return template + apply(MIRROR, (landmarks - template)[twins])


def crop_of(head: Transform, shape: tuple[int, ...]) -> SubjectCrop:
    """Describe `head`, the transform from head coordinates to the pixels of a picture of `shape`, as a crop."""
    x, y = apply(head, np.array([0, CLOSE_UP.centre_y])).tolist()
    size = scale_of(head) * CLOSE_UP.span / max(shape[:2])
    return SubjectCrop((x + 0.5) / shape[1], (y + 0.5) / shape[0], size, angle_of(head))


def head_of(subject_crop: SubjectCrop, shape: tuple[int, ...]) -> Transform:
    """Return the transform from head coordinates to the pixels of a picture of `shape`. It inverts `crop_of`."""
    scale = subject_crop.size * max(shape[:2]) / CLOSE_UP.span
    centred = similarity(scale, subject_crop.angle, subject_crop.x * shape[1] - 0.5, subject_crop.y * shape[0] - 0.5)
    return centred @ similarity(1, 0, 0, -CLOSE_UP.centre_y)
