"""The library of a cut-out model, as a user browses it."""

import re
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from slotpaint.editing.cutouts.drawing import emptied
from slotpaint.editing.cutouts.items import Item, centre_of
from slotpaint.editing.library_view import KEPT_PREFIX, Kept, LibraryView
from slotpaint.editing.references import FILL_PREFIX, Slot
from slotpaint.editing.work import KeptSlot, Work
from slotpaint.errors import NotFound
from slotpaint.imaging.pictures import digest, png_bytes, read_picture, shrink
from slotpaint.imaging.thumbnails import SIZE
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.cutouts.build import colour_of
from slotpaint.library.cutouts.concepts import CutoutLibrary
from slotpaint.library.cutouts.file import BACKGROUND_CONCEPT
from slotpaint.library.objects import cell_named
from slotpaint.model.cutouts import Cutout, CutsOut
from slotpaint.model.filters import resize
from slotpaint.model.portraits import Floats, Pixels

KEPT_SIDE = 1024
FILL_SIDE = 512


class KeptCutouts(Kept):
    """A kept object is stored as its whole picture, whose alpha band is its mask. A background has no objects left."""

    _library: CutoutLibrary

    def __init__(self, work: Work, name: str, library: CutoutLibrary, width: int) -> None:
        super().__init__(work, name, library)
        self._width = width

    def _fits(self, slot: KeptSlot) -> bool:
        return len(slot.vector) == self._width

    def tiles(self) -> list[Tile]:
        """One that was kept under a concept of an earlier library is listed under the first."""
        concepts = self._library.concepts
        rows = self._sound()
        return [Tile(id, name if name in concepts else concepts[0], colour, True) for id, name, colour, _ in rows]

    def find(self, id: str) -> KeptSlot:
        if (slot := self._stored(id)) is None:
            raise NotFound("id", f"the library has no slot {id!r}")
        return slot

    def item(self, id: str) -> Item:
        slot = self.find(id)
        bands = np.array(read_picture(slot.picture).convert("RGBA"))
        picture = np.ascontiguousarray(bands[..., :3])
        cutout = None if slot.concept == BACKGROUND_CONCEPT else Cutout.of(picture, bands[..., 3])
        return Item(id, slot.concept, np.array(slot.vector, np.float32), picture, cutout)

    def keep(self, item: Item, picture: Pixels, fingerprint: str) -> Tile:
        """Keeping the same slot twice keeps it once."""
        mask = item.cutout.whole_mask() if item.cutout else np.full(picture.shape[:2], 255, np.uint8)
        image = shrink(Image.fromarray(picture), KEPT_SIDE)
        image.putalpha(shrink(Image.fromarray(mask), KEPT_SIDE, Image.Resampling.BOX))
        tile = Tile(KEPT_PREFIX + digest(image), item.concept, colour_of(picture, mask), kept=True)
        centre = centre_of(item.cutout.bounds if item.cutout else (0, 0, 1, 1))
        slot = KeptSlot(
            tile.id, fingerprint, tile.concept, tile.colour, *centre, item.vector.tolist(), png_bytes(image)
        )
        self._work.keep(self._name, slot)
        return tile


class CutoutLibraryView(LibraryView):
    built_in: CutoutLibrary
    kept: KeptCutouts

    def __init__(self, name: str, model: CutsOut, fingerprint: str, library: CutoutLibrary, work: Work) -> None:
        super().__init__(name, library, KeptCutouts(work, name, library, model.settings.slot_width), work)
        self._model = model
        self._fingerprint = fingerprint

    def _cell(self, concept: str) -> tuple[int, int] | None:
        return cell_named(concept) if self.built_in.grid else None

    def item(self, id: str) -> Item:
        """Return a slot with its pixels: kept, built in, or a background of one colour."""
        if id.startswith(KEPT_PREFIX):
            return self.kept.item(id)
        if re.fullmatch(FILL_PREFIX + "[0-9a-f]{6}", id):
            picture = np.full((FILL_SIDE, FILL_SIDE, 3), list(bytes.fromhex(id[-6:])), np.uint8)
            return Item(id, BACKGROUND_CONCEPT, np.zeros(self._model.settings.slot_width, np.float32), picture)
        entry, vector = self.built_in.find(id)
        picture, cutouts = self.built_in.picture(entry)
        return Item(
            id, entry.concept, vector, picture, cutouts[entry.number - 1] if entry.number else None, lambda: cutouts
        )

    def slot(self, id: str) -> Slot:
        item = self.item(id)
        return Slot(item.vector.tolist(), item.concept, id, self._fingerprint)

    def picture(self, id: str) -> Image.Image:
        return Image.fromarray(self.item(id).picture)

    def thumbnail(self, id: str) -> Image.Image:
        item = self.item(id)
        if item.cutout:
            return ImageOps.pad(Image.fromarray(self._model.transparent(item.cutout)), (SIZE, SIZE), color=(0, 0, 0, 0))
        small = np.array(shrink(Image.fromarray(item.picture), 2 * SIZE))
        masks = (resize(cutout.whole_mask(), small.shape) for cutout in item.objects())
        objects = [Cutout.of(small, mask) for mask in masks if mask.any()]
        return ImageOps.fit(Image.fromarray(emptied(self._model, small, objects)), (SIZE, SIZE))

    def nearest(self, vector: Floats, is_object: bool, count: int, only: TileFilter | None = None) -> list[Tile]:
        tiles = [tile for tile in self.kept.tiles() if (tile.concept != BACKGROUND_CONCEPT) == is_object]
        scored = [replace(tile, score=float(vector @ self.kept.find(tile.id).vector)) for tile in filter(only, tiles)]
        scored += self.built_in.nearest(vector, is_object, count, only)
        return sorted(scored, key=lambda tile: -(tile.score or 0))[:count]
