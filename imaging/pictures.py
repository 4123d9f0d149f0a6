"""Pictures in and out: whatever a phone or a paint program saved becomes upright 8-bit sRGB."""

import hashlib
import io
import re
import struct
import sys
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base
from PIL.PngImagePlugin import PngInfo
from PIL.TiffImagePlugin import COMPRESSION_INFO, MM, OPEN_INFO
from pillow_heif import open_heif, register_heif_opener
from torch import Tensor

from slotpaint.errors import InputError, TooLarge
from slotpaint.imaging.containers import ANIMATED, OWN_TEXTS, separated, without_exif_item
from slotpaint.imaging.gamut import original_of, set_original, to_srgb
from slotpaint.imaging.metadata import Metadata, upright
from slotpaint.imaging.tags import BYTE_ORDERS, read_tags
from slotpaint.memory import DECODING_BYTES, need, strips

FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF")
SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".webp", ".gif", ".tif", ".tiff", ".bmp", ".avif"}
    | {".heic", ".heif", ".hif"}
    # This cannot be read, but whoever has it in a folder should hear so.
    | {".svg"}
)
MAX_PIXELS = 52_000_000
# Each row costs memory besides its pixels, and OpenCV warps nothing with a side of 2^15.
MAX_SIDE = 32_000
READABLE = "PNG, JPEG, HEIC, WebP, GIF, TIFF, BMP or AVIF"
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error)
"""What Pillow's decoders raise for a damaged file."""
HASHED_PIXELS = 2**18
"""This many at a time stay in a core's cache."""
PNG_HEADER = 33
"""The bytes of the signature and of the first chunk."""
LOSSES = "slotpaint-losses"
DAMAGED = "the file is truncated or damaged"
WHITE_IS_ZERO = 0
_SIGNATURES = (b"\x89PNG", b"\xff\xd8", b"GIF8", *BYTE_ORDERS)
# The start of a frame of one or three bands, with 12 or 16 bits for each.
_DEEP_JPEG = re.compile(rb"\xff[\xc1-\xc3]\0[\x0b\x11][\x0c\x10]")
_SAMPLE_KINDS = {2: "signed ", 3: "floating-point "}

# Our own limit is lower, and refuses with a message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
register_heif_opener()
# Pillow knows this layout in only one byte order.
OPEN_INFO.setdefault((MM, WHITE_IS_ZERO, (1,), 1, (16,), ()), ("I;16B", "I;16B"))


def _unknown_tiff(data: bytes) -> str | None:
    """Describe a TIFF that Pillow would not open although its directory is whole."""
    places = {Base.StripOffsets, Base.TileOffsets}
    tags = read_tags(data, [Base.BitsPerSample, Base.SampleFormat, Base.SamplesPerPixel, Base.Compression, *places])
    method, bands = tags.get(Base.Compression, 1), tags.get(Base.SamplesPerPixel, 1)
    match method, bands, tags.get(Base.BitsPerSample), tags.get(Base.SampleFormat, [1]):
        case int(), int(), [int(bits), *_], [int(kind), *_] if tags.keys() & places:
            if method not in COMPRESSION_INFO:
                return f"a TIFF that is compressed by method {method}"
            return f"a TIFF with {bands} band{'s' * (bands != 1)} of {bits}-bit {_SAMPLE_KINDS.get(kind, '')}samples"
    return None


def _why_unreadable(data: bytes) -> str:
    if not data:
        return "the file is empty"
    is_deep_jpeg = data.startswith(b"\xff\xd8") and _DEEP_JPEG.search(separated(data)[0])
    if unknown := "a JPEG with more than 8 bits a colour" if is_deep_jpeg else _unknown_tiff(data):
        return f"{unknown} cannot be read; export it as PNG"
    if data.startswith(_SIGNATURES) or data[8:12] in (b"WEBP", b"avif", b"heic", b"heix", b"mif1"):
        return DAMAGED
    if b"<svg" in data[:4096]:
        return "SVG drawings cannot be read; export it as PNG"
    return f"this is not a {READABLE} picture"


def read_picture(data: bytes) -> Image.Image:
    """Decode a file's bytes. An animation gives its first frame."""
    with opened(data) as image:
        return standardise(image)


def _open(data: bytes) -> Image.Image:
    pixels, metadata = separated(data)
    try:
        image = Image.open(io.BytesIO(pixels), formats=FORMATS)
    except (*DAMAGE, TypeError, AttributeError):
        if data[4:8] != b"ftyp":
            raise
        # Pillow reads an AVIF's EXIF as it opens the file, and may write it again.
        image = Image.open(io.BytesIO(without_exif_item(data)), formats=FORMATS)
    if image.format == "AVIF":
        # Pillow does not tell an AVIF's depth or its colour space's codes. libheif reads them without decoding.
        with suppress(*DAMAGE):
            header = open_heif(io.BytesIO(data)).info
            metadata = {key: header[key] for key in ("bit_depth", "nclx_profile") if key in header}
    image.info.update(metadata.items())
    return image


@contextmanager
def opened(data: bytes) -> Iterator[Image.Image]:
    """Open a picture, reading only its header. Damage to its pixels, found then or in the block, is an `InputError`."""
    try:
        image = _open(data)
        check_size(*image.size)
        yield image
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError("image", _why_unreadable(data)) from error
    except Image.DecompressionBombError as error:
        raise TooLarge("image", f"the picture has more than {MAX_PIXELS:,} pixels") from error
    except DAMAGE as error:
        raise InputError("image", DAMAGED) from error


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLarge("image", f"{width} x {height} is more than {MAX_PIXELS:,} pixels")
    if max(width, height) > MAX_SIDE:
        raise TooLarge("image", f"{width} x {height} has a side of more than {MAX_SIDE:,} pixels")
    if not width or not height:
        raise InputError("image", "the picture has no pixels")


def standardise(given: Image.Image) -> Image.Image:
    """Return an upright sRGB copy: RGBA if any pixel is transparent, else RGB.

    Of its metadata, it keeps the resolution and our own texts. One from another colour space has its `Original`.
    """
    check_size(*given.size)
    need(DECODING_BYTES * given.width * given.height)
    losses = _losses(given)
    image = upright(given)
    metadata = Metadata(given)
    space = metadata.colour_space
    if isinstance(image.info.get("transparency"), str):
        # Pillow files a PNG's texts, whatever their keywords, with what it knows of the pixels.
        image = image.copy()
        del image.info["transparency"]
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image, getattr(given, "tag_v2", {}))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode in ("LA", "1") else "RGBA" if alpha else "RGB")
    image = image.convert("RGB") if image.mode == "RGBA" else image
    result = to_srgb(image.point(list(space.levels) * len(image.mode)) if space.levels else image, space.profile)
    if alpha is not None and alpha.getextrema() != (255, 255):
        result.putalpha(alpha)
    result.info = {key: given.info[key] for key in OWN_TEXTS if key in given.info}
    if dpi := metadata.dpi:
        result.info["dpi"] = dpi
    if losses := losses + ((space.warning,) if space.warning else ()):
        result.info[LOSSES] = losses
    set_original(result, original_of(result) or original_of(given))
    return result


def _losses(given: Image.Image) -> tuple[str, ...]:
    """Say what a picture has that its standardised copy lacks. Only one that is not yet loaded tells all."""
    losses = list(losses_of(given))
    tiles = (str(tile.args) for tile in getattr(given, "tile", ()))
    depth = max(getattr(given, "tag_v2", {}).get(Base.BitsPerSample) or [given.info.get("bit_depth", 8)])
    if depth > 8 or given.mode.startswith(("I", "F")) or any(";16B" in tile for tile in tiles):
        losses.append("The picture has more than 8 bits a colour, and the result has 8.")
    # The further pictures in a phone's JPEG or HEIC are previews and depth maps.
    if given.info.get(ANIMATED) or (getattr(given, "is_animated", False) and given.format not in ("MPO", "HEIF")):
        losses.append("The file has several frames or pages, and the result has only one.")
    return tuple(losses)


def losses_of(picture: Image.Image | None) -> tuple[str, ...]:
    """Return warnings of what was lost when a picture was standardised."""
    return losses if picture and isinstance(losses := picture.info.get(LOSSES), tuple) else ()


def inherit(image: Image.Image, source: Image.Image | None) -> None:
    """Replace a picture's metadata by the resolution and the `Original` of the `source` that it is an edit of."""
    if source is None or source.size != image.size:
        image.info = {}
    else:
        image.info = {"dpi": source.info["dpi"]} if "dpi" in source.info else {}
        set_original(image, original_of(source))


def held_bytes(picture: Image.Image) -> int:
    """Return the memory that a standardised picture takes, with its `Original` and its texts."""
    plane = 4 * picture.width * picture.height
    held = plane + sum(map(sys.getsizeof, picture.info.values()))
    return held + plane + len(original.profile) if (original := original_of(picture)) else held


def _to_eight_bits(image: Image.Image, tiff_tags: Mapping[int, Any]) -> Image.Image:
    """Pillow leaves deep grey as it is stored, whatever a TIFF's tags say of its range and of which end is white."""
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 4095 if tiff_tags.get(Base.BitsPerSample) == (12,) else 65535
    levels = (np.nan_to_num(values / np.float32(white)).clip(0, 1) * 255).round().astype(np.uint8)
    grey = Image.fromarray(~levels if tiff_tags.get(Base.PhotometricInterpretation) == WHITE_IS_ZERO else levels)
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]).convert("L"))
    return grey


def digest(picture: Image.Image) -> str:
    """Return a hash that identifies a standardised picture by its pixels."""
    hasher = hashlib.sha256(f"{picture.mode} {picture.size}".encode())
    for rows in strips(picture.size[::-1], HASHED_PIXELS):
        hasher.update(picture.crop((0, rows.start, picture.width, min(rows.stop, picture.height))).tobytes())
    return hasher.hexdigest()[:24]


def on_white(image: Image.Image) -> Image.Image:
    """Flatten a transparent picture onto white."""
    if image.mode != "RGBA":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def to_tensor(image: Image.Image) -> Tensor:
    """Convert a picture to a tensor (bands, height, width) in [0, 1]."""
    return torch.from_numpy(np.stack([np.asarray(band) for band in image.split()])) / 255


def to_image(pixels: Tensor) -> Image.Image:
    """Convert a tensor (1, 3 or 4 bands, height, width) in [0, 1] to a picture."""
    levels = (pixels.cpu() * 255).round_().clamp_(0, 255).byte()
    return Image.merge({1: "L", 3: "RGB", 4: "RGBA"}[len(levels)], [Image.fromarray(band) for band in levels.numpy()])


def png_bytes(image: Image.Image, text: dict[str, str] | None = None, **options: Any) -> bytes:
    """Encode a PNG, favouring speed over size, with `text` in its text chunks. The `options` are Pillow's."""
    chunks = PngInfo()
    for key, value in (text or {}).items():
        chunks.add_text(key, value, zip=True)
    buffer = io.BytesIO()
    if image.mode not in ("RGB", "RGBA"):
        image.save(buffer, "PNG", pnginfo=chunks, compress_level=1, compress_type=zlib.Z_RLE, **options)
        return buffer.getvalue()
    # Pillow tries every filter on each row, which takes over twice as long. So it writes only the metadata.
    Image.new(image.mode, (1, 1)).save(buffer, "PNG", pnginfo=chunks, **options)
    metadata = (blank := buffer.getvalue())[PNG_HEADER : blank.rindex(b"IDAT") - 4]
    pixels = np.frombuffer(image.tobytes("raw", "BGR" + image.mode[3:]), np.uint8).reshape(*image.size[::-1], -1)
    file = cv2.imencode(".png", pixels, [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP])[1].ravel().data
    return b"".join([file[:PNG_HEADER], metadata, file[PNG_HEADER:]])


def jpeg_bytes(image: Image.Image, quality: int = 95) -> bytes:
    buffer = io.BytesIO()
    on_white(image).save(buffer, "JPEG", quality=quality, optimize=True, comment=b"")
    return buffer.getvalue()


def size_within(image: Image.Image, longest: int) -> tuple[int, int]:
    """Return the size of a copy whose longer side is at most `longest`, and whose shorter is at least a pixel."""
    zoom = min(longest / max(image.size), 1)
    return max(round(image.width * zoom), 1), max(round(image.height * zoom), 1)


def shrink(image: Image.Image, longest: int, resample: Image.Resampling = Image.Resampling.LANCZOS) -> Image.Image:
    """Return a copy whose longer side is at most `longest`. Pillow's `thumbnail` can leave a thin one no pixels."""
    return image.resize(size_within(image, longest), resample, reducing_gap=1.5)
