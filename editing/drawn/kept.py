"""The slots that a user has kept from their own pictures, for one model."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from slotpaint.editing.adjustments import Stroke, rgb_of
from slotpaint.editing.brush import ERASED, marks_of, strokes_in, strokes_suffix, strokes_text
from slotpaint.editing.drawn.drawing import paint_slots
from slotpaint.editing.drawn.reading import Reading, read_all
from slotpaint.editing.kept import Kept
from slotpaint.editing.slot_files import KEPT_PREFIX, SlotFile, checking, colour_suffix
from slotpaint.editing.work import KeptSlot, Work
from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.colours import colour_name, main_colour
from slotpaint.imaging.masks import innermost_point
from slotpaint.imaging.pictures import read_picture, to_image
from slotpaint.imaging.thumbnails import alpha_of, cropped
from slotpaint.library.concepts import Library, Tile
from slotpaint.library.index import appearance
from slotpaint.model.interface import DrawingModel, Movable


class KeptSlots(Kept):
    """The kept slots of a drawing model.

    Other weights must read a slot from a whole picture, so it is stored with a stand-in that the library supplies.
    """

    _library: Library

    def __init__(self, work: Work, name: str, model: DrawingModel, library: Library) -> None:
        super().__init__(work, name, library)
        self._model = model
        self._refreshing = threading.Lock()
        self._slots: dict[str, KeptSlot] = {}

    def _current(self) -> dict[str, KeptSlot]:
        """Return the slots by their ids, for these weights and without their pictures."""
        with self._refreshing:
            known, slots = self._slots, {}
            for slot in self._sound():
                # It may have been deleted meanwhile.
                with suppress(NotFound):
                    slots[slot.id] = known.get(slot.id) or self._load(slot)
            self._slots = slots
            return slots

    def _fits(self, slot: KeptSlot) -> bool:
        stored = self._library.stored
        return slot.fingerprint != stored.fingerprint or len(slot.vector) == stored.vectors.shape[1]

    def _load(self, slot: KeptSlot) -> KeptSlot:
        """If other weights made a slot, it is encoded again."""
        fingerprint = self._library.stored.fingerprint
        if slot.fingerprint != fingerprint and (slot := super().find(slot.id)).fingerprint != fingerprint:
            [reading] = read_all(self._model, [_in_stand_in(SlotFile.read(read_picture(slot.picture)))])
            vector = reading.vectors[reading.index_at(slot.x, slot.y)]
            self._update(slot := replace(slot, fingerprint=fingerprint, vector=vector.tolist()))
        return replace(slot, concept=self._library.concept_of(torch.tensor(slot.vector)), picture=b"")

    def tiles(self) -> list[Tile]:
        return list(map(_tile, self._current().values()))

    def find(self, id: str) -> KeptSlot:
        if (known := self._current().get(id)) is None:
            raise NotFound("id", f"the library has no slot {id!r}")
        return replace(known, picture=super().find(id).picture)

    def cosines(self, vector: Tensor) -> list[tuple[Tile, float]]:
        """Return each slot's tile, and how much it looks like `vector`."""
        slots = self._current().values()
        vectors = np.array([vector.tolist(), *(slot.vector for slot in slots)])
        looks = appearance(torch.from_numpy(vectors), self._library.width)
        return list(zip(map(_tile, slots), (looks[1:] @ looks[0]).tolist(), strict=True))

    def thumbnail(self, id: str) -> Image.Image:
        file = self.file(id)
        shown = file.recoloured(file.header.colour) if file.header.colour else file
        return cropped(shown.in_place(), self._model.smallest_crop)

    def readable(self, id: str) -> Image.Image:
        """Return a picture from which another model can read a slot. All else in it is the library's."""
        return _in_stand_in(self.file(id))

    def _stand_in(self, vector: Tensor) -> Tensor:
        """Draw a slot in the place of the library's most similar one, with no other objects."""
        stored, model = self._library.stored, self._model
        like, _ = self._library.find(self._library.nearest(vector, 1)[0][0].id)
        others = stored.vectors[[entry.picture == like.picture and entry.slot != like.slot for entry in stored.entries]]
        if isinstance(model, Movable):
            others = others[[name is not None for name in model.backgrounds_of(others)]]
        return paint_slots(model, torch.cat([others, vector[None]]))

    @torch.inference_mode()
    def _with_file(
        self, slot: KeptSlot, reading: Reading, index: int, strokes: Sequence[Stroke], colour: str | None = None
    ) -> KeptSlot:
        vector = reading.vectors[index]
        view, shown, stand_in = reading.view, reading.masks.argmax(0) == index, self._stand_in(vector)
        # In the picture, a background has the shadows and the reflections of its objects.
        if isinstance(self._model, Movable) and self._model.backgrounds_of(vector[None])[0]:
            view, shown = stand_in, self._model.draw_alone(vector)[1]
        mask = np.asarray(to_image(alpha_of(_corrected(shown, strokes), view.shape[-1])))
        maps = {"stand-in": np.asarray(to_image(stand_in))}
        file = SlotFile.of(np.asarray(to_image(view)), mask, {}, maps, id=slot.id, concept=slot.concept, colour=colour)
        return replace(slot, picture=file.png(strokes_text(strokes)))

    def _pare(self, slot: KeptSlot) -> KeptSlot:
        [reading] = read_all(self._model, [read_picture(slot.picture)])
        index = reading.index_at(slot.x, slot.y)
        if slot.fingerprint != (fingerprint := self._library.stored.fingerprint):
            slot = replace(slot, fingerprint=fingerprint, vector=reading.vectors[index].tolist())
        return self._with_file(slot, reading, index, strokes_in(slot.picture))

    def keep(self, reading: Reading, index: int, strokes: Sequence[Stroke] = (), colour: str | None = None) -> Tile:
        """Store one slot of a picture, with `strokes` in fractions of its square. The same slot is stored once."""
        shown = reading.masks.argmax(0) == index
        vector = reading.vectors[index]
        x, y = innermost_point(shown)
        if not (shown := _corrected(shown, strokes)).any():
            raise InputError("strokes", ERASED)
        name = hashlib.sha256(to_image(reading.view).tobytes() + f"{x},{y}".encode()).hexdigest()[:16]
        id = KEPT_PREFIX + name + strokes_suffix(strokes) + colour_suffix(colour)
        own_colour = main_colour(F.adaptive_avg_pool2d(reading.view, len(shown)), shown)
        listed_colour = colour_name(*np.divide(rgb_of(colour), 255)) if colour else own_colour
        concept, fingerprint = self._library.concept_of(vector), self._library.stored.fingerprint
        slot = KeptSlot(id, fingerprint, concept, listed_colour, x, y, vector.tolist(), picture=b"")
        self._work.keep(self._name, self._with_file(slot, reading, index, strokes, colour))
        return _tile(slot)


def _in_stand_in(file: SlotFile) -> Image.Image:
    with checking():
        return Image.alpha_composite(Image.fromarray(file.map("stand-in", "RGBA")), file.in_place()).convert("RGB")


def _corrected(shown: Tensor, strokes: Sequence[Stroke]) -> Tensor:
    return torch.from_numpy(marks_of(strokes, shown.shape).applied(shown.float().numpy()) > 0.5) if strokes else shown


def _tile(slot: KeptSlot) -> Tile:
    return Tile(slot.id, slot.concept, slot.colour, kept=True)
