"""Slot attention with fixed queries, which splits frozen features into groups and tells where their subject is.

Subject coordinates run from -0.5 to 0.5 across the square close-up of a subject, with x to the right and y down.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.portraits import Floats
from slotpaint.model.pretrained.dinov2 import WIDTH
from slotpaint.model.transforms import Transform, apply, pixel_places, scale_of, similarity

TEMPERATURE = 0.07
# Scores are about shares of a cell. Times this, they are logits.
SHARPNESS = 8.0
# How strongly a subject is taken to be upright, beside what its groups say.
UPRIGHT = 0.3


def moments(attention: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each group's area, centre (x, y) and variance, in cells of `attention` (groups, rows, columns)."""
    cells = pixel_places(attention.shape[1:]).reshape(-1, 2)
    weights = attention.reshape(len(attention), -1) + np.float32(1e-7)
    areas = weights.sum(1)
    centres = weights @ cells / areas[:, None]
    return areas, centres, (weights @ (cells**2).sum(1) / areas - (centres**2).sum(1)).clip(0) + 1 / 6


def fit_groups(
    start: tuple[Floats, Floats], end: tuple[Floats, Floats], weights: Floats, upright: float
) -> tuple[float, Transform]:
    """Return the misfit and the similarity that lays groups, given as centres and variances, on others."""
    weights = weights / weights.sum()
    origins, targets = (centres @ np.array([1, 1j]) for centres, _ in (start, end))
    a, b = origins - weights @ origins, targets - weights @ targets
    before, after = weights @ (abs(a) ** 2 + start[1]), weights @ (abs(b) ** 2 + end[1])
    angle = np.angle(weights @ (a.conj() * b) + upright * math.sqrt(before * after))
    turn = math.sqrt(after / before) * np.exp(1j * angle)
    shift = weights @ (targets - turn * origins)
    return float(weights @ abs(turn * a - b) ** 2), similarity(abs(turn), angle, shift.real, shift.imag)


def grid_of(side: int) -> Transform:
    """Return the transform to subject coordinates from a square of this many cells a side over the close-up."""
    return similarity(1 / side, 0, *[(1 / side - 1) / 2] * 2)


def part_masks(scores: Floats, parts: Sequence[Sequence[int]]) -> Floats:
    """Return masks (rows, columns, parts), from the scores of the groups that each part lists."""
    logits = SHARPNESS * np.dstack([scores[..., list(groups)].sum(-1, dtype=np.float32) for groups in parts])
    return np.asarray(torch.from_numpy(logits).softmax(-1).numpy())


class Grouping(nn.Module):
    """The queries are the cluster centres of a collection's features, so a group means the same in every picture."""

    mean: Tensor
    queries: Tensor
    readout: Tensor
    """(WIDTH + 1, groups): a linear map from features to attention. Its sum over any groups is a probe for their part,
    which outlines it better than the attention does."""
    places: Tensor
    """(groups, 2): where each group usually lies, in subject coordinates."""
    variances: Tensor
    """(groups,): how far it usually spreads from there."""
    steadiness: Tensor
    """(groups,): how much it tells of where the subject is. It is 0 for a group of the background."""

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(WIDTH))
        self.register_buffer("queries", torch.zeros(groups, WIDTH))
        self.register_buffer("readout", torch.zeros(WIDTH + 1, groups))
        self.register_buffer("places", torch.zeros(groups, 2))
        self.register_buffer("variances", torch.ones(groups))
        self.register_buffer("steadiness", torch.ones(groups))

    def centred(self, features: Tensor) -> Tensor:
        """Centre and normalise features (WIDTH, rows, columns), or the groups would follow the picture."""
        return F.normalize(features.to(self.mean) - self.mean[:, None, None], dim=0)

    def forward(self, features: Tensor) -> Floats:
        """Return attention (groups, rows, columns), which sums to 1 over the groups."""
        logits = torch.tensordot(self.queries, self.centred(features), 1) / TEMPERATURE
        return np.asarray(logits.softmax(0).cpu().numpy())

    def scores(self, features: Tensor) -> Floats:
        """Return the readout's estimate of the attention, (rows, columns, groups), for `part_masks`."""
        scores = torch.tensordot(self.centred(features), self.readout[:-1], ([0], [0])) + self.readout[-1]
        return np.asarray(scores.cpu().numpy())

    @property
    def of_subject(self) -> Floats:
        """(groups,): 1 for a group of the subject, and 0 for one of the background."""
        return (self.steadiness > 0).float().cpu().numpy()

    def foreground(self, attention: Floats) -> Floats:
        """Return the subject's share of each cell, (rows, columns)."""
        return np.tensordot(self.of_subject, attention, 1)

    def residuals(self, features: Tensor, attention: Floats) -> Tensor:
        """Return how each group's mean feature differs from its query, (groups, WIDTH). That is its appearance."""
        means = torch.from_numpy(attention).to(self.mean).flatten(1) @ self.centred(features).flatten(1).T
        return F.normalize(means, dim=1) - self.queries

    def _fit(self, attention: Floats) -> Transform:
        areas, centres, variances = moments(attention)
        usual = self.places.cpu().numpy(), self.variances.cpu().numpy()
        return fit_groups(usual, (centres, variances), areas * self.steadiness.cpu().numpy() + 1e-12, UPRIGHT)[1]

    def locate(self, attention: Floats) -> Transform:
        """Return the similarity from subject coordinates to `attention`'s cells that puts groups in their places.

        A cell that is far from its group's place, such as one of a second subject, counts for less each time.
        """
        cells = pixel_places(attention.shape[1:])
        subject = self._fit(attention)
        for _ in range(3):
            offsets = cells - apply(subject, self.places.cpu().numpy())[:, None, None]
            reach = 6 * self.variances.cpu().numpy() * scale_of(subject) ** 2 + 2
            subject = self._fit(attention / (1 + ((offsets**2).sum(-1) / reach[:, None, None]) ** 3))
        return subject
