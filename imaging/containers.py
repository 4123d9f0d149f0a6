"""Part a file's pixels from its metadata, so that the decoder never meets a damaged or oversized piece of that.

Pillow parses all metadata as it opens a file, and any fault in it fails the whole picture. Here the few pieces that
matter are taken out one by one, under the keys that Pillow's `info` gives them.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from PIL import PngImagePlugin

from slotpaint.imaging.tags import BYTE_ORDERS, EXIF_HEADER, with_only

Info = dict[str, Any]

MAX_METADATA_BYTES = 16_000_000
"""A profile or a text that is longer is ignored. A JPEG can hold no larger profile."""
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
XMP_TEXT = "XML:com.adobe.xmp"
EXIF_TEXT = "Raw profile type exif"
OWN_TEXTS = ("slotpaint", "slotpaint-outlines", "slotpaint-slot", "slotpaint-strokes")
_TEXTS = frozenset(key.encode() for key in (*OWN_TEXTS, XMP_TEXT, EXIF_TEXT, "exif"))
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_PNG_CHUNKS = (b"tRNS", b"iCCP", b"acTL", b"cICP", b"pHYs", b"eXIf")
ANIMATED = "slotpaint-animated"
"""The key that is set if frames were left out with the metadata."""
TIFF_TAGS = "tiff_tags"
"""The key of a TIFF's own tags, which are what EXIF is to other files."""
# The tags by which a TIFF's pixels are laid out, compressed and coloured.
_LAYOUT_TAGS = frozenset(
    {256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 292, 293, 317, 320, 322, 323, 324, 325, 338, 339, 347}
    | {*range(512, 522), 529, 530, 531, 532}
)
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_START_OF_SCAN = 0xDA
_JPEG_PROFILE = b"ICC_PROFILE\0"
_JPEG_XMP = b"http://ns.adobe.com/xap/1.0/\0"
# An item's entry in an AVIF or a HEIC: the box's name, its version and flags, the item's id and protection, its type.
_EXIF_ITEM = re.compile(rb"(infe(?:\x02.{7}|\x03.{9}))Exif", re.DOTALL)

PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, MAX_METADATA_BYTES)


def separated(data: bytes) -> tuple[bytes, Info]:
    """Return a file with the same pixels and no metadata, and the metadata that is of use. Others stay whole."""
    if data.startswith(PNG_SIGNATURE):
        return _png(data)
    if data.startswith(b"\xff\xd8"):
        return _jpeg(data)
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return _webp(data)
    if data[:4] in BYTE_ORDERS:
        pixels, has_next = with_only(data, _LAYOUT_TAGS)
        return pixels, {TIFF_TAGS: data, ANIMATED: has_next}
    return data, {}


def without_exif_item(data: bytes) -> bytes:
    """Return an AVIF or a HEIC whose decoder will pass over its EXIF. Their orientation is stored elsewhere."""
    return _EXIF_ITEM.sub(rb"\1free", data)


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yield each chunk's kind, and the chunk with its length and checksum."""
    at = len(PNG_SIGNATURE)
    while (kind := data[at + 4 : at + 8]).isalpha():
        end = at + 12 + int.from_bytes(data[at : at + 4])
        yield kind, memoryview(data)[at:end]
        at = len(data) if kind == b"IEND" else end


def with_png_text(data: bytes, keyword: str, text: str) -> bytes:
    """Return a PNG with another text under `keyword`, and all else as it was."""
    named = keyword.encode() + b"\0"
    content = b"iTXt" + named + bytes(4) + text.encode()
    added = struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
    header, *rest = (
        chunk for kind, chunk in _png_chunks(data) if not (kind in _TEXT_CHUNKS and chunk[8 : 8 + len(named)] == named)
    )
    return b"".join([PNG_SIGNATURE, header, added, *rest])


def _transparency(header: bytes, content: bytes) -> int | bytes | tuple[int, ...]:
    """Return a PNG's transparent colour in the levels that its pixels are decoded to, or its palette's opacities."""
    depth, colour_type = header[8:10]
    if colour_type == 0:
        [level] = struct.unpack_from(">H", content)
        return int(level if depth == 16 else level % 2**depth * 255 // (2**depth - 1))
    if colour_type == 2:
        return tuple(level >> 8 if depth == 16 else level % 256 for level in struct.unpack_from(">3H", content))
    if colour_type == 3 and content:
        return content[:256]
    raise ValueError("a picture with an alpha channel has no transparent colour")


def _png_chunk_info(header: bytes, kind: bytes, content: bytes) -> Mapping[Any, Any]:
    if kind == b"tRNS":
        return {"transparency": _transparency(header, content)}
    if kind == b"acTL":
        return {ANIMATED: int.from_bytes(content[:4]) > 1}
    if kind == b"cICP":
        return {"nclx_profile": {"color_primaries": content[0], "transfer_characteristics": content[1]}}
    (stream := PngImagePlugin.PngStream(io.BytesIO(content))).call(kind, 0, len(content))
    return stream.im_info


def _png(data: bytes) -> tuple[bytes, Info]:
    pixels, wanted, info = bytearray(PNG_SIGNATURE), dict[bytes, tuple[bytes, bytes]](), Info()
    for kind, chunk in _png_chunks(data):
        name = bytes(chunk[8:88]).partition(b"\0")[0] if kind in _TEXT_CHUNKS else kind
        if kind in (b"IHDR", b"PLTE", b"IDAT", b"IEND"):
            pixels += chunk
        elif name in (_TEXTS if kind in _TEXT_CHUNKS else _PNG_CHUNKS):
            # Only the first of each is read, which bounds what a small file can unpack to.
            wanted.setdefault(name, (kind, bytes(chunk[8:-4])))
    for kind, content in wanted.values():
        with suppress(ValueError, SyntaxError, LookupError, ZeroDivisionError, struct.error):
            info |= _png_chunk_info(data[16:29], kind, content)
    return bytes(pixels), info


def _jpeg(data: bytes) -> tuple[bytes, Info]:
    pixels, info, profile = bytearray(data[:2]), Info(), dict[bytes, bytes]()
    at = 2
    while (found := _JPEG_MARKER.search(data, at)) and (marker := found[0][1]) != _START_OF_SCAN:
        start = found.end()
        at = start + max(int.from_bytes(data[start : start + 2]), 2)
        content = data[start + 2 : at]
        is_jfif = marker == 0xE0 and content.startswith(b"JFIF") and len(content) >= 14
        # JFIF's and Adobe's segments say which colours the bands hold.
        if marker < 0xE0 or is_jfif or (marker == 0xEE and content.startswith(b"Adobe") and len(content) >= 12):
            pixels += data[start - 2 : at]
        elif content.startswith(EXIF_HEADER) and content[6:].removeprefix(EXIF_HEADER)[:4] in BYTE_ORDERS:
            info.setdefault("exif", content)
        elif content.startswith(_JPEG_XMP):
            info.setdefault("xmp", content)
        elif content.startswith(_JPEG_PROFILE):
            profile.setdefault(content[12:13], content[14:])
    if found:
        pixels += memoryview(data)[found.start() :]
    return bytes(pixels), info | {"icc_profile": b"".join(profile[number] for number in sorted(profile))}


def _webp(data: bytes) -> tuple[bytes, Info]:
    keys = {b"ICCP": "icc_profile", b"EXIF": "exif", b"XMP ": "xmp"}
    pixels, info = bytearray(b"WEBP"), Info()
    at = 12
    while at < len(data):
        kind, size = data[at : at + 4], int.from_bytes(data[at + 4 : at + 8], "little")
        end = at + 8 + size
        if kind in (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF"):
            pixels += data[at:end] + bytes(size % 2)
        elif kind in keys and size <= MAX_METADATA_BYTES:
            info.setdefault(keys[kind], data[at + 8 : end])
        # Some programs leave out the zero that pads a chunk to an even length.
        at = end + (size % 2 and not data[end : end + 1].isalpha())
    return b"RIFF" + len(pixels).to_bytes(4, "little") + pixels, info
