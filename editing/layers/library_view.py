"""A library of layers as a user browses and searches it. Each family supplies its built-in ones."""

import random
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace

from numpy.linalg import norm
from PIL import Image, ImageOps

from slotpaint.editing.layers.kept import KeptLayers, LayerFiles
from slotpaint.editing.layers.layer import Layer
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.library_view import LibraryView
from slotpaint.editing.placement import Geometry
from slotpaint.editing.references import Slot
from slotpaint.editing.slot_files import KEPT_PREFIX, SlotFile
from slotpaint.editing.work import Work
from slotpaint.errors import InputError
from slotpaint.imaging.pictures import on_white
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.layers.concepts import Candidate, LayerLibrary
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.hairstyles import HEADWEAR
from slotpaint.model.portraits import Floats, Subject


class LayerLibraryView(LibraryView):
    built_in: LayerLibrary
    kept: KeptLayers
    thumbnail_side: int

    def __init__(self, name: str, library: LayerLibrary, checkpoint: Checkpoint, files: LayerFiles, work: Work) -> None:
        super().__init__(name, library, KeptLayers(work, name, library, checkpoint, files), work)
        self._fingerprint = checkpoint.fingerprint

    @abstractmethod
    def _layer(self, id: str, small: bool = False) -> Layer: ...

    @abstractmethod
    def _thumbnail(self, id: str) -> Image.Image: ...

    def _slot(self, id: str) -> Slot:
        return self._layer(id).slot()

    def _picture(self, id: str) -> Image.Image:
        return self._layer(id).source()

    def _usable(self) -> LayerLibrary:
        """Return the built-in library, once it can be drawn from."""
        return self.built_in

    def _suiting_best(self, candidates: list[Candidate], subject: Callable[[], Subject | None]) -> list[Candidate]:
        return candidates

    def draw(self, concept: str, rng: random.Random, suiting: Callable[[], Subject | None]) -> str:
        """Return the id of a random slot. Kept slots are never chosen, so they do not change what a seed gives."""
        self.built_in.check_concept(concept)
        if not (candidates := self._usable().candidates(concept)):
            raise self._lack("concept", f"of {concept}; take one from a picture")
        good = [each for each in candidates if not each.poor and HEADWEAR not in each.tile.tags]
        return rng.choice(self._suiting_best(good or list(candidates), suiting)).tile.id

    def _lack(self, field: str, wanted: str) -> InputError:
        return InputError(field, f"the library has no slot {wanted}")

    @property
    def is_incomplete(self) -> bool:
        """Whether some of its pictures could not be had, or not yet."""
        return False

    def geometry(self) -> Geometry:
        return Geometry()

    def borrows(self, concept: str) -> bool:
        """Return whether a concept is a part of a person, whose slots are in another model's library."""
        return False

    def holding(self, name: str) -> "LayerLibraryView":
        return self

    def concept_in(self, id: str) -> str | None:
        """Return the concept that an id names, if it does, whether or not there is such a slot."""
        return None

    def layer(self, id: str, file: SlotFile | None = None, small: bool = False) -> Layer:
        """Return a slot with its pixels. A kept one may come as a `file`. A `small` one serves only for a preview."""
        view = self.holding(id)
        return view.kept.layer(id, file) if id.startswith(KEPT_PREFIX) else view._layer(id, small)

    def slot(self, id: str, file: SlotFile | None = None) -> Slot:
        slot = self.layer(id, file).slot() if id.startswith(KEPT_PREFIX) else self.holding(id)._slot(id)
        return replace(slot, fingerprint=self._fingerprint)

    def picture(self, id: str) -> Image.Image:
        view = self.holding(id)
        return on_white(view.kept.file(id).in_place()) if id.startswith(KEPT_PREFIX) else view._picture(id)

    def thumbnail(self, id: str) -> Image.Image:
        view = self.holding(id)
        if not id.startswith(KEPT_PREFIX):
            return view._thumbnail(id)
        size = (view.thumbnail_side,) * 2
        return ImageOps.pad(view.kept.file(id).image, size, Image.Resampling.HAMMING, (0, 0, 0, 0))

    def nearest(self, vector: Floats, concept: str, count: int, only: TileFilter | None = None) -> list[Tile]:
        """Return the slots of a concept's kind, kept or built in, that look most like a vector."""
        view = self.holding(concept)
        kind_of = view.built_in.kind_of
        kept = view.kept.searchable(lambda tile: kind_of(tile.concept) == kind_of(concept) and (not only or only(tile)))
        tiles = [replace(tile, score=float(own @ vector / (norm(vector) or 1))) for tile, own in kept]
        tiles += view._usable().nearest(vector, kind_of(concept), count, only)
        return sorted(tiles, key=lambda tile: -(tile.score or 0))[:count]

    def stand_in(self, vector: Floats, concept: str | None) -> str:
        """Return the id of the built-in slot that is nearest to a vector."""
        library = self._usable()
        kinds = [kind for kind in library.kinds if concept and kind == library.kind_of(concept)] or library.kinds
        if not (tiles := [tile for kind in kinds for tile in library.nearest(vector, kind, 1)]):
            raise self._lack("vector", "to stand in for it")
        return max(tiles, key=lambda tile: tile.score or 0).id

    def alternative(self, head: Subject, hair: PartLayer) -> Slot | None:
        """Return the hairstyle that is most like a donor's and fits a head, in the donor's colour."""
        return None

    def suiting(self, subject: Callable[[], Subject], concept: str, only: TileFilter, partial: bool) -> list[Tile]:
        """Rank a concept's slots by how well they suit a subject."""
        raise InputError("concept", "an object has no pose; only the parts of a person are suggested")
