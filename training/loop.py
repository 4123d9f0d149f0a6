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
from tqdm import tqdm

from slotpaint.errors import InputError
from slotpaint.model.slate import Slate
from slotpaint.saving import whole_file
from slotpaint.training.team import ALONE, Team

ROUND_SECONDS = 3.0
SAVE_SECONDS = 60.0
LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"


def clip_or_stop(parameters: list[nn.Parameter], losses: dict[str, Tensor], limit: float = 1.0) -> None:
    if not nn.utils.clip_grad_norm_(parameters, limit).isfinite():
        shown = ", ".join(f"{name} {loss.item():.3g}" for name, loss in losses.items())
        raise InputError("training", f"the loss diverged ({shown}); the same command resumes from the last save")


class Trainer(ABC):
    """A model, its optimisers and the time spent on them."""

    model: Slate
    team: Team = ALONE
    seconds = 0.0

    @abstractmethod
    def advance(self, progress: float, until: float) -> dict[str, float]:
        """Take steps until about that time, and at least one. The result is the recent losses."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that resuming needs, besides the weights and the time."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None: ...

    @abstractmethod
    def work_done(self) -> str:
        """For the model card."""

    def finish(self) -> None:  # noqa: B027
        """Make the model ready to be published."""

    def resume(self, file: Path) -> None:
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

    def run(
        self, total: float, file: Path, on_round: Callable[[dict[str, float]], None], on_save: Callable[[], None]
    ) -> None:
        """Train until `total` seconds have been spent, counting earlier runs. Only the leader saves and reports."""
        zero, next_save = time.monotonic() - self.seconds, self.seconds + min(SAVE_SECONDS, total / 4)
        shown = min(self.seconds, total)
        with tqdm(None, "Training", total, initial=shown, bar_format=LAYOUT, disable=not self.team.leads) as bar:
            while self.seconds < total:
                losses = self.advance(self.seconds / total, time.monotonic() + min(ROUND_SECONDS, total / 50))
                self.seconds = self.team.from_leader(time.monotonic() - zero)
                if not self.team.leads:
                    continue
                on_round(losses)
                bar.set_postfix({name: f"{loss:.3f}" for name, loss in losses.items()}, False)
                bar.update(min(self.seconds, total) - bar.n)
                if self.seconds >= min(next_save, total):
                    self.save(file)
                    if self.seconds < total:
                        on_save()
                    # Drawing samples can be slow, and must stay a small share of the time.
                    next_save = self.seconds + max(SAVE_SECONDS, 20 * (time.monotonic() - zero - self.seconds))
