"""The tokenizer, which turns pictures into discrete tokens by finite scalar quantisation."""

import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.compact.settings import CompactSettings
from slotpaint.model.nn.layers import FeedForward, Linear, position_table, to_patches

WIDTH = 128


class Tokenizer(nn.Module):
    """Encodes each patch alone, so that a local edit changes only local tokens."""

    def __init__(self, settings: CompactSettings) -> None:
        super().__init__()
        self.patch = settings.patch
        self.levels = settings.levels
        self.embed = Linear(3 * settings.patch**2, WIDTH)
        self.position = position_table(settings.tokens, WIDTH)
        self.mlp = FeedForward(WIDTH, WIDTH)
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), Linear(WIDTH, settings.digits))

    def forward(self, images: Tensor) -> Tensor:
        """Map (batch, 3, side, side) to unrounded digits (batch, tokens, digits) in [0, levels - 1]."""
        return self.of_patches(to_patches(images * 2 - 1, self.patch))

    def of_patches(self, patches: Tensor) -> Tensor:
        """Do the same for patches (batch, tokens, 3 * patch²) in [-1, 1]."""
        hidden = F.relu(self.embed(patches) + self.position)
        code: Tensor = self.head(self.mlp(hidden))
        return (code.float().tanh() + 1) * (self.levels - 1) / 2
