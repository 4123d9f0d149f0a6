"""Thin things that a person holds, such as ski poles, a paddle or a leash. SAM's cells are too coarse for them."""

from dataclasses import replace

import cv2
import numpy as np

from slotpaint.model.cutouts import Cutout
from slotpaint.model.filters import Mask, distance_to, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.transforms import scaled_shape

SIZE = 200
"""They are looked for in a copy where the person's longer side has at most this many pixels."""
WIDTH = 7
CONTRAST = 24
"""A stick is narrower than WIDTH pixels, and differs from both its sides by this many levels."""
QUIET = 2
"""It also stands out this many times as much as what is beside it varies."""
SLENDER = 4
"""It is this many times as long as it is broad."""
LENGTHS = (0.2, 1.1)
"""As shares of the person's longer side. A longer line is part of the scene."""
GRIP = 4
HANDS = (0.2, 0.7)
"""How far down a person their hands may be."""


def _is_stick(line: Mask, grey: Pixels, distance: Floats, longest: float) -> bool:
    """`distance` is from the person, and `longest` is their longer side."""
    length, breadth = sorted(cv2.minAreaRect(np.argwhere(line).astype(np.float32))[1], reverse=True)
    if (
        not LENGTHS[0] < length / longest < LENGTHS[1]
        or length < SLENDER * breadth
        or distance[line].max() < length / 3
    ):
        return False
    away = distance_to(line)
    beside = grey[(away > 2) & (away < WIDTH) & (distance > GRIP)]
    return bool(beside.size and QUIET * beside.std() < abs(beside.mean() - grey[line].mean()))


def with_sticks(person: Cutout) -> tuple[Cutout, Cutout | None]:
    """Find the straight thin lines that start at a person and end in the open.

    Return the person with all of them in their halo, as a thin shadow is one too, and those that the hands may hold.
    """
    longest = max(person.mask.shape)
    box = person.surroundings(LENGTHS[1] * longest)
    halo = (person.halo or person).whole_mask()
    zoom = min(SIZE / longest, 1)
    shape = scaled_shape(halo[box].shape, zoom)
    grey = np.asarray(cv2.cvtColor(resize(person.picture[box], shape), cv2.COLOR_RGB2GRAY), np.uint8)
    distance = distance_to(resize(person.whole_mask()[box], shape) > 127)
    sticks, held = np.zeros(shape, bool), np.zeros(shape, bool)
    heights = (np.arange(shape[0]) / zoom + box[0].start - person.rows.start) / len(person.mask)
    at_hand = (distance < GRIP) & ((heights > HANDS[0]) & (heights < HANDS[1]))[:, None]
    for kind in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT):
        is_line = (cv2.morphologyEx(grey, kind, np.ones((WIDTH, WIDTH), np.uint8)) > CONTRAST) & (distance > 1)
        _, lines, statistics, _ = cv2.connectedComponentsWithStats(is_line.view(np.uint8))
        for number in np.unique(lines[is_line & (distance < GRIP)]):
            is_long = np.hypot(*statistics[number, 2:4]) > LENGTHS[0] * zoom * longest
            if is_long and _is_stick(line := lines == number, grey, distance, zoom * longest):
                sticks |= line
                held |= line & (line & at_hand).any()
    if not sticks.any():
        return person, None
    halo[box] |= (resize(distance_to(sticks), halo[box].shape) < GRIP + 1) * np.uint8(255)
    opacity = resize(held * np.uint8(255), halo[box].shape)
    in_hand = Cutout.of(person.picture, opacity, box[0].start, box[1].start) if held.any() else None
    return replace(person, halo=Cutout.of(person.picture, halo)), in_hand
