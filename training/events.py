"""The events of a training job, besides `Message` and `Progress`."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from slotpaint.events import Event


@dataclass(frozen=True)
class Started(Event):
    """The job has checked its specification and chosen its folders."""

    run_folder: Path
    """The folder of the data, the saved state and the logs."""
    model_folder: Path
    """The folder in which the model appears at the end."""


@dataclass(frozen=True)
class Samples(Event):
    """How the model now redraws some held-out pictures."""

    sheet: Image.Image
    seconds: float
    """The training time so far."""


@dataclass(frozen=True)
class Finished(Event):
    """The job has published its model."""

    model_folder: Path


@dataclass(frozen=True)
class Stopped(Event):
    """The job ended without a model. The same specification resumes from its last save."""

    cause: BaseException
