"""The parts that a user has kept from their own photographs, each with its picture."""

from dataclasses import astuple

import numpy as np
from PIL import Image

from slotpaint.editing.kept import PREFIX, check_kept
from slotpaint.editing.library import Tile
from slotpaint.editing.photo.library import Offer, PhotoLibrary
from slotpaint.editing.photo.reading import Reader, Source
from slotpaint.editing.photo.sitters import Sitter
from slotpaint.editing.pictures import digest, png_bytes, read_picture
from slotpaint.editing.work import KeptSlot, Work
from slotpaint.errors import InputError, NotFound, Unavailable
from slotpaint.model.families.photo.portrait import Subject

# A kept slot's `vector` is its subject's four numbers, then the part's vector, then the head's pose.
SUBJECT_NUMBERS = 4


class KeptParts:
    """Every call checks the data folder, so a part kept through another process shows at once."""

    def __init__(
        self, work: Work, name: str, library: PhotoLibrary, width: int, fingerprint: str, reader: Reader
    ) -> None:
        self._work, self._name, self._library, self._width = work, name, library, width
        self._fingerprint, self._reader = fingerprint, reader
        self._offers: dict[str, Offer | None] = {}

    def tiles(self) -> list[Tile]:
        return [Tile(*row, kept=True) for row in self._work.kept_tiles(self._name)]

    def find(self, id: str) -> KeptSlot:
        slot = self._work.kept(self._name, id)
        if slot is None or slot.concept not in self._library.concepts:
            raise NotFound("id", f"the library has no slot {id!r}")
        return slot

    def subject(self, slot: KeptSlot) -> Subject:
        return Subject(*slot.vector[:SUBJECT_NUMBERS])

    def read(self, slot: KeptSlot) -> tuple[Sitter, int]:
        source = Source(slot.id.split("-")[1], lambda: read_picture(slot.picture))
        return self._reader.sitter(source, (slot.x, slot.y)), self._library.concepts.index(slot.concept)

    def _offer(self, tile: Tile) -> Offer | None:
        """None where these weights find no face in its picture."""
        try:
            slot = self.find(tile.id)
            if slot.fingerprint == self._fingerprint:
                numbers = np.array(slot.vector[SUBJECT_NUMBERS:], np.float32)
                return Offer(tile, numbers[: self._width], numbers[self._width :])
            sitter, part = self.read(slot)
        except Unavailable:
            raise
        except InputError:
            return None
        return Offer(tile, sitter.portrait.vectors[part], sitter.portrait.pose)

    def offers(self, concept: str) -> list[Offer]:
        tiles = [tile for tile in self.tiles() if tile.concept == concept]
        self._offers |= {tile.id: self._offer(tile) for tile in tiles if tile.id not in self._offers}
        return [offer for tile in tiles if (offer := self._offers[tile.id])]

    def keep(self, sitter: Sitter, part: int) -> Tile:
        """Keeping the same part of the same picture twice keeps it once."""
        portrait, concept = sitter.portrait, self._library.concepts[part]
        picture = Image.fromarray(portrait.pixels)
        x, y = self._reader.people(sitter.subjects, picture.size)[sitter.person].centre
        numbers = [*astuple(portrait.subject), *portrait.vectors[part], *portrait.pose]
        tile = Tile(f"{PREFIX}{digest(picture)}-{sitter.person}-{concept}", concept, sitter.colour(part), kept=True)
        slot = KeptSlot(
            tile.id, self._fingerprint, concept, tile.colour, x, y, [*map(float, numbers)], png_bytes(picture)
        )
        self._work.keep(self._name, slot)
        return tile

    def delete(self, id: str) -> None:
        check_kept(id, self._library)
        self._work.forget(self._name, self.find(id).id)
