"""Every edit gives its picture again, so the latest files stay decoded, each with its digest."""

import hashlib
import threading

from cachetools import LRUCache, cached
from PIL import Image

from slotpaint.imaging.inputs import Framed, Picture, as_picture, file_content
from slotpaint.imaging.pictures import digest, held_bytes, read_picture

# Two photographs of 12 megapixels fit, or one with its own colours beside its sRGB.
DECODED_BYTES = 100 * 2**20
# Each cached picture counts as this much besides its pixels and metadata, so that tiny ones cannot pile up.
ENTRY_BYTES = 2**14
# It is an attribute and no part of `info`, so that a copy, which may be changed, does not have it.
_DIGEST = "_slotpaint_digest"


@cached(
    LRUCache(DECODED_BYTES, lambda picture: ENTRY_BYTES + held_bytes(picture)),
    lambda data: hashlib.sha256(data).digest(),
    condition=threading.Condition(),
)
def decoded(data: bytes) -> Image.Image:
    """Return a file's picture. It is shared, so never change it."""
    setattr(picture := read_picture(data), _DIGEST, None)
    return picture


def digest_of(picture: Image.Image) -> str:
    """Return a picture's digest, which is worked out once if the picture is a shared one."""
    if not hasattr(picture, _DIGEST):
        return digest(picture)
    setattr(picture, _DIGEST, known := getattr(picture, _DIGEST) or digest(picture))
    return known


def identified(given: Picture) -> tuple[Image.Image, str]:
    """Return a standardised copy of a picture in any of its forms, and its digest."""
    if isinstance(given, Framed):
        return identified(given.picture)
    source = given if (data := file_content(given)) is None else decoded(data)
    picture = as_picture(source)
    return picture, digest_of(source if isinstance(source, Image.Image) and hasattr(source, _DIGEST) else picture)
