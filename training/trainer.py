"""Train against the clock, and save often enough that a kill loses little."""

import io
import pickle
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from slotpaint.errors import Cancelled, InputError
from slotpaint.events import Meter
from slotpaint.saving import whole_file
from slotpaint.training.distributed import SINGLE_PROCESS, ProcessGroup

ROUND_SECONDS = 3.0
SAVE_SECONDS = 60.0
TRAINING = "Training"
"""The name under which a run that trains one model reports its progress."""


def clip_or_stop(parameters: list[nn.Parameter], losses: dict[str, Tensor], limit: float = 1.0) -> None:
    """Clip the gradients' norm to `limit`, or stop training if it is not finite."""
    if not nn.utils.clip_grad_norm_(parameters, limit).isfinite():
        shown = ", ".join(f"{name} {loss.item():.3g}" for name, loss in losses.items())
        raise InputError("training", f"the loss diverged ({shown}); the same command resumes from the last save")


class Trainer(ABC):
    """A model, its optimisers and the time spent on them."""

    model: Any
    processes: ProcessGroup = SINGLE_PROCESS
    seconds = 0.0

    @abstractmethod
    def advance(self, progress: float, until: float) -> dict[str, float]:
        """Take steps until about the time `until`, and at least one. Return the recent losses."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return all that resuming needs, besides the weights and the time."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """Load what `state` returned."""

    @abstractmethod
    def work_done(self) -> str:
        """Describe the steps taken, for the model card."""

    def finish(self) -> None:  # noqa: B027
        """Make the model ready to be published."""

    def resume(self, file: Path) -> None:
        """Load the weights, the time spent and the optimisers from `file`, if it exists."""
        if file.exists():
            try:
                state = torch.load(file, "cpu", weights_only=True)
            except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
                raise InputError("name", f"{file} is damaged; delete it to train from the start") from error
            self.model.load_state_dict(state["model"])
            self.seconds = state["seconds"]
            self.restore(state)

    def save(self, file: Path) -> None:
        buffer = io.BytesIO()
        # Through memory, as torch reports a full disk only as an "unexpected pos".
        torch.save({"model": self.model.state_dict(), "seconds": self.seconds} | self.state(), buffer)
        with whole_file(file) as stored:
            stored.write(buffer.getbuffer())

    def run(self, total: float, file: Path, stage: str = TRAINING, on_save: Callable[[], None] = lambda: None) -> None:
        """Train until `total` seconds have been spent, counting earlier runs. Only the main process saves."""
        zero = time.monotonic() - self.seconds
        next_save = self.seconds + min(SAVE_SECONDS, total / 4)
        with Meter(stage, total, "s", min(self.seconds, total)) as meter:
            while self.seconds < total:
                losses = self.advance(self.seconds / total, time.monotonic() + min(ROUND_SECONDS, total / 50))
                self.seconds = self.processes.broadcast(time.monotonic() - zero)
                if not self.processes.is_main:
                    continue
                try:
                    meter.update(done=min(self.seconds, total), losses=losses)
                except Cancelled:
                    self.save(file)
                    raise
                if self.seconds >= min(next_save, total):
                    self.save(file)
                    if self.seconds < total:
                        on_save()
                    # Drawing samples can be slow, and must stay a small share of the time.
                    next_save = self.seconds + max(SAVE_SECONDS, 20 * (time.monotonic() - zero - self.seconds))
