"""The parts that a user has kept from their own photographs, each with its picture."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np
from PIL import Image

from slotpaint.editing.adjustments import Stroke
from slotpaint.editing.brush import ERASED, png_with_strokes, strokes_in, strokes_suffix
from slotpaint.editing.library_view import KEPT_PREFIX, Kept
from slotpaint.editing.photo.corrections import corrected
from slotpaint.editing.photo.reading import Reader
from slotpaint.editing.work import KeptSlot, Work
from slotpaint.errors import InputError, NotFound, Unavailable
from slotpaint.imaging.pictures import digest, read_picture
from slotpaint.library.concepts import Tile
from slotpaint.library.photo.concepts import Candidate, PhotoLibrary
from slotpaint.library.photo.people import PersonReading
from slotpaint.model.portraits import HeadCrop

# A kept slot's `vector` is the four numbers of its head crop, then the part's vector, then the head's pose.
CROP_NUMBERS = 4


class KeptParts(Kept):
    """The kept slots of a photo model."""

    _library: PhotoLibrary

    def __init__(
        self, work: Work, name: str, library: PhotoLibrary, width: int, fingerprint: str, reader: Reader
    ) -> None:
        super().__init__(work, name, library)
        self._width = width
        self._fingerprint = fingerprint
        self._reader = reader
        self._candidates: dict[str, Candidate | None] = {}

    def tiles(self) -> list[Tile]:
        """A slot is listed under its part's present name."""
        concepts, numbers = self._library.concepts, self._library.numbers
        rows = self._sound()
        return [Tile(id, concepts[numbers[name]], colour, kept=True) for id, name, colour, _ in rows if name in numbers]

    def find(self, id: str) -> KeptSlot:
        slot = self._stored(id)
        if slot is None or slot.concept not in self._library.numbers:
            raise NotFound("id", f"the library has no slot {id!r}")
        return slot

    def _fits(self, slot: KeptSlot) -> bool:
        return len(slot.vector) > CROP_NUMBERS + (self._width if slot.fingerprint == self._fingerprint else 0)

    def head_crop(self, slot: KeptSlot) -> HeadCrop:
        return HeadCrop(*slot.vector[:CROP_NUMBERS])

    def read(self, slot: KeptSlot) -> tuple[PersonReading, int]:
        """Return the person that a kept slot belongs to, and the number of its part."""
        reading = self._reader.read(slot.id.split("-")[1], lambda: read_picture(slot.picture), (slot.x, slot.y))
        part = self._library.numbers[slot.concept]
        strokes = strokes_in(slot.picture)
        # With other masks it is another picture, even beside the one that it was kept from.
        return replace(corrected(reading, {part: strokes}), key=reading.key + strokes_suffix(strokes)), part

    def _candidate(self, tile: Tile) -> Candidate | None:
        """Return what a kept slot is searched by, or None if these weights find no face in its picture."""
        try:
            slot = self.find(tile.id)
            if slot.fingerprint == self._fingerprint:
                numbers = np.array(slot.vector[CROP_NUMBERS:], np.float32)
                return Candidate(tile, numbers[: self._width], numbers[self._width :])
            reading, part = self.read(slot)
        except Unavailable:
            raise
        except InputError:
            return None
        return Candidate(tile, reading.portrait.vectors[part], reading.portrait.pose)

    def candidates(self, concept: str) -> list[Candidate]:
        tiles = [tile for tile in self.tiles() if tile.concept == concept]
        self._candidates |= {tile.id: self._candidate(tile) for tile in tiles if tile.id not in self._candidates}
        return [candidate for tile in tiles if (candidate := self._candidates[tile.id])]

    def keep(self, reading: PersonReading, part: int, strokes: Sequence[Stroke] = ()) -> Tile:
        """Store one part of a person. Keeping the same part of the same picture twice stores it once."""
        reading = corrected(reading, {part: strokes})
        if part not in reading.parts:
            raise InputError("strokes", ERASED)
        portrait = reading.portrait
        concept = self._library.concepts[part]
        picture = Image.fromarray(portrait.pixels)
        x, y = self._reader.people(reading.head_crops, picture.size)[reading.person].centre
        numbers = [*astuple(portrait.head_crop), *portrait.vectors[part], *portrait.pose]
        id = f"{KEPT_PREFIX}{digest(picture)}-{reading.person}{strokes_suffix(strokes)}-{concept}"
        colour = reading.colour(part)
        slot = KeptSlot(
            id, self._fingerprint, concept, colour, x, y, [*map(float, numbers)], png_with_strokes(picture, strokes)
        )
        self._work.keep(self._name, slot)
        return Tile(id, concept, colour, kept=True)
