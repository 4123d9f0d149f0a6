"""Split pictures into layers. That is slow, so what was read is cached for as long as memory allows."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

from slotpaint.coordinates import Point
from slotpaint.editing.frozen import Frozen
from slotpaint.editing.layers.layer import Layer, Upload
from slotpaint.editing.references import Selector, UploadId
from slotpaint.model.portraits import Subject

CACHED_BYTES = 200 * 2**20
# Each entry counts as this much besides its arrays, so that tiny pictures cannot pile up.
ENTRY_BYTES = 2**14
# A reading holds several copies of a large picture, so the whole process does only this many at once.
reading_turns = threading.BoundedSemaphore(2)
Read = TypeVar("Read")


class ReadingCache:
    """It holds anything that has `nbytes`. Threads that want the same reading wait for the first of them."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._cache = LRUCache[Any, Any](CACHED_BYTES, lambda entry: ENTRY_BYTES + entry.nbytes)
        self._once = cached(self._cache, lambda key, _: key, condition=self._changed)(lambda _, read: read())

    def peek(self, key: Hashable) -> Any:
        with self._changed:
            return self._cache.get(key)

    def get(self, key: Hashable, read: Callable[[], Read]) -> Read:
        return cast(Read, self._once(key, read))


class Segmenter(ABC):
    """Finds a family's layers. Wherever there is a point `at`, it chooses among a picture's people."""

    networks: Sequence[Frozen[Any]]

    @abstractmethod
    def layers(self, upload: Upload, at: Point | None = None) -> Sequence[Layer]:
        """Return a picture's layers from back to front."""

    @abstractmethod
    def select(self, upload: Upload, selector: Selector, at: Point | None = None) -> Sequence[Layer]:
        """Return the layers that a selector picks, without its strokes. A part that is not present is among them."""

    @abstractmethod
    def named(self, upload: Upload, id: UploadId) -> Layer:
        """Return the layer that an id names, in this copy of its picture."""

    @abstractmethod
    def concept_in(self, id: UploadId) -> str | None:
        """Return a concept to search for such a layer by, without reading its picture."""

    @abstractmethod
    def subject(self, upload: Upload, at: Point | None) -> Subject:
        """Return the subject that a part is to suit."""

    def donated(self, donor: Upload, selector: Selector) -> Sequence[Layer]:
        """Select from a picture that gives nothing else to the result, and so need not be read whole."""
        return self.select(donor, selector)

    @abstractmethod
    def read_ahead(self, donor: Upload, selector: Selector) -> None:
        """Prepare `donated` from a second thread, where that uses an idle core. It never waits for a download."""

    def children(self, layer: Layer) -> Sequence[Layer]:
        """Return the parts that a layer opens into, present or not."""
        return []

    def omissions(self, upload: Upload) -> list[str]:
        """Return a warning if a picture may have more layers than are listed."""
        return []
