"""The file of a kept slot: a PNG of the slot alone, with a text chunk that holds what else it takes to draw it."""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from pydantic import BaseModel, Field, NonNegativeInt

from slotpaint.editing.adjustments import rgb_of
from slotpaint.editing.recolouring import recoloured
from slotpaint.editing.references import Reference, Slot, innermost
from slotpaint.errors import InputError
from slotpaint.imaging.inputs import as_picture
from slotpaint.imaging.masks import only_where
from slotpaint.imaging.pictures import MAX_SIDE, digest, opened, png_bytes, read_picture
from slotpaint.memory import EDITING_BYTES, need
from slotpaint.model.filters import box_around, fill, floats, levels, mix, ramp
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.stored import reporting_damage, versioned

VERSION = 1
CHUNK = "slotpaint-slot"
KEPT_PREFIX = "kept-"
# No model edits a larger picture than this.
MOST_PIXELS = 6_100_000
MOST_TEXT = 8 * 2**20
# A pixel's colour is the slot's own from the second of these shares of its greatest opacity, and not below the first.
FAINT, SOLID = 0.3, 0.6
Side = Annotated[int, Field(gt=0, le=MAX_SIDE)]
Numbers = Annotated[list[Annotated[float, Field(ge=-1e6, le=1e6)]], Field(max_length=1024)]


class Header(BaseModel):
    version: int = VERSION
    id: str
    concept: str
    category: str | None = None
    size: tuple[Side, Side]
    """The width and height of the picture that the slot was kept from."""
    corner: tuple[NonNegativeInt, NonNegativeInt]
    """Where the file's left and top edges lay in that picture."""
    numbers: dict[str, Numbers] = {}
    maps: dict[str, str] = {}
    """PNGs in base64, each of which covers that picture."""
    parts: list[str] = []
    colour: str | None = None
    """Of a drawn slot: the colour that it is given whenever it is drawn."""


def checking() -> AbstractContextManager[None]:
    """Report an error in the block as damage to a slot's file, which anyone may have sent."""
    return reporting_damage("image", "the file of this kept slot")


def header_of(image: Image.Image) -> Header:
    """Read and check a file's text chunk. Its pixels are not decoded."""
    if (text := image.info.get(CHUNK)) is None or len(text) > MOST_TEXT:
        raise InputError("image", "the id of a kept slot goes with that slot's own slot.png, and this is not one")
    with checking():
        header = Header.model_validate(versioned("image", "the file of this kept slot", text, VERSION))
        if np.prod(header.size) > MOST_PIXELS or (np.add(header.corner, image.size) > header.size).any():
            raise ValueError("its picture is too large, or does not hold the slot")
        return header


def colour_suffix(colour: str | None) -> str:
    """Return what tells a recoloured slot's id from that of the same slot in its own colour."""
    return "" if colour is None else "c" + bytes(rgb_of(colour)).hex()


def is_slot_file(png: bytes) -> bool:
    """Tell a slot's file, even a damaged one, from the whole picture that earlier releases stored."""
    return f"zTXt{CHUNK}\0".encode() in png


def own_colours(colours: Pixels, mask: Pixels) -> Pixels:
    """Return a slot's colours, spread over the whole picture. Where its mask is faint, the picture's are not used."""
    trust = ramp(mask, FAINT * mask.max(), SOLID * max(mask.max(), 1))
    return levels(mix(fill(floats(colours), trust), floats(colours), trust))


@dataclass(frozen=True)
class SlotFile:
    header: Header
    image: Image.Image
    """The slot within its box, and blank wherever it is transparent."""

    @classmethod
    def of(
        cls,
        colours: Pixels,
        mask: Pixels,
        numbers: Mapping[str, ArrayLike],
        maps: Mapping[str, Pixels],
        **fields: Any,
    ) -> Self:
        """Cut a slot out of a picture. `fields` are the rest of its `Header`."""
        rows, columns = box = box_around(mask := np.ascontiguousarray(mask)) or np.s_[0:1, 0:1]
        header = Header(
            size=(mask.shape[1], mask.shape[0]),
            corner=(columns.start, rows.start),
            numbers={name: np.ravel(each).tolist() for name, each in numbers.items()},
            maps={name: base64.b64encode(png_bytes(Image.fromarray(each))).decode() for name, each in maps.items()},
            **fields,
        )
        return cls(header, only_where(Image.fromarray(own_colours(colours[box], mask[box])), mask[box]))

    @classmethod
    def read(cls, image: Image.Image) -> Self:
        return cls(header_of(image), image.convert("RGBA"))

    def png(self, text: Mapping[str, str] = {}) -> bytes:
        return png_bytes(self.image, {CHUNK: self.header.model_dump_json(), **text})

    def recoloured(self, colour: str) -> Self:
        """Return the file with the whole slot in another colour, to its faintest strand."""
        *colours, mask = map(np.asarray, self.in_place().split())
        whole = Image.fromarray(own_colours(np.dstack(colours), mask))
        whole = recoloured(whole, (mask > 0) * np.uint8(255), colour, self.header.concept)
        left, top = self.header.corner
        box = left, top, left + self.image.width, top + self.image.height
        return replace(self, image=only_where(whole, mask).crop(box))

    @property
    def key(self) -> str:
        """Names all that the file holds, and is never the digest of an upload."""
        return KEPT_PREFIX + hashlib.sha256((digest(self.image) + self.header.model_dump_json()).encode()).hexdigest()

    @property
    def numbers(self) -> dict[str, Floats]:
        return {name: np.array(each, np.float32) for name, each in self.header.numbers.items()}

    def map(self, name: str, mode: str = "L") -> Pixels:
        with opened(data := base64.b64decode(self.header.maps[name])) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError("a map in it is too large")
        return np.array(read_picture(data).convert(mode))

    def in_place(self) -> Image.Image:
        """Return the slot where it lay in its picture, of which all the rest is transparent."""
        need(EDITING_BYTES * self.header.size[0] * self.header.size[1])
        whole = Image.new("RGBA", self.header.size)
        whole.paste(self.image, self.header.corner)
        return whole


def kept_files(references: Iterable[Reference | None]) -> dict[str, SlotFile]:
    """Return the files that came with the ids of kept slots."""
    files = {}
    for slot in map(innermost, references):
        if isinstance(slot, Slot) and slot.id and slot.id.startswith(KEPT_PREFIX) and slot.image is not None:
            files[slot.id] = file = SlotFile.read(as_picture(slot.image))
            if file.header.id != slot.id:
                raise InputError("image", f"this is the file of another kept slot than {slot.id!r}")
    return files
