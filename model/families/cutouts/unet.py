"""The small U-Net on which the shadow network is built."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTHS = (24, 40, 64, 96)


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU(), nn.Conv2d(outputs, outputs, 3, 1, 1), nn.ReLU()
    )


class UNet(nn.Module):
    """Maps (batch, inputs, side, side) to (batch, outputs, side, side). The side is a multiple of 16."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.down = nn.ModuleList([_block(4 * inputs, WIDTHS[0]), *(_block(a, b, 2) for a, b in pairwise(WIDTHS))])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.up = nn.ModuleList(_block(width, width) for width in WIDTHS[:-1])
        self.head = nn.Conv2d(WIDTHS[0], 4 * outputs, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        x = F.pixel_unshuffle(inputs, 2).contiguous(memory_format=torch.channels_last)
        skips = []
        for block in self.down:
            skips.append(x := block(x))
        for level in reversed(range(len(self.up))):
            x = skips[level] + F.interpolate(self.narrow[level](x), scale_factor=2)
            x = x + self.up[level](x)
        return F.pixel_shuffle(self.head(x).float(), 2)
