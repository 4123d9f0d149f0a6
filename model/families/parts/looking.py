"""Read a box of a picture with the frozen network, and spread its features along the picture's own colours."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from slotpaint.model.filters import Box, floats, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.dinov2 import PATCH, Backbone
from slotpaint.model.transforms import Transform, pixel_places, resizing, scaled_shape, similarity

CELLS = 2
"""Along one side of a patch."""
# A cell takes its feature from cells of its colour that are about this many patches away.
REACH = 1.5
LONGEST_GRID = 64
_COLOUR_UNITS = np.array([0.09, 0.025, 0.025], np.float32)


def colour_points(picture: Pixels) -> Floats:
    """Return a picture's colours (height, width, 3), in units of about the difference between two parts."""
    return np.asarray(cv2.cvtColor(floats(picture), cv2.COLOR_RGB2YCrCb) / _COLOUR_UNITS)


def nearness(points: Tensor, others: Tensor) -> Tensor:
    """Return the Gaussian kernel (points, others). Its tail is cut short, as tiny numbers are very slow."""
    return torch.cdist(points, others).square_().clamp_(max=60).mul_(-0.5).exp_()


def bilateral_points(picture: Pixels, reach: float) -> Tensor:
    """Return each pixel's place, in units of `reach` pixels, and its colour: (pixels, 5)."""
    places = (pixel_places(picture.shape) - np.float32(len(picture) / 2)) / np.float32(reach)
    return torch.from_numpy(np.dstack([places, colour_points(picture)])).flatten(0, 1)


@dataclass(frozen=True, eq=False)
class Look:
    box: Box
    """The rows and columns of the picture that were read."""
    cells: Pixels
    """(rows, columns, 3): the colours of the box's cells."""
    features: Tensor
    """(WIDTH, rows, columns)."""

    @property
    def to_picture(self) -> Transform:
        """The transform from cells to the picture's pixels."""
        rows, columns = self.box
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        return similarity(1, 0, columns.start, rows.start) @ resizing(self.cells.shape, shape)


def look(backbone: Backbone, picture: Pixels, side: int, box: Box | None = None) -> Look:
    """Read a picture, or a box of it, with about as many pixels as a square of `side`.

    DINOv2 gives an outline features of its own, and stray patches none of the picture's. Both would be clustered into
    false parts, so each cell takes the mean feature of the nearby cells that have its colour.
    """
    box = box or (slice(0, len(picture)), slice(0, picture.shape[1]))
    shown = picture[box]
    density = min(side / PATCH / math.sqrt(shown.size / 3), LONGEST_GRID / max(shown.shape[:2]))
    rows, columns = scaled_shape(shown.shape, density, least=2)
    read = resize(shown, (PATCH * rows, PATCH * columns))
    features = backbone(torch.from_numpy(floats(read)).permute(2, 0, 1)[None])[0].cpu()
    cells = resize(read, (CELLS * rows, CELLS * columns))
    points = bilateral_points(cells, REACH * CELLS)
    by_patch = points.view(rows, CELLS, columns, CELLS, -1).permute(1, 3, 0, 2, 4).flatten(0, 3)
    weights = nearness(by_patch, points).view(CELLS**2, rows * columns, -1).sum(0)
    return Look(box, cells, (features.flatten(1) @ (weights / weights.sum(0))).view(-1, *cells.shape[:2]))
