"""Tell drawings in flat colours from photographs."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

SIDE = 96
COLOURS = 8
# Two colours are the same if no band differs by more levels than this, which allows for JPEG's noise.
TOLERANCE = 5
FLAT = 0.4


def flatness(picture: NDArray[Any]) -> float:
    """Return the share of a picture (height, width, 3) that its few commonest colours cover.

    The very commonest is left out, as a photograph may be cut out on white.
    """
    pixels = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST).reshape(-1, 3).astype(np.int32)
    left = []
    while len(pixels) and len(left) < COLOURS:
        bins = pixels // TOLERANCE @ (2**16, 2**8, 1)
        values, counts = np.unique(bins, return_counts=True)
        pixels = pixels[np.abs(pixels - pixels[bins == values[counts.argmax()]].mean(0)).max(1) > TOLERANCE]
        left.append(len(pixels))
    return 1 - left[-1] / max(left[0], 1)


def are_flat(pictures: Iterable[NDArray[Any]]) -> bool:
    return bool(np.median([flatness(picture) for picture in pictures]) > FLAT)
