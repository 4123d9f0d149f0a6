"""How well a model's masks match the true parts of a picture.

Each measure takes the slot that shows at each pixel, and the true labels, of one shape. Label 0 is the background.
"""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor


def _shared(owners: Tensor, labels: Tensor) -> Tensor:
    """Return how many pixels each label shares with each slot, (labels, slots)."""
    rows, columns = int(labels.max()) + 1, int(owners.max()) + 1
    pairs = labels.flatten().long() * columns + owners.flatten()
    return pairs.bincount(minlength=rows * columns).view(rows, columns).double()


def adjusted_rand(owners: Tensor, labels: Tensor) -> float:
    """Return the adjusted Rand index. As in scikit-learn, a single part scores 1 if it has one slot, and else 0.

    TorchMetrics counts the pairs in 64-bit integers, whose products overflow past about 160 pixels a side.
    """
    shared = _shared(owners, labels)
    counts = (shared, shared.sum(1), shared.sum(0), shared.sum())
    both, in_part, in_slot, pairs = (float((count * (count - 1) / 2).sum()) for count in counts)
    if both == in_part == in_slot:
        return 1.0
    by_chance = in_part * in_slot / pairs
    return (both - by_chance) / ((in_part + in_slot) / 2 - by_chance)


def ari(owners: Tensor, labels: Tensor, first: int = 0) -> float | None:
    """Return the adjusted Rand index over the labels from `first` up, or None if there are not two to tell apart."""
    counted = labels >= first
    return adjusted_rand(owners[counted], labels[counted]) if len(torch.unique(labels[counted])) > 1 else None


def foreground_ari(owners: Tensor, labels: Tensor) -> float | None:
    """Return the adjusted Rand index without the background."""
    return ari(owners, labels, 1)


def _ious(owners: Tensor, labels: Tensor) -> Tensor:
    """Return the IoU of each true part of the foreground with each slot, (parts, slots)."""
    shared = _shared(owners, labels)
    areas = shared.sum(1, keepdim=True)
    return (shared / (areas + shared.sum(0) - shared).clamp_min(1))[1:][areas[1:, 0] > 0]


def mean_best_overlap(owners: Tensor, labels: Tensor) -> float | None:
    """Return mBO: the mean IoU of the true foreground parts, each with its best slot, which others may have too."""
    ious = _ious(owners, labels)
    return float(ious.amax(1).mean()) if len(ious) else None


def mean_iou(owners: Tensor, labels: Tensor) -> float | None:
    """Return the mean IoU of the true foreground parts, each matched to a slot of its own. One with none scores 0."""
    ious = _ious(owners, labels).numpy()
    return float(ious[linear_sum_assignment(ious, maximize=True)].sum() / len(ious)) if len(ious) else None
