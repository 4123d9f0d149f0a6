"""The models that can be used, each loaded on first use."""

import logging
import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from slotpaint.editing.drawing import Decoder
from slotpaint.editing.library_file import FILE
from slotpaint.editing.library_rebuilt import rebuilt_folder
from slotpaint.editing.recipes import read_recipe
from slotpaint.editing.results import Result
from slotpaint.editing.studio import Studio
from slotpaint.editing.work import Work
from slotpaint.errors import InputError
from slotpaint.folders import CARD, SAMPLES, model_folder, model_folders
from slotpaint.model import completer
from slotpaint.model.checkpoint import Checkpoint, pick_device, read_checkpoint
from slotpaint.model.decoding import decode

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listing:
    name: str
    checkpoint: Checkpoint
    card: str
    samples: list[Path]
    completes: bool


class Catalogue:
    """It looks at the folders on every call, so a model that has just been trained needs no restart."""

    def __init__(self, data_dir: Path, device: str = "auto", decoder: Decoder = decode) -> None:
        self.data_dir, self.device, self.work = data_dir, pick_device(device), Work(data_dir)
        self._decoder = decoder
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._loaded: dict[str, tuple[object, Studio]] = {}

    def listing(self, name: str) -> Listing:
        folder = model_folder(self.data_dir, name)
        card = (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).is_file() else ""
        samples = sorted((folder / SAMPLES).glob("*.png"))
        return Listing(name, read_checkpoint(folder), card, samples, (folder / completer.FILE).exists())

    def listings(self) -> list[Listing]:
        """A damaged model is logged and left out."""
        found = []
        for name in model_folders(self.data_dir):
            try:
                found.append(self.listing(name))
            except InputError as error:
                logger.warning("%s", error)
        return found

    def studio(self, name: str) -> Studio:
        folder = model_folder(self.data_dir, name)
        refitted = (rebuilt_folder(self.data_dir, name) / FILE, folder / completer.FILE)
        edition = (read_checkpoint(folder), [file.exists() and file.stat().st_mtime_ns for file in refitted])
        with self._locks[name]:
            if name not in self._loaded or self._loaded[name][0] != edition:
                self._loaded[name] = edition, Studio(folder, self.work, self.device, self._decoder)
            return self._loaded[name][1]

    def open(self, picture: Image.Image, model: str) -> tuple[Result, bool]:
        """Open a picture with its recipe's model, else with `model`. Also says whether a recipe was used.

        A recipe that cannot be used costs a warning, and never the picture.
        """
        try:
            if recipe := read_recipe(picture):
                return self.studio(recipe.model).open(picture, recipe), True
            problems = []
        except InputError as error:
            problems = [f"The picture's recipe could not be used ({error}), so its slots were read afresh."]
        result = self.studio(model).open(picture)
        result.warnings.extend(problems)
        return result, False
