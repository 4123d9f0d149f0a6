"""Read the tags of an EXIF block or a TIFF file one at a time, so that a damaged tag costs only itself.

Pillow's reader gives up at the first bad offset, and so loses the orientation that follows a damaged camera's name.
"""

import math
import struct
from contextlib import suppress
from typing import Literal

EXIF_HEADER = b"Exif\0\0"
BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b"II*\0": "little", b"MM\0*": "big"}
ENTRY_BYTES = 12
TEXT = 2
# The `struct` format of each type of tag. Two numbers are a fraction.
TYPES = {1: "B", TEXT: "c", 3: "H", 4: "I", 5: "II", 7: "B", 8: "h", 9: "i", 10: "ii", 11: "f", 12: "d", 13: "I"}


class Tags:
    """One directory of tags, by default the first. Data that is not EXIF or TIFF has none."""

    def __init__(self, data: bytes, start: int | None = None) -> None:
        # Some programs write the header twice.
        self._data = data = data.removeprefix(EXIF_HEADER).removeprefix(EXIF_HEADER)
        self._order = BYTE_ORDERS.get(data[:4], "little")
        self._start = self._whole(data[4:8]) if start is None else start
        count = self._whole(data[self._start : self._start + 2]) if data[:4] in BYTE_ORDERS else 0
        entries = (data[at : at + ENTRY_BYTES] for at in range(self._start + 2, len(data), ENTRY_BYTES)[:count])
        self._entries = {self._whole(entry[:2]): entry for entry in entries if len(entry) == ENTRY_BYTES}

    def _whole(self, field: bytes) -> int:
        return int.from_bytes(field, self._order)

    def _type(self, tag: int) -> int:
        return self._whole(self._entries.get(tag, b"")[2:4])

    def content(self, tag: int) -> bytes:
        """Return a tag's bytes, or none if it is absent or lies outside the data."""
        if (code := TYPES.get(self._type(tag))) is None:
            return b""
        entry = self._entries[tag]
        size, offset = self._whole(entry[4:8]) * struct.calcsize(f"={code}"), self._whole(entry[8:])
        if size <= 4:
            return entry[8 : 8 + size]
        return self._data[offset : offset + size] if offset + size <= len(self._data) else b""

    def number(self, tag: int) -> float | None:
        """Return a tag's first number, whichever type it was stored as. Text such as `300` or `300/1` counts."""
        content = self.content(tag)
        with suppress(KeyError, ValueError, ZeroDivisionError, struct.error):
            if self._type(tag) == TEXT:
                first, *second = map(float, content[:40].partition(b"\0")[0].split(b"/"))
            else:
                layout = ("<" if self._order == "little" else ">") + TYPES[self._type(tag)]
                first, *second = struct.unpack_from(layout, content)
            if math.isfinite(number := first / math.prod(second)):
                return number
        return None

    def directory(self, tag: int) -> "Tags":
        """Return the directory that a tag points to."""
        start = self.number(tag)
        return Tags(self._data, int(start)) if start and start > 0 else Tags(b"")

    def only(self, wanted: frozenset[int]) -> bytes:
        """Return the data with only the wanted tags in this directory, and no directory after it."""
        if not self._entries:
            return self._data
        kept = [entry for tag, entry in sorted(self._entries.items()) if tag in wanted]
        directory = b"".join([len(kept).to_bytes(2, self._order), *kept, bytes(4)])
        data = memoryview(self._data)
        return b"".join([data[: self._start], directory, data[self._start + len(directory) :]])
