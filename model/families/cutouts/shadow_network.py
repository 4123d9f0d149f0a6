"""A small U-Net that finds the shadow which one object casts."""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.portraits import Floats

SIDE = 96
"""Of the square view around an object that the network reads."""
WIDTHS = (24, 40, 64, 96)


def shadow_inputs(view: Floats, mask: Floats) -> Tensor:
    """Return (4, SIDE, SIDE): the log colours of a view (SIDE, SIDE, 3), blank on the object, and the object's mask."""
    colours = np.log(view + 0.04)
    outside = (1 - mask)[..., None]
    colours = 3 * (colours - (colours * outside).sum((0, 1)) / (outside.sum() + 1)) * outside
    return torch.from_numpy(np.dstack([colours, 2 * mask]).astype(np.float32)).permute(2, 0, 1)


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU(), nn.Conv2d(outputs, outputs, 3, 1, 1), nn.ReLU()
    )


class ShadowNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_block(16, WIDTHS[0]), *(_block(a, b, 2) for a, b in pairwise(WIDTHS))])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.up = nn.ModuleList(_block(width, width) for width in WIDTHS[:-1])
        self.head = nn.Conv2d(WIDTHS[0], 4, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map `shadow_inputs` to logits (batch, SIDE, SIDE) of the share of the light that the object blocks."""
        x = F.pixel_unshuffle(inputs, 2).contiguous(memory_format=torch.channels_last)
        skips = []
        for block in self.down:
            skips.append(x := block(x))
        for level in reversed(range(len(self.up))):
            x = skips[level] + F.interpolate(self.narrow[level](x), scale_factor=2)
            x = x + self.up[level](x)
        return F.pixel_shuffle(self.head(x).float(), 2)[:, 0] - 3
