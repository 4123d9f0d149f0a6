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


def with_sticks(person: Cutout) -> Cutout:
    """Return a person whose halo also has the straight thin lines that start at them and end in the open."""
    longest = max(person.mask.shape)
    box = person.surroundings(LENGTHS[1] * longest)
    halo = (person.halo or person).whole_mask()
    zoom = min(SIZE / longest, 1)
    shape = scaled_shape(halo[box].shape, zoom)
    grey = np.asarray(cv2.cvtColor(resize(person.picture[box], shape), cv2.COLOR_RGB2GRAY), np.uint8)
    distance = distance_to(resize(halo[box], shape) > 127)
    sticks = np.zeros(shape, bool)
    for kind in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT):
        is_line = (cv2.morphologyEx(grey, kind, np.ones((WIDTH, WIDTH), np.uint8)) > CONTRAST) & (distance > 1)
        _, lines, statistics, _ = cv2.connectedComponentsWithStats(is_line.view(np.uint8))
        for number in np.unique(lines[is_line & (distance < GRIP)]):
            is_long = np.hypot(*statistics[number, 2:4]) > LENGTHS[0] * zoom * longest
            if is_long and _is_stick(line := lines == number, grey, distance, zoom * longest):
                sticks |= line
    if not sticks.any():
        return person
    halo[box] |= (resize(distance_to(sticks), halo[box].shape) < GRIP) * np.uint8(255)
    return replace(person, halo=Cutout.of(person.picture, halo))
