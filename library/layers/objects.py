"""A library whose slots are the objects and the backgrounds of its pictures."""

import threading
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from cachetools import LRUCache, cached

from slotpaint.coordinates import Bounds, cell_at
from slotpaint.errors import NotFound
from slotpaint.imaging.pictures import read_picture
from slotpaint.library.concepts import Tile
from slotpaint.library.file import stored_arrays
from slotpaint.library.layers.concepts import NO_POSE, Candidate, Found, LayerLibrary
from slotpaint.library.layers.file import (
    BACKGROUND_CONCEPT,
    OBJECT_CONCEPT,
    OBJECTS,
    PERSON_PARTS,
    SUBJECT,
    VERSION,
    Entry,
    LayerLibraryFile,
    Record,
)
from slotpaint.library.objects import cell_name
from slotpaint.model.cutouts import Cutout
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.detr import CATEGORIES
from slotpaint.stored import reporting_damage

OPEN_PICTURES = 12
FIRST_KIND = "kind-1"


def id_in_library(entry: Entry) -> str:
    return f"{entry.key}-{entry.number}"


def cell_of(bounds: Bounds, side: int) -> str:
    return cell_name(*cell_at(((bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2), (side, side)))


def load_picture(folder: Path, record: Record) -> tuple[Pixels, list[Cutout]]:
    """Return a picture of the library in `folder`, and its objects."""
    path, masks = OBJECTS.files(folder, record)
    with reporting_damage("model", path):
        picture = np.array(read_picture(path.read_bytes()))
    with stored_arrays(masks, VERSION) as (_, stored):
        return picture, [Cutout.of(picture, stored[f"mask-{entry.number}"]) for entry in record.entries[1:]]


class ObjectLibrary(LayerLibrary):
    def __init__(self, libraries: Sequence[tuple[Path, LayerLibraryFile]], problems: Sequence[str] = ()) -> None:
        """It takes what `stored_libraries` returns."""
        super().__init__()
        self._stored = stored = libraries[0][1]
        self.concepts, self.grid, self.problems = stored.concepts, stored.grid, problems
        self.kinds = [BACKGROUND_CONCEPT, OBJECT_CONCEPT]
        self._folders = {record: folder for folder, library in reversed(libraries) for record in library.records}
        self._found = {
            id_in_library(entry): Found(record, entry) for record in self._folders for entry in record.entries
        }
        self.entries = [entry for record in stored.records for entry in record.entries if entry.listed]
        self._open = cached(LRUCache(OPEN_PICTURES), lock=threading.Lock())(load_picture)

    def _names(self) -> Collection[str]:
        unnamed = [FIRST_KIND] * self._stored.by_category
        return [OBJECT_CONCEPT, *self.concepts, SUBJECT, *PERSON_PARTS, *unnamed, *filter(None, CATEGORIES)]

    def describe_concepts(self) -> str:
        own = sorted([OBJECT_CONCEPT, SUBJECT, *PERSON_PARTS, *self.concepts], key=lambda name: name.startswith("row-"))
        return f"{', '.join(own)}, and COCO's categories, such as person and dog"

    def within(self, concept: str) -> set[str]:
        return set(self._names()) - {BACKGROUND_CONCEPT} if concept == OBJECT_CONCEPT else super().within(concept)

    def kind_of(self, concept: str) -> str:
        return concept if concept == BACKGROUND_CONCEPT else OBJECT_CONCEPT

    def records(self) -> tuple[Record, ...]:
        return tuple(self._stored.records)

    def entries_of(self, concept: str) -> list[Entry]:
        concepts = self.within(concept)
        return [entry for entry in self.entries if concepts & {entry.concept, entry.category}]

    def _listed(self, concept: str, records: Sequence[Record]) -> tuple[Candidate, ...]:
        """A poor donor is one that is partly hidden."""
        return tuple(
            Candidate(
                Tile(id_in_library(each), each.concept, each.colour),
                self.find(id_in_library(each)).vector,
                NO_POSE,
                not each.whole,
            )
            for each in sorted(self.entries_of(concept), key=lambda entry: not entry.whole)
        )

    def find(self, id: str) -> Found:
        if id not in self._found:
            raise NotFound("id", f"the library has no slot {id!r}")
        return self._found[id]

    def picture(self, record: Record) -> tuple[Pixels, list[Cutout]]:
        """Return a record's picture and all its objects."""
        return self._open(self._folders[record], record)

    def concept_of(self, vector: Floats, bounds: Bounds, category: str | None = None) -> str:
        """Return an object's concept: its cell or its category, or else that of the most similar object."""
        if self.grid:
            return cell_of(bounds, self.grid)
        if not self._stored.by_category:
            return next((tile.concept for tile in self.nearest(vector, OBJECT_CONCEPT, 1)), self.concepts[0])
        if category:
            return next((entry.concept for entry in self.entries if entry.category == category), category)
        unnamed = self.nearest(vector, OBJECT_CONCEPT, 1, lambda tile: self._found[tile.id].entry.category is None)
        return next((tile.concept for tile in unnamed), FIRST_KIND)
