"""A small U-Net that finds the shadow which one object casts."""

import numpy as np
import torch
from torch import Tensor

from slotpaint.model.families.cutouts.unet import UNet
from slotpaint.model.portraits import Floats

SIDE = 96
"""Of the square view around an object that the network reads."""


def shadow_inputs(view: Floats, mask: Floats) -> Tensor:
    """Return (4, SIDE, SIDE): the log colours of a view (SIDE, SIDE, 3), blank on the object, and the object's mask."""
    colours = np.log(view + 0.04)
    outside = (1 - mask)[..., None]
    colours = 3 * (colours - (colours * outside).sum((0, 1)) / (outside.sum() + 1)) * outside
    return torch.from_numpy(np.dstack([colours, 2 * mask]).astype(np.float32)).permute(2, 0, 1)


class ShadowNetwork(UNet):
    def __init__(self) -> None:
        super().__init__(4, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map `shadow_inputs` to logits (batch, SIDE, SIDE) of the share of the light that the object blocks."""
        return super().forward(inputs)[:, 0] - 3
