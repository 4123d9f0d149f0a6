"""From pictures to slots. The finder gives each pixel to a part, and the reader describes each part by its own pixels.

A slot never sees another's pixels, so it cannot bring their colours or lines to a new picture.
"""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.families.lines.blocks import CELL, FINE_WIDTH, Block, Conv, PixelHead
from slotpaint.model.families.lines.settings import LineSettings
from slotpaint.model.interface import MIN_AREA
from slotpaint.model.nn.layers import FeedForward, Linear, position_table

FINDER_WIDTH = 80
READER_WIDTH = 192
# Details are multiples of one over this, from -1 to 1, so a library packs small.
STEPS = 8
# A patch of the background that is nearer than this to its main colour has no details.
PLAIN = 0.04
# oneDNN prepares a kernel for each new shape, so the reader takes patches in multiples of this.
ROUNDED_TO = 256


def main_colours(images: Tensor, owned: Tensor) -> Tensor:
    """Return the median colour (batch, parts, 3) under each mask (batch, parts, side, side), or grey if it is tiny."""
    inside = images[:, None, :, 1::3, 1::3].where(owned[:, :, None, 1::3, 1::3], torch.nan)
    shown = owned.flatten(2).sum(-1, keepdim=True) >= MIN_AREA * owned[0, 0].numel()
    return inside.flatten(3).nanmedian(-1).values.nan_to_num(0.5).where(shown, 0.5)


class Finder(nn.Module):
    """A small U-Net, in which the parts compete for each pixel."""

    def __init__(self, settings: LineSettings) -> None:
        super().__init__()
        self.parts = settings.slots
        self.fine = nn.Sequential(Conv(3, FINE_WIDTH, 2 * CELL, CELL, CELL // 2), nn.ReLU())
        self.coarse = Conv(FINE_WIDTH, FINDER_WIDTH, 2, 2)
        self.position = position_table(settings.side, settings.side, FINDER_WIDTH)
        self.blocks = nn.Sequential(*(Block(settings.tokens, FINDER_WIDTH) for _ in range(2)))
        self.head = PixelHead(FINDER_WIDTH, settings.slots)
        self.by_colour = Linear(FINDER_WIDTH, 3 * settings.slots)

    def forward(self, images: Tensor) -> Tensor:
        """Map images (batch, 3, side, side) to logits (batch, parts, side, side)."""
        centred = 4 * images - 2
        fine = self.fine(centred.permute(0, 2, 3, 1).contiguous())
        hidden = self.blocks(self.coarse(fine) + self.position.type_as(fine))
        # Each patch also has a linear rule on its pixels' colours, which puts edges exactly where they are.
        rules = self.by_colour(hidden).unflatten(-1, (-1, 3))
        pixels = rearrange(centred, "b c (y dy) (x dx) -> b y x c (dy dx)", y=rules.shape[1], x=rules.shape[2])
        by_colour = rearrange(rules @ pixels, "b y x k (dy dx) -> b k (y dy) (x dx)", dy=2 * CELL)
        logits: Tensor = 3 * self.head(hidden, fine).float() + by_colour
        return logits


class Reader(nn.Module):
    """Describes what each part shows in each patch."""

    def __init__(self, settings: LineSettings) -> None:
        super().__init__()
        self.settings = settings
        self.embed = Linear(4 * settings.patch**2, READER_WIDTH)
        self.position = position_table(settings.tokens, READER_WIDTH)
        self.part = position_table(settings.slots, READER_WIDTH)
        self.tint = Linear(3, READER_WIDTH)
        self.mlp = FeedForward(READER_WIDTH, 2 * READER_WIDTH)
        self.head = Linear(READER_WIDTH, settings.details - 1)

    def forward(self, images: Tensor, owned: Tensor, colours: Tensor) -> Tensor:
        """Return maps (batch, parts, tokens, details), given the parts' masks and main colours.

        A patch's first number is how much of it the part covers. Where it covers none, all are 0.
        """
        patch = self.settings.patch
        pixels = rearrange(images, "b c (y dy) (x dx) -> b (y x) c (dy dx)", dy=patch, dx=patch)
        masks = rearrange(owned, "b k (y dy) (x dx) -> b k (y x) (dy dx)", dy=patch, dx=patch).float()
        cover = masks.mean(-1)
        cover *= cover.mean(-1, keepdim=True) >= MIN_AREA
        # The background's outline is the subject's, which must not come back as a ghost.
        unusual = ((pixels - colours[:, :1, :, None]).square().mean(2) * masks[:, 0]).mean(-1)
        cover[:, 0] = unusual > PLAIN**2
        shown = cover.nonzero()
        picture, part, place = F.pad(shown, (0, 0, 0, -len(shown) % ROUNDED_TO)).T
        mask = masks[picture, part, place, None]
        colour = colours[picture, part]
        inputs = torch.cat(
            [3 * mask * (pixels[picture, place] - colour[..., None]), mask * (part > 0)[:, None, None]], 1
        )
        known = self.tint(2 * colour - 1) + F.embedding(place, self.position) + F.embedding(part, self.part)
        hidden = self.embed(inputs.flatten(1))
        details = (0.3 * self.head(self.mlp(hidden + known.type_as(hidden))).float()).tanh()[: len(shown)]
        details = details + ((STEPS * details).round() / STEPS - details).detach()
        maps = details.new_zeros(*cover.shape, details.shape[1]).index_put(tuple(shown.T), details)
        return torch.cat([(STEPS * cover[..., None]).ceil() / STEPS, maps], -1)
