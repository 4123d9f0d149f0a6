"""The baselines: the Deep Set Prediction Network (Zhang, Hare and Prügel-Bennett, 2019), and c-DSPN."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.errors import InputError
from slotpaint.model.completion.tspn import SizePredictor, first
from slotpaint.training.experiments.methods import Examples, Method, Prediction, SetLoss
from slotpaint.training.experiments.set_losses import chamfer, huber

# The official code averages its inner loss over a batch of 32, so its step size means nothing without that number.
# Dividing by it here keeps its scale, and keeps a set's prediction free of the size of its batch.
OFFICIAL_BATCH = 32
ENCODING_WEIGHT = 0.1


@dataclass(frozen=True)
class Descent:
    """The settings of DSPN's inner gradient descent. With `every_step`, each step's set gets the Chamfer loss."""

    steps: int
    step_size: float
    every_step: bool


class Dspn(Method):
    """Moves a learned set by gradient descent until its encoding is the condition, and learns through those steps.

    Plain DSPN always moves the whole set, and an element's last coordinate is its presence, so `set_encoder` takes one
    coordinate more than `start` has. Given `size`, it is c-DSPN, which moves only as many elements as the set has.
    """

    def __init__(
        self,
        set_encoder: nn.Module,
        start: Tensor,
        descent: Descent,
        set_loss: SetLoss,
        size: SizePredictor | None = None,
        picture_encoder: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.set_encoder = set_encoder
        self.picture_encoder = picture_encoder
        self.size = size
        self.descent = descent
        self.set_loss = set_loss
        self.start = nn.Parameter(start if size else F.pad(start, (0, 1), value=0.5))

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
        scored = path if self.descent.every_step and self.set_loss is chamfer else path[-1:]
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
        for _ in range(self.descent.steps):
            elements = path[-1] if learning else path[-1].detach().requires_grad_()
            with torch.enable_grad():
                misfit = huber(self.set_encoder(elements, present), condition).sum() / OFFICIAL_BATCH
                (slope,) = torch.autograd.grad(misfit, elements, create_graph=learning)
            path.append(self._clamped(elements - self.descent.step_size * slope))
        return path

    def _clamped(self, elements: Tensor) -> Tensor:
        return elements if self.size else torch.cat([elements[..., :-1], elements[..., -1:].clamp(0, 1)], -1)
