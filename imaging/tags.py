"""The few tags of an EXIF block or a TIFF file that are of use, without the others.

Pillow reads every tag's data and gives up at the first bad offset. So a damaged camera's name would cost the
orientation that follows it, and many tags that point to the same bytes would fill the memory.
"""

import io
import struct
import warnings
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Literal

from PIL.TiffImagePlugin import ImageFileDirectory_v2

EXIF_HEADER = b"Exif\0\0"
BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {
    b"II*\0": "little",
    b"MM\0*": "big",
    b"II+\0": "little",
    b"MM\0+": "big",
}
MOST_TAGS = 2**16

warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


def with_only(data: bytes, wanted: Collection[int], start: int | None = None) -> tuple[bytes, bool]:
    """Return a TIFF with only the wanted tags of one directory, and whether another directory followed."""
    order = BYTE_ORDERS[data[:4]]
    # A BigTIFF has wider numbers.
    word, count_bytes = (8, 8) if b"+" in data[:4] else (4, 2)
    start = start or int.from_bytes(data[word : 2 * word], order)
    first, step = start + count_bytes, 4 + 2 * word
    count = min(int.from_bytes(data[start:first], order), MOST_TAGS)
    entries = (data[at : at + step] for at in range(first, len(data) - step + 1, step)[:count])
    kept = {tag: entry for entry in entries if (tag := int.from_bytes(entry[:2], order)) in wanted}
    directory = b"".join([len(kept).to_bytes(count_bytes, order), *map(kept.__getitem__, sorted(kept)), bytes(word)])
    has_next = any(data[(end := first + step * count) : end + word])
    view = memoryview(data)
    return b"".join([view[:start], directory, view[start + len(directory) :]]), has_next


def read_tags(data: bytes, wanted: Collection[int], start: int | None = None) -> dict[int, Any]:
    """Return the wanted tags of one directory, by default the first. Data that is not EXIF or TIFF has none."""
    tags = dict[int, Any]()
    with suppress(LookupError, OverflowError, SyntaxError, TypeError, ValueError, struct.error):
        directory = ImageFileDirectory_v2(data[: 16 if b"+" in data[:4] else 8])
        file = io.BytesIO(with_only(data, wanted, start)[0])
        file.seek(start or directory.next)
        directory.load(file)
        tags.update((tag, directory[tag]) for tag in wanted if tag in directory)
    return tags
