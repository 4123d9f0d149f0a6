"""The convolutional blocks that the reader, the layout decoder and the painter share."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, 1)


class Residual(nn.Module):
    """A pre-activation residual block of two convolutions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv(width, width)
        self.second = conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.second(F.relu(self.first(F.relu(x))))
        return x + change


class Up(nn.Module):
    """Upsamples features to the size of a skip connection, and mixes the two."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(inputs, outputs, 1)
        self.mix = Residual(outputs)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        mixed: Tensor = self.mix(F.interpolate(self.narrow(x), skip.shape[2:], mode="bilinear") + skip)
        return mixed


class UNet(nn.Module):
    """A U-Net with one level for each of `widths`. Each level has half the resolution of the one before."""

    def __init__(self, inputs: int, *widths: int) -> None:
        super().__init__()
        self.stem = conv(inputs, widths[0])
        self.down = nn.ModuleList(conv(wide, deep, 2) for wide, deep in pairwise(widths))
        self.middle = nn.Sequential(Residual(widths[-1]), Residual(widths[-1]))
        self.up = nn.ModuleList(Up(deep, wide) for wide, deep in reversed(list(pairwise(widths))))

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features of `maps` (batch, inputs, height, width) at their own size, and at the smallest."""
        levels = [self.stem(maps.contiguous(memory_format=torch.channels_last))]
        for down in self.down:
            levels.append(down(F.relu(levels[-1])))
        deepest = self.middle(levels.pop())
        x = deepest
        for up in self.up:
            x = up(x, levels.pop())
        return x, deepest
