"""Write a result as a Photoshop document with a layer for each slot."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from slotpaint.editing.references import Slot
from slotpaint.errors import InputError
from slotpaint.imaging.masks import backdrop_of, only_where
from slotpaint.library.layers.file import BACKGROUND_CONCEPT
from slotpaint.memory import need, room_to_edit
from slotpaint.model.cutouts import Sprite
from slotpaint.model.filters import box_around, floats, levels, ramp, resize
from slotpaint.model.inpainting.inpainter import load_inpainter
from slotpaint.model.portraits import Pixels

PSD = "psd"
LONGEST_SIDE = 30_000
LONGEST_NAME = 240
# For each pixel: the picture, its background, its layers and the file.
WRITING_BYTES = 48
# A layer is clear where its mask is below the first, and opaque above the second, so that little of it stays behind.
SOLID = (0.05, 0.25)
# Masks that cover less of a picture than this are those of a selection.
ALL_OF_IT = 0.99


class NamedSprite(NamedTuple):
    name: str
    sprite: Sprite | None
    """None if nothing of it lies within the picture."""


class Stack(NamedTuple):
    """A picture, and a way to draw its layers from back to front. That is slow, so it is not done until asked."""

    image: Image.Image
    layers: Callable[[], Iterable[NamedSprite]]


def numbered(names: Sequence[str]) -> list[str]:
    """Give a number to each name that several layers share."""
    counts = Counter(names)
    return [f"{name} {names[: n + 1].count(name)}" if counts[name] > 1 else name for n, name in enumerate(names)]


def masked_sprite(image: Image.Image, opacity: Pixels) -> Sprite | None:
    if (box := box_around(opacity)) is None:
        return None
    rows, columns = box
    cropped = image.crop((columns.start, rows.start, columns.stop, rows.stop))
    return Sprite(only_where(cropped, opacity[box]), (columns.start, rows.start))


def split(image: Image.Image, slots: Sequence[Slot]) -> Iterator[NamedSprite]:
    """Cut a picture into layers by its slots' masks, and fill the background where they cover it."""
    names = numbered([slot.category or slot.concept or "slot" for slot in slots])
    masks = [np.asarray(slot.mask) for slot in slots if slot.mask]
    if len(masks) < 2 or sum(slot.area or 0 for slot in slots) < ALL_OF_IT:
        yield NamedSprite(names[0] if len(names) == 1 else "picture", Sprite(image, (0, 0)))
        return
    named = BACKGROUND_CONCEPT in names
    back = names.index(BACKGROUND_CONCEPT) if named else backdrop_of(torch.from_numpy(np.stack(masks)))
    pixels = np.array(image)
    hole = np.zeros(pixels.shape[:2], bool)
    sprites = []
    for index, mask in enumerate(masks):
        if index != back:
            opacity = resize(levels(ramp(floats(mask), *SOLID)), pixels.shape)
            hole |= opacity == 255
            sprites.append(NamedSprite(names[index], masked_sprite(image, opacity)))
    if image.mode == "RGBA" or hole.all():
        pixels[hole] = 0
    else:
        pixels = load_inpainter(torch.device("cpu"))(pixels, hole, hole, 0)
    yield NamedSprite(names[back], Sprite(Image.fromarray(pixels), (0, 0)))
    yield from sprites


def psd_bytes(image: Image.Image, layers: Iterable[NamedSprite]) -> bytes:
    """Encode layers in sRGB, with `image` as the flat picture that viewers show."""
    from psd_tools import PSDImage

    if max(image.size) > LONGEST_SIDE:
        raise InputError("format", f"a PSD's sides are at most {LONGEST_SIDE:,} pixels; choose PNG")
    need(WRITING_BYTES * image.width * image.height)
    with room_to_edit(image.width * image.height), ThreadPoolExecutor(1) as worker:
        # The flat picture is packed while the background is filled.
        flat = worker.submit(lambda: PSDImage.frompil(image.convert("RGBA")))
        for name, sprite in layers:
            if sprite:
                left, top = sprite.corner
                flat.result().create_pixel_layer(sprite.image.convert("RGBA"), name[:LONGEST_NAME], top, left)
        # Its `save` would composite the layers again, in floats.
        flat.result().low_level.write(buffer := io.BytesIO())
    return buffer.getvalue()
