"""The outlines that an exported PNG carries beside its recipe: which object shows at each pixel, and nothing hidden."""

import base64
import hashlib
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from slotpaint.errors import InputError
from slotpaint.imaging.pictures import opened, png_bytes
from slotpaint.model.portraits import Pixels
from slotpaint.stored import reporting_damage, versioned

VERSION = 1
CHUNK = "slotpaint-outlines"
MOST_PIXELS = 4096 * 4096
MOST_OBJECTS = 64
# A copy at another size has the same shape, to within this many pixels of the smaller of the two.
SAME_SHAPE = 2
Label = Annotated[int, Field(ge=1, le=255)]


class Outline(BaseModel):
    category: Annotated[str, Field(pattern="^[a-z ]{1,40}$")] | None = None
    carries: list[Label] = Field(default=[], max_length=MOST_OBJECTS)
    is_scenery: bool = False


class _Stored(BaseModel):
    version: int = VERSION
    labels: str
    """A grey PNG, in base64."""
    objects: dict[Label, Outline] = Field(max_length=MOST_OBJECTS)


@dataclass(frozen=True, eq=False)
class Outlines:
    labels: Pixels
    """(height, width): the label of the object that shows, or 0."""
    objects: dict[int, Outline]

    def text(self) -> str:
        labels = base64.b64encode(png_bytes(Image.fromarray(self.labels))).decode()
        return _Stored(labels=labels, objects=self.objects).model_dump_json()


def outlines_text(picture: Image.Image) -> dict[str, str]:
    """Return the text chunk, if any, that holds a picture's outlines."""
    return {CHUNK: text} if isinstance(text := picture.info.get(CHUNK), str) else {}


def outlines_key(picture: Image.Image | None) -> bytes | None:
    """Return what tells a picture from one with the same pixels and other outlines."""
    text = outlines_text(picture).get(CHUNK) if picture else None
    return hashlib.sha256(text.encode(errors="replace")).digest() if text else None


def read_outlines(picture: Image.Image) -> Outlines | None:
    """Return the outlines in a picture's metadata, or None if it has none."""
    if (text := outlines_text(picture).get(CHUNK)) is None:
        return None
    with reporting_damage("image", "the record of its outlines"):
        stored = _Stored.model_validate(versioned("image", "the record of its outlines", text, VERSION))
        with opened(base64.b64decode(stored.labels)) as labels:
            if labels.mode != "L" or labels.width * labels.height > MOST_PIXELS:
                raise ValueError("its map is too large, or is not grey")
            skew = abs(labels.width * picture.height - labels.height * picture.width)
            if skew > SAME_SHAPE * max(*labels.size, *picture.size):
                raise InputError("image", "it has been cropped or turned since its outlines were stored")
            return Outlines(np.array(labels), stored.objects)
