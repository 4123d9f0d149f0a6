"""The library of a drawing model, as a user browses it."""

from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.brush import strokes_in
from slotpaint.editing.drawn.drawing import paint_source
from slotpaint.editing.drawn.kept import KeptSlots
from slotpaint.editing.library_view import NO_PICTURES, LibraryView
from slotpaint.editing.references import Slot
from slotpaint.editing.slot_files import KEPT_PREFIX, header_of
from slotpaint.editing.work import Work
from slotpaint.errors import InputError
from slotpaint.imaging.pictures import opened
from slotpaint.imaging.thumbnails import cut_out
from slotpaint.library.concepts import Library, Tile, TileFilter
from slotpaint.library.objects import cell_named
from slotpaint.model.interface import DrawingModel, Movable

THUMBNAIL_PAINTING = 192


class DrawnLibraryView(LibraryView):
    built_in: Library
    kept: KeptSlots

    def __init__(self, name: str, model: DrawingModel, library: Library, work: Work) -> None:
        super().__init__(name, library, KeptSlots(work, name, model, library), work)
        self._model = model

    def _cell(self, concept: str) -> tuple[int, int] | None:
        return cell_named(concept) if self.built_in.stored.grid else None

    def slot(self, id: str) -> Slot:
        fingerprint = self.built_in.stored.fingerprint
        if id.startswith(KEPT_PREFIX):
            kept = self.kept.find(id)
            with opened(kept.picture) as file:
                colour = header_of(file).colour
            return Slot(kept.vector, kept.concept, id, fingerprint, strokes=strokes_in(kept.picture), colour=colour)
        entry, vector = self.built_in.find(id)
        return Slot(vector.tolist(), entry.concept, id, fingerprint)

    def slot_png(self, id: str) -> bytes:
        raise InputError("model", f"{NO_PICTURES}, and the vector of a slot is enough to draw it")

    def nearest(self, vector: Tensor, count: int, only: TileFilter | None = None) -> list[Tile]:
        """Return the `count` slots, kept or built in, that look most like `vector`, best first."""
        hits = [(tile, score) for tile, score in self.kept.cosines(vector) if only is None or only(tile)]
        hits += self.built_in.nearest(vector, count, only)
        return [replace(tile, score=score) for tile, score in sorted(hits, key=lambda hit: -hit[1])[:count]]

    @torch.inference_mode()
    def thumbnail(self, id: str) -> Image.Image:
        """Cut the slot out of its source picture, which the model draws from its stored tokens or its slots."""
        if id.startswith(KEPT_PREFIX):
            return self.kept.thumbnail(id)
        entry, vector = self.built_in.find(id)
        model, stored = self._model, self.built_in.stored
        if isinstance(model, Movable):
            return cut_out(*model.draw_alone(vector), model.smallest_crop)
        source = paint_source(model, stored, entry.picture, THUMBNAIL_PAINTING)
        return cut_out(source, stored.owners[entry.picture] == entry.slot, model.smallest_crop)
