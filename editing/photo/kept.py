"""The parts that a user has kept from their own photographs."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np
from PIL import Image

from slotpaint.editing.adjustments import Stroke
from slotpaint.editing.brush import ERASED, strokes_in, strokes_suffix
from slotpaint.editing.kept import Kept
from slotpaint.editing.photo.corrections import corrected
from slotpaint.editing.photo.kept_files import KeptReading, file_of, reading_of
from slotpaint.editing.photo.reading import Reader
from slotpaint.editing.slot_files import KEPT_PREFIX, SlotFile
from slotpaint.editing.work import KeptSlot, Work
from slotpaint.errors import InputError, NotFound, Unavailable
from slotpaint.imaging.pictures import digest, read_picture
from slotpaint.library.concepts import Tile
from slotpaint.library.photo.concepts import Candidate, PhotoLibrary
from slotpaint.library.photo.people import PersonReading
from slotpaint.model.portraits import KeepsPixels, Portrait

# A kept slot's `vector` is the four numbers of its head crop, then the part's vector, then the head's pose.
CROP_NUMBERS = 4


def _numbers(portrait: Portrait, part: int) -> list[float]:
    return [*map(float, [*astuple(portrait.head_crop), *portrait.vectors[part], *portrait.pose])]


class KeptParts(Kept):
    """The kept slots of a photo model."""

    _library: PhotoLibrary

    def __init__(
        self, work: Work, name: str, library: PhotoLibrary, model: KeepsPixels, fingerprint: str, reader: Reader
    ) -> None:
        super().__init__(work, name, library)
        self._model = model
        self._width = model.settings.slot_width
        self._fingerprint = fingerprint
        self._reader = reader
        self._derived: tuple[object, list[tuple[Tile, KeptSlot]]] = None, []
        self._candidates: dict[str, tuple[KeptSlot, Candidate | None]] = {}

    def _with_tiles(self) -> list[tuple[Tile, KeptSlot]]:
        """A slot is listed under its part's present name."""
        if (slots := self._sound()) is not (derived := self._derived)[0]:
            concepts, numbers = self._library.concepts, self._library.numbers
            known = (slot for slot in slots if slot.concept in numbers)
            pairs = [(Tile(slot.id, concepts[numbers[slot.concept]], slot.colour, kept=True), slot) for slot in known]
            self._derived = derived = slots, pairs
        return derived[1]

    def tiles(self) -> list[Tile]:
        return [tile for tile, _ in self._with_tiles()]

    def is_named_after(self, key: str) -> bool:
        """Return whether an id tells everyone the digest of this upload, as those that earlier releases gave do."""
        return any(slot.id.startswith(f"{KEPT_PREFIX}{key}-") for slot in self._sound())

    def _fits(self, slot: KeptSlot) -> bool:
        return len(slot.vector) > CROP_NUMBERS + (self._width if slot.fingerprint == self._fingerprint else 0)

    def read(self, id: str, file: SlotFile | None = None) -> KeptReading:
        """Return the person that a kept slot belongs to. With its `file`, the slot need not be stored."""
        found = file or self.file(id)
        return self._reader.cached(found.key, lambda: reading_of(self._model, found, self._library.numbers))

    def _candidate(self, tile: Tile, slot: KeptSlot) -> Candidate | None:
        """Return what a kept slot is searched by, or None if these weights cannot read it."""
        if slot.fingerprint != self._fingerprint:
            try:
                reading = self.read(slot.id)
                slot = replace(self.find(slot.id), fingerprint=self._fingerprint)
            except Unavailable:
                raise
            except InputError:
                return None
            self._update(slot := replace(slot, vector=_numbers(reading.portrait, reading.part)))
        numbers = np.array(slot.vector[CROP_NUMBERS:], np.float32)
        return Candidate(tile, numbers[: self._width], numbers[self._width :])

    def candidates(self, concept: str) -> list[Candidate]:
        found = []
        for tile, slot in self._with_tiles():
            if tile.concept == concept:
                if (known := self._candidates.get(tile.id)) is None or known[0] is not slot:
                    known = self._candidates[tile.id] = slot, self._candidate(tile, slot)
                found.append(known[1])
        return list(filter(None, found))

    def _with_file(self, slot: KeptSlot, portrait: Portrait, part: int) -> KeptSlot:
        file = file_of(self._model, portrait, part, slot.id, self._library.concepts)
        return replace(slot, fingerprint=self._fingerprint, vector=_numbers(portrait, part), picture=file.png())

    def _pare(self, slot: KeptSlot) -> KeptSlot:
        if (part := self._library.numbers.get(slot.concept)) is None:
            raise NotFound("id", f"the library has no slot {slot.id!r}")
        reading = self._reader.read_once(read_picture(slot.picture), (slot.x, slot.y))
        portrait = corrected(reading, {part: strokes_in(slot.picture)}).portrait
        if not portrait.masks[..., part].any():
            raise InputError("id", f"these weights find no {slot.concept} in the picture of the slot {slot.id!r}")
        return self._with_file(slot, portrait, part)

    def keep(self, reading: PersonReading, part: int, strokes: Sequence[Stroke] = ()) -> Tile:
        """Store one part of a person. Keeping the same part of the same picture twice stores it once."""
        reading = corrected(reading, {part: strokes})
        if part not in reading.parts:
            raise InputError("strokes", ERASED)
        portrait = reading.portrait
        concept = self._library.concepts[part]
        # While a server remembers an upload, its digest gives all of its pixels, so the id must not tell it.
        key = hashlib.sha256(digest(Image.fromarray(portrait.pixels)).encode()).hexdigest()[:24]
        id = f"{KEPT_PREFIX}{key}-{reading.person}{strokes_suffix(strokes)}-{concept}"
        colour = reading.colour(part)
        slot = KeptSlot(id, self._fingerprint, concept, colour, portrait.head_crop.x, portrait.head_crop.y, [], b"")
        self._work.keep(self._name, self._with_file(slot, portrait, part))
        return Tile(id, concept, colour, kept=True)
