"""SLATE's encoder, for a baseline that differs from SLATE only in its decoder."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.mixture.settings import MixtureSettings
from slotpaint.model.nn.dvae import DiscreteVae
from slotpaint.model.nn.slot_attention import TokenSlotEncoder


class SlateEncoder(nn.Module):
    """A dVAE, tables of its tokens and their positions, and slot attention. All are as wide as a slot."""

    noise: Tensor
    """Outside training every picture's slots start from this one draw, so that they are repeatable."""

    def __init__(self, settings: MixtureSettings) -> None:
        super().__init__()
        width = settings.slot_width
        self.dvae = DiscreteVae(settings.vocabulary)
        self.embed = nn.Parameter(torch.randn(settings.vocabulary, width))
        self.position = nn.Parameter(nn.init.trunc_normal_(torch.empty(settings.tokens, width)))
        self.slots = TokenSlotEncoder(settings, width, width)
        self.register_buffer("noise", torch.randn(settings.slots, width, generator=torch.Generator().manual_seed(0)))

    def embedded(self, tokens: Tensor) -> Tensor:
        """Embed tokens (batch, tokens, 1) as (batch, tokens, width)."""
        return F.embedding(tokens[..., 0], self.embed) + self.position

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Encode (batch, 3, side, side) as slots (batch, slots, width) and attention (batch, slots, tokens)."""
        start = self.slots.start(self.noise).expand(len(images), -1, -1)
        encoded: tuple[Tensor, Tensor] = self.slots(self.embedded(self.dvae.tokenize(images)), start)
        return encoded
