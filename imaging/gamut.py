"""Models work in sRGB, which clips the colours of a Display P3 or Adobe RGB photograph.

So such a picture's own pixels travel with its sRGB copy, and when an edit is saved, they return where it left it alone.
"""

import io
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageChops, ImageCms

# A pixel that an edit changed by this many levels has none of its clipped colour back. With no such ramp, the faint rim
# of an edit would show as a dull outline.
FADE = 32
PIXELS_AT_ONCE = 2**20
# It is an attribute and no part of `info`, so that crops and thumbnails neither claim it nor keep it in memory.
_ATTRIBUTE = "_slotpaint_original"
_PROBE = Image.fromarray(np.mgrid[:256:15, :256:15, :256:15].astype(np.uint8).reshape(3, 1, -1).T.copy())


@dataclass(frozen=True)
class Original:
    """A picture's upright RGB pixels in a colour space other than sRGB, and that space's ICC profile."""

    pixels: Image.Image
    profile: bytes


def original_of(image: Image.Image) -> Original | None:
    original: Original | None = getattr(image, _ATTRIBUTE, None)
    return original if original and original.pixels.size == image.size else None


def set_original(image: Image.Image, original: Original | None) -> None:
    setattr(image, _ATTRIBUTE, original)


def _into_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform:
    return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")


def _from_srgb(profile: bytes) -> ImageCms.ImageCmsTransform:
    return ImageCms.buildTransform(ImageCms.createProfile("sRGB"), io.BytesIO(profile), "RGB", "RGB")


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """Return an sRGB copy of a grey, RGB or CMYK picture. That of an RGB picture in another space has its original."""
    try:
        transform = _into_srgb(profile, image.mode) if profile else None
    except ImageCms.PyCMSError:
        transform = None  # Viewers, too, ignore a profile that is broken or is for another kind of picture.
    probe = _PROBE.convert(image.mode)
    # Makers' sRGB profiles differ by a rounding error, which must not touch the user's pixels.
    if not transform or np.max(ImageChops.difference(transform.apply(probe), probe.convert("RGB")).getextrema()) <= 1:
        return image.convert("RGB")
    managed = transform.apply(image)
    if image.mode == "RGB":
        # A scanner's profile may lead only one way.
        with suppress(ImageCms.PyCMSError):
            _from_srgb(profile)
            pixels = image.copy()
            pixels.info = {}
            set_original(managed, Original(pixels, profile))
    return managed


def in_space_of(original: Original, edited: Image.Image) -> Image.Image:
    """Convert an edit of a picture's sRGB copy to the original's space. What it did not change is exactly as it was."""
    into, back = _into_srgb(original.profile, "RGB"), _from_srgb(original.profile)
    result = original.pixels.copy()
    rows = max(PIXELS_AT_ONCE // edited.width, 1)
    for top in range(0, edited.height, rows):
        strip = (0, top, edited.width, min(top + rows, edited.height))
        own, after = original.pixels.crop(strip), edited.crop(strip)
        before = into.apply(own)
        change = ImageChops.difference(before, after.convert("RGB"))
        if (box := change.getbbox()) is None:
            continue
        own, before, after = own.crop(box), before.crop(box), after.crop(box)
        levels = np.maximum.reduce([np.asarray(band) for band in change.crop(box).split()])
        share = 1 - np.minimum(levels, FADE) / np.float32(FADE)
        if after.mode == "RGBA":
            # What a cut-out blanked must give nothing away.
            share[(np.asarray(after.getchannel("A")) == 0) & (levels > 0)] = 0
        clipped = np.asarray(own, np.int16) - np.asarray(back.apply(before))
        pixels = np.asarray(back.apply(after.convert("RGB"))) + share[..., None] * clipped
        result.paste(Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)), (box[0], top + box[1]))
    if edited.mode == "RGBA":
        result.putalpha(edited.getchannel("A"))
    return result
