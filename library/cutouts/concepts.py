"""A library of objects and backgrounds that keep their pixels."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from cachetools import LRUCache, cached

from slotpaint.coordinates import Bounds
from slotpaint.errors import NotFound
from slotpaint.library.concepts import ConceptLibrary, Tile, TileFilter, nearest_tiles
from slotpaint.library.cutouts.build import FIRST_KIND, cell_of
from slotpaint.library.cutouts.file import (
    BACKGROUND_CONCEPT,
    FILE,
    OBJECT_CONCEPT,
    PERSON_PARTS,
    PICTURES,
    SUBJECT,
    Entry,
    ObjectLibraryFile,
    load_picture,
)
from slotpaint.library.index import SlotIndex
from slotpaint.model.cutouts import Cutout
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.detr import CATEGORIES
from slotpaint.stored import optional_file, reporting_damage

OPEN_PICTURES = 12


class CutoutLibrary(ConceptLibrary):
    """The first of `folders` is listed. Any other is there so that its ids still find their slots."""

    def __init__(self, folders: Sequence[Path]) -> None:
        files = [ObjectLibraryFile.load(folder / FILE) for folder in folders]
        self.concepts = files[0].concepts
        self.grid = files[0].grid
        self._by_category = files[0].by_category
        self._found = {
            entry.id: (entry, vector, folder)
            for folder, stored in reversed(list(zip(folders, files, strict=True)))
            for entry, vector in zip(stored.entries, stored.vectors, strict=True)
        }
        self.entries = [entry for entry in files[0].entries if entry.listed]
        self._searched = {}
        for is_object in (False, True):
            if entries := [entry for entry in self.entries if bool(entry.number) == is_object]:
                vectors = torch.from_numpy(np.stack([self._found[entry.id][1] for entry in entries]))
                tiles = [Tile(entry.id, entry.concept, entry.colour) for entry in entries]
                self._searched[is_object] = tiles, SlotIndex(vectors, vectors.shape[1])
        self._open = cached(LRUCache(OPEN_PICTURES), lock=threading.Lock())(load_picture)

    def _names(self) -> Collection[str]:
        unnamed = [FIRST_KIND] * self._by_category
        return [OBJECT_CONCEPT, *self.concepts, SUBJECT, *PERSON_PARTS, *unnamed, *filter(None, CATEGORIES)]

    def describe_concepts(self) -> str:
        own = sorted([OBJECT_CONCEPT, SUBJECT, *PERSON_PARTS, *self.concepts], key=lambda name: name.startswith("row-"))
        return f"{', '.join(own)}, and COCO's categories, such as person and dog"

    def within(self, concept: str) -> set[str]:
        return set(self._names()) - {BACKGROUND_CONCEPT} if concept == OBJECT_CONCEPT else super().within(concept)

    def entries_of(self, concept: str) -> list[Entry]:
        concepts = self.within(concept)
        return [entry for entry in self.entries if concepts & {entry.concept, entry.category}]

    def tiles(self, concept: str) -> list[Tile]:
        """Whole objects come first."""
        entries = sorted(self.entries_of(concept), key=lambda entry: not entry.whole)
        return [Tile(entry.id, entry.concept, entry.colour) for entry in entries]

    def find(self, id: str) -> tuple[Entry, Floats]:
        if id not in self._found:
            raise NotFound("id", f"the library has no slot {id!r}")
        return self._found[id][:2]

    def picture(self, entry: Entry) -> tuple[Pixels, list[Cutout]]:
        """Return an entry's picture and all its objects."""
        return self._open(self._found[entry.id][2] / PICTURES, entry.key)

    def nearest(self, vector: Floats, is_object: bool, count: int, only: TileFilter | None = None) -> list[Tile]:
        """Return the objects, or the backgrounds, that look most like a vector."""
        if is_object not in self._searched:
            return []
        tiles, index = self._searched[is_object]
        return [
            replace(tile, score=score) for tile, score in nearest_tiles(index, tiles, torch.tensor(vector), count, only)
        ]

    def concept_of(self, vector: Floats, bounds: Bounds, category: str | None = None) -> str:
        """Return an object's concept: its cell or its category, or else that of the most similar object."""
        if self.grid:
            return cell_of(bounds, self.grid)
        if not self._by_category:
            return next((tile.concept for tile in self.nearest(vector, True, 1)), self.concepts[0])
        if category:
            return next((entry.concept for entry in self.entries if entry.category == category), category)
        unnamed = self.nearest(vector, True, 1, lambda tile: self._found[tile.id][0].category is None)
        return next((tile.concept for tile in unnamed), FIRST_KIND)


def load_cutout_library(folder: Path, rebuilt: Path) -> CutoutLibrary:
    """Load a model's library: the rebuilt one if there is one and it is sound, and otherwise the built-in one."""
    with reporting_damage("model", folder / FILE):
        own = CutoutLibrary([folder])
    problems: list[str] = []
    if (rebuilt / FILE).exists():
        with optional_file(rebuilt / FILE, problems):
            return CutoutLibrary([rebuilt, folder])
    own.problems = problems
    return own
