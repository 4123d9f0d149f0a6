"""A small U-Net that finds the shadow which one object casts."""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.cutouts import Cutout
from slotpaint.model.filters import Box, dilate, fill, floats, resize, touching
from slotpaint.model.portraits import Floats

SIDE = 96
"""Of the square view around an object that the network reads."""
CONTEXT = 1.15
"""The view reaches this many of the object's longer sides past its box."""
FAINTEST = 0.015
"""Less than this share of the light is taken to be no shadow, so that the pixels there stay as they are."""
WIDTHS = (24, 40, 64, 96)


def shadow_inputs(view: Floats, mask: Floats) -> Tensor:
    """Return (4, SIDE, SIDE): the log colours of a view (SIDE, SIDE, 3), blank on the object, and the object's mask."""
    colours = np.log(view + 0.04)
    outside = (1 - mask)[..., None]
    colours = 3 * (colours - (colours * outside).sum((0, 1)) / (outside.sum() + 1)) * outside
    return torch.from_numpy(np.dstack([colours, 2 * mask]).astype(np.float32)).permute(2, 0, 1)


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    first, second = nn.Conv2d(inputs, outputs, 3, stride, 1), nn.Conv2d(outputs, outputs, 3, 1, 1)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


class ShadowNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_block(4 * 4, WIDTHS[0]), *(_block(a, b, 2) for a, b in pairwise(WIDTHS))])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.up = nn.ModuleList(_block(width, width) for width in WIDTHS[:-1])
        self.head = nn.Conv2d(WIDTHS[0], 4, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map `shadow_inputs` to logits (batch, SIDE, SIDE) of the share of the light that the object blocks."""
        x = F.pixel_unshuffle(inputs, 2).contiguous(memory_format=torch.channels_last)
        skips = [x := block(x) for block in self.down]
        for level in reversed(range(len(self.up))):
            x = skips[level] + F.interpolate(self.narrow[level](x), scale_factor=2)
            x = x + self.up[level](x)
        return F.pixel_shuffle(self.head(x).float(), 2)[:, 0] - 3

    @torch.inference_mode()
    def find(self, cutout: Cutout) -> tuple[Box, Floats]:
        """Return a box around an object, and the share of the light that it blocks there, even behind itself."""
        box = cutout.surroundings(CONTEXT * max(cutout.mask.shape))
        view, mask = (floats(resize(each[box], (SIDE, SIDE))) for each in (cutout.picture, cutout.whole_mask()))
        blocked = self(shadow_inputs(view, mask)[None].to(self.head.weight.device))[0].sigmoid().cpu().numpy()
        blocked = (blocked - FAINTEST).clip(0, 0.9) * touching(blocked > FAINTEST, dilate(mask, 3) > 0.5)
        return box, resize(fill(blocked, dilate(mask, 0.6) < 0.1), cutout.picture[box].shape)
