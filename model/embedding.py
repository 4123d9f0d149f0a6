"""Run the frozen networks on a picture of any size and shape."""

import math

import cv2
import torch
from torch import Tensor

from slotpaint.model.filters import floats, resize
from slotpaint.model.portraits import Pixels
from slotpaint.model.pretrained import detr, dinov2
from slotpaint.model.pretrained.sam2 import Embedding, Sam

PATCHES = 576
"""DINOv2 and DETR each read a picture as about this many cells."""
WIDEST = 5
"""A picture that is longer than this many times its breadth is read squeezed."""


def _as_tensor(picture: Pixels, rows: int, columns: int) -> Tensor:
    if picture.shape[0] > rows and picture.shape[1] > columns:
        picture = resize(picture, (rows, columns))
    resized = cv2.resize(picture, (columns, rows), interpolation=cv2.INTER_CUBIC)
    return torch.from_numpy(floats(resized)).permute(2, 0, 1)


def _in_cells(picture: Pixels, stride: int) -> Tensor:
    rows = round(math.sqrt(PATCHES * min(max(picture.shape[0] / picture.shape[1], 1 / WIDEST), WIDEST)))
    return _as_tensor(picture, stride * rows, stride * round(PATCHES / rows))


def embed(sam: Sam, picture: Pixels, side: int) -> Embedding:
    return sam.embed(_as_tensor(picture, side, side))


def describe(backbone: dinov2.Backbone, picture: Pixels) -> tuple[Tensor, Tensor]:
    """Return DINOv2's features (width, rows, columns), and its attention (heads, rows, columns)."""
    features, attention = backbone.with_attention(_in_cells(picture, dinov2.PATCH)[None])
    return features[0].cpu(), attention[0].cpu()


def detect(detector: detr.Detector, picture: Pixels) -> detr.Detections:
    return detector(_in_cells(picture, detr.STRIDE))
