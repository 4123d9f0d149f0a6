"""The slots that a user has kept for one model. Each is stored as a `SlotFile`, without the rest of its picture."""

import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace

from cachetools import LRUCache

from slotpaint.editing.slot_files import KEPT_PREFIX, SlotFile, header_of, is_slot_file
from slotpaint.editing.work import KeptRow, KeptSlot, Work
from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.pictures import opened, read_picture
from slotpaint.library.concepts import ConceptLibrary, Tile
from slotpaint.stored import set_aside

UNSTORED_BYTES = 32 * 2**20


class Kept(ABC):
    """Each call checks the data folder, which other processes share, and reads only the slots that it has not seen."""

    def __init__(self, work: Work, name: str, library: ConceptLibrary) -> None:
        self._work = work
        self._name = name
        self._library = library
        self._lock = threading.Lock()
        self._state: object = None
        self._checked: dict[KeptRow, KeptSlot | str] = {}
        """Each slot without its picture, or what is wrong with it."""
        self._listed: list[KeptSlot] = []
        self._problems: dict[str, str] = {}
        self._pared = LRUCache[tuple[str, int], KeptSlot](UNSTORED_BYTES, lambda slot: len(slot.picture))

    @abstractmethod
    def tiles(self) -> list[Tile]:
        """List the kept slots, newest first."""

    @abstractmethod
    def _fits(self, slot: KeptSlot) -> bool:
        """Return whether a slot's vector has the length that the model needs."""

    @abstractmethod
    def _pare(self, slot: KeptSlot) -> KeptSlot:
        """Return a slot that was stored with its whole picture as it would be stored now."""

    def _stored(self, id: str) -> KeptSlot:
        """Return a slot as it is stored, or raise `NotFound`. A damaged one raises an `InputError`."""
        if (slot := self._work.kept(self._name, id)) is None:
            raise NotFound("id", f"the library has no slot {id!r}")
        if not self._fits(slot):
            raise InputError("id", f"the kept slot {id!r} is damaged: its vector has {len(slot.vector)} numbers")
        try:
            with opened(slot.picture) as picture:
                if is_slot_file(slot.picture):
                    header_of(picture)
                picture.verify()
        except InputError as error:
            raise InputError("id", f"the picture of the kept slot {id!r} is damaged: {error.cause}") from error
        return slot

    def find(self, id: str) -> KeptSlot:
        """Return a kept slot, or raise `NotFound`. If it was stored with its whole picture, that is now deleted."""
        if is_slot_file((slot := self._stored(id)).picture):
            return slot
        with self._lock:
            if known := self._pared.get(key := (id, hash(slot.picture))):
                return known
        if not self._update(pared := self._pare(slot)):
            with self._lock:
                self._pared[key] = pared
        return pared

    def _update(self, slot: KeptSlot) -> bool:
        """Store a slot's new form, and return whether the data folder took it."""
        with suppress(InputError):
            return self._work.update(self._name, slot)
        return False

    def file(self, id: str) -> SlotFile:
        return SlotFile.read(read_picture(self.find(id).picture))

    def _checked_slot(self, row: KeptRow) -> KeptSlot | str:
        try:
            return replace(self._stored(row.id), picture=b"")
        except NotFound:
            return set_aside(f"the kept slot {row.id!r} cannot be found by its id")
        except InputError as error:
            return set_aside(error.cause)

    def _sound(self) -> list[KeptSlot]:
        """Return the slots that are not damaged, newest first, without their pictures.

        It is the same list until one of them changes, so what is derived from it can be cached.
        """
        with self._lock:
            if (state := self._work.kept_state(self._name)) != self._state:
                known = self._checked
                rows = self._work.kept_rows(self._name)
                self._checked = {row: known.get(row) or self._checked_slot(row) for row in rows}
                self._listed = [slot for slot in self._checked.values() if isinstance(slot, KeptSlot)]
                self._problems = {row.id: cause for row, cause in self._checked.items() if isinstance(cause, str)}
                self._state = state
            return self._listed

    def problems(self) -> list[str]:
        """Name the damaged slots. They stay in the data folder until the user deletes them."""
        self._sound()
        return list(self._problems.values())

    def delete(self, id: str) -> None:
        if not id.startswith(KEPT_PREFIX):
            self._library.find(id)
            raise InputError("id", f"{id!r} came with the model; only slots that you kept can be deleted")
        if not self._work.forget(self._name, id):
            raise NotFound("id", f"the library has no slot {id!r}")
        with self._lock:
            for key in [key for key in self._pared if key[0] == id]:
                del self._pared[key]
