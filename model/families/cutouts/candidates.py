"""The masks that SAM offers, and what is known of a picture to choose among them.

All maps here are (CELLS, CELLS), stretched over the picture as SAM's masks are.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.cutouts import Bounds, Clicks, on_grid
from slotpaint.model.filters import floats, resize, touching
from slotpaint.model.portraits import Floats, Pixels

Mask = NDArray[np.bool_]
CELLS = 128
SURE_SCORE = 0.75
# A mask that holds more of the picture's border than this is a floor, a wall or a sky.
MOST_BORDER = 0.33
# Two masks are different objects, and not two faces of one, if their hues are this far apart.
HUE_GAP = 0.12


@dataclass(frozen=True, eq=False)
class Candidate:
    clicks: Clicks
    logits: Floats
    mask: Mask
    quality: float
    stability: float
    """The share of the mask that is left when the threshold is raised."""

    @staticmethod
    def of(clicks: Clicks, logits: Floats, quality: float) -> "Candidate":
        stability = (logits > 1).sum() / max((logits > -1).sum(), 1)
        return Candidate(clicks, logits, clicked_pieces(logits > 0, clicks), quality, float(stability))

    @cached_property
    def area(self) -> int:
        return int(self.mask.sum())

    @property
    def score(self) -> float:
        return (self.quality + self.stability) / 2

    @cached_property
    def solidity(self) -> float:
        """The share of its convex hull that the mask fills."""
        return min(self.area / (1 + cv2.contourArea(cv2.convexHull(np.argwhere(self.mask)))), 1)

    @property
    def is_background(self) -> bool:
        sides = (self.mask[1], self.mask[-2], self.mask[:, 1], self.mask[:, -2])
        return bool(np.mean(sides) > MOST_BORDER)


def clicked_pieces(mask: Mask, clicks: Clicks) -> Mask:
    """Drop the specks of a mask (height, width): pieces that hold no click and are far smaller than the largest."""
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]
    kept = areas > 0.15 * areas[1:].max(initial=0)
    for x, y in clicks.inside:
        kept[pieces[min(int(y * len(mask)), len(mask) - 1), min(int(x * mask.shape[1]), mask.shape[1] - 1)]] = True
    kept[0] = False
    return np.asarray(kept[pieces])


def _hues(picture: Pixels) -> Floats:
    """Return each cell's colour without its brightness, (CELLS, CELLS, 3)."""
    colours = floats(resize(picture, (CELLS, CELLS))) + 0.03
    return np.asarray(colours / colours.sum(-1, keepdims=True))


def _salience(unit: Tensor, hues: Floats) -> Floats:
    """Return how unlike the picture's border each cell is, by its hue and its features (width, rows, columns)."""
    border = torch.cat([unit[:, 0], unit[:, -1], unit[:, :, 0], unit[:, :, -1]], 1)
    # The nearest tenth of the border is passed over, so that an object which touches it still stands out.
    unlike = 1 - torch.einsum("cyx,cn->yxn", unit, border).topk(1 + border.shape[1] // 10).values[..., -1]
    rim = np.concatenate([hues[0], hues[-1], hues[:, 0], hues[:, -1]])[::4]
    gaps = torch.cdist(torch.from_numpy(hues).flatten(0, 1), torch.from_numpy(rim)).kthvalue(len(rim) // 10).values
    return np.asarray(resize(unlike.numpy(), (CELLS, CELLS)) + (2 * gaps.view(CELLS, CELLS).numpy()).clip(max=0.3))


class View:
    """A picture's colours, edges and DINOv2 features."""

    def __init__(self, picture: Pixels, features: Tensor) -> None:
        self.hues = _hues(picture)
        self.edges = cv2.morphologyEx(
            np.log(floats(resize(picture, (CELLS, CELLS))) + 0.05), cv2.MORPH_GRADIENT, np.ones((3, 3))
        ).max(-1)
        self._features = F.normalize(features, dim=0).contiguous()

    @cached_property
    def salience(self) -> Floats:
        return _salience(self._features, self.hues)

    def likeness(self, mask: Mask) -> Floats:
        """Return the cosine between each cell's DINOv2 features and their mean within a mask."""
        weights = torch.from_numpy(resize(mask.astype(np.float32), self._features.shape[1:])) ** 2 + 1e-9
        features = self._features.flatten(1)
        mean = F.normalize(features @ weights.flatten(), dim=0)
        return resize((mean @ features).view_as(weights).numpy(), (CELLS, CELLS))

    def hue(self, mask: Mask) -> Floats:
        return np.asarray(np.median(self.hues[mask], 0))

    def hue_gaps(self, hue: Floats) -> Floats:
        return np.asarray(np.linalg.norm(self.hues - hue, axis=-1))


def preference(candidate: Candidate) -> float:
    """A whole object wins over one of its faces, unless the face is much surer."""
    return candidate.score + 0.1 * math.log(candidate.area)


Ask = Callable[[Clicks], list[Candidate]]
"""Runs SAM on some clicks, and returns its three masks."""
# Cells whose features have this cosine with an object's may be more of it.
ALIKE = 0.55


def box_around(mask: Mask) -> Bounds:
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return on_grid(x / CELLS), on_grid(y / CELLS), on_grid((x + width) / CELLS), on_grid((y + height) / CELLS)


def boxed(candidate: Candidate, region: Mask, ask: Ask) -> list[Candidate]:
    """Ask for the whole of which a mask may be a part, by a box around it and the piece of `region` that it touches."""
    whole = touching(region | candidate.mask, candidate.mask)
    if whole.sum() < 1.15 * candidate.area:
        return []
    return [each for each in ask(Clicks(candidate.clicks.inside, box=box_around(whole))) if each.area]
