"""Tell drawings in flat colours from photographs, and those with outlines from those without."""

from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

SIDE = 96
COLOURS = 8
# Two colours are the same if no band differs by more levels than this, which allows for JPEG's noise.
TOLERANCE = 8
# A colour is flat, and no band of some shading, if it outnumbers all others within this many levels this many times.
NEARBY = 20
OUTNUMBERS = 2
# A usual picture has under 0.1 for photographs and ray-traced scenes, 0.4 for Bitmoji and 0.9 for avatars.
FLAT = 0.15
LINE_SIDE = 256
LINE_WIDTH = 5
# A line is darker than both its sides by this many levels, and an edge has a step of as many.
CONTRAST = 30
LINED = 0.5


def flatness(picture: NDArray[Any]) -> float:
    """Return the share of a picture (height, width, 3) that its few commonest colours cover, if they are flat.

    The very commonest is left out, as a photograph may be cut out on white.
    """
    pixels = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST).reshape(-1, 3).astype(np.int32)
    bins = pixels // TOLERANCE @ (2**16, 2**8, 1)
    left = np.ones(len(pixels), bool)
    areas, flat = list[int](), list[bool]()
    while left.any() and len(areas) < COLOURS:
        values, counts = np.unique(bins[left], return_counts=True)
        distances = np.abs(pixels - pixels[left & (bins == values[counts.argmax()])].mean(0)).max(1)
        same = left & (distances <= TOLERANCE)
        areas.append(same.sum())
        flat.append(same.sum() > OUTNUMBERS * (~same & (distances <= NEARBY)).sum())
        left &= ~same
    return float(np.dot(areas[1:], flat[1:]) / max(len(pixels) - areas[0], 1))


def are_flat(pictures: Iterable[NDArray[Any]]) -> bool:
    return bool(np.median([flatness(picture) for picture in pictures]) > FLAT)


def lined(picture: NDArray[Any]) -> float:
    """Return the share of a picture's edges that lie along a thin dark line."""
    grey = cv2.cvtColor(cv2.resize(picture, (LINE_SIDE,) * 2, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    around = np.ones((3, 3), np.uint8)
    lines = cv2.dilate(cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((LINE_WIDTH,) * 2, np.uint8)), around)
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, around) > CONTRAST
    return float((lines[edges] > CONTRAST).sum() / max(edges.sum(), 1))


def are_line_drawings(pictures: Sequence[NDArray[Any]]) -> bool:
    return bool(pictures) and are_flat(pictures) and bool(np.median([lined(picture) for picture in pictures]) > LINED)
