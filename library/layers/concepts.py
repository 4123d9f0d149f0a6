"""A library of layers as it is listed and searched."""

import threading
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from cachetools import LRUCache, cached

from slotpaint.library.concepts import ConceptLibrary, Tile, TileFilter, nearest_tiles
from slotpaint.library.index import SlotIndex
from slotpaint.library.layers.file import Entry, LayerLibraryFile, Layout, Record
from slotpaint.model.portraits import Floats
from slotpaint.stored import optional_file

CACHED_LISTS = 32
NO_POSE = np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A library slot, with the vector and any pose that it is searched by."""

    tile: Tile
    vector: Floats
    pose: Floats
    poor: bool = False
    """Whether it would make a poor donor."""


class Found(NamedTuple):
    record: Record
    entry: Entry

    @property
    def vector(self) -> Floats:
        return np.asarray(self.record.vectors[self.entry.number])


def stored_libraries(
    layout: Layout, folder: Path, rebuilt: Path
) -> tuple[list[tuple[Path, LayerLibraryFile]], list[str]]:
    """Return any rebuilt library and then the model's own, each with its folder, and why a rebuilt one is unsound.

    The first is listed. The other is there so that its ids still find their slots.
    """
    libraries, problems = [(folder, layout.load(folder))], list[str]()
    if (rebuilt / layout.index).exists():
        with optional_file(rebuilt / layout.index, problems):
            libraries.insert(0, (rebuilt, layout.load(rebuilt)))
    return libraries, problems


class LayerLibrary(ConceptLibrary):
    kinds: list[str]
    """A search stays within one of these concepts."""

    def __init__(self) -> None:
        self._candidates = cached(LRUCache(CACHED_LISTS), lock=threading.Lock())(self._listed)
        self._index = cached(LRUCache(CACHED_LISTS), lock=threading.Lock())(_index_of)

    @abstractmethod
    def records(self) -> tuple[Record, ...]:
        """Return the records of the pictures that are ready."""

    @abstractmethod
    def find(self, id: str) -> Found: ...

    @abstractmethod
    def _listed(self, concept: str, records: Sequence[Record]) -> tuple[Candidate, ...]:
        """Return the slots of a concept that some pictures list, with poor donors last."""

    def kind_of(self, concept: str) -> str:
        return concept

    def candidates(self, concept: str, records: tuple[Record, ...] | None = None) -> tuple[Candidate, ...]:
        """Return a concept's slots, by default from the pictures that are ready. Poor donors come last."""
        self.check_concept(concept)
        return self._candidates(concept, self.records() if records is None else records)

    def tiles(self, concept: str) -> list[Tile]:
        return [candidate.tile for candidate in self.candidates(concept)]

    def nearest(self, vector: Floats, kind: str, count: int, only: TileFilter | None = None) -> list[Tile]:
        """Return the slots of a kind that look most like a vector."""
        if not (candidates := self.candidates(kind)):
            return []
        tiles = [candidate.tile for candidate in candidates]
        hits = nearest_tiles(self._index(candidates), tiles, torch.tensor(vector), count, only)
        return [replace(tile, score=score) for tile, score in hits]


def _index_of(candidates: Sequence[Candidate]) -> SlotIndex:
    return SlotIndex(torch.from_numpy(np.stack([each.vector for each in candidates])), len(candidates[0].vector))
