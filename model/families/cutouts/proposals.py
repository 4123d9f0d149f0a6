"""Find every object of a picture, by clicking where something stands out and keeping the masks that hold together.

All maps here are (CELLS, CELLS), stretched over the picture as SAM's masks are.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.cutouts import Clicks, Point, on_grid
from slotpaint.model.filters import blur, distance_to, floats, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.sam2 import Outlines

Mask = NDArray[np.bool_]
CELLS = 128
MOST_CLICKS = 96
AT_ONCE = 4
# In cells: the smallest object, and how far apart two clicks are at least.
FEWEST_CELLS = 14
CLICK_GAP = 4
# A mask that holds more of the picture's border than this is a floor, a wall or a sky.
MOST_BORDER = 0.33
# No place that stands out less than this is clicked, and no mask that does on average is an object.
LEAST_CLICKED = 0.25
LEAST_SALIENCE = 0.3
# Beside the clearest object, whose salience counts as 1, another needs this much evidence and this sharp an outline.
LEAST_EVIDENCE = 0.7
LEAST_EDGE = 0.17
LEAST_SCORE = 0.55
SURE_SCORE = 0.75
# Two masks are different objects, and not two faces of one, if their hues are this far apart.
HUE_GAP = 0.12
Y, X = np.indices((CELLS, CELLS))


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


def _salience(features: Tensor, hues: Floats) -> Floats:
    """Return how unlike the picture's border each cell is, by its DINOv2 features (width, rows, columns) and its hue."""
    unit = F.normalize(features, dim=0)
    border = torch.cat([unit[:, 0], unit[:, -1], unit[:, :, 0], unit[:, :, -1]], 1)
    # The nearest tenth of the border is passed over, so that an object which touches it still stands out.
    unlike = 1 - torch.einsum("cyx,cn->yxn", unit, border).topk(1 + border.shape[1] // 10).values[..., -1]
    rim = np.concatenate([hues[0], hues[-1], hues[:, 0], hues[:, -1]])[::4]
    gaps = torch.cdist(torch.from_numpy(hues).flatten(0, 1), torch.from_numpy(rim)).kthvalue(len(rim) // 10).values
    return np.asarray(resize(unlike.numpy(), (CELLS, CELLS)) + (2 * gaps.view(CELLS, CELLS).numpy()).clip(max=0.3))


class View:
    """What the search knows of a picture before its first click."""

    def __init__(self, picture: Pixels, features: Tensor) -> None:
        self.hues = _hues(picture)
        self.edges = cv2.morphologyEx(
            np.log(floats(resize(picture, (CELLS, CELLS))) + 0.05), cv2.MORPH_GRADIENT, np.ones((3, 3))
        ).max(-1)
        self.salience = _salience(features, self.hues)


def search(
    outline: Callable[[Sequence[Point]], Outlines], view: View, report: Callable[[float], None]
) -> list[Candidate]:
    """Click the places that stand out most, skipping those that a sure mask of the same colour already covers."""
    found: list[Candidate] = []
    hues = view.hues
    edges = blur(np.abs(hues - blur(hues, 1.5)).sum(-1), 1)
    wanted = view.salience.copy()
    for done in range(0, MOST_CLICKS, AT_ONCE):
        report(done / MOST_CLICKS)
        cells = []
        # A click in the middle of what is left is the least ambiguous.
        priority = blur(wanted, 1.5) * distance_to(wanted < LEAST_CLICKED).clip(max=3) / 3 - edges
        for _ in range(AT_ONCE):
            row, column = divmod(int(priority.argmax()), CELLS)
            if priority[row, column] > 0.6 * LEAST_CLICKED:
                cells.append((row, column))
                priority[np.hypot(Y - row, X - column) < 3 * CLICK_GAP] = 0
        if not cells:
            break
        points = [(on_grid((column + 0.5) / CELLS), on_grid((row + 0.5) / CELLS)) for row, column in cells]
        for point, (row, column), logits, quality in zip(points, cells, *outline(points), strict=True):
            three = [Candidate.of(Clicks((point,), choice=n), logits[n].numpy(), float(quality[n])) for n in range(3)]
            found += three
            distances = np.hypot(Y - row, X - column)
            alike = np.linalg.norm(hues - hues[row, column], axis=-1) < HUE_GAP
            wanted[(distances < CLICK_GAP) & alike] = 0
            best = max(three, key=lambda candidate: candidate.score)
            if best.score > SURE_SCORE:
                # A background's mask can swallow a small object, so what stands out in it may still be clicked.
                wanted[best.mask & alike] *= 0.6 if best.is_background else 0
    return found


def _preference(candidate: Candidate) -> float:
    """A whole object wins over one of its faces, unless the face is much surer."""
    return candidate.score + 0.1 * math.log(candidate.area)


def _is_group(whole: Candidate, others: Sequence[Candidate], hues: Floats) -> bool:
    """Return whether a mask is several objects that touch: smaller masks of different hues fill it."""
    parts: list[Candidate] = []
    left = whole.mask.copy()
    for other in others:
        if 0.04 * whole.area < other.area < 0.9 * whole.area and (other.mask & left).sum() > 0.7 * other.area:
            parts.append(other)
            left &= ~other.mask
    if len(parts) < 2 or left.sum() > 0.3 * whole.area:
        return False
    colours = np.stack([np.median(hues[part.mask], 0) for part in parts])
    return bool(np.linalg.norm(colours[:, None] - colours, axis=-1).max() > HUE_GAP)


def _is_object(candidate: Candidate, chosen: Sequence[Candidate], view: View, clearest: float) -> bool:
    """Tell an object from a shadow, a patch of floor or a chip of its neighbour, which SAM outlines just as well."""
    salience = view.salience[candidate.mask].mean() / clearest
    hue = np.median(view.hues[candidate.mask], 0)
    distance = distance_to(candidate.mask)
    others = np.zeros_like(candidate.mask)
    for other in chosen:
        if other is not candidate:
            others |= other.mask
            is_chip = candidate.area < 0.5 * other.area and candidate.score < 0.85 and distance[other.mask].min() < 2
            if is_chip and np.linalg.norm(np.median(view.hues[other.mask], 0) - hue) < HUE_GAP:
                return False
    clear = distance_to(others) > 2
    around = (distance > 1.5) & (distance < 7) & clear
    outline = (distance < 1.5) & (distance_to(~candidate.mask) < 1.5) & clear
    if salience > 0.95 or not (around.any() and outline.any()):
        return bool(salience > LEAST_EVIDENCE)
    contrast = min(np.quantile(np.linalg.norm(view.hues[around] - hue, axis=-1), 0.3), 0.25)
    return bool(
        salience + contrast + candidate.score - 0.9 > LEAST_EVIDENCE and np.median(view.edges[outline]) > LEAST_EDGE
    )


def choose(candidates: Sequence[Candidate], view: View, most: int) -> list[Candidate]:
    """Return up to `most` masks that do not overlap, from the back of the scene to its front."""
    usable = [
        candidate
        for candidate in candidates
        if candidate.area >= FEWEST_CELLS
        and candidate.score > LEAST_SCORE
        and not candidate.is_background
        and view.salience[candidate.mask].mean() > LEAST_SALIENCE
    ]
    distinct: list[Candidate] = []
    for candidate in sorted(usable, key=lambda candidate: -candidate.score):
        if all((candidate.mask & other.mask).sum() < 0.85 * (candidate.mask | other.mask).sum() for other in distinct):
            distinct.append(candidate)
    single = [candidate for candidate in distinct if not _is_group(candidate, distinct, view.hues)]
    taken = np.zeros((CELLS, CELLS), bool)
    chosen: list[Candidate] = []
    for candidate in sorted(single, key=_preference, reverse=True):
        if (candidate.mask & taken).sum() < 0.3 * candidate.area and len(chosen) < most:
            chosen.append(candidate)
            taken |= candidate.mask
    clearest = max((float(view.salience[candidate.mask].mean()) for candidate in chosen), default=1)
    chosen = [candidate for candidate in chosen if _is_object(candidate, chosen, view, clearest)]
    return sorted(chosen, key=lambda candidate: Y[candidate.mask].max())


def meant(three: Sequence[Candidate], picture: Pixels) -> Candidate | None:
    """Return the mask that some clicks most likely mean, or None where one click means the background."""
    clicks = three[0].clicks
    best = max(three, key=lambda candidate: candidate.score)
    if clicks.box or clicks.outside or len(clicks.inside) > 1:
        return max(three, key=lambda candidate: candidate.quality)
    objects = [candidate for candidate in three if candidate.area and not candidate.is_background]
    if not objects or (best.is_background and max(candidate.score for candidate in objects) < SURE_SCORE):
        return None
    whole = max(objects, key=_preference)
    hues = _hues(picture)
    for part in sorted(objects, key=lambda candidate: -candidate.score):
        rest = whole.mask & ~part.mask
        if part.score > SURE_SCORE and 0.08 * whole.area < part.area < 0.75 * whole.area:
            gaps = np.linalg.norm(hues[rest] - np.median(hues[part.mask], 0), axis=-1)
            if np.median(gaps) > 2 * HUE_GAP:
                return part
    return whole
