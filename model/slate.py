"""What every family of SLATE models offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from slotpaint.model.resizing import WHOLE, Box
from slotpaint.model.settings import Settings
from slotpaint.model.transformer import Condition, Transformer

Canvas = Callable[[int, Box], Tensor]
"""One picture, ready to be painted: given a size, it gives a box (3, rows, columns) of the picture at that size."""


class Decomposition(NamedTuple):
    slots: Tensor
    """(batch, slots, vector_size)"""
    masks: Tensor
    """(batch, slots, side, side), summing to 1 over the slots."""
    misfit: Tensor
    """(batch,): the mean squared error with which the slots explain each picture."""


class SlotDecoder(nn.Module):
    """What cached decoding needs of a model: a transformer, and a way to condition it on slots."""

    settings: Settings
    transformer: Transformer
    expected_reach = 1.0
    """How many guessed tokens in a row hold, until decoding has measured it."""
    conditioned_at_once = 4
    """More prompts fall out of a processor's cache. With one, the batch cannot change a prompt's rounding errors."""

    @property
    def device(self) -> torch.device:
        return self.transformer.position.device

    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        """Prepare padded prompts for the transformer."""
        raise TypeError(f"the {self.settings.family} family has no transformer")


class Slate(SlotDecoder, ABC):
    """A model that draws every pixel.

    Images are (batch, 3, side, side) in [0, 1], and tokens are (batch, tokens, digits) integers.
    """

    least_change = 0.0015
    """Two drawings of like prompts differ by chance in patches of up to this share of the picture."""

    def first_guess(self, image: Tensor) -> Tensor | None:
        """Tokens to start from in decoding an edit of `image` (3, side, side)."""
        return self.tokenize(image[None].to(self.device))[0]

    def centre_of(self, vector: Tensor) -> tuple[float, float] | None:
        """The x and y of a slot that can be moved, as fractions of the square that the model draws."""
        return None

    def moved(self, vector: Tensor, place: tuple[float, float]) -> Tensor:
        """A slot that has a centre, with that centre at `place`."""
        return vector

    @abstractmethod
    def tokenize(self, images: Tensor) -> Tensor: ...

    @abstractmethod
    def canvases(self, tokens: Tensor) -> list[Canvas]: ...

    def paint(self, tokens: Tensor, size: int) -> Tensor:
        return torch.stack([canvas(size, WHOLE) for canvas in self.canvases(tokens)])

    @abstractmethod
    def decompose(self, images: Tensor) -> Decomposition: ...

    @abstractmethod
    def masks(self, slots: Tensor, images: Tensor) -> Tensor:
        """Where each slot of a prompt shows in the picture drawn from it: (batch, slots, side, side), summing to 1."""
