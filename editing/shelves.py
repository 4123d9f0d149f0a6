"""The library as a user browses it: the model's slots and their own, under their own labels."""

from collections import Counter
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.colours import SWATCHES
from slotpaint.editing.drawing import paint
from slotpaint.editing.kept import PREFIX, KeptSlots
from slotpaint.editing.library import Library, Tile
from slotpaint.editing.object_library import cell_named
from slotpaint.editing.references import Slot
from slotpaint.editing.results import Concept
from slotpaint.editing.thumbnails import cut_out, portrait
from slotpaint.editing.work import Work
from slotpaint.errors import InputError
from slotpaint.model.objects import ObjectSlate
from slotpaint.model.slate import Slate

THUMBNAIL_PAINTING = 192


class Shelves:
    def __init__(self, name: str, model: Slate, library: Library, work: Work) -> None:
        self._name, self._model, self._work = name, model, work
        self.built_in, self.kept = library, KeptSlots(work, name, model, library)

    def concepts(self) -> list[Concept]:
        labels, concepts = self._work.labels(self._name), []
        for name in self.built_in.concepts:
            counts = Counter(tile.colour for tile in self.tiles(name))
            colours = {colour: counts[colour] for colour in SWATCHES if counts[colour]}
            cell = cell_named(name) if self.built_in.stored.grid else None
            concepts.append(Concept(name, labels.get(name, name), counts.total(), colours, cell))
        return concepts

    def rename(self, concept: str, label: str) -> Concept:
        """Change a concept's label. Its name, which requests use, stays."""
        self.built_in.check_concept(concept)
        if concept not in self.built_in.concepts:
            raise InputError("concept", f"{concept!r} stands for several concepts, and has no label of its own")
        self._work.set_label(self._name, concept, label)
        return next(found for found in self.concepts() if found.name == concept)

    def tiles(self, concept: str, colour: str | None = None) -> list[Tile]:
        """The user's own come first."""
        if colour is not None and colour not in SWATCHES:
            raise InputError("colour", f"there is no colour {colour!r}; choose from {', '.join(SWATCHES)}")
        within = self.built_in.within(concept)
        tiles = [tile for tile in self.kept.tiles() if tile.concept in within] + self.built_in.tiles(concept)
        return [tile for tile in tiles if colour in (None, tile.colour)]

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
