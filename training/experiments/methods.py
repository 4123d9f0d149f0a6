"""The compared methods: TSPN, the Deep Set Prediction Network (Zhang, Hare and Prügel-Bennett, 2019), and c-DSPN."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.errors import InputError
from slotpaint.model.completion.set_encoder import SetEncoder
from slotpaint.model.completion.tspn import SizePredictor, Tspn, first
from slotpaint.training.experiments.encoders import PICTURE_ENCODERS, RelationEncoder
from slotpaint.training.experiments.networks import Sizes
from slotpaint.training.experiments.set_losses import chamfer, huber
from slotpaint.training.experiments.sets import Examples, Prediction

METHODS = ("TSPN", "DSPN", "c-DSPN")
FIXED_START = "TSPN, fixed start"
"""An ablation that gives TSPN what both baselines have: the same initial points for every set."""
TSPNS = ("TSPN", FIXED_START)
# DSPN's code averages its inner loss over a batch of 32, so its step size means nothing without that number.
# Dividing by it here keeps its scale, and keeps a set's prediction free of the size of its batch.
OFFICIAL_BATCH = 32
ENCODING_WEIGHT = 0.1

SetLoss = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


@torch.no_grad()
def _set_encoder(sizes: Sizes, largest: int, coordinates: int) -> nn.Module:
    kind = RelationEncoder if sizes.picture_encoder else SetEncoder
    encoder = kind(coordinates, largest, sizes.encoder_width, sizes.condition)
    layers = [layer for layer in encoder.modules() if isinstance(layer, nn.Linear)]
    # The official code's initial weights. Torch's own are smaller, and DSPN's steps go as their square.
    for layer in layers:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    if sizes.scatter_kinks:
        # With no biases, every first ReLU bends at a corner of the unit square, and the encoder starts nearly linear.
        weight = layers[0].weight.mul_(4)
        layers[0].bias.copy_(-(weight * torch.empty_like(weight).uniform_(0.15, 0.85)).sum(1))
    return encoder


class Method(nn.Module, ABC):
    """An encoder and a set decoder."""

    size: SizePredictor | None

    def __init__(self, sizes: Sizes, set_loss: SetLoss) -> None:
        super().__init__()
        self.sizes = sizes
        self.set_loss = set_loss
        kind = sizes.picture_encoder
        self.picture_encoder = PICTURE_ENCODERS[kind](sizes.condition) if kind else None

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

    def __init__(self, sizes: Sizes, set_loss: SetLoss, largest: int, coordinates: int, fixed_start: bool) -> None:
        super().__init__(sizes, set_loss)
        self.decoder = (FixedStartTspn if fixed_start else Tspn)(
            coordinates, sizes.condition, largest, sizes.width, sizes.depth, sizes.heads, sizes.shared, sizes.point_size
        )
        # Its first guesses are near the middle of the unit square, not scattered around a corner.
        last = cast(nn.Linear, self.decoder.to_element[-1])
        nn.init.normal_(last.weight, std=0.1 / sizes.width**0.5)
        nn.init.constant_(last.bias, 0.5)
        self.encoder = self.picture_encoder or _set_encoder(sizes, largest, coordinates)
        self.size = self.decoder.size
        # Not in the paper. New conditions differ far less than the points do, and a short run is spent on that gap.
        self.standardise = nn.BatchNorm1d(sizes.condition, affine=False)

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


class Dspn(Method):
    """Moves a learned set by gradient descent until its encoding is the condition, and learns through those steps.

    Plain DSPN always moves the whole set, and an element has a further coordinate, which is its presence. With `sized`
    it is c-DSPN, which moves only as many elements as the set has.
    """

    def __init__(self, sizes: Sizes, set_loss: SetLoss, largest: int, coordinates: int, sized: bool) -> None:
        super().__init__(sizes, set_loss)
        self.size = SizePredictor(sizes.condition, largest) if sized else None
        self.start = nn.Parameter(F.pad(torch.rand(largest, coordinates), (0, int(not sized)), value=0.5))
        self.set_encoder = _set_encoder(sizes, *self.start.shape)

    def condition(self, examples: Examples) -> Tensor:
        condition: Tensor = (
            self.picture_encoder(examples.pictures) if self.picture_encoder else self.set_encoder(*self._true(examples))
        )
        return condition

    def loss(self, examples: Examples) -> Tensor:
        condition = self.condition(examples)
        true, present = self._true(examples)
        path = self._descend(condition, present)
        # The official code puts the Chamfer loss on every step's set, and the Hungarian on the last alone.
        scored = path if self.sizes.every_step and self.set_loss is chamfer else path[-1:]
        counted = present.repeat(len(scored), 1)
        loss = self.set_loss(torch.cat(scored), counted, true.repeat(len(scored), 1, 1), counted).mean()
        if self.picture_encoder:
            loss = loss + ENCODING_WEIGHT * huber(self.set_encoder(true, present), condition).mean()
        return loss

    def predict(self, condition: Tensor, sizes: Tensor | None = None) -> Prediction:
        if self.size is None:
            if sizes is not None:
                raise InputError("sizes", "DSPN cannot be asked for a size")
            elements = self._descend(condition, condition.new_ones(len(condition), len(self.start)).bool())[-1]
            return Prediction(elements[..., :-1], elements[..., -1])
        present = first(self.size.likeliest(condition) if sizes is None else sizes)
        if present.shape[1] > len(self.start):
            raise InputError("sizes", f"c-DSPN has only {len(self.start)} elements to start from")
        return Prediction(self._descend(condition, present)[-1], present.float())

    def _true(self, examples: Examples) -> tuple[Tensor, Tensor]:
        """Return the true sets and their masks. To plain DSPN, padding is elements too: zeros, with a presence of 0."""
        if self.size:
            return examples.trimmed()
        return torch.cat([examples.elements, examples.present[..., None]], -1), torch.ones_like(examples.present)

    def _descend(self, condition: Tensor, present: Tensor) -> list[Tensor]:
        """Return the starting set and the set after each step, each (batch, length, coordinates)."""
        learning = torch.is_grad_enabled()
        path = [self._clamped(self.start[: present.shape[1]].expand(len(condition), -1, -1))]
        for _ in range(self.sizes.descent_steps):
            elements = path[-1] if learning else path[-1].detach().requires_grad_()
            with torch.enable_grad():
                misfit = huber(self.set_encoder(elements, present), condition).sum() / OFFICIAL_BATCH
                (slope,) = torch.autograd.grad(misfit, elements, create_graph=learning)
            path.append(self._clamped(elements - self.sizes.step_size * slope))
        return path

    def _clamped(self, elements: Tensor) -> Tensor:
        return elements if self.size else torch.cat([elements[..., :-1], elements[..., -1:].clamp(0, 1)], -1)


def build(name: str, sizes: Sizes, like: Examples, set_loss: SetLoss) -> Method:
    """Return the untrained method `name`, for sets of the shape that `like` has."""
    _, largest, coordinates = like.elements.shape
    if name in TSPNS:
        return TspnMethod(sizes, set_loss, largest, coordinates, fixed_start=name == FIXED_START)
    return Dspn(sizes, set_loss, largest, coordinates, sized=name == "c-DSPN")
