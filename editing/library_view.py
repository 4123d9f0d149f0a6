"""The library as a user browses it: the model's slots and the user's own, under the user's labels."""

import functools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from PIL import Image

from slotpaint.editing.display import SMALL, Card, Gallery, lend_pictures
from slotpaint.editing.kept import Kept
from slotpaint.editing.references import Slot
from slotpaint.editing.results import Concept
from slotpaint.editing.slot_files import KEPT_PREFIX
from slotpaint.editing.work import Work
from slotpaint.errors import InputError
from slotpaint.imaging.colours import COLOURS
from slotpaint.imaging.pictures import shrink
from slotpaint.library.concepts import ConceptLibrary, Tile, TileFilter
from slotpaint.model.hairstyles import HEADWEAR, TAGS

SHOWN_OF_CONCEPT = 4
MOST_NAMED = 3
NO_PICTURES = "its library keeps no pictures; only a model for photographs does"


def tile_filter(colour: str | None, tag: str | None) -> TileFilter:
    """Return a test for the slots of a colour that have a tag, or each of several with commas between them.

    The library's headwear passes only if that is among the tags.
    """
    tags = set() if tag is None else set(tag.split(","))
    for field, given, known in (("colour", {colour} - {None}, COLOURS), ("tag", tags, TAGS)):
        for name in given.difference(known):
            raise InputError(field, f"there is no {field} {name!r}; choose from {', '.join(known)}")

    def passes(tile: Tile) -> bool:
        is_wanted = tile.kept or HEADWEAR in tags or HEADWEAR not in tile.tags
        return is_wanted and colour in (None, tile.colour) and tags.issubset(tile.tags)

    return passes


class LibraryView(ABC):
    """A model's built-in library together with the user's kept slots and labels.

    With `partial`, a method does not wait for a library that is still being filled, and uses what is ready.
    """

    has_poses = False
    """Whether its slots can be ranked by how they suit a subject."""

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

    def holding(self, name: str) -> "LibraryView":
        """Return the library that has an id or a concept: this one, unless it borrows that from another."""
        return self

    def picture(self, id: str) -> Image.Image:
        """Return the picture that a slot is part of. Of a kept slot's, there is only the slot."""
        raise InputError("model", NO_PICTURES)

    def slot_png(self, id: str) -> bytes:
        """Return a kept slot as one file. With its id, that draws the slot even when it is no longer stored."""
        view = self.holding(id)
        if not id.startswith(KEPT_PREFIX):
            view.built_in.find(id)
            raise InputError("id", f"{id!r} came with the model, so its id is enough; only a kept slot has a file")
        return view.kept.find(id).picture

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

    def _listed(self, kept: Iterable[Tile]) -> list[str]:
        """Return the library's concepts, and any other that a kept slot has."""
        return list(dict.fromkeys([*self.built_in.concepts, *(tile.concept for tile in kept)]))

    def concepts(self, partial: bool = False) -> list[Concept]:
        self.wait(partial)
        labels = self._work.labels(self._name)
        concepts = Gallery[Concept]()
        kept = self.kept.tiles()
        for name in self._listed(kept):
            tiles = self._tiles(name, kept)
            usual = list(filter(tile_filter(None, None), tiles))
            counts = Counter(chain.from_iterable((tile.colour, *tile.tags) for tile in usual))
            counts[HEADWEAR] += len(tiles) - len(usual)
            colours, tags = ({each: counts[each] for each in known if counts[each]} for known in (COLOURS, TAGS))
            concepts.append(Concept(name, labels.get(name, name), len(tiles), colours, self._cell(name), tags))
            lend_pictures(concepts[-1], functools.partial(self._examples, name))
        return concepts

    def rename(self, concept: str, label: str | None) -> Concept:
        """Change a concept's label, or with None reset it. Its name, which requests use, stays."""
        self.built_in.check_concept(concept)
        if concept not in (listed := self._listed(self.kept.tiles())):
            raise InputError("concept", f"{concept!r} stands for several concepts, and has no label of its own")
        if label is not None and not label.strip():
            raise InputError("label", "must not be blank")
        self._work.set_label(self._name, concept, label or concept, listed)
        return next(renamed for renamed in self.concepts(partial=True) if renamed.name == concept)

    def tiles(
        self, concept: str, colour: str | None = None, partial: bool = False, *, tag: str | None = None
    ) -> list[Tile]:
        """List a concept's slots, or only those of a colour and a tag. The user's kept slots come first."""
        only = self.matching(None, colour, tag)
        self.built_in.check_concept(concept)
        view = self.holding(concept)
        view.wait(partial)
        return self.gallery(filter(only, view._tiles(concept, view.kept.tiles())))

    def _tiles(self, concept: str, kept: Iterable[Tile]) -> list[Tile]:
        within = self.built_in.within(concept)
        return [tile for tile in kept if tile.concept in within] + self.built_in.tiles(concept)

    def matching(self, concept: str | None, colour: str | None, tag: str | None = None) -> TileFilter | None:
        """Return a test for the slots of a concept, a colour and a tag, or None if none of those is given."""
        looks = None if colour is None and tag is None else tile_filter(colour, tag)
        if concept is None:
            return looks
        concepts = self.built_in.within(concept)
        return lambda tile: tile.concept in concepts and (looks is None or looks(tile))

    def has_colour(self, id: str, colour: str) -> bool:
        """Return whether the library lists a slot under this colour."""
        if colour not in COLOURS:
            return False
        view = self.holding(id)
        lists = chain([view.kept.tiles()], map(view.built_in.tiles, view.built_in.concepts))
        return any(tile.id == id and tile.colour == colour for tiles in lists for tile in tiles)

    def gallery(self, tiles: Iterable[Tile]) -> list[Tile]:
        """Return a list of tiles that a notebook shows as their thumbnails."""
        return Gallery(tiles, lambda tile: Card(tile.concept, tile.id, [shrink(self.thumbnail(tile.id), SMALL)]))

    def _examples(self, concept: str) -> list[Image.Image]:
        """Return a few thumbnails, spread evenly over a concept's slots."""
        tiles = self.tiles(concept, partial=True)
        spread = tiles[:: max(1, len(tiles) // SHOWN_OF_CONCEPT)][:SHOWN_OF_CONCEPT]
        return [shrink(self.thumbnail(tile.id), SMALL) for tile in spread]
