"""The encoders of the boxes experiment: two for pictures, and DSPN's for sets of boxes."""

from collections.abc import Callable
from importlib import import_module
from itertools import pairwise

import torch
from torch import Tensor, nn

from slotpaint.model.completion.set_encoder import FSPool
from slotpaint.model.nn.layers import cell_centres, mlp


class RelationEncoder(nn.Module):
    """An MLP on every pair of elements, then FSPool."""

    def __init__(self, element_size: int, largest: int, width: int, outputs: int) -> None:
        super().__init__()
        self.largest = largest
        self.each = mlp(2 * element_size, width, outputs)
        self.pool = FSPool(outputs)

    def forward(self, elements: Tensor, present: Tensor) -> Tensor:
        """Encode sets (batch, length, element size) with their masks (batch, length) as (batch, outputs)."""
        elements = elements.masked_fill(~present[..., None], 0)
        rows = elements[:, :, None].expand(-1, -1, elements.shape[1], -1)
        pairs = torch.cat([rows, rows.transpose(1, 2)], -1)
        both = (present[:, :, None] & present[:, None]).flatten(1)
        pooled: Tensor = self.pool(self.each(pairs.flatten(0, 2)).unflatten(0, both.shape), both)
        return pooled / self.largest**2


def _centred(pictures: Tensor) -> Tensor:
    return (pictures / 127.5 - 1).contiguous(memory_format=torch.channels_last)


class SmallEncoder(nn.Module):
    """Convolutions down to an eighth of the side, then a gated sum of waves over each cell's look and place."""

    def __init__(self, outputs: int, width: int = 64) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for (a, b), stride in zip(pairwise((3, width // 4, width // 2, width // 2, width)), (2, 2, 2, 1), strict=True):
            layers += [nn.Conv2d(a, b, 3, stride, 1, bias=False), nn.BatchNorm2d(b), nn.ReLU(inplace=True)]
        self.convolve = nn.Sequential(*layers)
        self.gate = nn.Linear(width, 1)
        self.look = nn.Linear(width, 2 * width)
        self.place = nn.Linear(2, 2 * width)
        self.out = nn.Linear(2 * width, outputs)

    def forward(self, pictures: Tensor) -> Tensor:
        """Encode pictures, (batch, 3, side, side) in uint8, as (batch, outputs)."""
        maps = self.convolve(_centred(pictures))
        cells = maps.flatten(2).mT
        waves = (self.look(cells) + self.place(4 * cell_centres(maps.shape[-1]).to(maps))).sin()
        # Most cells are background, so the gates start nearly shut. A sum keeps the number of objects.
        condition: Tensor = self.out((waves * (self.gate(cells) - 2).sigmoid()).sum(1) / 4)
        return condition


class ResNetEncoder(nn.Module):
    """ResNet-34 from random weights, with DSPN's head, which keeps a 2 by 2 grid of places until its last layer."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        transformers = import_module("transformers")
        shape = transformers.ResNetConfig(layer_type="basic", depths=[3, 4, 6, 3], hidden_sizes=[64, 128, 256, 512])
        self.resnet = transformers.ResNetModel(shape)
        self.head = nn.Sequential(
            nn.Conv2d(512, 512, 3, 2, 1),
            nn.BatchNorm2d(512),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Linear(4 * 512, outputs),
        )

    def forward(self, pictures: Tensor) -> Tensor:
        """Encode pictures, (batch, 3, side, side) in uint8, as (batch, outputs)."""
        condition: Tensor = self.head(self.resnet(_centred(pictures)).last_hidden_state)
        return condition


PICTURE_ENCODERS: dict[str, Callable[[int], nn.Module]] = {"small": SmallEncoder, "resnet34": ResNetEncoder}
