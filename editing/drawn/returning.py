"""Put a painted square back into the picture whose frame it fills.

Beyond the frame the model has seen nothing. A new backdrop goes on there wherever the old one did, and so does a part
that runs straight out of the frame, such as a long shirt. All else stays as it is, and so does a window's matte.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from torch import Tensor

from slotpaint.editing.drawn.reading import Reading
from slotpaint.model.filters import blur, erode, fill, floats, levels, touching
from slotpaint.model.portraits import Floats

# What lies beyond the frame is sorted at up to this size.
LARGEST = 1536
# Two colours are the same within this, and neighbouring pixels of a smooth backdrop differ by less than the second.
ALIKE = 0.05
SMOOTH = 0.012
# A frame may miss the subject's edge by this share of its side.
BLEED = 0.004

Region = NDArray[np.bool_]


def _premultiplied(image: Image.Image) -> Floats:
    return floats(np.asarray(image.convert("RGBA").convert("RGBa")))


def _gap(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.abs(a - b).max(-1))


def _emptied(square: Image.Image, backdrop: Tensor) -> Image.Image:
    """Return a small copy of a square with only its backdrop, which goes on smoothly behind all else."""
    pixels = _premultiplied(square.resize((len(backdrop),) * 2, Image.Resampling.BOX))
    known = erode(backdrop.numpy() > 0.9, 1) > 0
    if known.any():
        known &= _gap(pixels, np.median(pixels[known], 0)) < 3 * ALIKE
    emptied = levels(blur(fill(pixels, known) if known.any() else pixels, 3))
    return Image.frombytes("RGBa", known.shape, emptied.tobytes()).convert("RGBA").convert(square.mode)


def _backdrop_region(pixels: Floats, expected: Floats, inside: Region) -> Region:
    """Return where the backdrop shows beyond the frame: in its `expected` colour, or shading away from that."""
    alike = _gap(pixels, expected) < ALIKE
    smooth = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(-1) < SMOOTH
    return touching((alike | smooth) & ~inside, alike)


def _continued_region(pixels: Floats, box: tuple[int, int, int, int], bleed: int) -> Region:
    """Return the pixels that carry on the colour at the edge of a box, straight outwards and without a break."""
    region = np.zeros(pixels.shape[:2], bool)
    left, top, right, bottom = box
    columns, rows = np.s_[:, left:right], np.s_[top:bottom]
    for strip, marks, first, last in (
        (pixels[columns], region[columns], top, bottom),
        (pixels[rows].swapaxes(0, 1), region[rows].T, left, right),
    ):
        for rays, marked, edge in ((strip, marks, last), (strip[::-1], marks[::-1], len(strip) - first)):
            alike = _gap(rays[edge:], rays[edge - 1]) < ALIKE
            alike[:bleed] = True
            marked[edge:] = np.logical_and.accumulate(alike)
    return region


def _with_surroundings(
    reading: Reading, layer: Image.Image, changed: Image.Image, old: Image.Image, new: Image.Image | None
) -> tuple[Image.Image, Image.Image]:
    """Correct a restored `layer` and its mask beyond the frame. `old` and `new` are the square's backdrops alone."""
    picture, frame = reading.picture, reading.frame
    longest = min(max(picture.size), LARGEST)
    expected = frame.restore(old, longest)
    pixels = _premultiplied(picture.resize(expected.size, Image.Resampling.BOX))
    left, top, right, bottom = box = frame.rectangle(expected.size)
    inside = np.zeros(pixels.shape[:2], bool)
    inside[top:bottom, left:right] = True
    backdrop = _backdrop_region(pixels, _premultiplied(expected), inside)
    bleed = math.ceil(BLEED * frame.side * longest / max(picture.size))

    def outside(region: Region) -> Image.Image:
        """Enlarge a region. Pixels that straddle the frame's edge take after their neighbours beyond it."""
        mask = Image.fromarray(region).convert("L")
        if mask.size != picture.size:
            grown = cv2.dilate(region.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
            mask = (
                Image.fromarray(np.where(inside, grown, region))
                .convert("L")
                .resize(picture.size, Image.Resampling.NEAREST)
            )
        mask.paste(0, frame.rectangle(picture.size))
        return mask

    reach = outside(_continued_region(pixels, box, bleed) & ~backdrop)
    reach.paste(255, frame.rectangle(picture.size))
    changed = ImageChops.multiply(changed, reach)
    if new is None:
        return layer, changed
    replaced = outside(backdrop)
    return Image.composite(frame.restore(new), layer, replaced), ImageChops.lighter(changed, replaced)


def put_back(reading: Reading, square: Image.Image, weight: Image.Image, backdrop: Tensor, is_new: bool) -> Image.Image:
    """Return the read picture with `square` laid into its frame by a `weight`, which may have another size.

    `backdrop` (side, side) is the mask of the picture's own backdrop, and `is_new` says whether the square has another.
    """
    picture, frame = reading.picture, reading.frame
    layer, changed = frame.restore(square), frame.restore(weight)
    if not frame.covers_picture:
        backdrop = backdrop * reading.known()
        old = _emptied(frame.view(picture, len(backdrop)), backdrop)
        layer, changed = _with_surroundings(
            reading, layer, changed, old, _emptied(square, backdrop) if is_new else None
        )
    return (
        reading.window.around(layer, picture, changed) if reading.window else Image.composite(layer, picture, changed)
    )
