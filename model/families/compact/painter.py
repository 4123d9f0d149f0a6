"""The painter, which turns tokens into pictures of any size.

The painter chooses a palette for the whole picture, and a smooth map of logits for each of its colours.
A pixel mixes the palette by the softmax of the interpolated logits. Flat areas therefore stay flat, shape
is learned apart from colour, and an edge stays sharp however far the maps are enlarged.
"""

import math
from collections.abc import Iterator
from functools import reduce

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.families.compact.settings import CompactSettings
from slotpaint.model.nn.layers import FeedForward, Linear, from_patches, full_precision, mlp, neighbours, position_table
from slotpaint.model.nn.resizing import Box, linear_weights

# Edges need large logits, which plain weights would take many steps to reach.
LOGIT_GAIN = 3.0
# A picture is mixed this many rows or columns at a time.
STRIP = 32
# Colours that differ by no more than this count as one.
FLAT = 0.05


def _strips(span: slice, side: int, size: int, device: torch.device) -> Iterator[tuple[slice, slice, Tensor]]:
    """Split a span of `size` pixels into strips. Yield each, the few of `side` cells that it lies between, and their
    weights (cells, pixels)."""
    weights = linear_weights(side, size, device)
    pixels = range(size)[span]
    for start in range(0, len(pixels), STRIP):
        strip = pixels[start : start + STRIP]
        near = slice(max(strip.start * side // size - 1, 0), strip.stop * side // size + 2)
        yield slice(start, start + STRIP), near, weights[near, strip.start : strip.stop]


def mix(palette: Tensor, logits: Tensor, size: int, box: Box) -> Tensor:
    """Paint a box (3, rows, columns) of a picture at `size`, from its palette (colours, 3) and their logits."""
    colours, side, _ = logits.shape
    height, width = (len(range(size)[span]) for span in box)
    # No pixel's logit is then above 0, and its largest is not far below.
    cells = (logits - logits.amax(0)).div_(math.log(2)).transpose(0, 1).flatten(0, 1)
    wide = logits.new_empty(side * colours, width)
    for columns, near, weights in _strips(box[1], side, size, logits.device):
        wide[:, columns].addmm_(cells[:, near], weights, beta=0)
    wide = wide.view(side, -1)
    # A fourth band of ones adds up the softmax's denominator.
    inks = F.pad(palette, (0, 1), value=1.0).T.expand(STRIP, -1, -1)
    sums = logits.new_empty(height, 4, width)
    # Whole enlarged maps would fall out of the processor's cache.
    for rows, near, weights in _strips(box[0], side, size, logits.device):
        strip = (weights.T @ wide[near]).view(-1, colours, width)
        # The floor keeps out denormal numbers.
        torch.bmm(inks[: len(strip)], strip.clamp_min_(-100).exp2_(), out=sums[rows])
    bands = sums.transpose(0, 1)
    return bands[:3].contiguous().div_(bands[3]).clamp_(0, 1)


def without_specks(palette: Tensor, logits: Tensor) -> Tensor:
    """Smooth the logits wherever the cells around have one colour.

    Training samples the maps only at the output's pixels. A stray peak between those shows in a larger painting.
    """
    colours = (palette.T @ (logits - logits.amax(0)).clamp_min_(-30).softmax(0).flatten(1)).view(3, *logits.shape[1:])
    around = neighbours(colours)
    spread = reduce(torch.maximum, around) - reduce(torch.minimum, around)
    return logits.where(spread.amax(0) > FLAT, reduce(torch.add, neighbours(logits), logits) / 5)


class Mixer(nn.Module):
    """Mixes each token with its neighbours and with the whole picture, then mixes its channels."""

    def __init__(self, side: int, width: int) -> None:
        super().__init__()
        self.side = side
        self.norm = nn.LayerNorm(width)
        self.across = nn.Parameter(torch.zeros(side**2, side**2))
        self.near = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.mlp = FeedForward(width, 2 * width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.norm(x)
        near = self.near(rearrange(hidden, "b (y x) c -> b c y x", y=self.side))
        across = torch.bmm(self.across.expand(len(x), -1, -1), hidden)
        mixed: Tensor = self.mlp(x + across + rearrange(near, "b c y x -> b (y x) c"))
        return mixed


class Painter(nn.Module):
    """Predicts a picture's palette, and a map of logits for each of its colours."""

    def __init__(self, settings: CompactSettings) -> None:
        super().__init__()
        width = settings.painter_width
        colours = settings.colours
        self.patch = settings.painter_patch
        self.middle = (settings.levels - 1) / 2
        self.lift = mlp(settings.digits, width, width)
        self.position = position_table(settings.tokens, width)
        mixers = (Mixer(settings.side, width) for _ in range(settings.painter_depth))
        self.mixers = nn.Sequential(*mixers, nn.LayerNorm(width))
        self.shapes = Linear(width, colours * self.patch**2)
        self.look = Linear(width, colours)
        self.look_position = position_table(settings.tokens, colours)
        self.tint = mlp(width, width, 3)
        self.base = nn.Parameter(torch.rand(colours, 3))
        nn.init.normal_(self.shapes.weight, std=0.005)
        nn.init.zeros_(self.shapes.bias)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Map (batch, tokens, digits) to a palette (batch, colours, 3) and logits (batch, colours, side, side)."""
        hidden = self.mixers(self.lift(tokens - self.middle) + self.position)
        pooled = (self.look(hidden) + self.look_position).softmax(1).mT @ hidden
        with full_precision(tokens):
            palette = self.base + self.tint(pooled.float())
        return palette, from_patches(self.shapes(hidden * LOGIT_GAIN), self.patch)

    def paint_points(self, tokens: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return colours (batch, 3, points) and palette weights (batch, colours, points) at (x, y) in [-1, 1]."""
        palette, logits = self(tokens)
        with full_precision(tokens):
            sampled = F.grid_sample(logits.float(), points[:, None], padding_mode="border", align_corners=False)
            weights = sampled[:, :, 0].softmax(1)
            return palette.mT @ weights, weights
