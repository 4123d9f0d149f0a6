"""A model's built-in concept library, which holds slots of its training pictures."""

import random
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from torch import Tensor

from slotpaint.errors import NotFound
from slotpaint.library.file import Entry, LibraryFile, slot_at
from slotpaint.library.index import SlotIndex


@dataclass(frozen=True)
class Tile:
    """A slot as the library lists it."""

    id: str
    concept: str
    colour: str
    kept: bool = False
    score: float | None = None
    tags: tuple[str, ...] = ()
    """Of the hair of a photograph: its length, and any of curly, fringe, tied, bald and headwear. A model gave them."""


TileFilter = Callable[[Tile], bool]


def nearest_tiles(
    index: SlotIndex, tiles: Sequence[Tile], vector: Tensor, count: int, only: TileFilter | None = None
) -> list[tuple[Tile, float]]:
    """Search an index of `tiles` for the `count` nearest that pass a filter, and return them with their cosines."""
    among = None if only is None else list(map(only, tiles))
    return [(tiles[row], score) for row, score in index.search(vector, count, among)]


class ConceptLibrary(ABC):
    """The slots that came with a model, by concept."""

    concepts: list[str]
    problems: Sequence[str] = ()
    """Why a library that the user rebuilt is not the one in use."""

    def _names(self) -> Collection[str]:
        """Return the concept names that a request may use."""
        return self.concepts

    def has_concept(self, name: str) -> bool:
        return name in self._names()

    def describe_concepts(self) -> str:
        """Return every name that a request may use, as text for a message, with a grid's many cells last."""
        return ", ".join(sorted(self._names(), key=lambda name: name.startswith("row-")))

    def check_concept(self, name: str) -> None:
        if not self.has_concept(name):
            raise NotFound("concept", f"there is no concept {name!r}; this model has {self.describe_concepts()}")

    def within(self, concept: str) -> set[str]:
        """Return the concepts that slots of `concept` are filed under."""
        self.check_concept(concept)
        return {concept}

    @abstractmethod
    def tiles(self, concept: str) -> list[Tile]:
        """List a concept's slots."""

    @abstractmethod
    def find(self, id: str) -> object:
        """Return what the library holds for a slot, or raise `NotFound`."""


class Library(ConceptLibrary):
    """The library of a drawing model, searchable by the first `width` numbers of its slots' vectors."""

    def __init__(self, stored: LibraryFile, width: int) -> None:
        self.stored = stored
        self.concepts = stored.concepts
        self.width = width
        self._rows = {entry.id: row for row, entry in enumerate(stored.entries)}
        self._pictures = {key: picture for picture, key in enumerate(stored.keys)}
        self._parts = {(entry.picture, entry.slot): row for row, entry in enumerate(stored.entries)}
        self._tiles = [Tile(entry.id, entry.concept, entry.colour) for entry in stored.entries if entry.listed]
        self._by_concept = {name: [tile for tile in self._tiles if tile.concept == name] for name in self.concepts}
        self._index = SlotIndex(stored.vectors[[entry.listed for entry in stored.entries]], width)

    def _names(self) -> Collection[str]:
        return self._by_concept

    def tiles(self, concept: str) -> list[Tile]:
        self.check_concept(concept)
        return self._by_concept[concept]

    def find(self, id: str) -> tuple[Entry, Tensor]:
        """Return a slot's entry and vector.

        An id from an earlier library finds the slot that now shows at its point.
        """
        row = self._rows.get(id)
        if row is None and (match := re.fullmatch(r"([0-9a-f]+)-[0-9]{1,2}-[0-9]{1,2}", id)):
            picture = self._pictures.get(match[1])
            if picture is not None:
                row = self._parts.get((picture, slot_at(self.stored.owners[picture], id)))
        if row is None:
            raise NotFound("id", f"the library has no slot {id!r}")
        return self.stored.entries[row], self.stored.vectors[row]

    def draw(self, concept: str, rng: random.Random) -> str:
        """Return the id of a random slot of a concept."""
        return rng.choice(self.tiles(concept)).id

    def nearest(self, vector: Tensor, count: int, only: TileFilter | None = None) -> list[tuple[Tile, float]]:
        """Return the `count` slots that look most like `vector`, with their cosines, best first."""
        return nearest_tiles(self._index, self._tiles, vector, count, only)

    def concept_of(self, vector: Tensor) -> str:
        """Return the concept of the library slot that looks most like `vector`."""
        return self.nearest(vector, 1)[0][0].concept
