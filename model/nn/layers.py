"""Building blocks that several networks share."""

import math
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn


def mlp(*widths: int) -> nn.Sequential:
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def layer_norm(x: Tensor, norm: nn.Module) -> Tensor:
    layer: Any = norm
    return torch.layer_norm(x, x.shape[-1:], layer.weight, layer.bias)


def dropout(x: Tensor, rate: float) -> Tensor:
    return F.dropout(x, rate) if rate else x


class FeedForward(nn.Module):
    """A pre-norm residual MLP."""

    def __init__(self, width: int, hidden: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, hidden)
        self.down = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        # Functions are called in place of the layers, whose overhead is much of a small decoding pass's time.
        hidden = F.linear(layer_norm(x, self.norm), self.up.weight, self.up.bias)
        change = F.linear(F.relu(hidden, inplace=not hidden.requires_grad), self.down.weight, self.down.bias)
        return x + dropout(change, self.dropout * self.training)


def full_precision(like: Tensor) -> torch.autocast:
    """Suspends mixed precision, for colours and positions: bfloat16 has only 256 steps."""
    return torch.autocast(like.device.type, enabled=False)


def position_table(*shape: int) -> nn.Parameter:
    return nn.Parameter(0.02 * torch.randn(*shape))


def to_patches(images: Tensor, patch: int) -> Tensor:
    """(batch, channels, height, width) to (batch, tokens, channels * patch²), in raster order."""
    return F.pixel_unshuffle(images, patch).flatten(2).mT


def from_patches(patches: Tensor, patch: int) -> Tensor:
    """The inverse of `to_patches`, for square pictures."""
    side = math.isqrt(patches.shape[1])
    return rearrange(patches, "b (y x) (c py px) -> b c (y py) (x px)", y=side, py=patch, px=patch)


def neighbours(maps: Tensor, step: int = 1) -> list[Tensor]:
    """`maps` as seen `step` pixels up, down, left and right. Their edges repeat."""
    padded = F.pad(maps, (step,) * 4, "replicate")
    (height, width) = maps.shape[-2:]
    starts = ((0, step), (2 * step, step), (step, 0), (step, 2 * step))
    return [padded[..., y : y + height, x : x + width] for y, x in starts]


def cell_centres(side: int) -> Tensor:
    """(side², 2): the (y, x) of each cell of a grid over [-1, 1]², in raster order."""
    axis = (torch.arange(side) + 0.5) / side * 2 - 1
    return torch.cartesian_prod(axis, axis)
