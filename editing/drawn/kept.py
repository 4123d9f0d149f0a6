"""The slots that a user has kept from their own pictures, for one model."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from slotpaint.editing.adjustments import Stroke
from slotpaint.editing.brush import ERASED, marks_of, png_with_strokes, strokes_in, strokes_suffix
from slotpaint.editing.drawn.reading import Reading, read
from slotpaint.editing.library_view import KEPT_PREFIX, Kept
from slotpaint.editing.work import KeptSlot, Work
from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.colours import main_colour
from slotpaint.imaging.masks import innermost_point
from slotpaint.imaging.pictures import read_picture, to_image
from slotpaint.imaging.thumbnails import cut_out
from slotpaint.library.concepts import Library, Tile, TileFilter, nearest_tiles
from slotpaint.library.index import SlotIndex
from slotpaint.model.interface import DrawingModel


class KeptSlots(Kept):
    """The kept slots of a drawing model, cached in memory with an index for searching."""

    _library: Library

    def __init__(self, work: Work, name: str, model: DrawingModel, library: Library) -> None:
        super().__init__(work, name, library)
        self._model = model
        self._lock = threading.Lock()
        self._slots: dict[str, KeptSlot] = {}
        self._index: SlotIndex | None = None

    def _current(self) -> tuple[dict[str, KeptSlot], SlotIndex | None]:
        """Return the kept slots by id, and their index. Both are refreshed if the database has changed."""
        with self._lock:
            ids = [row.id for row in self._sound()]
            if ids != list(self._slots):
                loaded = (self._slots.get(id) or self._load(id) for id in ids)
                self._slots = {slot.id: slot for slot in loaded if slot}
                vectors = [slot.vector for slot in self._slots.values()]
                self._index = SlotIndex(torch.tensor(vectors), self._library.width) if vectors else None
            return self._slots, self._index

    def _fits(self, slot: KeptSlot) -> bool:
        stored = self._library.stored
        return slot.fingerprint != stored.fingerprint or len(slot.vector) == stored.vectors.shape[1]

    def _load(self, id: str) -> KeptSlot | None:
        """Load a kept slot. If other weights made it, encode its picture again."""
        if (slot := self._stored(id)) is None:
            return None
        fingerprint = self._library.stored.fingerprint
        if slot.fingerprint != fingerprint:
            reading, index = self._read_again(slot)
            slot = replace(slot, fingerprint=fingerprint, vector=reading.vectors[index].tolist())
        return replace(slot, concept=self._library.concept_of(torch.tensor(slot.vector)))

    def _read_again(self, slot: KeptSlot) -> tuple[Reading, int]:
        reading = read(self._model, read_picture(slot.picture))
        return reading, reading.index_at(slot.x, slot.y)

    def tiles(self) -> list[Tile]:
        return [_tile(slot) for slot in self._current()[0].values()]

    def find(self, id: str) -> KeptSlot:
        if (slot := self._current()[0].get(id)) is None:
            raise NotFound("id", f"the library has no slot {id!r}")
        return slot

    def nearest(self, vector: Tensor, count: int, only: TileFilter | None = None) -> list[tuple[Tile, float]]:
        slots, index = self._current()
        tiles = [_tile(slot) for slot in slots.values()]
        return nearest_tiles(index, tiles, vector, count, only) if index else []

    def thumbnail(self, id: str) -> Image.Image:
        slot = self.find(id)
        reading, index = self._read_again(slot)
        shown = _corrected(reading.masks.argmax(0) == index, strokes_in(slot.picture))
        return cut_out(reading.view, shown, self._model.smallest_crop)

    def keep(self, reading: Reading, index: int, strokes: Sequence[Stroke] = ()) -> Tile:
        """Store one slot of a picture, with `strokes` in fractions of its square. The same slot is stored once."""
        shown = reading.masks.argmax(0) == index
        vector = reading.vectors[index]
        picture = to_image(reading.view)
        x, y = innermost_point(shown)
        if not (shown := _corrected(shown, strokes)).any():
            raise InputError("strokes", ERASED)
        slot = KeptSlot(
            id=KEPT_PREFIX
            + hashlib.sha256(picture.tobytes() + f"{x},{y}".encode()).hexdigest()[:16]
            + strokes_suffix(strokes),
            fingerprint=self._library.stored.fingerprint,
            concept=self._library.concept_of(vector),
            colour=main_colour(F.adaptive_avg_pool2d(reading.view, len(shown)), shown),
            x=x,
            y=y,
            vector=vector.tolist(),
            picture=png_with_strokes(picture, strokes),
        )
        self._work.keep(self._name, slot)
        return _tile(slot)


def _corrected(shown: Tensor, strokes: Sequence[Stroke]) -> Tensor:
    return torch.from_numpy(marks_of(strokes, shown.shape).applied(shown.float().numpy()) > 0.5) if strokes else shown


def _tile(slot: KeptSlot) -> Tile:
    return Tile(slot.id, slot.concept, slot.colour, kept=True)
