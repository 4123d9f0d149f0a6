"""What a photo model reads from a picture. All of it is plain data, and none of it is ever changed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Subject:
    """Where a head is: the square close-up around it, which also takes in long hair and the shoulders."""

    x: float
    """With `y`, the close-up's centre, as fractions of the picture's width and height."""
    y: float
    size: float
    """The close-up's side, as a fraction of the picture's longer side. It may be above 1."""
    angle: float
    """The head's tilt, in radians clockwise."""


@dataclass(frozen=True, eq=False)
class Survey:
    """A first look at the whole picture."""

    subjects: list[Subject]
    """The largest first. It is empty where the picture shows no face."""
    masks: Floats
    """(height, width, parts): coarse masks of everyone in the picture, at a small size."""


@dataclass(frozen=True, eq=False)
class Portrait:
    """One subject of a picture, split into parts. Each part is a slot, which keeps its pixels here."""

    subject: Subject
    pixels: Pixels
    """(height, width, 3): the whole picture, reduced if it is very large."""
    masks: Pixels
    """(height, width, parts), summing to exactly 255. Other people count as background."""
    strands: Pixels
    """(height, width, 3): `pixels`, with the hair's own colour where it is mixed with what lies behind."""
    landmarks: Floats
    """(landmarks, 2): x and y in `pixels`."""
    vectors: Floats
    """(parts, slot_width): unit vectors, for searching by appearance."""
    pose: Floats
    """The head's pose and shape. Slots suit a head the better, the nearer their pose is by Euclidean distance."""
    mirrored_pose: Floats
    """The same for the mirror image, which composing uses when it fits better."""
    cut_off: float
    """From 0 to 1: how much of the hair is cut off by the picture's edge, a hand or like clothes."""

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + self.masks.nbytes + self.strands.nbytes


@dataclass(frozen=True, eq=False)
class Composite:
    pixels: Pixels
    """(height, width, 3), at the size of the picture that was edited. What the edit left alone is exact."""
    masks: Pixels
    """(height, width, parts) at the size of the base portrait's masks, summing to exactly 255."""
