"""What every family's recipe has: a specification, a run folder that it alone writes to, and a model folder."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import nullcontext
from functools import cached_property
from itertools import islice
from pathlib import Path

import torch
from PIL import Image

from slotpaint.errors import InputError
from slotpaint.events import Started, emit
from slotpaint.folders import CARD, SAMPLES, data_folder
from slotpaint.model.devices import fast_cpu, pick_device
from slotpaint.model.portraits import Pixels
from slotpaint.training.distributed import SINGLE_PROCESS, is_distributed, process_group
from slotpaint.training.names import run_name, sole_writer
from slotpaint.training.spec import TrainingSpec

SAMPLE_COUNT = 6


class Recipe(ABC):
    """How one family is trained. A `Family` names its recipe."""

    distributed = False
    """Whether several processes of torchrun can train it together."""
    takes_masks = True
    run_folder: Path
    model_folder: Path

    def __init__(self, spec: TrainingSpec) -> None:
        if is_distributed() and not self.distributed:
            cause = f"the {spec.preset} model trains in one process; torchrun is for the paper's presets"
            raise InputError("preset", cause)
        self.spec = spec
        self.device = pick_device(spec.device)
        self.threads = spec.threads or torch.get_num_threads()
        self.processes = SINGLE_PROCESS

    def suits_source(self) -> bool:
        """Return whether this recipe suits the source. It decides among families that share a preset."""
        return True

    @abstractmethod
    def check(self) -> str:
        """Refuse a specification that cannot work, before anything is written. Return the source's name."""

    @abstractmethod
    def train(self) -> None:
        """Train or resume in `run_folder`, and publish the model in `model_folder`."""

    def run(self) -> Path:
        """Check the specification, lock the run's folder, train, and return the model's folder."""
        if self.spec.mask_folder and not self.takes_masks:
            raise InputError("masks", f"the {self.spec.preset} preset takes no masks")
        home = data_folder(self.spec.data_dir)
        name = run_name(self.spec.name, self.check(), home)
        self.run_folder = home / "runs" / name
        self.model_folder = home / "models" / name
        with (
            fast_cpu(self.threads),
            process_group(self.device) as self.processes,
            sole_writer(self.run_folder) if self.processes.is_main else nullcontext(),
        ):
            emit(Started(self.run_folder, self.model_folder))
            self.train()
        return self.model_folder

    def hardware(self) -> str:
        """Describe the processors that train, for the model card."""
        threads = f"{self.threads} {self.device.type.upper()} thread{'s' * (self.threads > 1)}"
        per_process = torch.cuda.get_device_name() if self.device.type == "cuda" else threads
        return per_process if self.processes.size == 1 else f"{self.processes.size} processes, each with {per_process}"


class FolderRecipe(Recipe):
    """The recipe of a model whose slots keep their pixels. It reads a folder's files as they are."""

    @cached_property
    def folder(self) -> Path:
        if not (folder := Path(self.spec.source).expanduser().resolve()).is_dir():
            raise InputError("source", f"{folder} is not a folder, and the {self.spec.preset} preset needs one")
        return folder

    def write_card(self, draft: Path, template: str, **facts: object) -> None:
        """Write the model's card, from a template that may also name the `command` and the `hardware`."""
        card = template.format(command=self.spec.command(), hardware=self.hardware(), **facts)
        (draft / CARD).write_text(card, "utf-8", "backslashreplace")


def write_samples(draft: Path, pictures: Iterable[Pixels]) -> None:
    """Save the first few pictures in a model's folder, for the editor to open with."""
    (draft / SAMPLES).mkdir()
    for number, picture in enumerate(islice(pictures, SAMPLE_COUNT), 1):
        Image.fromarray(picture).save(draft / SAMPLES / f"{number}.png", compress_level=1)
