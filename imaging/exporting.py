"""Write a result as a file for its user: in the colour space and at the resolution of the picture that was edited."""

import io
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ExifTags import Base

from slotpaint.errors import InputError
from slotpaint.imaging.gamut import in_space_of, original_of
from slotpaint.imaging.pictures import on_white, png_bytes

QUALITY = 95
LOSSLESS = 100
LONGEST_WEBP = 16_383
USUAL_FORMATS = {"png": "PNG", "jpg": "JPEG", "jpeg": "JPEG", "webp": "WEBP"}
WITH_PROFILES = ("PNG", "JPEG", "WEBP", "TIFF", "AVIF", "HEIF")
FLATTENED = "A JPEG cannot be transparent, so what was transparent is white. PNG and WebP keep it."


def format_of(path: Path) -> str:
    """Return Pillow's name for the format that a file's suffix stands for."""
    if (format := Image.registered_extensions().get(path.suffix.lower())) not in Image.SAVE:
        raise InputError("path", f"{path.name!r} must end in the suffix of a picture, such as .png or .jpg")
    return str(format)


def format_named(name: str) -> str:
    """Return Pillow's name for one of the usual formats, given in any letter case."""
    if (format := USUAL_FORMATS.get(str(name).lower())) is None:
        raise InputError("format", f"must be png, jpeg or webp, not {name!r}")
    return format


def check_quality(quality: int) -> None:
    if quality not in range(1, LOSSLESS + 1):
        raise InputError("quality", f"must be a whole number from 1 to {LOSSLESS}")


def losses(image: Image.Image, format: str) -> list[str]:
    """Return a warning if the format cannot show the picture as it is."""
    is_flattened = format == "JPEG" and image.mode == "RGBA" and image.getchannel("A").getextrema() != (255, 255)
    return [FLATTENED] if is_flattened else []


def _resolution_exif(dpi: tuple[float, float]) -> bytes:
    exif = Image.Exif()
    exif.update({Base.XResolution: dpi[0], Base.YResolution: dpi[1], Base.ResolutionUnit: 2})
    return exif.tobytes()


def exported(
    image: Image.Image, format: str, quality: int = QUALITY, text: dict[str, str] | None = None, name: str = ""
) -> bytes:
    """Encode a picture. Only a PNG holds `text`, and a few of Pillow's writers read the file's `name`."""
    check_quality(quality)
    if format == "WEBP" and max(image.size) > LONGEST_WEBP:
        raise InputError("format", f"a WebP's sides are at most {LONGEST_WEBP:,} pixels; choose PNG or JPEG")
    options: dict[str, Any] = {}
    if dpi := image.info.get("dpi"):
        options |= {"exif": _resolution_exif(dpi)} if format in ("WEBP", "AVIF", "HEIF") else {"dpi": dpi}
    if format in WITH_PROFILES and (original := original_of(image)):
        image, options["icc_profile"] = in_space_of(original, image), original.profile
    if format == "PNG":
        return png_bytes(image, text, **options)
    if format == "JPEG":
        # Colours at full resolution keep a drawing's edges clean.
        image, options = on_white(image), options | {"quality": int(quality), "subsampling": "4:4:4"}
    elif format == "WEBP":
        # Where it is lossless, `quality` is the effort.
        options |= {"lossless": True, "quality": 25} if quality == LOSSLESS else {"quality": int(quality)}
        options["method"] = 1
    elif format in ("AVIF", "HEIF"):
        options["quality"] = int(quality)
    buffer = io.BytesIO()
    buffer.name = name
    image.save(buffer, format, **options)
    return buffer.getvalue()
