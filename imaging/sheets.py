"""Pictures to look at: masks tinted over their picture, and many pictures in a grid."""

import colorsys
import math
from collections.abc import Iterable, Sequence

import numpy as np
import scipy
from PIL import Image, ImageDraw, ImageOps

from slotpaint.errors import InputError
from slotpaint.imaging.inputs import Picture, as_pictures
from slotpaint.imaging.pictures import check_size, on_white

GAP = 4
LABEL_HEIGHT = 22
# Hues that step by the golden ratio stay far apart, however many there are.
HUE_STEP = 0.618
OUTLINE = 1 / 200


def mask_colour(index: int) -> tuple[int, int, int]:
    """Return the colour that an overlay gives to the mask with this index."""
    red, green, blue = colorsys.hsv_to_rgb((0.58 + index * HUE_STEP) % 1, 0.85, 0.95)
    return round(255 * red), round(255 * green), round(255 * blue)


def overlay(picture: Image.Image, masks: Sequence[Image.Image], opacity: float) -> Image.Image:
    """Tint and outline each pixel's strongest mask. The grey `masks` cover the picture, at a size of their own.

    Where they sum to less than 255, the rest is a mask that has no tint, so one slot's faint stains do not show.
    """
    if not 0 <= opacity <= 1:
        raise InputError("opacity", "must be from 0 to 1")
    strongest = np.zeros(picture.size[::-1], np.uint8)
    rest = np.full_like(strongest, 255)
    owners = np.zeros_like(strongest)
    for index, mask in enumerate(masks):
        strength = np.asarray(mask.resize(picture.size, Image.Resampling.BICUBIC))
        owners[strength > strongest] = index
        np.maximum(strongest, strength, out=strongest)
        rest -= np.minimum(rest, strength)
    tinted = strongest > rest
    owners[~tinted] = len(masks)
    window = 1 + 2 * max(1, round(OUTLINE * max(picture.size) / 2))
    edges = scipy.ndimage.maximum_filter(owners, window) != scipy.ndimage.minimum_filter(owners, window)
    tints = np.array([mask_colour(index) for index in range(len(masks) + 1)], np.uint8)[owners]
    alpha = np.where(edges, np.uint8(255), np.uint8(round(255 * opacity))) * tinted
    return Image.composite(Image.fromarray(tints), on_white(picture), Image.fromarray(alpha))


def labelled(picture: Image.Image, label: str) -> Image.Image:
    """Return a picture with a line of text under it."""
    card = ImageOps.expand(on_white(picture), (0, 0, 0, LABEL_HEIGHT), "white")
    ImageDraw.Draw(card).text((GAP, picture.height + GAP // 2), label, "black", font_size=LABEL_HEIGHT - 2 * GAP)
    return card


def grid(pictures: Iterable[Picture], columns: int | None = None, size: int = 256) -> Image.Image:
    """Lay out pictures or results in rows on white, each fitted into `size` pixels. By default it is about square."""
    for name, number in (("columns", columns), ("size", size)):
        if number is not None and not (isinstance(number, int | np.integer) and number >= 1):
            raise InputError(name, "must be a whole number, at least 1")
    check_size(size, size)
    cells = []
    for picture in map(on_white, as_pictures("pictures", pictures)):
        scale = size / max(picture.size)
        fitted = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
        cells.append(picture.resize(fitted, Image.Resampling.LANCZOS))
    columns = min(columns or math.ceil(math.sqrt(len(cells))), len(cells))
    across = max(cell.width for cell in cells) + GAP
    down = max(cell.height for cell in cells) + GAP
    whole = (across * columns - GAP, down * math.ceil(len(cells) / columns) - GAP)
    check_size(*whole)
    sheet = Image.new("RGB", whole, "white")
    for number, cell in enumerate(cells):
        row, column = divmod(number, columns)
        left = column * across + (across - GAP - cell.width) // 2
        top = row * down + (down - GAP - cell.height) // 2
        sheet.paste(cell, (left, top))
    return sheet
