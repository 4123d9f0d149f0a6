"""What every family of SLATE models offers, and the compact family."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from slotpaint.model.field import CODE_WIDTH, Field, Layers
from slotpaint.model.layers import from_patches, to_patches
from slotpaint.model.painter import Painter
from slotpaint.model.settings import Settings
from slotpaint.model.slot_attention import SlotEncoder
from slotpaint.model.tokenizer import Tokenizer
from slotpaint.model.transformer import Condition, Transformer


class Decomposition(NamedTuple):
    slots: Tensor
    """(batch, slots, vector_size)"""
    masks: Tensor
    """(batch, slots, side, side), summing to 1 over the slots."""
    misfit: Tensor
    """(batch,): the mean squared error with which the slots explain each picture."""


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
    def decompose(self, images: Tensor) -> Decomposition: ...

    @abstractmethod
    def masks(self, slots: Tensor) -> Tensor:
        """Where each slot of a prompt shows in its picture: (batch, slots, side, side), summing to 1."""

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

    def decompose(self, images: Tensor) -> Decomposition:
        slots, _ = self.encoder(images)
        layers = self.field(slots)
        misfit = (layers.sketch - to_patches(images - 0.5, self.settings.patch)).square().mean((1, 2))
        return Decomposition(slots, self._masks(layers), misfit)

    def masks(self, slots: Tensor) -> Tensor:
        return self._masks(self.field(slots))

    def _masks(self, layers: Layers) -> Tensor:
        # The field has a value for each pixel, where attention has only one for each patch.
        return from_patches(layers.log_alpha.exp().transpose(1, 2).flatten(2), self.settings.patch)

    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        layers = self.field(slots, present)
        return self.transformer.condition(layers.code, present, layers.summary)


FAMILIES = {"compact": CompactSlate}
