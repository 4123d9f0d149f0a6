"""What the compared methods have in common, and TSPN as one of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from slotpaint.model.completion.tspn import SizePredictor, Tspn

SetLoss = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


class Examples(NamedTuple):
    """A batch of true sets, with their mask `present` (batch, largest size)."""

    elements: Tensor
    """The true sets, (batch, largest size, element size), padded at the end with zeros."""
    present: Tensor
    pictures: Tensor | None = None
    """What the sets are predicted from, (batch, 3, side, side) in uint8. Without them, the task is autoencoding."""

    @property
    def sizes(self) -> Tensor:
        return self.present.sum(-1)

    def rows(self, rows: Tensor | slice) -> "Examples":
        return Examples(self.elements[rows], self.present[rows], None if self.pictures is None else self.pictures[rows])

    def to(self, device: torch.device) -> "Examples":
        pictures = None if self.pictures is None else self.pictures.to(device)
        return Examples(self.elements.to(device), self.present.to(device), pictures)

    def trimmed(self) -> tuple[Tensor, Tensor]:
        """Return the sets and their mask, without the padding that all of them have."""
        length = int(self.sizes.max())
        return self.elements[:, :length], self.present[:, :length]


class Prediction(NamedTuple):
    elements: Tensor
    """(batch, length, element size)."""
    confidence: Tensor
    """(batch, length): DSPN's presence. The other methods give only 1, and 0 for padding."""

    @property
    def present(self) -> Tensor:
        return self.confidence > 0.5


class Method(nn.Module, ABC):
    """An encoder and a set decoder."""

    size: SizePredictor | None

    @abstractmethod
    def condition(self, examples: Examples) -> Tensor:
        """Encode examples as (batch, condition size). Where there are pictures, it reads nothing else."""

    @abstractmethod
    def loss(self, examples: Examples) -> Tensor:
        """Return the loss that trains all but the size MLP. Methods that take a size are given the true one."""

    @abstractmethod
    def predict(self, condition: Tensor, sizes: Tensor | None = None) -> Prediction:
        """Decode a set from each condition. Without `sizes` (batch,), the method chooses them."""


class FixedStartTspn(Tspn):
    """A TSPN whose initial points are not random. They are a Sobol sequence, which covers its Gaussian evenly."""

    def initial_points(self, present: Tensor, generator: torch.Generator | None = None) -> Tensor:
        noise = _sobol_normals(present.shape[1], len(self.mean)).to(self.mean)
        return (self.mean + self.log_spread.exp() * noise).expand(len(present), -1, -1)


@cache
def _sobol_normals(count: int, size: int) -> Tensor:
    uniform: Tensor = torch.quasirandom.SobolEngine(size, True, 0).draw(max(count, 1))  # type: ignore[no-untyped-call]
    return torch.special.ndtri(uniform[:count])  # type: ignore[no-any-return]


class TspnMethod(Method):
    size: SizePredictor

    def __init__(self, encoder: nn.Module, decoder: Tspn, set_loss: SetLoss) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder
        self.size = decoder.size
        self.set_loss = set_loss
        # Not in the paper. New conditions differ far less than the points do, and a short run is spent on that gap.
        self.standardise = nn.BatchNorm1d(decoder.from_condition.in_features, affine=False)

    def condition(self, examples: Examples) -> Tensor:
        inputs = examples.trimmed() if examples.pictures is None else (examples.pictures,)
        condition: Tensor = self.standardise(self.encoder(*inputs))
        return condition

    def loss(self, examples: Examples) -> Tensor:
        elements, present = self.decoder(self.condition(examples), examples.sizes)
        return self.set_loss(elements, present, *examples.trimmed()).mean()

    def predict(self, condition: Tensor, sizes: Tensor | None = None) -> Prediction:
        elements, present = self.decoder(condition, self.size.likeliest(condition) if sizes is None else sizes)
        return Prediction(elements, present.float())
