"""How the paper's model is trained."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.model.families.paper.settings import PRESETS, SMALL, PaperSettings
from slotpaint.training.spec import with_changes
from slotpaint.validation import STRICT


@dataclass(frozen=True, config=STRICT)
class Schedule:
    """The hyperparameters of training. The defaults are the paper's."""

    rate: PositiveFloat = 3e-4
    """The peak learning rate of all but the dVAE."""
    dvae_rate: PositiveFloat = 3e-4
    warm_up_steps: PositiveInt = 30_000
    tau_start: PositiveFloat = 1.0
    tau_end: PositiveFloat = 0.1
    tau_steps: PositiveInt = 30_000
    batch: PositiveInt = 50
    """The batch size, summed over all processes."""
    micro_batch: NonNegativeInt = 0
    """A process accumulates gradients over pieces of this size. 0 is its whole share on CUDA, and else 2."""
    patience: PositiveInt = 8
    """The rate halves after this many epochs with no better validation loss. The official code waits 4."""
    clip: PositiveFloat = 1.0

    def tau(self, step: int) -> float:
        """Return the Gumbel-softmax temperature at a step. It falls along a cosine."""
        fall = (1 + math.cos(math.pi * min(1, step / self.tau_steps))) / 2
        return self.tau_end + (self.tau_start - self.tau_end) * fall


@dataclass(frozen=True, config=STRICT)
class Stages:
    """What can be changed in the small preset's schedule, which follows the clock. The defaults suit rooms."""

    encoder_steps: PositiveInt = 1200
    """The steps after which slot attention is frozen. On rooms, more only speckle its masks."""
    position_scale: PositiveFloat = 0.3
    """The size that position embeddings start at. Small ones make slots attend by what a token shows."""
    settled_start: bool = True
    """Whether the finished model's slots start from k-means centres. They mislead an encoder that trained long."""


def _usual(column: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return {**column, "output_size": changes.get("image_size", column["image_size"]), "forced_misfit": False}


def paper_plan(preset: str, changes: Mapping[str, Any]) -> tuple[PaperSettings, Schedule]:
    """Return a preset's settings and schedule, with the user's changes to either."""
    usual = _usual(PRESETS[preset], changes)
    return with_changes(PaperSettings, usual, changes, Schedule), with_changes(Schedule, usual, changes, PaperSettings)


def small_settings(changes: Mapping[str, Any]) -> PaperSettings:
    """Return the small preset's settings, with the user's changes."""
    return with_changes(PaperSettings, _usual(SMALL, changes), changes, Stages)
