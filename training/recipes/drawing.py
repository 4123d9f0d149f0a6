"""The steps that train a drawing model: read the pictures, train against the clock, and publish."""

import math
import shutil
import time
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Generic, TypeVar, cast

import torch

from slotpaint.errors import InputError
from slotpaint.events import Samples, emit, say
from slotpaint.model.settings import Settings
from slotpaint.training.card import Design, Training
from slotpaint.training.data.dataset import HELD_OUT, Dataset, write_dataset
from slotpaint.training.data.sources import Source, Wanted
from slotpaint.training.find_source import find_source
from slotpaint.training.names import name_taken
from slotpaint.training.publish import publish
from slotpaint.training.recipes.base import Recipe
from slotpaint.training.record import RECORD, Prepared, RunPlan, check_same_plan, read_record, write_record
from slotpaint.training.report import sample_sheet
from slotpaint.training.trainer import Trainer

Sizes = TypeVar("Sizes", bound=Settings)
READING_SHARE = 0.15
# The end of a run is kept for its scores, its library and its completer, and to make up for starting and saving.
FINISHING_SHARE = 0.2
LEAST_FINISHING_SECONDS = 90
MOST_FINISHING_SECONDS = 900


class DrawingRecipe(Recipe, Generic[Sizes]):
    """The recipe of a drawing model. A family supplies its settings, its trainer, and the words for its card."""

    @abstractmethod
    def settings(self) -> Sizes:
        """Return the settings for `source`, with the user's changes."""

    def prepare(self, settings: Sizes, data: Dataset) -> Sizes:
        """Do whatever must be done once before training, and return the settings that the data calls for."""
        return settings

    @abstractmethod
    def trainer(self, settings: Sizes, data: Dataset) -> Trainer:
        """Return a trainer of a new model on `device`."""

    @abstractmethod
    def design(self, settings: Sizes, data: Dataset) -> Design:
        """Return what the model card says about this family."""

    @cached_property
    def source(self) -> Source:
        return find_source(self.spec.source, self.takes_masks if self.spec.masks is True else self.spec.masks)

    def check(self) -> str:
        self.settings()
        return self.source.name

    def check_slot_count(self, parts: Sequence[str]) -> None:
        """Refuse a number of slots other than the number of labelled parts, if there are any."""
        if parts and self.spec.changes.get("slots", len(parts)) != len(parts):
            raise InputError("slots", f"with masks there is one slot for each of their {len(parts)} parts")

    def _resume(self, plan: RunPlan) -> Prepared:
        """Return what an earlier run prepared. Refuse if its plan differs, or if another model has taken the name."""
        begun, prepared = read_record(self.run_folder)
        check_same_plan(self.run_folder, vars(begun), vars(plan))
        # A model that this run published holds the same list. Any other was put there since.
        ours = self.run_folder / HELD_OUT
        theirs = self.model_folder / HELD_OUT
        if self.model_folder.exists() and not (theirs.exists() and theirs.read_bytes() == ours.read_bytes()):
            raise name_taken(self.model_folder)
        return prepared

    def _read_pictures(self) -> Prepared:
        """Read the pictures and prepare the run, unless that has been done.

        Reading a number of pictures that the user chose costs none of the minutes. Preparing them always does, so that
        two families with equal minutes have had equal time.
        """
        spec = self.spec
        source = self.source
        run = self.run_folder
        masks = str(spec.mask_folder) if spec.mask_folder else bool(source.parts)
        plan = RunPlan(source.identity, masks, spec.pictures, spec.preset, spec.changes)
        if (run / RECORD).exists():
            return self._resume(plan)
        if self.model_folder.exists():
            raise name_taken(self.model_folder)
        start = time.monotonic()
        settings = self.settings()
        until = math.inf if spec.pictures else start + READING_SHARE * 60 * spec.minutes
        wanted = Wanted(settings.output_size, spec.pictures or source.default_count(spec.minutes), run, until)
        shutil.rmtree(run / "data", ignore_errors=True)
        data = write_dataset(run / "data", source.examples(wanted), settings.sides, source.parts, source.group_size)
        data.write_held_out(run)
        start = time.monotonic() if spec.pictures else start
        prepared = Prepared(self.prepare(settings, data), time.monotonic() - start)
        write_record(run, plan, prepared)
        return prepared

    def train(self) -> None:
        prepared = self.processes.broadcast(self._read_pictures() if self.processes.is_main else None)
        assert prepared is not None
        settings = cast(Sizes, prepared.settings)
        data = Dataset(self.run_folder / "data")
        torch.manual_seed(0)
        trainer = self.trainer(settings, data)
        state = self.run_folder / "state.pt"
        trainer.resume(state)

        def draw_samples() -> None:
            emit(Samples(sample_sheet(trainer.model, data), trainer.seconds))

        total = 60 * self.spec.minutes
        finishing = min(FINISHING_SHARE * total, max(LEAST_FINISHING_SECONDS, total / 40), MOST_FINISHING_SECONDS)
        say(f"Watch {self.run_folder / 'samples.png'}, or: tensorboard --logdir {self.run_folder / 'logs'}")
        # However long preparing took, there is a step to take.
        trainer.run(max(total - prepared.seconds - finishing, 0.1), state, on_save=draw_samples)
        if self.processes.is_main:
            draw_samples()
            say("Building the library.")
            trainer.finish()
            origin = Training(self.spec.command(), self.hardware(), trainer.work_done())
            design = self.design(settings, data)
            publish(self.model_folder, trainer.model, self.source, data, design, origin, 0.6 * finishing)
