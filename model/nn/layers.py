"""Building blocks that several networks share."""

import math
from itertools import pairwise
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.devices import has_onednn

Layer = TypeVar("Layer", bound=nn.Module)
# Below this many multiplications, calling oneDNN costs more than it saves.
LEAST_FOR_ONEDNN = 2**21


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    """Do as `F.linear` does, and then apply a ReLU if `relu` is set.

    Inference in float32 goes to oneDNN, which is up to twice as fast as MKL on AMD's processors.
    """
    if (
        x.numel() * weight.shape[0] >= LEAST_FOR_ONEDNN
        and has_onednn(x.device)
        and torch.is_inference_mode_enabled()
        and not torch.is_autocast_enabled("cpu")
        and x.dtype == torch.float32
    ):
        product: Tensor = torch.ops.mkldnn._linear_pointwise.default(
            x, weight, bias, "relu" if relu else "none", [], ""
        )
        return product
    product = F.linear(x, weight, bias)
    return F.relu(product, inplace=not product.requires_grad) if relu else product


class Linear(nn.Linear):
    """A layer that runs `linear`."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def mlp(*widths: int) -> nn.Sequential:
    """Return linear layers of these widths, with a ReLU between each two."""
    layers = [layer for a, b in pairwise(widths) for layer in (Linear(a, b), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def zeroed(layer: Layer) -> Layer:
    """Set a layer's parameters to zero, so that it starts by adding nothing, and return it."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def layer_norm(x: Tensor, norm: nn.Module) -> Tensor:
    """Apply the `nn.LayerNorm` `norm` without the overhead of calling a module."""
    layer: Any = norm
    return torch.layer_norm(x, x.shape[-1:], layer.weight, layer.bias)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Apply dropout, at no cost when `rate` is 0. The caller sets it to 0 outside training."""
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
        hidden = linear(layer_norm(x, self.norm), self.up.weight, self.up.bias, relu=True)
        change = linear(hidden, self.down.weight, self.down.bias)
        return x + dropout(change, self.dropout * self.training)


def full_precision(like: Tensor) -> torch.autocast:
    """Return a context that suspends mixed precision, for colours and positions: bfloat16 has only 256 steps."""
    return torch.autocast(like.device.type, enabled=False)


def position_table(*shape: int) -> nn.Parameter:
    """Return a learned embedding table of `shape`, initialised to small random values."""
    return nn.Parameter(0.02 * torch.randn(*shape))


def to_patches(images: Tensor, patch: int) -> Tensor:
    """Cut images (batch, channels, height, width) into (batch, tokens, channels * patch²), in raster order."""
    return F.pixel_unshuffle(images, patch).flatten(2).mT


def from_patches(patches: Tensor, patch: int) -> Tensor:
    """Join patches into square images (batch, channels, side, side). It inverts `to_patches`."""
    side = math.isqrt(patches.shape[1])
    return rearrange(patches, "b (y x) (c py px) -> b c (y py) (x px)", y=side, py=patch, px=patch)


def neighbours(maps: Tensor, step: int = 1) -> list[Tensor]:
    """Return four views of `maps` (..., height, width), shifted `step` pixels each way. Their edges repeat."""
    padded = F.pad(maps, (step,) * 4, "replicate")
    height, width = maps.shape[-2:]
    starts = ((0, step), (2 * step, step), (step, 0), (step, 2 * step))
    return [padded[..., y : y + height, x : x + width] for y, x in starts]


def axis_centres(side: int) -> Tensor:
    """Return the centres (side,) of equal cells that span [-1, 1]."""
    return (torch.arange(side) + 0.5) / side * 2 - 1


def cell_centres(side: int) -> Tensor:
    """Return the (y, x) of each cell of a grid over [-1, 1]², (side², 2), in raster order."""
    axis = axis_centres(side)
    return torch.cartesian_prod(axis, axis)
