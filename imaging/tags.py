"""Read the tags of an EXIF block or a TIFF file one at a time, so that a damaged tag costs only itself.

Pillow's reader gives up at the first bad offset, and so loses the orientation that follows a damaged camera's name.
"""

import math
import struct
from contextlib import suppress
from typing import Literal

EXIF_HEADER = b"Exif\0\0"
BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {
    b"II*\0": "little",
    b"MM\0*": "big",
    b"II+\0": "little",
    b"MM\0+": "big",
}
MOST_TAGS = 2**16
TEXT = 2
# The `struct` format of each type of tag. Two numbers are a fraction.
TYPES = {1: "B", TEXT: "c", 3: "H", 4: "I", 5: "II", 7: "B", 8: "h", 9: "i", 10: "ii", 11: "f", 12: "d", 13: "I"}
TYPES |= {16: "Q", 18: "Q"}


class Tags:
    """One directory of tags, by default the first. Data that is not EXIF or TIFF has none."""

    def __init__(self, data: bytes, start: int | None = None) -> None:
        # Some programs write the header twice.
        self._data = data = data.removeprefix(EXIF_HEADER).removeprefix(EXIF_HEADER)
        self._order = BYTE_ORDERS.get(data[:4], "little")
        # A BigTIFF has wider numbers.
        self._word, self._count_bytes = word, count_bytes = (8, 8) if b"+" in data[:4] else (4, 2)
        self._start = self._whole(data[word : 2 * word]) if start is None else start
        first, step = self._start + count_bytes, 4 + 2 * word
        count = min(self._whole(data[self._start : first]), MOST_TAGS) if data[:4] in BYTE_ORDERS else 0
        entries = (data[at : at + step] for at in range(first, len(data) - step + 1, step)[:count])
        after = first + step * count
        self.has_next = bool(count and self._whole(data[after : after + word]))
        """Whether another directory follows, such as a TIFF's second page."""
        self._entries = {self._whole(entry[:2]): entry for entry in entries}

    def _whole(self, field: bytes) -> int:
        return int.from_bytes(field, self._order)

    def _type(self, tag: int) -> int:
        return self._whole(self._entries.get(tag, b"")[2:4])

    def content(self, tag: int) -> bytes:
        """Return a tag's bytes, or none if it is absent or lies outside the data."""
        if (code := TYPES.get(self._type(tag))) is None:
            return b""
        count, value = self._entries[tag][4 : -self._word], self._entries[tag][-self._word :]
        size, offset = self._whole(count) * struct.calcsize(f"={code}"), self._whole(value)
        if size <= self._word:
            return value[:size]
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
        directory = b"".join([len(kept).to_bytes(self._count_bytes, self._order), *kept, bytes(self._word)])
        data = memoryview(self._data)
        return b"".join([data[: self._start], directory, data[self._start + len(directory) :]])
