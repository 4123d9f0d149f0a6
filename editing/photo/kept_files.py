"""Turn one part of a person into a slot's file, and that file into a person who has only that part's pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from slotpaint.editing.slot_files import SlotFile, checking, own_colours
from slotpaint.errors import NotFound
from slotpaint.imaging.pictures import on_white
from slotpaint.library.photo.people import PersonReading
from slotpaint.model.filters import band_sum, blur, box_around, fill, floats, levels, mix, resize, whole_levels
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, KeepsPixels, Pixels, Portrait
from slotpaint.model.transforms import scaled_shape

LAYOUT_SIDE = 768
# A mask's fainter stains are not kept, as they can trace what lies under them.
FAINTEST = 6


@dataclass(frozen=True, eq=False)
class KeptReading(PersonReading):
    """The person of a kept part. The other parts have outlines, and none of their own pixels."""

    part: int
    file: SlotFile


def _layout(masks: Pixels, part: int) -> Pixels:
    """Return the number of the other part that shows at each place, or lies nearest to it."""
    others = floats(resize(masks, scaled_shape(masks.shape, min(LAYOUT_SIDE / max(masks.shape[:2]), 1))))
    others[..., part] = 0
    nearby = np.dstack([blur(band, 3) for band in cv2.split(others)])
    return np.asarray((others + 0.05 * nearby).argmax(-1), np.uint8)


def file_of(model: KeepsPixels, portrait: Portrait, part: int, id: str, names: Sequence[str]) -> SlotFile:
    """Return the file of a part. `names` are those of all the parts."""
    mask = portrait.masks[..., part]
    maps = {"layout": _layout(portrait.masks, part)}
    if (shaded := model.shading_needed(portrait, part)).any():
        maps["shading"] = np.asarray(cv2.cvtColor(portrait.pixels, cv2.COLOR_RGB2GRAY)).clip(1) * shaded
    # In a head, the strands of any other part than the hair have the hair's colour along it.
    is_under_hair = part == BACKGROUND or (model.settings.of_heads and part != HAIR)
    colours = portrait.pixels if is_under_hair else portrait.strands
    notes = model.notes(portrait, part)
    return SlotFile.of(colours, mask * (mask >= FAINTEST), notes, maps, id=id, concept=names[part], parts=list(names))


def _masks(file: SlotFile, mask: Pixels, part: int, numbers: Mapping[str, int], count: int) -> Pixels:
    """Share out what a part leaves. An outline whose part is gone, or has been merged with it, is background."""
    now = np.array([numbers.get(name, BACKGROUND) for name in file.header.parts])
    layout = np.where(now == part, int(part == BACKGROUND), now)[file.map("layout")]
    left = 1 - floats(mask)
    masks = np.zeros((*mask.shape, count), np.float32)
    for other in np.unique(layout):
        masks[..., other] = resize(blur(layout == other, 0.7), mask.shape) * left
    masks[..., part] = 1 - left
    masks[..., int(part == BACKGROUND)] += 1 - band_sum(masks)
    return whole_levels(masks)


def _with_shading(strands: Pixels, shading: Pixels, masks: Pixels) -> Pixels:
    """Return the pixels, with a face of smooth grey that meets the shading which was kept."""
    pixels = strands.copy()
    if box := box_around(np.ascontiguousarray(masks[..., FACE])):
        grey = np.dstack([floats(shading[box])] * 3)
        pixels[box] = mix(pixels[box], levels(fill(grey, shading[box] > 0)), floats(masks[box][..., FACE]))
    return pixels


def reading_of(model: KeepsPixels, file: SlotFile, numbers: Mapping[str, int]) -> KeptReading:
    """Return the person of a file. `numbers` has each part's, by all the names that it has had."""
    if (part := numbers.get(file.header.concept)) is None:
        raise NotFound("id", f"this model has no part {file.header.concept!r}")
    *colours, mask = map(np.asarray, file.in_place().split())
    with checking():
        if not mask.any():
            raise ValueError("it is empty")
        pixels = strands = own_colours(np.dstack(colours), mask)
        masks = _masks(file, mask, part, numbers, len(model.part_names))
        if "shading" in file.header.maps and model.settings.of_heads:
            pixels = _with_shading(strands, file.map("shading").reshape(mask.shape), masks)
        portrait = model.from_notes(file.numbers, pixels, masks, strands)
    return KeptReading(file.key, 0, [portrait.head_crop], portrait, part, file)


def picture_of(reading: PersonReading) -> Image.Image:
    """Return all that may be shown of a person's picture."""
    if isinstance(reading, KeptReading):
        return on_white(reading.file.in_place())
    return Image.fromarray(reading.portrait.pixels)
