"""Encode a set as a vector that does not depend on its order."""

import torch
from torch import Tensor, nn

from slotpaint.model.nn.layers import mlp


class FSPool(nn.Module):
    """Featurewise sort pooling (Zhang, Hare and Prügel-Bennett, 2020).

    Each channel is sorted across the set, largest first. Rank i of n is weighted by the channel's own
    piecewise-linear function of i / (n - 1), and the results are summed.
    """

    def __init__(self, channels: int, pieces: int = 20) -> None:
        super().__init__()
        self.knots = nn.Parameter(torch.randn(channels, pieces + 1))

    def forward(self, features: Tensor, present: Tensor) -> Tensor:
        """Pool `features` (batch, length, channels), where `present`, to (batch, channels). An empty set gives 0."""
        channels = features.mT.contiguous()
        keys = -channels.detach()
        if not present.all():
            channels = channels.where(present[:, None], 0)
            keys = keys.where(present[:, None], torch.inf)
        ranked = channels.gather(-1, _ascending(keys))
        return ((ranked @ self._shares(present).to(ranked)) * self.knots).sum(-1)

    def _shares(self, present: Tensor) -> Tensor:
        """Return how much of each knot's value is in each rank's weight, (batch, length, knots)."""
        pieces = self.knots.shape[1] - 1
        device = present.device
        last = (present.sum(-1, keepdim=True) - 1).clamp(min=1)
        places = torch.arange(present.shape[1], device=device) / last * pieces
        return (1 - (places[..., None] - torch.arange(pieces + 1, device=device)).abs()).clamp(min=0)


def _ascending(keys: Tensor) -> Tensor:
    """Argsort the last axis. On a CPU NumPy is several times as fast as torch, whose sort would be most of the work."""
    return torch.from_numpy(keys.float().numpy().argsort()) if keys.is_cpu else keys.argsort()


class SetEncoder(nn.Module):
    """A deep set: an MLP with two hidden layers on each element, then FSPool. The defaults are DSPN's."""

    def __init__(self, element_size: int, largest: int, width: int = 256, outputs: int = 64) -> None:
        super().__init__()
        self.largest = largest
        self.each = mlp(element_size, width, width, outputs)
        self.pool = FSPool(outputs)

    def forward(self, elements: Tensor, present: Tensor) -> Tensor:
        """Encode `elements` (batch, length, element size), where `present` (batch, length), as (batch, outputs)."""
        # As a matrix: with more axes each layer's output is a view, and its in-place ReLU has autograd copy it.
        features = self.each(elements.masked_fill(~present[..., None], 0).flatten(0, 1)).unflatten(0, present.shape)
        # Dividing by a constant keeps the sum small, and keeps the set's size in it as a mean would not.
        pooled: Tensor = self.pool(features, present) / self.largest
        return pooled
