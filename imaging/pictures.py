"""Pictures in and out: whatever a phone or a paint program saved becomes upright 8-bit sRGB."""

import hashlib
import io
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from PIL import Image, ImageChops, ImageCms, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from slotpaint.errors import InputError, TooLarge

FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "TIFF", "BMP", "AVIF")
SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".webp", ".gif", ".tif", ".tiff", ".bmp", ".avif"}
    # These cannot be read, but whoever has them in a folder should hear so.
    | {".heic", ".heif", ".svg"}
)
MAX_PIXELS = 52_000_000
READABLE = "PNG, JPEG, WebP, GIF, TIFF, BMP or AVIF"
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error)
"""What Pillow's decoders raise for a damaged file."""
_SIGNATURES = (b"\x89PNG", b"\xff\xd8", b"GIF8", b"II*\0", b"MM\0*")

# Our own limit is lower, and refuses with a message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def _why_unreadable(data: bytes) -> str:
    if not data:
        return "the file is empty"
    if data[4:8] == b"ftyp" and b"avif" not in data[:64] and (b"hei" in data[:64] or b"mif1" in data[:64]):
        return "HEIC pictures cannot be read; export it as JPEG or PNG"
    if b"<svg" in data[:4096]:
        return "SVG drawings cannot be read; export it as PNG"
    if data.startswith(_SIGNATURES) or data[8:12] in (b"WEBP", b"avif"):
        return "the file is truncated or damaged"
    return f"this is not a {READABLE} picture"


def read_picture(data: bytes) -> Image.Image:
    """Decode a file's bytes. An animation gives its first frame."""
    with opened(data) as image:
        image.load()
        return standardise(image)


@contextmanager
def opened(data: bytes) -> Iterator[Image.Image]:
    """Open a picture, reading only its header. Any damage, found then or in the block, raises an `InputError`."""
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        check_size(*image.size)
        yield image
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError("image", _why_unreadable(data)) from error
    except Image.DecompressionBombError as error:
        raise TooLarge("image", f"the picture has more than {MAX_PIXELS:,} pixels") from error
    except DAMAGE as error:
        raise InputError("image", f"the file is truncated or damaged ({error})") from error


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLarge("image", f"{width} x {height} is more than {MAX_PIXELS:,} pixels")
    if not width or not height:
        raise InputError("image", "the picture has no pixels")


def standardise(image: Image.Image) -> Image.Image:
    """Return an upright sRGB copy: RGBA if any pixel is transparent, else RGB. Of its metadata, only text stays."""
    check_size(*image.size)
    image = ImageOps.exif_transpose(image)
    info = image.info
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode in ("LA", "1") else "RGBA" if alpha else "RGB")
    result = _to_srgb(image.convert("RGB") if image.mode == "RGBA" else image, info.get("icc_profile"))
    if alpha is not None and alpha.getextrema() != (255, 255):
        result.putalpha(alpha)
    result.info = {key: value for key, value in info.items() if isinstance(value, str) and "xmp" not in key}
    result.info.pop("Raw profile type exif", None)
    return result


def _to_eight_bits(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    grey = Image.fromarray((np.nan_to_num(values / np.float32(white)).clip(0, 1) * 255).round().astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]).convert("L"))
    return grey


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    plain = image.convert("RGB")
    if not profile:
        return plain
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        managed = ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB")
    except (OSError, ImageCms.PyCMSError):
        return plain  # Viewers, too, ignore a profile that is broken or is for another kind of picture.
    # Makers' sRGB profiles differ by a rounding error, which must not touch the user's pixels.
    if managed is None or np.max(ImageChops.difference(managed, plain).getextrema()) <= 1:
        return plain
    return managed


def digest(picture: Image.Image) -> str:
    """Return a hash that identifies a standardised picture by its pixels."""
    hasher = hashlib.sha256(f"{picture.mode} {picture.size}".encode())
    hasher.update(picture.tobytes())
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


def png_bytes(image: Image.Image, text: dict[str, str] | None = None) -> bytes:
    """Encode a PNG, favouring speed over size, with `text` in its text chunks."""
    chunks = PngInfo()
    for key, value in (text or {}).items():
        chunks.add_text(key, value, zip=True)
    buffer = io.BytesIO()
    image.save(buffer, "PNG", pnginfo=chunks, compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def jpeg_bytes(image: Image.Image, quality: int = 95) -> bytes:
    buffer = io.BytesIO()
    on_white(image).save(buffer, "JPEG", quality=quality, optimize=True, comment=b"")
    return buffer.getvalue()


def shrink(image: Image.Image, longest: int, resample: Image.Resampling = Image.Resampling.LANCZOS) -> Image.Image:
    """Return a copy whose longer side is at most `longest`."""
    small = image.copy()
    small.thumbnail((longest, longest), resample)
    return small
