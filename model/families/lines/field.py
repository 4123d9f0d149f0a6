"""The field, which draws one picture from all of a prompt's parts at once, so that they fit each other."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.families.lines.blocks import Block, Conv, PixelHead
from slotpaint.model.families.lines.settings import LineSettings
from slotpaint.model.nn.layers import Linear, full_precision, position_table
from slotpaint.model.nn.resizing import enlarged

# Edges need large logits, which plain weights would take many steps to reach.
LOGIT_GAIN = 3.0


class Sketch(NamedTuple):
    """A picture of a prompt, before the transformer and the painter."""

    image: Tensor
    """(batch, 3, side, side)"""
    logits: Tensor
    """(batch, parts, side, side): which part each pixel belongs to."""
    features: Tensor
    """(batch, tokens, field_width)"""


class Field(nn.Module):
    """A pixel mixes the parts' main colours, black, and a colour of its patch's own, and adds a texture.

    Any pixel may use any part's colour. That is how a beard, which is the face's, takes the colour of new hair.
    """

    def __init__(self, settings: LineSettings) -> None:
        super().__init__()
        width = settings.field_width
        self.parts = settings.slots
        self.side = settings.side
        self.lift = Conv(settings.slots * settings.details, width, 3, padding=1)
        self.tint = Linear(3 * settings.slots, width)
        self.position = position_table(settings.side, settings.side, width)
        self.blocks = nn.Sequential(*(Block(settings.tokens, width) for _ in range(settings.field_depth)))
        self.head = PixelHead(width, 2 * settings.slots + 5)
        self.local = nn.Sequential(nn.LayerNorm(width), Linear(width, 3))

    def forward(self, maps: Tensor, colours: Tensor) -> Sketch:
        """Draw maps (batch, parts, tokens, details) with their main colours (batch, parts, 3)."""
        hidden = self.lift(rearrange(3 * maps, "b k (y x) c -> b y x (k c)", y=self.side))
        hidden = hidden + self.tint(colours.flatten(1) - 0.5)[:, None, None] + self.position.type_as(hidden)
        hidden = self.blocks(hidden)
        logits, inks, texture = self.head(hidden).split([self.parts, self.parts + 2, 3], 1)
        with full_precision(maps):
            # The floor keeps out denormal numbers, which are very slow on a CPU.
            weights = (LOGIT_GAIN * inks.float()).clamp(-20, 20).softmax(1)
            mixed = torch.bmm(F.pad(colours, (0, 0, 0, 2)).mT, weights.flatten(2)).view_as(texture)
            local = enlarged(0.5 + 0.4 * self.local(hidden.float()).permute(0, 3, 1, 2), mixed.shape[-1])
            mixed = torch.addcmul(mixed, weights[:, -1:], local)
            return Sketch(mixed + 0.3 * texture, LOGIT_GAIN * logits.float(), hidden.flatten(1, 2))
