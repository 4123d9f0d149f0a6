"""The SOAP optimisation of a group of networks, and the trainer that is built on it."""

import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from slotpaint.model.devices import mixed_precision
from slotpaint.training.soap import Soap
from slotpaint.training.trainer import Trainer, clip_or_stop

WARM_UP_STEPS = 40


class Learner:
    """Optimises some networks with SOAP, with a warm-up and gradient clipping. Each is a parameter group.

    `options` are for `Soap`.
    """

    def __init__(self, peak_rate: float, *parts: nn.Module, **options: Any) -> None:
        self.peak_rate = peak_rate
        self.steps = 0
        self.parameters = [parameter for part in parts for parameter in part.parameters()]
        self.optimiser = Soap([{"params": list(part.parameters())} for part in parts], **options)
        self.recent: dict[str, float] = {}
        """Running means of the losses."""

    def learn(self, losses: dict[str, Tensor], shares: float | Sequence[float]) -> None:
        """Take one step on the sum of `losses`, at a share of the peak rate: one for all the parts, or one for each."""
        groups = self.optimiser.param_groups
        per_group = shares if isinstance(shares, Sequence) else [shares] * len(groups)
        for group, share in zip(groups, per_group, strict=True):
            group["lr"] = self.peak_rate * max(share, 0) * min(1, (self.steps + 1) / WARM_UP_STEPS)
        self.optimiser.zero_grad()
        torch.autograd.backward(list(losses.values()))
        clip_or_stop(self.parameters, losses)
        self.optimiser.step()
        self.steps += 1
        self.recent = {
            name: 0.98 * self.recent.get(name, loss.item()) + 0.02 * loss.item() for name, loss in losses.items()
        }

    def state(self) -> tuple[int, dict[str, Any]]:
        return self.steps, self.optimiser.state_dict()

    def restore(self, state: tuple[int, dict[str, Any]]) -> None:
        self.steps = state[0]
        self.optimiser.load_state_dict(state[1])


class SoapTrainer(Trainer):
    """A trainer of one or more `Learner`s. A family needs to supply only `step`."""

    learners: Sequence[Learner]

    @abstractmethod
    def step(self, progress: float, until: float) -> None:
        """Learn from at least one batch. `progress` runs from 0 to 1, and the round ends at the time `until`."""

    def advance(self, progress: float, until: float) -> dict[str, float]:
        self.step(progress, until)
        while time.monotonic() < until:
            self.step(progress, until)
        return {name: loss for learner in self.learners for name, loss in learner.recent.items()}

    def state(self) -> dict[str, Any]:
        # These two keys are part of the stored format.
        states = [learner.state() for learner in self.learners]
        return {"lanes": states} if len(states) > 1 else {"learner": states[0]}

    def restore(self, state: dict[str, Any]) -> None:
        for learner, stored in zip(self.learners, state.get("lanes") or [state["learner"]], strict=True):
            learner.restore(stored)
        # A resumed run must not see the same batches again.
        torch.manual_seed(sum(learner.steps for learner in self.learners))

    def work_done(self) -> str:
        return f"{self.learners[0].steps:,} steps"


class NetworkTrainer(SoapTrainer):
    """Trains one network, which has a saved state of its own. It takes `fewest_steps` however short the time is."""

    losses: Callable[[], dict[str, Tensor]]
    """Returns the losses of a new batch. It need not be set unless training is left to do."""

    def __init__(self, network: nn.Module, peak_rate: float, fewest_steps: int = 1) -> None:
        self.model = network
        self.learners = [Learner(peak_rate, network)]
        self._fewest_steps = fewest_steps

    def step(self, progress: float, until: float) -> None:
        [learner] = self.learners
        self.model.train()
        for _ in range(max(self._fewest_steps - learner.steps, 1)):
            with mixed_precision(learner.parameters[0].device):
                losses = self.losses()
            learner.learn(losses, min(1.6 * (1 - progress), 1))
        self.model.eval()
