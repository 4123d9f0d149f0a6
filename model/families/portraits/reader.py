"""The networks that read frozen features: slot attention, and heads for the masks, the landmarks and the faces."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.portraits.blocks import Residual, Up, conv
from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.model.pretrained.dinov2 import WIDTH

DETAIL = 8
"""The masks have this many pixels along a patch."""
TEMPERATURE = 0.1


class SlotAttention(nn.Module):
    """Slots compete for the features, and move to the mean of what they win.

    The queries are the cluster centres of a collection's features, found with no labels. Every picture starts from
    them, so a slot means the same in all of them.
    """

    mean: Tensor
    queries: Tensor

    def __init__(self, queries: int, iterations: int) -> None:
        super().__init__()
        self.iterations = iterations
        self.register_buffer("mean", torch.zeros(WIDTH))
        self.register_buffer("queries", F.normalize(torch.randn(queries, WIDTH), dim=1))

    def centred(self, features: Tensor) -> Tensor:
        """Centre and normalise features (batch, WIDTH, rows, columns), or clusters would follow the picture."""
        return F.normalize(features - self.mean[:, None, None], dim=1)

    def forward(self, centred: Tensor) -> Tensor:
        """Return attention (batch, queries, rows, columns), which sums to 1 over the slots."""
        inputs = centred.flatten(2)
        attention = (self.queries @ inputs / TEMPERATURE).softmax(1)
        for _ in range(self.iterations):
            updates = attention @ inputs.mT / (attention.sum(2, keepdim=True) + 1)
            attention = (F.normalize(self.queries + updates, dim=2) @ inputs / TEMPERATURE).softmax(1)
        return attention.view(len(centred), -1, *centred.shape[2:])


class ReaderOutput(NamedTuple):
    """What the reader predicts. Places and lengths are in patches, from the picture's corner."""

    masks: Tensor
    """(batch, parts, DETAIL * rows, DETAIL * columns): logits."""
    faces: Tensor
    """(batch, 6, rows, columns): a face's logit, its offset (x, y), the log of its unit, and its tilt (cos, sin)."""
    votes: Tensor
    """(batch, landmarks, 3, 2 * rows, 2 * columns): each cell's offset (x, y) to a landmark, and the vote's logit."""


def centres(rows: int, columns: int, like: Tensor) -> Tensor:
    """Return the x and y of each cell's centre, (2, rows, columns), with the device and type of `like`."""
    return torch.stack(torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy")).to(like) + 0.5


def elect(votes: Tensor, expected: Tensor, unit: Tensor) -> Tensor:
    """Average votes into landmarks (batch, landmarks, 2). Only cells near `expected` count, so a second face cannot."""
    cells = centres(votes.shape[3], votes.shape[4], votes).flatten(1) / 2
    votes = votes.flatten(3)
    nearness = -(cells - expected[..., None]).square().sum(2) / unit[:, None, None] ** 2
    return ((votes[:, :, 2] + nearness).softmax(2)[:, :, None] * (cells + votes[:, :, :2])).sum(3)


class Reader(nn.Module):
    """Predicts the parts' masks, the faces and their landmarks from a picture and its frozen features."""

    def __init__(self, settings: PortraitSettings) -> None:
        super().__init__()
        self.slot_attention = SlotAttention(settings.queries, settings.iterations)
        self.trunk = nn.Sequential(nn.Conv2d(WIDTH + settings.queries, 96, 1), Residual(96))
        self.faces = nn.Sequential(Residual(96), nn.Conv2d(96, 6, 1))
        self.pixels = nn.ModuleList([conv(3, 16), conv(16, 32, 2), conv(32, 64, 2)])
        self.up = nn.ModuleList([Up(96, 64), Up(64, 32), Up(32, 16)])
        self.votes = nn.Conv2d(64, 3 * settings.landmarks, 1)
        self.coarse = nn.Conv2d(64, settings.slots, 1)
        self.fine = nn.Conv2d(16, settings.slots, 1)

    def forward(self, features: Tensor, images: Tensor) -> ReaderOutput:
        """Read `images` (batch, 3, height, width) in [0, 1], which have DETAIL pixels along a patch of `features`."""
        centred = self.slot_attention.centred(features)
        inputs = torch.cat([WIDTH**0.5 * centred, 3 * self.slot_attention(centred)], 1)
        trunk = self.trunk(F.dropout(inputs, 0.1, self.training).contiguous(memory_format=torch.channels_last))
        # The square root spreads out the dark tones, where hair meets a dark wall.
        skips = [(4 * images.sqrt() - 2.4).contiguous(memory_format=torch.channels_last)]
        for layer in self.pixels:
            skips.append(F.relu(layer(skips[-1])))
        middle = self.up[0](trunk, skips.pop())
        x = middle
        for up in self.up[1:]:
            x = up(x, skips.pop())
        masks = self.fine(x).float() + F.interpolate(self.coarse(middle).float(), x.shape[2:], mode="bilinear")
        votes = self.votes(middle).float().unflatten(1, (-1, 3))
        return ReaderOutput(masks, self.faces(trunk).float(), votes)
