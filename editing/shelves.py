"""The library as a user browses it: the model's slots and their own, under their own labels."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import replace
from typing import Protocol

import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.colours import SWATCHES
from slotpaint.editing.drawing import paint
from slotpaint.editing.kept import PREFIX, KeptSlots
from slotpaint.editing.library import Filing, Library, Tile
from slotpaint.editing.object_library import cell_named
from slotpaint.editing.references import Slot
from slotpaint.editing.results import Concept
from slotpaint.editing.thumbnails import cut_out, portrait
from slotpaint.editing.work import Work
from slotpaint.errors import InputError
from slotpaint.model.objects import ObjectSlate
from slotpaint.model.slate import Slate

THUMBNAIL_PAINTING = 192


def check_colour(colour: str | None) -> None:
    if colour is not None and colour not in SWATCHES:
        raise InputError("colour", f"there is no colour {colour!r}; choose from {', '.join(SWATCHES)}")


class Kept(Protocol):
    def tiles(self) -> list[Tile]: ...

    def delete(self, id: str) -> None: ...


class Shelves(ABC):
    """Where a method takes `partial`, that answers from what has arrived of a library that is still being filled."""

    def __init__(self, name: str, library: Filing, kept: Kept, work: Work) -> None:
        self._name, self.built_in, self.kept, self._work = name, library, kept, work

    @abstractmethod
    def slot(self, id: str) -> Slot: ...

    @abstractmethod
    def thumbnail(self, id: str) -> Image.Image: ...

    def picture(self, id: str) -> Image.Image:
        """The whole picture that a slot is part of."""
        raise InputError("model", "its library keeps no pictures; only a model for photographs does")

    def wait(self, partial: bool = False) -> None:
        """Return once the library is as full as it can be made."""
        return

    def notice(self) -> str | None:
        """Why the library is empty or incomplete, and how to fill it."""
        return None

    def _cell(self, concept: str) -> tuple[int, int] | None:
        return None

    def concepts(self, partial: bool = False) -> list[Concept]:
        self.wait(partial)
        labels, concepts = self._work.labels(self._name), []
        for name in self.built_in.concepts:
            counts = Counter(tile.colour for tile in self.tiles(name, partial=True))
            colours = {colour: counts[colour] for colour in SWATCHES if counts[colour]}
            concepts.append(Concept(name, labels.get(name, name), counts.total(), colours, self._cell(name)))
        return concepts

    def rename(self, concept: str, label: str) -> Concept:
        """Change a concept's label. Its name, which requests use, stays."""
        self.built_in.check_concept(concept)
        if concept not in self.built_in.concepts:
            raise InputError("concept", f"{concept!r} stands for several concepts, and has no label of its own")
        self._work.set_label(self._name, concept, label)
        return next(found for found in self.concepts(partial=True) if found.name == concept)

    def tiles(self, concept: str, colour: str | None = None, partial: bool = False) -> list[Tile]:
        """The user's own come first."""
        check_colour(colour)
        within = self.built_in.within(concept)
        self.wait(partial)
        tiles = [tile for tile in self.kept.tiles() if tile.concept in within] + self.built_in.tiles(concept)
        return [tile for tile in tiles if colour in (None, tile.colour)]


class DrawnShelves(Shelves):
    built_in: Library
    kept: KeptSlots

    def __init__(self, name: str, model: Slate, library: Library, work: Work) -> None:
        super().__init__(name, library, KeptSlots(work, name, model, library), work)
        self._model = model

    def _cell(self, concept: str) -> tuple[int, int] | None:
        return cell_named(concept) if self.built_in.stored.grid else None

    def slot(self, id: str) -> Slot:
        fingerprint = self.built_in.stored.fingerprint
        if id.startswith(PREFIX):
            kept = self.kept.find(id)
            return Slot(kept.vector, kept.concept, id, fingerprint)
        entry, vector = self.built_in.find(id)
        return Slot(vector.tolist(), entry.concept, id, fingerprint)

    def nearest(self, vector: Tensor, count: int) -> list[Tile]:
        found = self.kept.nearest(vector, count) + self.built_in.nearest(vector, count)
        return [replace(tile, score=score) for tile, score in sorted(found, key=lambda hit: -hit[1])[:count]]

    @torch.inference_mode()
    def thumbnail(self, id: str) -> Image.Image:
        """The part, cut out of its source picture, which the model paints from the stored tokens."""
        if id.startswith(PREFIX):
            return self.kept.thumbnail(id)
        (entry, vector), stored = self.built_in.find(id), self.built_in.stored
        if isinstance(self._model, ObjectSlate):
            return portrait(self._model, vector)
        painting = paint(self._model, stored.tokens[entry.picture], THUMBNAIL_PAINTING)
        return cut_out(self._model, painting, stored.owners[entry.picture] == entry.slot)
