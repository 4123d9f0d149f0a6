"""The models that can be used, each loaded on first use."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image

from slotpaint.coordinates import Bounds, Point
from slotpaint.editing.damage import LIBRARIES, Stamp, damage_of, stamp
from slotpaint.editing.drawn.finding import searched_copy
from slotpaint.editing.drawn.studio import DrawnStudio, best_fitting
from slotpaint.editing.layers.objects.family import ObjectFamily
from slotpaint.editing.layers.parts.family import PartFamily
from slotpaint.editing.layers.studio import LayerStudio
from slotpaint.editing.loaded import Loaded, footprint
from slotpaint.editing.recipes import Recipe, read_recipe
from slotpaint.editing.results import Result
from slotpaint.editing.studio import Studio
from slotpaint.editing.work import Work
from slotpaint.errors import InputError, NotReady, Unavailable
from slotpaint.folders import (
    CARD,
    PHOTOS,
    PORTRAITS,
    SHIPPED,
    find_model,
    listed_name,
    model_folder,
    model_folders,
    samples_in,
    stored_name,
)
from slotpaint.identity import ID_LENGTH, model_id, shipped_id
from slotpaint.imaging.inputs import with_frame
from slotpaint.imaging.pictures import digest
from slotpaint.library.rebuilt import rebuilt_folder
from slotpaint.memory import need
from slotpaint.model.checkpoint import SETTINGS, WEIGHTS, Checkpoint, read_checkpoint
from slotpaint.model.completion import completer
from slotpaint.model.cutouts import CutsOut
from slotpaint.model.decoding.batch import decode
from slotpaint.model.devices import shared_device
from slotpaint.model.interface import Decoder, Movable
from slotpaint.model.portraits import KeepsPixels
from slotpaint.stored import optional_file, set_aside

SMALL_MODEL_BYTES = 16 * 2**20
OTHER_WEIGHTS = "The model has changed since this picture was saved, so its slots were read afresh from the picture."


Ability = Literal[
    "complete",
    "move",
    "compare",
    "keep_pixels",
    "heads",
    "suggest",
    "download",
    "outline",
    "transform",
    "frame",
    "parts",
]


def _abilities(checkpoint: Checkpoint, has_completer: bool) -> list[Ability]:
    if checkpoint.can(KeepsPixels):
        of_parts: list[Ability] = ["complete", "keep_pixels", "suggest", "download"]
        return [*of_parts, "heads"] if checkpoint.settings.of_heads else of_parts
    if checkpoint.can(CutsOut):
        return ["complete", "move", "keep_pixels", "download", "outline", "transform", "parts"]
    has: dict[Ability, bool] = {
        "complete": has_completer,
        "move": checkpoint.can(Movable),
        "compare": True,
        "frame": True,
    }
    return [ability for ability in has if has[ability]]


def revision_of(checkpoint: Checkpoint) -> str:
    """Return what changes whenever the meaning of a model's slots does: with its weights, or a review of its parts."""
    parts = [(part.name, part.groups) for part in getattr(checkpoint.settings, "parts", ())]
    if not (parts or checkpoint.names):
        return checkpoint.fingerprint
    meaning = [checkpoint.fingerprint, *parts, *sorted(checkpoint.names.items())]
    return hashlib.sha256(ascii(meaning).encode()).hexdigest()[:ID_LENGTH]


def is_legible(name: str) -> bool:
    """A name that is not UTF-8 can be put in no reply and no address."""
    return name == name.encode(errors="replace").decode()


@dataclass(frozen=True)
class Listing:
    """What is known about a model without loading its weights."""

    name: str
    id: str
    checkpoint: Checkpoint
    card: str
    samples: list[Path]
    abilities: list[Ability]
    problems: list[str]
    """What is damaged of the things that the model can do without."""


@dataclass(frozen=True)
class SetAside:
    """Something damaged that is not being used. It is left as it is, and is used again once it has been mended."""

    model: str
    problem: str
    whole_model: bool


class Catalogue:
    """Finds and loads models. It scans their folders on every call, so a newly trained model needs no restart."""

    def __init__(
        self, data_dir: Path, device: str = "auto", decoder: Decoder = decode, timeout: float | None = None
    ) -> None:
        """`timeout` is how many seconds a call waits for a download. With None, it waits until the download ends."""
        self.data_dir = data_dir
        self.device = shared_device(device)
        self.work = Work(data_dir)
        self._decoder = decoder
        self._timeout = timeout
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self.loaded = Loaded()
        self._failures: dict[str, tuple[object, str]] = {}

    def listing(self, name: str) -> Listing:
        """Describe a model, or raise an `InputError` if it is damaged. Of a damaged part, it has the problem."""
        name, folder = find_model(self.data_dir, name)
        if not is_legible(name):
            raise InputError("model", f"the name of {folder} is not UTF-8, so rename that folder")
        checkpoint, _ = state = self._state(folder)

        def damage(files: Iterable[Path]) -> list[str]:
            checked = (file for file in files if file.parent.parent != SHIPPED)
            return [cause for file in checked if (cause := damage_of(file, checkpoint.fingerprint))]

        failed_state, failure = self._failures.get(name, (None, ""))
        if causes := [failure] if failed_state == state else damage([folder / WEIGHTS, *folder.glob(LIBRARIES)]):
            raise InputError("model", causes[0])
        of_completer = damage(folder.glob(completer.FILE))
        problems = list(of_completer)
        card = ""
        with optional_file(folder / CARD, problems):
            card = (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).is_file() else ""
        if studio := self.loaded.peek(name, state):
            with optional_file(self.work.path, problems):
                problems += studio.library.problems()
        else:
            problems += damage(self._rebuilt(folder))
        samples = [path for path in samples_in(folder) if is_legible(path.name)]
        abilities = _abilities(checkpoint, (folder / completer.FILE).exists() and not of_completer)
        return Listing(name, model_id(folder), checkpoint, card, samples, abilities, list(map(set_aside, problems)))

    def survey(self) -> tuple[list[Listing], list[SetAside]]:
        """List every model that can be used, and everything that is set aside."""
        listings = []
        asides = []
        for name in model_folders(self.data_dir):
            try:
                listings.append(self.listing(name))
                asides += [SetAside(name, problem, False) for problem in listings[-1].problems]
            except InputError as error:
                asides.append(SetAside(name.encode(errors="backslashreplace").decode(), set_aside(error.cause), True))
        return listings, asides

    def listings(self) -> list[Listing]:
        """List every model. A damaged one is logged and left out."""
        return self.survey()[0]

    def _rebuilt(self, folder: Path) -> list[Path]:
        return sorted(rebuilt_folder(self.data_dir, stored_name(folder)).glob(LIBRARIES))

    def _state(self, folder: Path) -> tuple[Checkpoint, dict[Path, Stamp]]:
        # A run that trains nothing gives the same weights a larger library when it resumes.
        files = [folder / SETTINGS, folder / WEIGHTS, folder / completer.FILE, *folder.glob(LIBRARIES)]
        return read_checkpoint(folder), {file: stamp(file) for file in [*files, *self._rebuilt(folder)]}

    def footprint(self, name: str) -> tuple[Checkpoint, int]:
        """Return a model's checkpoint, and the most bytes that the model takes once it is loaded."""
        checkpoint, stamps = self._state(model_folder(self.data_dir, name))
        return checkpoint, footprint(checkpoint, stamps.values())

    def studio(self, name: str) -> Studio:
        """Return a model's studio, which is loaded again whenever its settings, library or completer change."""
        name, folder = find_model(self.data_dir, name)
        checkpoint, stamps = state = self._state(folder)
        size = footprint(checkpoint, stamps.values())
        need(models={name: size})
        with self._locks[name]:
            if (studio := self.loaded.use(name, state)) is None:
                self._failures.pop(name, None)
                try:
                    studio = self._load(name, folder, checkpoint)
                except Unavailable:
                    raise
                except InputError as error:
                    self._failures[name] = state, error.cause
                    raise
                self.loaded.add(name, state, studio, size)
            return studio

    def forget(self, name: str) -> None:
        """Free the memory of a model that has been renamed or deleted."""
        with self._locks[name]:
            self.loaded.forget(name)

    def check(self, folder: Path) -> None:
        """Load a model that is not listed yet, only to raise an `InputError` if it is damaged."""
        self._load(folder.name, folder, read_checkpoint(folder))

    def _load(self, name: str, folder: Path, checkpoint: Checkpoint) -> Studio:
        if checkpoint.can(KeepsPixels):
            parts = PartFamily(folder, checkpoint, self.work, self.device, self._timeout, self._decoder)
            return LayerStudio(name, folder, self._decoder, parts)
        if checkpoint.can(CutsOut):
            objects = ObjectFamily(folder, checkpoint, self.work, self.device, self._timeout, self._portraits)
            return LayerStudio(name, folder, self._decoder, objects)
        return DrawnStudio(name, folder, self.work, self.device, self._decoder, self._small_drawn_studios)

    def _portraits(self) -> PartFamily:
        studio = self.studio(listed_name(self.data_dir, PORTRAITS))
        assert isinstance(studio, LayerStudio) and isinstance(studio.family, PartFamily)
        return studio.family

    def _small_drawn_studios(self) -> Iterator[DrawnStudio]:
        """Yield the drawn models that are small enough to load merely to see whether they fit a picture."""
        for name, folder in model_folders(self.data_dir).items():
            with suppress(InputError, OSError):
                if (folder / WEIGHTS).stat().st_size < SMALL_MODEL_BYTES and "frame" in self.listing(name).abilities:
                    yield self.drawn_studio(name, "suggested")

    def drawn_studio(self, name: str, purpose: str) -> DrawnStudio:
        """Return the studio of a drawing model, or refuse with a message that ends "it cannot be `purpose`"."""
        if not isinstance(studio := self.studio(name), DrawnStudio):
            raise InputError("model", f"the slots of {name!r} keep their pixels, so it cannot be {purpose}")
        return studio

    def ids(self) -> dict[str, str]:
        """Return each model's id by its name, even if the model is damaged."""
        return {name: model_id(folder) for name, folder in model_folders(self.data_dir).items()}

    def maker_of(self, recipe: Recipe, preferred: str | None = None) -> str:
        """Return the present name of a recipe's model, or else of one with the same weights."""
        ids = self.ids()
        if named := [name for name, id in ids.items() if id == recipe.model_id]:
            return named[0]
        if recipe.model_id is None and ids.get(recipe.model) == shipped_id(recipe.model):
            return recipe.model
        same = [listing.name for listing in self.listings() if listing.checkpoint.fingerprint == recipe.fingerprint]
        # A recipe with no id cannot tell a model that was trained further from another that took its name.
        namesake = [recipe.model] if recipe.model_id is None and recipe.model in ids else []
        if makers := [name for name in (recipe.model, preferred) if name in same] + same + namesake:
            return str(makers[0])
        raise InputError("image", f"it was made with a model that is not here, which was called {recipe.model!r}")

    def _knows(self, name: str, picture: Image.Image) -> bool:
        """Return whether a model that a user has in hand is for pictures like this one."""
        studio = self.studio(name)
        if isinstance(studio, DrawnStudio):
            return studio.finder.read(searched_copy(picture)).misfit <= studio.checkpoint.misfit_limit
        if model_folder(self.data_dir, name).parent == SHIPPED:
            return False
        if isinstance(studio, LayerStudio) and isinstance(studio.family, PartFamily):
            return bool(studio.family.segmenter.heads(digest(picture), lambda: picture))
        return True

    def suited_to(self, picture: Image.Image, preferred: str) -> str:
        """Return the model to open a picture with.

        That is its recipe's, or the preferred one if it knows such pictures, or the drawn model that explains it best.
        The model of photographs takes anything else.
        """
        with suppress(InputError):
            if recipe := read_recipe(picture):
                return self.maker_of(recipe, preferred)
        if self._knows(preferred, picture):
            return find_model(self.data_dir, preferred)[0]
        return best_fitting(self._small_drawn_studios(), picture) or listed_name(self.data_dir, PHOTOS)

    def open(
        self,
        picture: Image.Image,
        model: str,
        at: Point | None = None,
        frame: Bounds | None = None,
        parts: bool = False,
    ) -> tuple[Result, bool]:
        """Open a picture with its recipe's model, or else with `model`. Also return whether its slots were restored.

        If the recipe cannot be used, the picture is still opened, with a warning.
        """
        framed = with_frame(picture, frame)
        try:
            if recipe := read_recipe(picture):
                result = self.studio(self.maker_of(recipe, model)).open(framed, recipe, at=at, parts=parts)
                if not (restored := result.fingerprint == recipe.fingerprint):
                    result.warnings.append(OTHER_WEIGHTS)
                return result, restored and (result.frame is None or recipe.fits(frame))
            problems = []
        except NotReady:
            raise
        except InputError as error:
            problems = [f"The picture's recipe could not be used ({error}), so its slots were read afresh."]
        result = self.studio(model).open(framed, at=at, parts=parts)
        result.warnings.extend(problems)
        return result, False
