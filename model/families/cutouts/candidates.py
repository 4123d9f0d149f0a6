"""The masks that SAM offers for some clicks."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import torch

from slotpaint.coordinates import Bounds, cell_at
from slotpaint.model.cutouts import SINGLE_ANSWER, Clicks, box_on_grid
from slotpaint.model.families.cutouts.cues import CELLS
from slotpaint.model.filters import Mask, despeckled
from slotpaint.model.portraits import Floats
from slotpaint.model.pretrained.sam2 import Embedding, Sam

INSIDE = -1.0
"""A logit above this is inside a mask. At 0, a large object is speckled wherever SAM hesitates."""
TRUE_HOLE = 3.0
"""A hole in a mask is closed, unless a logit in it is this far below INSIDE."""
AT_ONCE = 4
MOST_BORDER = 0.33
"""A mask that holds more of the picture's border than this is a floor, a wall or a sky."""


def bounds_of(mask: Mask) -> Bounds:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows, columns = mask.shape
    return box_on_grid([x / columns, y / rows, (x + width) / columns, (y + height) / rows])


@dataclass(frozen=True, eq=False)
class Candidate:
    clicks: Clicks
    logits: Floats
    """They are positive where `mask` is set, and nowhere else."""
    quality: float
    """The IoU that SAM expects it to have."""
    stability: float
    """The share of the mask that is left when the threshold is raised."""
    rivals: Floats
    """How far the other masks for the same clicks agree on each cell, from 0 to 1."""
    wholeness: float = 0.0
    """The chance that it is one whole object, once that has been judged."""

    @cached_property
    def mask(self) -> Mask:
        return self.logits > 0

    @property
    def filled(self) -> Mask:
        """The mask with all of its holes closed."""
        return despeckled(self.mask, speck=0, pinhole=math.inf)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def bounds(self) -> Bounds:
        return bounds_of(self.mask)

    @cached_property
    def border(self) -> float:
        """The share of the picture's border that it holds."""
        return float(np.mean([self.mask[1], self.mask[-2], self.mask[:, 1], self.mask[:, -2]]))

    @property
    def opinion(self) -> float:
        """How good SAM takes it to be."""
        return self.quality * self.stability

    @property
    def solidity(self) -> float:
        """The share of its convex hull that the mask fills."""
        return self.area / (1 + cv2.contourArea(cv2.convexHull(np.argwhere(self.mask))))

    @property
    def is_ground(self) -> bool:
        return self.border > MOST_BORDER

    @property
    def is_whole(self) -> bool:
        return self.wholeness > 0.5

    def shared(self, other: "Candidate") -> int:
        return int(np.count_nonzero(self.mask & other.mask))

    def iou(self, other: "Candidate") -> float:
        return (shared := self.shared(other)) / max(self.area + other.area - shared, 1)


def covered_by(candidates: Iterable[Candidate]) -> Mask:
    return np.asarray(np.any([np.zeros((CELLS, CELLS), bool), *(each.mask for each in candidates)], 0))


def _tidied(logits: Floats, clicks: Clicks) -> Floats:
    mask = despeckled(logits > 0, [cell_at(point, logits.shape) for point in clicks.inside])
    count, gaps = cv2.connectedComponents(np.pad(~mask, 1, constant_values=True).view(np.uint8), connectivity=4)
    if count > 2:
        is_true = np.zeros(count, bool)
        labels = np.asarray(gaps[1:-1, 1:-1], np.intp)
        is_true[int(gaps[0, 0])] = is_true[labels[logits < -TRUE_HOLE]] = True
        mask = mask | ~is_true[labels]
    return np.where(mask == (logits > 0), logits, np.where(mask, np.float32(2), np.float32(-2)))


def ask(sam: Sam, embedding: Embedding, prompts: Sequence[Clicks], earlier: Floats | None = None) -> list[Candidate]:
    """Return SAM's four masks for each prompt in turn. The prompts have equal numbers of clicks."""
    if len(prompts) > AT_ONCE:
        return ask(sam, embedding, prompts[:AT_ONCE]) + ask(sam, embedding, prompts[AT_ONCE:])
    if not prompts:
        return []
    corners = [[] if clicks.box is None else [clicks.box[:2], clicks.box[2:]] for clicks in prompts]
    points = torch.tensor([[*box, *each.inside, *each.outside] for box, each in zip(corners, prompts, strict=True)])
    labels = [2, 3][: len(corners[0])] + [1] * len(prompts[0].inside) + [0] * len(prompts[0].outside)
    masks = None if earlier is None else torch.from_numpy(earlier + INSIDE)[None]
    outlines = sam.outline(embedding, points.float(), torch.tensor([labels] * len(prompts)), masks)
    candidates = []
    for clicks, four, qualities in zip(prompts, outlines.logits, outlines.quality.tolist(), strict=True):
        rivals = four[:SINGLE_ANSWER].sigmoid().mean(0).numpy()
        for choice, (logits, quality) in enumerate(zip(four.numpy(), qualities, strict=True)):
            stability = int(np.count_nonzero(logits > 1)) / max(int(np.count_nonzero(logits > -1)), 1)
            tidy = _tidied(logits - INSIDE, clicks)
            candidates.append(Candidate(replace(clicks, choice=choice), tidy, quality, stability, rivals))
    return candidates


def outline(sam: Sam, embedding: Embedding, clicks: Clicks) -> Candidate:
    """Return the mask that `clicks` name by their choice. The single answer is shown to SAM again, to be improved."""
    assert clicks.choice is not None
    first = ask(sam, embedding, [clicks])[clicks.choice]
    return ask(sam, embedding, [clicks], first.logits)[SINGLE_ANSWER] if clicks.choice == SINGLE_ANSWER else first
