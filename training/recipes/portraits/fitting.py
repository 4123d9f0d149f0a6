"""Train one of the family's networks against the clock."""

import time
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

from slotpaint.model.devices import mixed_precision
from slotpaint.training.learner import Learner, SoapTrainer

PEAK_RATE = 2.5e-3
BATCH = 12
# These are taken however short the time is, as a reader with fewer finds no face.
FEWEST_STEPS = 80


def collate(examples: Iterable[Sequence[Tensor]], device: torch.device) -> list[Tensor]:
    """Stack each field of some examples into a batch on `device`."""
    return [torch.stack(field).to(device) for field in zip(*examples, strict=True)]


class Fitting(SoapTrainer):
    """Trains one network. The networks share no weights, so each has its own saved state, and any order works."""

    losses: Callable[[], dict[str, Tensor]]
    """Returns the losses of a new batch. It is set only if training is left to do, as preparing batches is slow."""

    def __init__(self, network: nn.Module) -> None:
        self.model = network
        self._learner = Learner(PEAK_RATE, network)
        self.learners = [self._learner]

    def step(self, progress: float, until: float) -> None:
        self.model.train()
        while True:
            with mixed_precision(next(self.model.parameters()).device):
                losses = self.losses()
            self._learner.learn(losses, min(1.6 * (1 - progress), 1))
            if time.monotonic() >= until and self._learner.steps >= FEWEST_STEPS:
                self.model.eval()
                return

    def work_done(self) -> str:
        return f"{self._learner.steps:,} steps in {self.seconds / 60:.0f} minutes"
