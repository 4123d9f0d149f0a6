"""Decode the pictures in requests from base64, and echo them in replies."""

import base64
import binascii
import re
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from urllib.parse import unquote

from PIL import Image

from slotpaint.coordinates import checked_frame
from slotpaint.editing.decoded import decoded, digest_of
from slotpaint.editing.references import Slot, UploadId
from slotpaint.editing.slot_files import header_of
from slotpaint.errors import InputError
from slotpaint.imaging.inputs import Framed, Picture

measured_files = ContextVar[dict[str, bytes]]("measured_files")
"""By their texts, the files of this request whose headers have been read, until their pixels are."""


def file_bytes(text: str) -> bytes:
    """Decode base64 in any form that people send: in a data URL, in lines, URL-safe or unpadded."""
    if text.lstrip().startswith("data:"):
        header, _, text = text.partition(",")
        if "svg" in header:
            return b"<svg"
        text = unquote(text)
    with suppress(ValueError):
        return binascii.a2b_base64(text, strict_mode=True)
    bare = re.sub(r"\s+", "", text).rstrip("=")
    try:
        return base64.b64decode(bare + "=" * (-len(bare) % 4), b"-_", validate=True)
    except ValueError as error:
        raise InputError("image", "this is not a file's bytes in base64") from error


def uploaded(text: str) -> Image.Image:
    """Decode an upload. The picture is shared, so never change it."""
    return decoded(measured_files.get({}).pop(text, None) or file_bytes(text))


def forget_uploads() -> None:
    decoded.cache_clear()


def framed(picture: Image.Image, frame: Sequence[float] | None) -> Picture:
    """Return an upload with the frame that its request gave, if any."""
    return picture if frame is None else Framed(picture, checked_frame(frame))


class Uploads:
    """One request's pictures. Each is decoded once, and can be given back as it was sent."""

    def __init__(self) -> None:
        self._pictures: dict[str, Image.Image] = {}

    def picture(self, text: str) -> Image.Image:
        if text not in self._pictures:
            self._pictures[text] = uploaded(text)
        return self._pictures[text]

    def echoes(self, slots: Sequence[Slot]) -> list[str | None]:
        """Return, for each slot, the base64 of its upload or its own file if it is the first with that, or None."""
        texts = {}
        for text, image in self._pictures.items():
            with suppress(InputError):
                texts[header_of(image).id] = text
        if any(slot.image is not None for slot in slots):
            texts |= {digest_of(image): text for text, image in self._pictures.items()}
        return [texts.pop(named.digest if (named := UploadId.of(slot.id)) else slot.id or "", None) for slot in slots]
