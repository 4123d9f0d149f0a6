"""The library of a model of objects. It keeps backgrounds apart from objects, and files objects by position."""

import re

import torch
from torch import Tensor

from slotpaint.coordinates import cell_at
from slotpaint.library.concepts import Library, Tile, TileFilter, nearest_tiles
from slotpaint.library.file import LibraryFile
from slotpaint.library.index import SlotIndex
from slotpaint.model.interface import DrawingModel, Movable

GRID_SIDE = 5


def cell_name(row: int, column: int) -> str:
    """Return a grid cell's concept name. `row` and `column` count from 0, and the name counts from 1."""
    return f"row-{row + 1}-column-{column + 1}"


def cell_named(name: str) -> tuple[int, int] | None:
    """Return the row and column in a cell's name, from 0, or None for any other name."""
    match = re.fullmatch(r"row-([0-9]{1,2})-column-([0-9]{1,2})", name)
    return (int(match[1]) - 1, int(match[2]) - 1) if match else None


class ObjectLibrary(Library):
    """A library of objects and backgrounds. The model's word for an object is an unlisted concept of every object."""

    def __init__(self, stored: LibraryFile, model: Movable) -> None:
        super().__init__(stored, model.settings.slot_width)
        self.model = model
        # The tiles, vectors and index of each background by its name, and of the objects under None.
        self._kinds: dict[str | None, tuple[list[Tile], Tensor, SlotIndex]] = {}
        vectors = stored.vectors[[entry.listed for entry in stored.entries]]
        kinds = model.backgrounds_of(vectors)
        for kind in set(kinds):
            rows = [row for row, other in enumerate(kinds) if other == kind]
            self._kinds[kind] = [self._tiles[row] for row in rows], vectors[rows], SlotIndex(vectors[rows], self.width)
        if None in self._kinds:
            self._by_concept.setdefault(model.scene.object_concept, self._kinds[None][0])

    @property
    def background_concepts(self) -> list[str]:
        return [self._kinds[name][0][0].concept for name in self.model.scene.backgrounds if name in self._kinds]

    def within(self, concept: str) -> set[str]:
        return {tile.concept for tile in self.tiles(concept)}

    def nearest(self, vector: Tensor, count: int, only: TileFilter | None = None) -> list[tuple[Tile, float]]:
        if (kind := self.model.backgrounds_of(vector[None])[0]) not in self._kinds:
            return super().nearest(vector, count, only)
        tiles, _, index = self._kinds[kind]
        return nearest_tiles(index, tiles, vector, count, only)

    def concept_of(self, vector: Tensor) -> str:
        if not self.stored.grid or None not in self._kinds or (centre := self.model.centre_of(vector)) is None:
            return super().concept_of(vector)
        if (name := cell_name(*cell_at(centre, (self.stored.grid,) * 2))) in self.concepts:
            return name
        tiles, vectors, _ = self._kinds[None]
        return tiles[int(torch.cdist(self.model.centres(vectors), torch.tensor([centre])).argmin())].concept


def library_for(stored: LibraryFile, model: DrawingModel) -> Library:
    return ObjectLibrary(stored, model) if isinstance(model, Movable) else Library(stored, model.settings.slot_width)
