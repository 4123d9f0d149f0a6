"""What is known of a picture before anything in it is outlined. No cue knows a kind of object.

Maps are (CELLS, CELLS), stretched over the picture as SAM's masks are.
"""

import math
from functools import cached_property

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.embedding import describe
from slotpaint.model.filters import Mask, blur, floats, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.dinov2 import Backbone

SIDE = 672
"""Of the square that SAM reads. Its windows need no padding at this size, which outlines better than 512."""
CELLS = SIDE // 4
BLACK = 0.04
"""It is added to a colour before its logarithm is taken."""
CENTRE_SPREAD = 0.35
FAINT = 0.2
"""A cue that is nowhere stronger than this is not magnified further."""
PASSED_OVER = 0.1
"""The share of the border that is most like a cell is ignored, so that an object which touches it still stands out."""


def _novelty(maps: Tensor, step: int = 1) -> Tensor:
    """Return how far each cell of maps (width, rows, columns) is from those along their border."""
    border = torch.cat([maps[:, 0], maps[:, -1], maps[:, :, 0], maps[:, :, -1]], 1)[:, ::step]
    gaps = torch.cdist(maps.flatten(1).T, border.T)
    return gaps.topk(1 + int(PASSED_OVER * border.shape[1]), largest=False).values[:, -1].view(maps.shape[1:])


def _on_cells(maps: Tensor) -> Floats:
    return np.asarray(cv2.resize(maps.numpy(), (CELLS, CELLS)))


class Cues:
    def __init__(self, picture: Pixels, features: Tensor, attention: Tensor) -> None:
        """`features` (width, rows, columns) and `attention` (heads, rows, columns) are DINOv2's."""
        self.features = features
        self._directions = F.normalize(features, dim=0).contiguous()
        colours = floats(resize(resize(picture, (4 * CELLS, 4 * CELLS)), (CELLS, CELLS))) + BLACK
        self.brightness: Floats = np.log(colours.mean(-1))
        self.chroma: Floats = colours / colours.sum(-1, keepdims=True)
        self.edges = cv2.morphologyEx(np.log(colours), cv2.MORPH_GRADIENT, np.ones((2, 2))).max(-1)
        self.salience = _on_cells(_novelty(self._directions) ** 2 / 2)
        """1 less the cosine between a cell's features and the border's."""
        self.colour_novelty = _on_cells(_novelty(torch.from_numpy(self.chroma[::2, ::2]).permute(2, 0, 1), 8))
        self.attention = _on_cells(torch.log1p(attention.mean(0) * attention[0].numel()))
        """It is log 2 where DINOv2 pays an average attention."""
        plain = [self.salience, self.attention, self.colour_novelty, self.edges, self.brightness]
        self.stacked = torch.from_numpy(np.concatenate([plain, self.chroma.transpose(2, 0, 1)]))
        """Those five maps, and then the chroma's three."""
        self.peaks = self.stacked[:2].flatten(1).quantile(0.98, 1).clamp(1e-3)
        """Nearly the highest salience and attention."""

    @cached_property
    def interest(self) -> Floats:
        """How much each cell stands out by all the cues together. It is 1 where most."""
        maps = (self.salience, blur(self.attention, 2), self.colour_novelty)
        total = sum(each / max(float(np.quantile(each, 0.995)), FAINT) for each in maps)
        return np.asarray(total / max(np.max(total), FAINT), np.float32)

    @property
    def salient(self) -> Mask:
        """Where the salience is above Otsu's threshold."""
        return np.asarray(cv2.threshold((200 * self.salience).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)[1] > 0)

    def weight(self, mask: Mask) -> float:
        """Return how much a mask stands out, summed over its cells."""
        return float(self.attention[mask] @ self.salience[mask])

    def prominence(self, mask: Mask) -> float:
        """Return a mask's weight, lessened by its distance from the picture's centre."""
        off_centre = np.linalg.norm(np.argwhere(mask).mean(0) / CELLS - 0.5) if mask.any() else 0
        return self.weight(mask) * math.exp(-((off_centre / CENTRE_SPREAD) ** 2))

    def likeness(self, masks: Tensor) -> Tensor:
        """Return the cosine (masks, rows, columns) of each patch with the mean of each mask (masks, CELLS, CELLS)."""
        directions = self._directions.flatten(1)
        weights = F.adaptive_avg_pool2d(masks, self._directions.shape[1:]) ** 2  # type: ignore[arg-type]
        return (F.normalize(weights.flatten(1) @ directions.T) @ directions).view_as(weights)


def read_cues(backbone: Backbone, picture: Pixels) -> Cues:
    return Cues(picture, *describe(backbone, picture))
