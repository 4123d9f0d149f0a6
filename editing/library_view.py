"""The library as a user browses it: the model's slots and the user's own, under the user's labels."""

import functools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from PIL import Image

from slotpaint.editing.display import SMALL, Card, Gallery, lend_pictures
from slotpaint.editing.references import Slot
from slotpaint.editing.results import Concept
from slotpaint.editing.work import KeptRow, KeptSlot, Work
from slotpaint.errors import InputError
from slotpaint.imaging.colours import SWATCHES
from slotpaint.imaging.pictures import opened, shrink
from slotpaint.library.concepts import ConceptLibrary, Tile, TileFilter
from slotpaint.stored import set_aside

KEPT_PREFIX = "kept-"
SHOWN_OF_CONCEPT = 4
MOST_NAMED = 3


def check_colour(colour: str | None) -> None:
    if colour is not None and colour not in SWATCHES:
        raise InputError("colour", f"there is no colour {colour!r}; choose from {', '.join(SWATCHES)}")


class Kept(ABC):
    """The slots that a user has kept for one model. Each call checks the data folder, which other processes share."""

    def __init__(self, work: Work, name: str, library: ConceptLibrary) -> None:
        self._work = work
        self._name = name
        self._library = library
        self._checked: dict[KeptRow, str | None] = {}

    @abstractmethod
    def tiles(self) -> list[Tile]:
        """List the kept slots, newest first."""

    @abstractmethod
    def find(self, id: str) -> KeptSlot:
        """Return a kept slot, or raise `NotFound`."""

    @abstractmethod
    def _fits(self, slot: KeptSlot) -> bool:
        """Return whether a slot's vector has the length that the model needs."""

    def _stored(self, id: str) -> KeptSlot | None:
        """Return a kept slot, or None if there is none. A damaged one raises an `InputError`."""
        if (slot := self._work.kept(self._name, id)) is None:
            return None
        if not self._fits(slot):
            raise InputError("id", f"the kept slot {id!r} is damaged: its vector has {len(slot.vector)} numbers")
        try:
            with opened(slot.picture) as picture:
                picture.verify()
        except InputError as error:
            raise InputError("id", f"the picture of the kept slot {id!r} is damaged: {error.cause}") from error
        return slot

    def _problem(self, row: KeptRow) -> str | None:
        try:
            return None if self._stored(row.id) else set_aside(f"the kept slot {row.id!r} cannot be found by its id")
        except InputError as error:
            return set_aside(error.cause)

    def _check(self) -> dict[KeptRow, str | None]:
        """Return what is wrong with each kept slot, newest first. Each is read once."""
        known = self._checked
        rows = self._work.kept_rows(self._name)
        self._checked = checked = {row: known[row] if row in known else self._problem(row) for row in rows}
        return checked

    def _sound(self) -> list[KeptRow]:
        return [row for row, problem in self._check().items() if problem is None]

    def problems(self) -> list[str]:
        """Name the damaged slots. They stay in the data folder until the user deletes them."""
        return list(filter(None, self._check().values()))

    def delete(self, id: str) -> None:
        if not id.startswith(KEPT_PREFIX):
            self._library.find(id)
            raise InputError("id", f"{id!r} came with the model; only slots that you kept can be deleted")
        if not any(row.id == id and problem for row, problem in self._check().items()):
            id = self.find(id).id
        self._work.forget(self._name, id)


class LibraryView(ABC):
    """A model's built-in library together with the user's kept slots and labels.

    With `partial`, a method does not wait for a library that is still being filled, and uses what is ready.
    """

    def __init__(self, name: str, library: ConceptLibrary, kept: Kept, work: Work) -> None:
        self._name = name
        self.built_in = library
        self.kept = kept
        self._work = work

    @abstractmethod
    def slot(self, id: str) -> Slot:
        """Return the slot with this id, kept or built in."""

    @abstractmethod
    def thumbnail(self, id: str) -> Image.Image:
        """Return a small picture of a slot."""

    def picture(self, id: str) -> Image.Image:
        """Return the whole picture that a slot is part of."""
        raise InputError("model", "its library keeps no pictures; only a model for photographs does")

    def wait(self, partial: bool = False) -> None:
        """Wait until the library is as full as it can be made."""
        return

    def problems(self) -> list[str]:
        """Say what has been set aside as damaged."""
        return [*self.built_in.problems, *self.kept.problems()]

    def notice(self) -> str | None:
        """Return a message on why the library is empty or incomplete and how to fill it, or None."""
        asides = [f"Set aside: {problem}." for problem in self.problems()[:MOST_NAMED]]
        return " ".join(filter(None, [self._unfilled(), *asides])) or None

    def _unfilled(self) -> str | None:
        """Say why some of the library's pictures are not there yet, if they are not."""
        return None

    def _cell(self, concept: str) -> tuple[int, int] | None:
        """Return a concept's row and column, if the library is a grid."""
        return None

    def concepts(self, partial: bool = False) -> list[Concept]:
        self.wait(partial)
        labels = self._work.labels(self._name)
        concepts = Gallery[Concept]()
        for name in self.built_in.concepts:
            counts = Counter(tile.colour for tile in self.tiles(name, partial=True))
            colours = {colour: counts[colour] for colour in SWATCHES if counts[colour]}
            concepts.append(Concept(name, labels.get(name, name), counts.total(), colours, self._cell(name)))
            lend_pictures(concepts[-1], functools.partial(self._examples, name))
        return concepts

    def rename(self, concept: str, label: str | None) -> Concept:
        """Change a concept's label, or with None reset it. Its name, which requests use, stays."""
        self.built_in.check_concept(concept)
        if concept not in self.built_in.concepts:
            raise InputError("concept", f"{concept!r} stands for several concepts, and has no label of its own")
        if label is not None and not label.strip():
            raise InputError("label", "must not be blank")
        self._work.set_label(self._name, concept, label or concept, self.built_in.concepts)
        return next(renamed for renamed in self.concepts(partial=True) if renamed.name == concept)

    def tiles(self, concept: str, colour: str | None = None, partial: bool = False) -> list[Tile]:
        """List a concept's slots, or only those of one colour. The user's kept slots come first."""
        check_colour(colour)
        within = self.built_in.within(concept)
        self.wait(partial)
        tiles = [tile for tile in self.kept.tiles() if tile.concept in within] + self.built_in.tiles(concept)
        return self.gallery(tile for tile in tiles if colour in (None, tile.colour))

    def matching(self, concept: str | None, colour: str | None) -> TileFilter | None:
        """Return a test for the slots of a concept and a colour, or None if neither is given."""
        check_colour(colour)
        if concept is None and colour is None:
            return None
        concepts = None if concept is None else self.built_in.within(concept)
        return lambda tile: colour in (None, tile.colour) and (concepts is None or tile.concept in concepts)

    def has_colour(self, id: str, colour: str) -> bool:
        """Return whether the library lists a slot under this colour."""
        if colour not in SWATCHES:
            return False
        lists = chain([self.kept.tiles()], map(self.built_in.tiles, self.built_in.concepts))
        return any(tile.id == id and tile.colour == colour for tiles in lists for tile in tiles)

    def gallery(self, tiles: Iterable[Tile]) -> list[Tile]:
        """Return a list of tiles that a notebook shows as their thumbnails."""
        return Gallery(tiles, lambda tile: Card(tile.concept, tile.id, [shrink(self.thumbnail(tile.id), SMALL)]))

    def _examples(self, concept: str) -> list[Image.Image]:
        """Return a few thumbnails, spread evenly over a concept's slots."""
        tiles = self.tiles(concept, partial=True)
        spread = tiles[:: max(1, len(tiles) // SHOWN_OF_CONCEPT)][:SHOWN_OF_CONCEPT]
        return [shrink(self.thumbnail(tile.id), SMALL) for tile in spread]
