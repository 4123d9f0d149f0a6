"""Training as a job: a `TrainingSpec` goes in, events come out, and another thread can cancel it."""

import os
import pkgutil
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

from torch.utils.tensorboard import SummaryWriter

from slotpaint.errors import Cancelled, InputError
from slotpaint.events import Event, Finished, Listener, Progress, Samples, Started, Stopped, listening, terminal
from slotpaint.imaging.pictures import png_bytes, to_tensor
from slotpaint.model.families import families
from slotpaint.saving import whole_file
from slotpaint.training.distributed import is_main_process
from slotpaint.training.recipes.base import Recipe
from slotpaint.training.spec import DEFAULT_PRESET, TrainingSpec
from slotpaint.training.trainer import TRAINING


class RunLog:
    """Writes `samples.png`, and TensorBoard logs whose steps are seconds of training."""

    def __init__(self) -> None:
        self._folder = Path()
        self._writers: dict[str, SummaryWriter] = {}
        self._resumed_at: dict[str, float] = {}

    def _writer(self, stage: str) -> SummaryWriter:
        if stage not in self._writers:
            folder = self._folder / "logs" / ("" if stage == TRAINING else stage)
            # A run that was killed may have logged past its last save.
            self._writers[stage] = SummaryWriter(
                folder, purge_step=int(self._resumed_at.get(stage, 0)) + 1, flush_secs=20
            )
        return self._writers[stage]

    def __call__(self, event: Event) -> None:
        match event:
            case Started():
                self._folder = event.run_folder
            case Progress(final=False):
                self._resumed_at.setdefault(event.stage, event.done)
                for name, loss in event.losses.items():
                    self._writer(event.stage).add_scalar(f"loss/{name}", loss, int(event.done))
            case Samples():
                with whole_file(self._folder / "samples.png") as file:
                    file.write(png_bytes(event.sheet))
                self._writer(TRAINING).add_image("samples", to_tensor(event.sheet), int(event.seconds))
            case Finished() | Stopped():
                while self._writers:
                    self._writers.popitem()[1].close()


def recipe_for(spec: TrainingSpec) -> Recipe:
    """Return the recipe of the first family that has the preset and suits the source."""
    for family in families().values():
        if family.recipe and spec.preset in family.presets:
            recipe = cast(type[Recipe], pkgutil.resolve_name(family.recipe))(spec)
            if recipe.suits_source():
                return recipe
    presets = dict.fromkeys(preset for family in families().values() for preset in family.presets)
    raise InputError("preset", f"there is no {spec.preset!r}; choose from {', '.join(presets)}")


class TrainingJob:
    """One run of training. Each listener is called with each event, on the thread that calls `run`."""

    def __init__(self, spec: TrainingSpec, listeners: Sequence[Listener] = ()) -> None:
        self.spec = spec
        # Under torchrun, only the main process reports.
        self._listeners: list[Listener] = [RunLog(), *listeners] if is_main_process() else []
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        """Make `run` save its training state and raise `Cancelled`, at its next event."""
        self._cancelled.set()

    def _notify(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)

    def _notify_or_stop(self, event: Event) -> None:
        if self._cancelled.is_set() and not (isinstance(event, Progress) and event.final):
            raise Cancelled
        self._notify(event)

    def run(self) -> Path:
        """Train, build the library, and return the model's folder."""
        try:
            with listening(self._notify_or_stop):
                folder = recipe_for(self.spec).run()
        except BaseException as cause:
            self._notify(Stopped(cause))
            raise
        self._notify(Finished(folder))
        return folder


def train(
    source: str | os.PathLike[str],
    *,
    name: str | None = None,
    minutes: float = 15,
    preset: str = DEFAULT_PRESET,
    slots: int | None = None,
    masks: str | os.PathLike[str] | bool = True,
    pictures: int | None = None,
    settings: Mapping[str, bool | int | float | str] | None = None,
    threads: int | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> Path:
    """Train a model with progress in the terminal, and return its folder. The arguments are `TrainingSpec`'s."""
    return TrainingJob(TrainingSpec(**locals()), [terminal]).run()
