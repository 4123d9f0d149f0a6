"""Put a painted square back into the picture whose frame it fills.

Beyond the frame the model has seen nothing. A new backdrop goes on there wherever the old one did, and so does a part
that runs straight out of the frame, such as a long shirt. All else stays as it is, and so does a window's matte.
"""

import math
from functools import reduce

import cv2
import numpy as np
from PIL import Image, ImageChops

from slotpaint.editing.drawn.reading import CERTAIN, Reading
from slotpaint.model.filters import Mask, blur, erode, fill, floats, levels, touching
from slotpaint.model.portraits import Floats

LARGEST = 1536
"""A larger picture is worked on at this size, and what changed is enlarged."""
# Two colours are the same within this, and neighbouring pixels of a smooth backdrop differ by less than the second.
ALIKE = 0.05
SMOOTH = 0.012
# A frame may miss the subject's edge by this share of its side.
BLEED = 0.004
NEIGHBOURS = np.ones((3, 3), np.uint8)


def premultiplied(image: Image.Image) -> Floats:
    return floats(np.asarray(image.convert("RGBA").convert("RGBa")))


def from_premultiplied(maps: Floats, mode: str) -> Image.Image:
    return Image.frombytes("RGBa", maps.shape[1::-1], levels(maps).tobytes()).convert("RGBA").convert(mode)


def gap(a: Floats, b: Floats | float) -> Floats:
    """Return the difference in the band that differs most. NumPy's own `max` is slow along a short axis."""
    return np.asarray(reduce(np.maximum, np.moveaxis(np.abs(a - b), -1, 0)))


def grown(region: Mask) -> Mask:
    """Dilate a region by one pixel in all eight directions."""
    return np.asarray(cv2.dilate(region.view(np.uint8), NEIGHBOURS)).view(bool)


def _emptied(square: Image.Image, backdrop: Floats) -> Image.Image:
    """Return a small copy of a square with only its backdrop, which goes on smoothly behind all else."""
    pixels = premultiplied(square.resize(backdrop.shape, Image.Resampling.BOX))
    if (known := erode(backdrop > CERTAIN, 1) > 0).any():
        known &= gap(pixels, np.median(pixels[known], 0)) < 3 * ALIKE
    return from_premultiplied(blur(fill(pixels, known) if known.any() else pixels, 3), square.mode)


def _continued_region(pixels: Floats, box: tuple[int, int, int, int], bleed: int) -> Mask:
    """Return the pixels that carry on the colour at the edge of a box, straight outwards and without a break."""
    region = np.zeros(pixels.shape[:2], bool)
    left, top, right, bottom = box
    columns, rows = np.s_[:, left:right], np.s_[top:bottom]
    for strip, marks, first, last in (
        (pixels[columns], region[columns], top, bottom),
        (pixels[rows].swapaxes(0, 1), region[rows].T, left, right),
    ):
        for rays, marked, edge in ((strip, marks, last), (strip[::-1], marks[::-1], len(strip) - first)):
            alike = gap(rays[edge:], rays[edge - 1]) < ALIKE
            alike[:bleed] = True
            marked[edge:] = np.logical_and.accumulate(alike)
    return region


def _surroundings(reading: Reading, emptied: Image.Image) -> list[Image.Image]:
    """Return masks of what runs on out of the frame, and of the backdrop there. `emptied` is the frame's backdrop."""
    picture, frame = reading.picture, reading.frame
    longest = min(max(picture.size), LARGEST)
    expected = frame.restore(emptied, longest)
    pixels = premultiplied(picture.resize(expected.size, Image.Resampling.BOX))
    left, top, right, bottom = box = frame.rectangle(expected.size)
    inside = np.zeros(pixels.shape[:2], bool)
    inside[top:bottom, left:right] = True
    # The backdrop has the expected colour, or shades away from that.
    alike = gap(pixels, premultiplied(expected)) < ALIKE
    smooth = gap(np.asarray(cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, NEIGHBOURS)), 0) < SMOOTH
    backdrop = touching((alike | smooth) & ~inside, alike)
    continued = _continued_region(pixels, box, math.ceil(BLEED * frame.side * longest / max(picture.size))) & ~backdrop
    # Pixels that straddle the frame's edge take after their neighbours beyond it.
    masks = (Image.fromarray(np.where(inside, grown(region), region)).convert("L") for region in (continued, backdrop))
    return [mask.resize(picture.size, Image.Resampling.NEAREST) for mask in masks]


def put_back(reading: Reading, square: Image.Image, weight: Image.Image, backdrop: Floats, is_new: bool) -> Image.Image:
    """Return the read picture with `square` laid into its frame by a `weight`, which may have another size.

    `backdrop` (side, side) is the mask of the picture's own backdrop, and `is_new` says whether the square has another.
    """
    picture, frame = reading.picture, reading.frame
    layer, changed = frame.restore(square), frame.restore(weight)
    if not frame.covers_picture:
        backdrop = backdrop * reading.known().numpy()
        continued, behind = _surroundings(reading, _emptied(frame.view(picture, len(backdrop)), backdrop))
        continued.paste(255, frame.rectangle(picture.size))
        changed = ImageChops.multiply(changed, continued)
        if is_new:
            behind.paste(0, frame.rectangle(picture.size))
            layer = Image.composite(frame.restore(_emptied(square, backdrop)), layer, behind)
            changed = ImageChops.lighter(changed, behind)
    return (reading.window.around if reading.window else Image.composite)(layer, picture, changed)
