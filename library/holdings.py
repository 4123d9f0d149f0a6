"""The pictures that a library's folder holds, listed or not, and how to write that library with fewer of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image

from slotpaint.imaging.files import read_file
from slotpaint.library import file as drawn
from slotpaint.library.carrying import drawn_again
from slotpaint.library.layers.build import Builder
from slotpaint.library.layers.file import OBJECTS, PARTS, Layout
from slotpaint.library.layers.object_builder import ObjectBuilder
from slotpaint.library.layers.part_builder import COPY_SIDE, PartBuilder
from slotpaint.library.rebuilt import load_rebuilt
from slotpaint.model.checkpoint import Checkpoint, load_as, load_parts_model, read_checkpoint
from slotpaint.model.cutouts import CutsOut
from slotpaint.model.interface import DrawingModel
from slotpaint.model.portraits import KeepsPixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import backbone_folder


def load_builder(folder: Path, device: torch.device, side: int = COPY_SIDE) -> Builder:
    """Load the model of layers in `folder` and its networks. A picture of parts is copied at up to `side` pixels."""
    if (checkpoint := read_checkpoint(folder)).can(CutsOut):
        return ObjectBuilder(load_as(CutsOut, folder, checkpoint, device))
    model = load_parts_model(folder, checkpoint, device)
    return PartBuilder.of(model, Backbone(backbone_folder(model.pretrained), device), checkpoint.fingerprint, side)


class Holdings(ABC):
    """What the library in one folder holds. `model` is called only to draw or encode with a drawing model."""

    INDEX: str
    STORE: str | None = None
    """The folder beside the index that has the pictures' files, if they have any."""

    def __init__(self, folder: Path, model: Callable[[], DrawingModel]) -> None:
        self.folder = folder
        self._model = model
        self.pictures = self._load()
        """Whether each picture is listed, by its key."""

    @abstractmethod
    def _load(self) -> dict[str, bool]:
        """Read the index, and return `pictures`."""

    @abstractmethod
    def save_index(self, keys: Collection[str], target: Path) -> None:
        """Write in `target` an index that has nothing of any picture but these."""

    def files(self, key: str) -> list[Path]:
        """Return a picture's files, of which the first is the picture itself."""
        return []

    def picture(self, key: str) -> Image.Image:
        return read_file(self.files(key)[0])

    def follow(self, model_folder: Path) -> None:
        """Encode the pictures again, if the model has been trained further since. Nothing is written."""
        return

    @property
    def listed(self) -> list[str]:
        return [key for key, is_listed in self.pictures.items() if is_listed]


class DrawnHoldings(Holdings):
    INDEX = drawn.FILE

    def _load(self) -> dict[str, bool]:
        self._stored = stored = drawn.LibraryFile.load(self.folder)
        listed = {entry.picture for entry in stored.entries if entry.listed}
        return {key: picture in listed for picture, key in enumerate(stored.keys)}

    def follow(self, model_folder: Path) -> None:
        if (fingerprint := read_checkpoint(model_folder).fingerprint) != self._stored.fingerprint:
            self._stored = load_rebuilt(self.folder, self._model(), fingerprint) or self._stored

    def save_index(self, keys: Collection[str], target: Path) -> None:
        stored = self._stored
        pictures = [picture for picture, key in enumerate(stored.keys) if key in keys]
        moved = {picture: place for place, picture in enumerate(pictures)}
        rows = [row for row, entry in enumerate(stored.entries) if entry.picture in moved]
        # A slot that goes may have been listed for its near-duplicates, and then one of those takes its place.
        gone = {(e.concept, e.colour) for e in stored.entries if e.listed and e.picture not in moved}
        gone -= {(e.concept, e.colour) for e in stored.entries if e.listed and e.picture in moved}
        entries = []
        for entry in (stored.entries[row] for row in rows):
            stands_in = (entry.concept, entry.colour) in gone and self.pictures[stored.keys[entry.picture]]
            gone -= {(entry.concept, entry.colour)} if stands_in else set()
            entries.append(replace(entry, picture=moved[entry.picture], listed=entry.listed or stands_in))
        filled = {entry.concept for entry in entries if entry.listed}
        replace(
            stored,
            concepts=[concept for concept in stored.concepts if concept in filled],
            keys=[stored.keys[picture] for picture in pictures],
            entries=entries,
            vectors=stored.vectors[rows],
            tokens=stored.tokens[pictures],
            owners=stored.owners[pictures],
            images=None if stored.images is None else stored.images[pictures],
        ).save(target)

    def picture(self, key: str) -> Image.Image:
        """Return the library's copy of a picture if it has one, and otherwise the model's drawing of it."""
        stored = self._stored
        picture = stored.keys.index(key)
        if stored.images is not None:
            return Image.fromarray(stored.images[picture].numpy())
        model = self._model()
        return Image.fromarray(drawn_again(stored, picture, model, model.settings.output_size).numpy())


class LayerHoldings(Holdings):
    LAYOUT: Layout

    def _load(self) -> dict[str, bool]:
        self._stored = self.LAYOUT.load(self.folder)
        self._records = {record.key: record for record in self._stored.records}
        return {key: record.listed for key, record in self._records.items()}

    def follow(self, model_folder: Path) -> None:
        if self._stored.fingerprint in ("", read_checkpoint(model_folder).fingerprint):
            return
        builder = load_builder(model_folder, torch.device("cpu"))
        self._records = {each.key: each for each in builder.earlier(self.folder, self.pictures.keys() - self.listed)}
        self.pictures = dict.fromkeys(self._records, True)
        self._stored = replace(self._stored, fingerprint=builder.fingerprint)

    def save_index(self, keys: Collection[str], target: Path) -> None:
        records = [record for key, record in self._records.items() if key in keys]
        replace(self._stored, records=records).save(target / self.INDEX)

    def files(self, key: str) -> list[Path]:
        return self.LAYOUT.files(self.folder, self._records[key])


class PartHoldings(LayerHoldings):
    LAYOUT, INDEX, STORE = PARTS, PARTS.index, PARTS.pictures


class ObjectHoldings(LayerHoldings):
    LAYOUT, INDEX, STORE = OBJECTS, OBJECTS.index, OBJECTS.pictures


def holdings_of(checkpoint: Checkpoint) -> type[Holdings]:
    if checkpoint.can(KeepsPixels):
        return PartHoldings
    return ObjectHoldings if checkpoint.can(CutsOut) else DrawnHoldings
