"""What every family of SLATE models offers, and the compact family."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from slotpaint.model.field import CODE_WIDTH, Field
from slotpaint.model.layers import from_patches
from slotpaint.model.painter import Painter
from slotpaint.model.settings import Settings
from slotpaint.model.slot_attention import SlotEncoder
from slotpaint.model.tokenizer import Tokenizer
from slotpaint.model.transformer import Condition, Transformer


class Slate(nn.Module, ABC):
    """Images are (batch, 3, side, side) in [0, 1], and tokens are (batch, tokens, digits) integers."""

    settings: Settings
    transformer: Transformer

    @property
    def device(self) -> torch.device:
        return self.transformer.position.device

    @abstractmethod
    def tokenize(self, images: Tensor) -> Tensor: ...

    @abstractmethod
    def paint(self, tokens: Tensor, size: int) -> Tensor: ...

    @abstractmethod
    def decompose(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Slots (batch, slots, vector_size), and masks (batch, slots, side, side) that sum to 1."""

    @abstractmethod
    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        """Prepare padded prompts for the transformer."""


class CompactSlate(Slate):
    """Small enough to train on one processor core."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.tokenizer, self.painter = Tokenizer(settings), Painter(settings)
        self.encoder, self.field = SlotEncoder(settings), Field(settings)
        self.transformer = Transformer(settings, CODE_WIDTH)

    def tokenize(self, images: Tensor) -> Tensor:
        digits: Tensor = self.tokenizer(images)
        return digits.round().long()

    def paint(self, tokens: Tensor, size: int) -> Tensor:
        return self.painter.paint(tokens, size)

    def decompose(self, images: Tensor) -> tuple[Tensor, Tensor]:
        # The field's masks have a value for each pixel; attention has only one for each patch.
        slots, _ = self.encoder(images)
        alpha = self.field(slots, slots.new_ones(slots.shape[:2], dtype=torch.bool)).log_alpha.exp()
        return slots, from_patches(alpha.transpose(1, 2).flatten(2), self.settings.patch)

    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        layers = self.field(slots, present)
        return self.transformer.condition(layers.code, present, layers.summary)


FAMILIES = {"compact": CompactSlate}
