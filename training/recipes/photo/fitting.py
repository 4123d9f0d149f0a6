"""Train one of the family's networks against the clock."""

import time
from collections.abc import Callable

from torch import Tensor, nn

from slotpaint.model.devices import mixed_precision
from slotpaint.training.learner import Learner, SoapTrainer

PEAK_RATE = 2.5e-3
# However short the time, as a reader with fewer finds no face.
FEWEST_STEPS = 80


class Fitting(SoapTrainer):
    """The networks share no weights, so each has its own saved state and they can be fitted in any order."""

    losses: Callable[[], dict[str, Tensor]]
    """Of a new batch. It is set only if there is training left to do, as preparing the batches takes a while."""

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
