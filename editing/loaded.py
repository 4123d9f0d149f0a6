"""The models that are in memory, and how much of it each may take."""

import threading
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from slotpaint.editing.damage import Stamp
from slotpaint.editing.layers.segmenter import CACHED_BYTES
from slotpaint.editing.studio import Studio
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.cutouts import CutsOut
from slotpaint.model.portraits import KeepsPixels
from slotpaint.model.settings import TokenSettings

IDLE_SECONDS = 600.0
MB = 10**6
# Files are stored in float16 or compressed, and are held once more while they are loaded.
UNPACKED = 5
SMALL_CACHES = 20 * MB
DINOV2 = 100 * MB
# It includes the activations of the readings that may run at once.
SAM = 300 * MB
DETR = 200 * MB
BATCH_ROWS = 32


def footprint(checkpoint: Checkpoint, files: Iterable[Stamp]) -> int:
    """Estimate the bytes of a loaded model whose caches are full, with its frozen networks."""
    size = SMALL_CACHES + UNPACKED * sum(file.size for file in files if file)
    if isinstance(sizes := checkpoint.settings, TokenSettings):
        keys = sizes.tokens + (sizes.max_slots + sizes.slots) * sizes.heads
        size += BATCH_ROWS * 4 * 2 * sizes.depth * keys * sizes.width
    if checkpoint.can(KeepsPixels):
        size += DINOV2 + CACHED_BYTES
    if checkpoint.can(CutsOut):
        size += DINOV2 + SAM + DETR + CACHED_BYTES
    return size


@dataclass
class _Entry:
    studio: Studio
    state: object
    size: int
    used_at: float


class Loaded:
    """Studios by name, each with the state of the files that it was loaded from."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[str, _Entry] = {}

    def use(self, name: str, state: object) -> Studio | None:
        """Return a studio, unless its files have changed."""
        with self._lock:
            if (entry := self._entries.get(name)) is None or entry.state != state:
                return None
            entry.used_at = time.monotonic()
            return entry.studio

    def peek(self, name: str, state: object) -> Studio | None:
        """Return a studio without counting that as a use."""
        return entry.studio if (entry := self._entries.get(name)) and entry.state == state else None

    def add(self, name: str, state: object, studio: Studio, size: int) -> None:
        with self._lock:
            self._entries[name] = _Entry(studio, state, size, time.monotonic())

    def forget(self, name: str) -> None:
        with self._lock:
            self._entries.pop(name, None)

    def unload(self, in_use: Collection[str], spare: int) -> bool:
        """Keep the latest idle models that fit in `spare` bytes, and return whether any others were dropped."""
        with self._lock:
            count = len(self._entries)
            for name, entry in sorted(self._entries.items(), key=lambda item: -item[1].used_at):
                if name in in_use:
                    continue
                if entry.size <= spare and time.monotonic() - entry.used_at < IDLE_SECONDS:
                    spare -= entry.size
                else:
                    del self._entries[name]
            return len(self._entries) < count
