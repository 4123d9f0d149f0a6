"""The models that can be used, each loaded on first use."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image

from slotpaint.editing.cutouts.studio import CutoutStudio
from slotpaint.editing.drawn.studio import DrawnStudio
from slotpaint.editing.photo.studio import PhotoStudio
from slotpaint.editing.recipes import Recipe, read_recipe
from slotpaint.editing.results import Result
from slotpaint.editing.studio import Studio
from slotpaint.editing.work import Work
from slotpaint.errors import InputError, NotReady
from slotpaint.folders import CARD, SAMPLES, model_folder, model_folders, stored_name
from slotpaint.imaging.framing import Bounds, Point
from slotpaint.imaging.inputs import with_frame
from slotpaint.library.rebuilt import rebuilt_folder
from slotpaint.model.checkpoint import SETTINGS, WEIGHTS, Checkpoint, read_checkpoint
from slotpaint.model.completion import completer
from slotpaint.model.cutouts import CutsOut
from slotpaint.model.decoding.batch import decode
from slotpaint.model.devices import shared_device
from slotpaint.model.interface import Decoder, Movable
from slotpaint.model.portraits import KeepsPixels

logger = logging.getLogger(__name__)

SMALL_MODEL_BYTES = 16 * 2**20
OTHER_WEIGHTS = "The model has changed since this picture was saved, so its slots were read afresh from the picture."


Ability = Literal[
    "complete", "move", "compare", "keep_pixels", "heads", "suggest", "download", "outline", "transform", "frame"
]


def _abilities(folder: Path, checkpoint: Checkpoint) -> list[Ability]:
    if checkpoint.can(KeepsPixels):
        of_parts: list[Ability] = ["complete", "keep_pixels", "suggest", "download"]
        return [*of_parts, "heads"] if checkpoint.settings.of_heads else of_parts
    if checkpoint.can(CutsOut):
        return ["complete", "move", "keep_pixels", "download", "outline", "transform"]
    has: dict[Ability, bool] = {
        "complete": (folder / completer.FILE).exists(),
        "move": checkpoint.can(Movable),
        "compare": True,
        "frame": True,
    }
    return [ability for ability in has if has[ability]]


def _stamp(file: Path) -> tuple[int, int, int] | None:
    """Return what changes when a file is replaced, even twice within one tick of the file system's clock."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


@dataclass(frozen=True)
class Listing:
    """What is known about a model without loading its weights."""

    name: str
    checkpoint: Checkpoint
    card: str
    samples: list[Path]
    abilities: list[Ability]


class Catalogue:
    """Finds and loads models. It scans their folders on every call, so a newly trained model needs no restart."""

    def __init__(
        self, data_dir: Path, device: str = "auto", decoder: Decoder = decode, patience: float | None = None
    ) -> None:
        """`patience` is how many seconds a call waits for a download. With None, it waits until the download ends."""
        self.data_dir = data_dir
        self.device = shared_device(device)
        self.work = Work(data_dir)
        self._decoder = decoder
        self._patience = patience
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._loaded: dict[str, tuple[object, Studio]] = {}

    def listing(self, name: str) -> Listing:
        folder = model_folder(self.data_dir, name)
        card = (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).is_file() else ""
        samples = sorted((folder / SAMPLES).glob("*.png"))
        checkpoint = read_checkpoint(folder)
        return Listing(name, checkpoint, card, samples, _abilities(folder, checkpoint))

    def listings(self) -> list[Listing]:
        """List every model. A damaged one is logged and left out."""
        listings = []
        for name in model_folders(self.data_dir):
            try:
                listings.append(self.listing(name))
            except InputError as error:
                logger.warning("%s", error)
        return listings

    def studio(self, name: str) -> Studio:
        """Return a model's studio, which is loaded again whenever its settings, library or completer change."""
        folder = model_folder(self.data_dir, name)
        checkpoint = read_checkpoint(folder)
        rebuilt = rebuilt_folder(self.data_dir, stored_name(folder))
        # A run that trains nothing gives the same weights a larger library when it resumes.
        files = [*folder.glob("*library.npz"), *rebuilt.glob("*library.npz"), folder / completer.FILE]
        state = (checkpoint, {file: _stamp(file) for file in [*files, folder / SETTINGS]})
        with self._locks[name]:
            if name not in self._loaded or self._loaded[name][0] != state:
                self._loaded[name] = state, self._load(name, folder, checkpoint)
            return self._loaded[name][1]

    def forget(self, name: str) -> None:
        """Free the memory of a model that has been renamed or deleted."""
        with self._locks[name]:
            self._loaded.pop(name, None)

    def check(self, folder: Path) -> None:
        """Load a model that is not listed yet, only to raise an `InputError` if it is damaged."""
        self._load(folder.name, folder, read_checkpoint(folder))

    def _load(self, name: str, folder: Path, checkpoint: Checkpoint) -> Studio:
        if checkpoint.can(KeepsPixels):
            return PhotoStudio(name, folder, self.work, self.device, self._decoder, self._patience)
        if checkpoint.can(CutsOut):
            return CutoutStudio(name, folder, self.work, self.device, self._decoder, self._patience)
        return DrawnStudio(name, folder, self.work, self.device, self._decoder, self._small_drawn_studios)

    def _small_drawn_studios(self) -> Iterator[DrawnStudio]:
        """Yield the drawn models that are small enough to load merely to see whether they fit a picture."""
        for name, folder in model_folders(self.data_dir).items():
            with suppress(InputError, OSError):
                if "frame" in self.listing(name).abilities and (folder / WEIGHTS).stat().st_size < SMALL_MODEL_BYTES:
                    yield self.drawn_studio(name, "suggested")

    def drawn_studio(self, name: str, purpose: str) -> DrawnStudio:
        """Return the studio of a drawing model, or refuse with a message that ends "it cannot be `purpose`"."""
        if not isinstance(studio := self.studio(name), DrawnStudio):
            raise InputError("model", f"the slots of {name!r} keep their pixels, so it cannot be {purpose}")
        return studio

    def _maker_of(self, recipe: Recipe, preferred: str) -> str:
        """Return the name of a recipe's model, which may have been renamed since, or imported under another name."""
        if recipe.model in model_folders(self.data_dir):
            return recipe.model
        same = [listing.name for listing in self.listings() if listing.checkpoint.fingerprint == recipe.fingerprint]
        return preferred if preferred in same else next(iter(same), recipe.model)

    def open(
        self, picture: Image.Image, model: str, at: Point | None = None, frame: Bounds | None = None
    ) -> tuple[Result, bool]:
        """Open a picture with its recipe's model, or else with `model`. Also return whether its slots were restored.

        If the recipe cannot be used, the picture is still opened, with a warning.
        """
        framed = with_frame(picture, frame)
        try:
            if recipe := read_recipe(picture):
                result = self.studio(self._maker_of(recipe, model)).open(framed, recipe, at=at)
                if not (restored := result.fingerprint == recipe.fingerprint):
                    result.warnings.append(OTHER_WEIGHTS)
                return result, restored and (result.frame is None or recipe.fits(frame))
            problems = []
        except NotReady:
            raise
        except InputError as error:
            problems = [f"The picture's recipe could not be used ({error}), so its slots were read afresh."]
        result = self.studio(model).open(framed, at=at)
        result.warnings.extend(problems)
        return result, False
