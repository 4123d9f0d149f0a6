"""The layers that the finder and the field share. Their maps are (batch, rows, columns, channels)."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.nn.layers import Linear, zeroed

FINE_WIDTH = 48
CELL = 4
"""The side of a fine cell, in pixels. A patch has two by two."""


class Conv(nn.Conv2d):
    """A convolution of maps whose channels come last, which is the layout that processors are fastest in."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class Block(nn.Module):
    """Mixes each patch with its neighbours and with the whole picture."""

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.across = nn.Parameter(torch.zeros(tokens, tokens))
        self.near = Conv(width, width, 3, padding=1)
        self.out = Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        normal = self.norm(x)
        across = torch.bmm(self.across.expand(len(x), -1, -1), normal.flatten(1, 2)).view_as(x)
        mixed: Tensor = x + self.out(F.relu(self.near(normal) + 0.2 * across))
        return mixed


class PixelHead(nn.Module):
    """Turns patches' features into `bands` values for each pixel, by way of fine cells."""

    def __init__(self, width: int, bands: int) -> None:
        super().__init__()
        self.up = nn.Sequential(nn.LayerNorm(width), Linear(width, 4 * FINE_WIDTH))
        self.near = Conv(FINE_WIDTH, 2 * FINE_WIDTH, 3, padding=1)
        self.out = zeroed(Linear(2 * FINE_WIDTH, bands * CELL**2))

    def forward(self, x: Tensor, fine: Tensor | None = None) -> Tensor:
        """Return (batch, bands, side, side). `fine` are further features of the fine cells."""
        cells = rearrange(self.up(x), "b y x (dy dx c) -> b (y dy) (x dx) c", dy=2, dx=2)
        values: Tensor = self.out(F.relu(self.near(cells if fine is None else cells + fine)))
        return rearrange(values, "b y x (c dy dx) -> b c (y dy) (x dx)", dy=CELL, dx=CELL)
