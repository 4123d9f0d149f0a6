"""Draw one prompt with two models.

A vector means nothing to other weights. So the second model encodes each slot's source picture itself, and uses
whichever of its own slots cover the same pixels.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from slotpaint.coordinates import Point
from slotpaint.editing.drawn.studio import DrawnStudio
from slotpaint.editing.prompts import stack
from slotpaint.editing.references import Slot
from slotpaint.editing.results import Result
from slotpaint.editing.slot_files import KEPT_PREFIX
from slotpaint.errors import InputError, NotFound, within
from slotpaint.imaging.inputs import Picture
from slotpaint.imaging.pictures import to_image
from slotpaint.model.interface import Movable

MASK_SIDE = 48
# An object further than this share of the picture from where its source has it has been moved.
MOVED = 0.02


Source = tuple[list[Slot], list[Slot]]
"""A source picture's slots, with masks, as the first model and the second encode it."""


def _library_slots(studio: DrawnStudio, key: str) -> list[Slot]:
    """Return the slots of one of the library's source pictures, or none if it has no such picture."""
    stored = studio.library.built_in.stored
    picture = stored.keys.index(key) if key in stored.keys else None
    return [
        Slot(stored.vectors[row].tolist(), mask=to_image((stored.owners[entry.picture] == entry.slot)[None].float()))
        for row, entry in enumerate(stored.entries)
        if entry.picture == picture
    ]


def _flat_mask(slot: Slot) -> NDArray[np.float64]:
    """Return a slot's mask as (MASK_SIDE²,), in [0, 1]."""
    assert slot.mask is not None
    return np.asarray(slot.mask.resize((MASK_SIDE, MASK_SIDE), Image.Resampling.BOX), np.float64).ravel() / 255


def _covering(part: Slot, slots: Sequence[Slot]) -> list[Slot]:
    """Return the slots that lie mostly inside `part`, or else the one that overlaps it best."""
    wanted = _flat_mask(part)
    masks = np.stack([_flat_mask(slot) for slot in slots])
    shared = masks @ wanted
    areas = masks.sum(1)
    inside = [slot for slot, mostly in zip(slots, shared > areas / 2, strict=True) if mostly]
    return inside or [slots[int((shared / (areas + wanted.sum() - shared + 1e-6)).argmax())]]


def _centre(studio: DrawnStudio, slot: Slot) -> Point | None:
    return studio.model.centre_of(stack([slot])[0])


class _Translator:
    """Turns one model's slots into another's, and collects warnings about what was lost."""

    def __init__(self, first: DrawnStudio, second: DrawnStudio, pictures: Sequence[Picture]) -> None:
        self._first = first
        self._second = second
        self._pictures = pictures
        self._numbered = cache(lambda number: self._read(pictures[number]))
        self._keyed = cache(self._from_library)
        self.warnings: list[str] = []

    def _theirs(self, picture: Picture) -> list[Slot]:
        opened = self._second.open(picture)
        if opened.warnings:
            self.warnings.append(
                f"{self._second.name} does not know pictures like these, so this is no fair comparison. "
                f"{self._second.checkpoint.description}"
            )
        return opened.slots

    def _read(self, picture: Picture) -> Source:
        return self._first.open(picture).slots, self._theirs(picture)

    def _from_library(self, key: str) -> Source:
        ours = _library_slots(self._first, key)
        stored = self._first.library.built_in.stored
        if theirs := _library_slots(self._second, key):
            return ours, theirs
        if stored.images is not None:
            return ours, self._theirs(Image.fromarray(stored.images[stored.keys.index(key)].numpy()))
        self.warnings.append(
            f"The library of {self._second.name} lacks some of the source pictures, "
            f"so it read them as {self._first.name} draws them."
        )
        return ours, self._theirs(self._first.compose(ours[: self._first.checkpoint.settings.max_slots]).image)

    def _source(self, id: str | None, number: int | None) -> Source:
        """Find a slot's source picture by its library id, or else by its number in the request's pictures."""
        library = self._first.library
        try:
            if id is not None and id.startswith(KEPT_PREFIX):
                return self._read(library.kept.readable(id))
            if id is not None:
                return self._keyed(library.built_in.stored.keys[library.built_in.find(id)[0].picture])
        except NotFound:
            if number is None:
                raise
        if number is None or not 0 <= number < len(self._pictures):
            raise InputError("picture", "a slot that is not the library's needs the number of its source in pictures")
        return self._numbered(number)

    def _original(self, slot: Slot, source: Sequence[Slot]) -> Slot:
        """Return the slot of `source` that looks like `slot`, which may have been moved since."""
        width = self._first.checkpoint.settings.slot_width
        movable = _centre(self._first, slot) is not None
        alike = [other for other in source if (_centre(self._first, other) is not None) == movable] or source
        return alike[int(torch.cdist(stack(alike)[:, :width], stack([slot])[:, :width]).argmin())]

    def _shifted(self, slot: Slot, across: float, down: float) -> Slot:
        model = self._second.model
        if isinstance(model, Movable) and (centre := _centre(self._second, slot)):
            return Slot(model.moved(stack([slot])[0], (centre[0] + across, centre[1] + down)).tolist())
        cause = "takes some moved objects for the background" if isinstance(model, Movable) else "cannot move objects"
        self.warnings.append(f"{self._second.name} {cause}, so they stand where their source pictures have them.")
        return slot

    def translate(self, slot: Slot, picture: int | None) -> list[Slot]:
        """Return the second model's slots for one slot of the first."""
        ours, theirs = self._source(slot.id, picture)
        original = self._original(slot, ours)
        covering = [Slot(other.vector) for other in _covering(original, theirs)]
        now, then = _centre(self._first, slot), _centre(self._first, original)
        if now and then and math.dist(now, then) > MOVED:
            return [self._shifted(other, now[0] - then[0], now[1] - then[1]) for other in covering]
        return covering


@torch.inference_mode()
def compare(
    first: DrawnStudio,
    second: DrawnStudio,
    slots: Sequence[tuple[Slot, int | None]],
    pictures: Sequence[Picture] = (),
    *,
    seed: int = 0,
    temperature: float = 0.0,
) -> tuple[Result, Result]:
    """Draw a prompt of the first model's slots with both models, from the slots alone.

    A slot's source picture is found by its library id, or else by the index into `pictures` that comes with it.
    """
    ours = first.compose([slot for slot, _ in slots], seed=seed, temperature=temperature)
    translator = _Translator(first, second, pictures)
    prompt = list[Slot]()
    for number, (slot, picture) in enumerate(slots):
        with within(f"slots[{number}]"):
            prompt += [translated for translated in translator.translate(slot, picture) if translated not in prompt]
    warnings = list(dict.fromkeys(translator.warnings))
    most = second.checkpoint.settings.max_slots
    if len(prompt) > most:
        warnings.append(f"{second.name} splits these parts into {len(prompt)} slots, and draws only the first {most}.")
    return ours, replace(second.compose(prompt[:most], seed=seed, temperature=temperature), warnings=warnings)
