"""The library of a cut-out model, as a user browses it."""

import re

import numpy as np
from PIL import Image, ImageOps

from slotpaint.editing.cutouts.drawing import emptied
from slotpaint.editing.cutouts.items import Item
from slotpaint.editing.cutouts.kept import KeptCutouts
from slotpaint.editing.library_view import LibraryView
from slotpaint.editing.references import FILL_PREFIX, Slot
from slotpaint.editing.slot_files import KEPT_PREFIX, SlotFile
from slotpaint.editing.work import Work
from slotpaint.imaging.pictures import shrink
from slotpaint.imaging.thumbnails import SIZE
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.cutouts.concepts import CutoutLibrary
from slotpaint.library.cutouts.file import BACKGROUND_CONCEPT
from slotpaint.library.objects import cell_named
from slotpaint.model.cutouts import Cutout, CutsOut
from slotpaint.model.filters import resize
from slotpaint.model.portraits import Floats
from slotpaint.model.sprites import transparent

FILL_SIDE = 512


class CutoutLibraryView(LibraryView):
    built_in: CutoutLibrary
    kept: KeptCutouts

    def __init__(self, name: str, model: CutsOut, fingerprint: str, library: CutoutLibrary, work: Work) -> None:
        super().__init__(name, library, KeptCutouts(work, name, library, model), work)
        self._model = model
        self._fingerprint = fingerprint

    def _cell(self, concept: str) -> tuple[int, int] | None:
        return cell_named(concept) if self.built_in.grid else None

    def item(self, id: str, file: SlotFile | None = None) -> Item:
        """Return a slot with its pixels: built in, a background of one colour, or kept, perhaps as a `file`."""
        if id.startswith(KEPT_PREFIX):
            return self.kept.item(id, file)
        if re.fullmatch(FILL_PREFIX + "[0-9a-f]{6}", id):
            picture = np.full((FILL_SIDE, FILL_SIDE, 3), list(bytes.fromhex(id[-6:])), np.uint8)
            return Item(id, BACKGROUND_CONCEPT, np.zeros(self._model.settings.slot_width, np.float32), picture)
        entry, vector = self.built_in.find(id)
        picture, cutouts = self.built_in.picture(entry)
        cutout = cutouts[entry.number - 1] if entry.number else None
        return Item(id, entry.concept, vector, picture, cutout, lambda: cutouts, category=entry.category)

    def slot(self, id: str) -> Slot:
        item = self.item(id)
        return Slot(item.vector.tolist(), item.concept, id, self._fingerprint, category=item.category)

    def picture(self, id: str) -> Image.Image:
        return Image.fromarray(self.item(id).picture)

    def thumbnail(self, id: str) -> Image.Image:
        item = self.item(id)
        if item.cutout:
            return ImageOps.pad(Image.fromarray(transparent(item.cutout)), (SIZE, SIZE), color=(0, 0, 0, 0))
        small = np.array(shrink(Image.fromarray(item.picture), 2 * SIZE))
        masks = (resize(cutout.whole_mask(), small.shape) for cutout in item.objects())
        objects = [Cutout.of(small, mask) for mask in masks if mask.any()]
        return ImageOps.fit(Image.fromarray(emptied(self._model, small, objects)), (SIZE, SIZE))

    def nearest(self, vector: Floats, is_object: bool, count: int, only: TileFilter | None = None) -> list[Tile]:
        scored = [tile for each in (self.kept, self.built_in) for tile in each.nearest(vector, is_object, count, only)]
        return sorted(scored, key=lambda tile: -(tile.score or 0))[:count]
