"""Turn one part of a person into a slot's file, and that file into a person who has only that part's pixels."""

import hashlib
from collections.abc import Mapping

import cv2
import numpy as np
from PIL import Image

from slotpaint.editing.brush import ERASED, strokes_in, strokes_suffix
from slotpaint.editing.layers.kept import LayerFiles
from slotpaint.editing.layers.layer import Layer
from slotpaint.editing.layers.parts.layer import KeptReading, PartLayer, corrected
from slotpaint.editing.layers.parts.segmenter import PartSegmenter
from slotpaint.editing.layers.segmenter import ReadingCache
from slotpaint.editing.slot_files import KEPT_PREFIX, SlotFile, checking, own_colours
from slotpaint.editing.work import KeptSlot
from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.pictures import digest, read_picture
from slotpaint.library.concepts import Tile
from slotpaint.library.layers.parts import styled
from slotpaint.model.filters import band_sum, blur, box_around, fill, floats, levels, mix, resize, whole_levels
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, KeepsPixels, Pixels, Subject
from slotpaint.model.transforms import scaled_shape

LAYOUT_SIDE = 768
# A mask's fainter stains are not kept, as they can trace what lies under them.
FAINTEST = 6
# Where the kept part hides all others, the layout has the one that shows within about this many pixels.
NEARBY_BLUR, NEARBY_WEIGHT = 3, 0.05
# The layout's outlines are softened by this many of its pixels.
OUTLINE_BLUR = 0.7


def _layout(masks: Pixels, part: int) -> Pixels:
    """Return the number of the other part that shows at each place, or lies nearest to it."""
    others = floats(resize(masks, scaled_shape(masks.shape, min(LAYOUT_SIDE / max(masks.shape[:2]), 1))))
    others[..., part] = 0
    nearby = np.dstack([blur(band, NEARBY_BLUR) for band in cv2.split(others)])
    return np.asarray((others + NEARBY_WEIGHT * nearby).argmax(-1), np.uint8)


def _masks(file: SlotFile, mask: Pixels, part: int, numbers: Mapping[str, int], count: int) -> Pixels:
    """Share out what a part leaves. An outline whose part is gone, or has been merged with it, is background."""
    now = np.array([numbers.get(name, BACKGROUND) for name in file.header.parts])
    layout = np.where(now == part, int(part == BACKGROUND), now)[file.map("layout")]
    left = 1 - floats(mask)
    masks = np.zeros((*mask.shape, count), np.float32)
    for other in np.unique(layout):
        masks[..., other] = resize(blur(layout == other, OUTLINE_BLUR), mask.shape) * left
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


class PartFiles(LayerFiles):
    def __init__(self, model: KeepsPixels, segmenter: PartSegmenter) -> None:
        self._model = model
        self._segmenter = segmenter
        self._names, self._numbers = model.part_names, model.part_numbers

    def listed_as(self, concept: str) -> str | None:
        return self._names[self._numbers[concept]] if concept in self._numbers else None

    def styled(self, tile: Tile, vector: Floats) -> Tile:
        return styled(self._model, [tile], vector[None])[0]

    def _number(self, concept: str) -> int:
        if concept not in self._numbers:
            raise NotFound("id", f"this model has no part {concept!r}")
        return self._numbers[concept]

    def _file(self, subject: Subject, part: int, id: str) -> SlotFile:
        mask = subject.masks[..., part]
        maps = {"layout": _layout(subject.masks, part)}
        if (shaded := self._model.shading_needed(subject, part)).any():
            maps["shading"] = np.asarray(cv2.cvtColor(subject.pixels, cv2.COLOR_RGB2GRAY)).clip(1) * shaded
        # In a head, the strands of any other part than the hair have the hair's colour along it.
        is_under_hair = part == BACKGROUND or (self._model.settings.of_heads and part != HAIR)
        colours = subject.pixels if is_under_hair else subject.strands
        notes, names = self._model.notes(subject, part), self._names
        return SlotFile.of(colours, mask * (mask >= FAINTEST), notes, maps, id=id, concept=names[part], parts=names)

    def write(self, layer: Layer, suffix: str) -> SlotFile:
        assert isinstance(layer, PartLayer)
        reading = corrected(layer.reading, {layer.number: layer.local_strokes})
        if layer.number not in reading.parts:
            raise InputError("selector.strokes", ERASED)
        # While a server remembers an upload, its digest gives all of its pixels, so the id must not tell it.
        key = hashlib.sha256(digest(Image.fromarray(reading.subject.pixels)).encode()).hexdigest()[:24]
        id = f"{KEPT_PREFIX}{key}-{reading.person}{strokes_suffix(layer.adjustment.strokes)}{suffix}-{layer.concept}"
        return self._file(reading.subject, layer.number, id)

    def pared(self, slot: KeptSlot) -> SlotFile:
        part, picture = self._number(slot.concept), read_picture(slot.picture)
        # Nothing of the whole picture may stay in the segmenter's own cache.
        reading = self._segmenter.read("", lambda: picture, (slot.x, slot.y), ReadingCache())
        subject = corrected(reading, {part: strokes_in(slot.picture)}).subject
        if not subject.masks[..., part].any():
            raise InputError("id", f"these weights find no {slot.concept} in the picture of the slot {slot.id!r}")
        return self._file(subject, part, slot.id)

    def _reading(self, file: SlotFile, part: int) -> KeptReading:
        *colours, mask = map(np.asarray, file.in_place().split())
        with checking():
            if not mask.any():
                raise ValueError("it is empty")
            pixels = strands = own_colours(np.dstack(colours), mask)
            masks = _masks(file, mask, part, self._numbers, len(self._names))
            if "shading" in file.header.maps and self._model.settings.of_heads:
                pixels = _with_shading(strands, file.map("shading").reshape(mask.shape), masks)
            subject = self._model.from_notes(file.numbers, pixels, masks, strands)
        return KeptReading(file.key, 0, [subject.subject_crop], subject, part, file)

    def read(self, file: SlotFile) -> PartLayer:
        part = self._number(file.header.concept)
        reading = self._segmenter.cache.get(file.key, lambda: self._reading(file, part))
        return PartLayer.of(reading, part, self._names[part], file.header.id)
