"""The objects and backgrounds that a user has kept from their own pictures."""

from dataclasses import replace

import numpy as np
from PIL import Image

from slotpaint.editing.cutouts.items import Item, centre_of
from slotpaint.editing.kept import Kept
from slotpaint.editing.slot_files import KEPT_PREFIX, SlotFile, checking
from slotpaint.editing.work import KeptSlot, Work
from slotpaint.imaging.pictures import digest, read_picture, shrink
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.cutouts.build import colour_of
from slotpaint.library.cutouts.concepts import CutoutLibrary
from slotpaint.library.cutouts.file import BACKGROUND_CONCEPT
from slotpaint.model.cutouts import Cutout, CutsOut
from slotpaint.model.filters import levels, light_of
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.sprites import transparent

KEPT_SIDE = 1024


class KeptCutouts(Kept):
    """Of its picture, an object keeps only the shape and the light's colour. A background has no objects left."""

    _library: CutoutLibrary

    def __init__(self, work: Work, name: str, library: CutoutLibrary, model: CutsOut) -> None:
        super().__init__(work, name, library)
        self._width = model.settings.slot_width
        self._derived: tuple[object, list[Tile], Floats] = None, [], np.zeros(0, np.float32)

    def _fits(self, slot: KeptSlot) -> bool:
        return len(slot.vector) == self._width

    def _searchable(self) -> tuple[list[Tile], Floats]:
        """Return the tiles and their vectors. A concept that only an earlier library had becomes the first."""
        if (slots := self._sound()) is not (derived := self._derived)[0]:
            library = self._library
            tiles = [
                Tile(
                    slot.id,
                    slot.concept if library.has_concept(slot.concept) else library.concepts[0],
                    slot.colour,
                    True,
                )
                for slot in slots
            ]
            vectors = np.array([slot.vector for slot in slots], np.float32).reshape(-1, self._width)
            self._derived = derived = slots, tiles, vectors
        return derived[1:]

    def tiles(self) -> list[Tile]:
        return list(self._searchable()[0])

    def nearest(self, vector: Floats, is_object: bool, count: int, only: TileFilter | None = None) -> list[Tile]:
        tiles, vectors = self._searchable()
        scores = vectors @ vector
        rows = (
            row
            for row in np.argsort(-scores, stable=True)
            if (tiles[row].concept != BACKGROUND_CONCEPT) == is_object and (only is None or only(tiles[row]))
        )
        return [replace(tiles[row], score=float(scores[row])) for _, row in zip(range(count), rows, strict=False)]

    def item(self, id: str, file: SlotFile | None = None) -> Item:
        """Return a kept slot, on a plain picture in the colour of its light. With its `file`, it need not be stored."""
        file = file or self.file(id)
        with checking():
            if max(file.header.size) > KEPT_SIDE or file.image.getbbox() is None:
                raise ValueError("its picture is too large, or it is empty")
            numbers = file.numbers
            plain = Image.new("RGBA", file.header.size, (*levels(numbers["light"].reshape(3)).tolist(), 255))
            vector = numbers["vector"].reshape(self._width)
        slot = file.in_place()
        picture = np.array(Image.alpha_composite(plain, slot).convert("RGB"))
        concept = file.header.concept
        cutout = None if concept == BACKGROUND_CONCEPT else Cutout.of(picture, np.asarray(slot.getchannel("A")))
        return Item(id, concept, vector, picture, cutout, category=file.header.category)

    def _with_file(self, slot: KeptSlot, image: Image.Image, category: str | None = None) -> KeptSlot:
        """`image` is the slot's whole picture, with its mask as the alpha band."""
        picture, mask = np.array(image.convert("RGB")), np.array(image.getchannel("A"))
        numbers = {"vector": np.array(slot.vector), "light": light_of(picture)}
        if slot.concept != BACKGROUND_CONCEPT and mask.any():
            cutout = Cutout.of(picture, mask)
            picture[cutout.rows, cutout.columns] = transparent(cutout)[..., :3]
        file = SlotFile.of(picture, mask, numbers, {}, id=slot.id, concept=slot.concept, category=category)
        return replace(slot, picture=file.png())

    def _pare(self, slot: KeptSlot) -> KeptSlot:
        return self._with_file(slot, read_picture(slot.picture).convert("RGBA"))

    def keep(self, item: Item, picture: Pixels, fingerprint: str) -> Tile:
        """Keeping the same slot twice keeps it once."""
        mask = item.cutout.whole_mask() if item.cutout else np.full(picture.shape[:2], 255, np.uint8)
        image = shrink(Image.fromarray(picture), KEPT_SIDE)
        image.putalpha(shrink(Image.fromarray(mask), KEPT_SIDE, Image.Resampling.BOX))
        tile = Tile(KEPT_PREFIX + digest(image), item.concept, colour_of(picture, mask), kept=True)
        centre = centre_of(item.cutout.bounds if item.cutout else (0, 0, 1, 1))
        slot = KeptSlot(tile.id, fingerprint, tile.concept, tile.colour, *centre, item.vector.tolist(), b"")
        self._work.keep(self._name, self._with_file(slot, image, item.category))
        return tile
