"""Losses between sets, which do not depend on the order of either.

Sets come as padded batches: elements, (batch, length, size), and a `present` mask, (batch, length). Padding may hold
anything, and lie anywhere. Each loss is given set by set, as (batch,), and is zero for a pair with an empty set.
Pairs of elements are chosen without gradients, which then pass through the chosen pairs alone.
"""

import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

LARGE = 1e30


def huber(a: Tensor, b: Tensor) -> Tensor:
    """Return the distance between elements, averaged over their coordinates: (..., size) to (...)."""
    return F.huber_loss(a, b, reduction="none").mean(-1)


def chamfer(predicted: Tensor, predicted_present: Tensor, true: Tensor, true_present: Tensor) -> Tensor:
    """Return the mean distance from a predicted element to the nearest true one, plus the same the other way."""
    a = _cleared(predicted, predicted_present)
    b = _cleared(true, true_present)
    if not (a.numel() and b.numel()):
        return 0 * a.sum((1, 2))
    there = _mean_distance(a, b, _nearest(a, predicted_present, b, true_present), predicted_present)
    back = _mean_distance(b, a, _nearest(b, true_present, a, predicted_present), true_present)
    return (there + back) * (predicted_present.any(-1) & true_present.any(-1))


def hungarian(predicted: Tensor, predicted_present: Tensor, true: Tensor, true_present: Tensor) -> Tensor:
    """Return the mean distance under the best one-to-one matching. The larger set's spare elements cost nothing."""
    a = _cleared(predicted, predicted_present)
    b = _cleared(true, true_present)
    if not (a.numel() and b.numel()):
        return 0 * a.sum((1, 2))
    # SciPy refuses NaN. A diverged model should get a NaN loss instead, as it does from any other.
    costs = _distances(a, b).nan_to_num(LARGE, LARGE).cpu().numpy()
    partners = torch.full(predicted_present.shape, -1)
    masks = predicted_present.cpu().numpy(), true_present.cpu().numpy()
    for chosen, cost, in_a, in_b in zip(partners.numpy(), costs, *masks, strict=True):
        rows, columns = linear_sum_assignment(cost[in_a][:, in_b])
        chosen[in_a.nonzero()[0][rows]] = in_b.nonzero()[0][columns]
    partners = partners.to(a.device)
    return _mean_distance(a, b, partners.clamp(min=0), partners >= 0)


def _cleared(elements: Tensor, present: Tensor) -> Tensor:
    return elements.float().masked_fill(~present[..., None], 0)


def _mean_distance(a: Tensor, b: Tensor, partners: Tensor, counted: Tensor) -> Tensor:
    distances = huber(a, b.gather(1, partners[..., None].expand_as(a)))
    return (distances * counted).sum(-1) / counted.sum(-1).clamp(min=1)


@torch.no_grad()
def _distances(a: Tensor, b: Tensor) -> Tensor:
    """Return the distance between every pair of elements, (batch, a's length, b's length)."""
    return huber(a[:, :, None].expand(-1, -1, b.shape[1], -1), b[:, None].expand(-1, a.shape[1], -1, -1))


@torch.no_grad()
def _nearest(a: Tensor, in_a: Tensor, b: Tensor, in_b: Tensor) -> Tensor:
    """Return the index in `b` of the nearest element to each of `a`, (batch, a's length)."""
    # Within a distance of 1, Huber's nearest is Euclid's, which one matrix product finds many times as fast.
    with torch.autocast(a.device.type, enabled=False):
        scores = torch.baddbmm(b.square().sum(-1).masked_fill(~in_b, LARGE)[:, None], a, b.mT, alpha=-2)
    nearest = torch.from_numpy(scores.numpy().argmin(-1)) if scores.is_cpu else scores.argmin(-1)
    far = in_a & ((a - b.gather(1, nearest[..., None].expand_as(a))).square().sum(-1) > 1)
    sets, _ = far.nonzero(as_tuple=True)
    nearest[far] = _distances(a[far][:, None], b[sets])[:, 0].masked_fill(~in_b[sets], torch.inf).argmin(-1)
    return nearest
