"""How well a model's masks match the true parts of a picture."""

import warnings

import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

# Past this side, the products of the ARI's pair counts near the end of 64-bit integers.
LARGEST_SIDE = 160


def ari(owners: Tensor, labels: Tensor, first: int = 0) -> float | None:
    """Return the adjusted Rand index of slots against true parts, both (side, side), over the labels from `first` up.

    With only one true part there is nothing to tell apart, and the result is None.
    """
    from torchmetrics.functional.clustering import adjusted_rand_score

    step = -(-len(labels) // LARGEST_SIDE)
    owners = owners[::step, ::step]
    labels = labels[::step, ::step].long()
    counted = labels >= first
    if len(torch.unique(labels[counted])) < 2:
        return None
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return float(adjusted_rand_score(owners[counted], labels[counted]))


def foreground_ari(owners: Tensor, labels: Tensor) -> float | None:
    """Return the adjusted Rand index without label 0, which is the background."""
    return ari(owners, labels, 1)


def mean_iou(owners: Tensor, labels: Tensor) -> float | None:
    """Return the mean IoU of the true foreground parts, each matched to a slot of its own.

    Both arguments are (side, side). A part that is left without a slot scores 0.
    """
    shared = F.one_hot(labels.flatten().long()).float().T @ F.one_hot(owners.flatten()).float()
    areas = shared.sum(1, keepdim=True)
    ious = (shared / (areas + shared.sum(0) - shared).clamp_min(1))[1:][areas[1:, 0] > 0].numpy()
    return float(ious[linear_sum_assignment(ious, maximize=True)].sum() / len(ious)) if len(ious) else None
