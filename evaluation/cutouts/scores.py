"""Score objects' masks and removals against what is known to be true. Masks are boolean (height, width)."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Mask = NDArray[np.bool_]
# Slots that are no further apart than this share of the picture's side touch.
TOUCHING = 0.02


def match_centres(masks: Sequence[Mask], centres: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """Return how many objects have a slot of their own, and how many slots are no object.

    An object has one if its centre (x, y) lies in a slot that holds no other centre, so one whose centre is hidden
    counts against both itself and the one in front. A slot that holds no centre is no object.
    """
    held = [sum(bool(mask[y, x]) for x, y in centres) for mask in masks]
    return held.count(1), held.count(0)


def tower_height(masks: Sequence[Mask]) -> int:
    """Return the number of slots in the tower, which is the tallest group of slots that touch."""
    if not masks:
        return 0
    reach = max(round(TOUCHING * len(masks[0]) / 2), 1)
    groups, _ = ndimage.label(ndimage.maximum_filter(np.any(masks, 0), 2 * reach + 1), np.ones((3, 3)))
    tallest = 1 + np.argmax([rows.stop - rows.start for rows, _ in ndimage.find_objects(groups)])
    return sum(bool((groups[mask] == tallest).any()) for mask in masks)


def iou(found: Mask, true: Mask) -> float:
    return float((found & true).sum() / (found | true).sum())


def psnr_inside(picture: NDArray[Any], truth: NDArray[Any], mask: Mask) -> float:
    """Return the PSNR in dB of two byte pictures (height, width, 3) within a mask."""
    return float(-10 * np.log10(max(np.square(picture[mask] / 255 - truth[mask] / 255).mean(), 1e-6)))


def sharpness(picture: NDArray[Any], mask: Mask) -> float:
    """Return the mean absolute Laplacian well inside a mask, as a share of that in a band around it. 1 is as sharp."""
    detail = np.abs(cv2.Laplacian(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.CV_32F))
    width = 0.25 * np.sqrt(mask.sum())
    distance = ndimage.distance_transform_edt(~mask)
    around = (distance > 3) & (distance < 3 + width)
    return float(detail[ndimage.binary_erosion(mask, iterations=2)].mean() / (detail[around].mean() + 1e-3))
