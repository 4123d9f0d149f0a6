"""The square through which a model sees a picture of any shape. Nothing is ever stretched."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from slotpaint.coordinates import Bounds as Bounds
from slotpaint.coordinates import Point as Point

# Past this ratio of sides, the middle square is too little of the picture to stand for it.
LONGEST_CROPPED = 2.5


def _pad(image: Image.Image, left: int, top: int, right: int, bottom: int) -> Image.Image:
    if not (left or top or right or bottom):
        return image
    pixels = np.asarray(image)
    return Image.fromarray(np.pad(pixels, [(top, bottom), (left, right), (0, 0)][: pixels.ndim], "edge"))


@dataclass(frozen=True)
class Frame:
    """A square of `side` at (`left`, `top`), in the pixels of a picture of `width` and `height`."""

    width: int
    height: int
    left: int
    top: int
    side: int

    @staticmethod
    def candidates(width: int, height: int) -> list["Frame"]:
        """Return the frames worth trying: padded evenly, padded on either side alone, and the middle square."""
        long = max(width, height)
        short = min(width, height)
        frames = [Frame(width, height, (width - long) * k // 2, (height - long) * k // 2, long) for k in (1, 0, 2)]
        if long <= LONGEST_CROPPED * short:
            frames.append(Frame(width, height, (width - short) // 2, (height - short) // 2, short))
        return list(dict.fromkeys(frames))

    def view(self, picture: Image.Image, size: int, resample: Image.Resampling = Image.Resampling.BOX) -> Image.Image:
        """Return the square at `size` pixels. Where it passes the picture's edge, the edge is repeated."""
        x0 = max(self.left, 0)
        y0 = max(self.top, 0)
        x1 = min(self.left + self.side, self.width)
        y1 = min(self.top + self.side, self.height)
        scale = size / self.side
        width = max(1, round((x1 - x0) * scale))
        height = max(1, round((y1 - y0) * scale))
        inside = picture.resize((width, height), resample, (x0, y0, x1, y1))
        left = min(round((x0 - self.left) * scale), size - width)
        top = min(round((y0 - self.top) * scale), size - height)
        return _pad(inside, left, top, size - width - left, size - height - top)

    def restore(self, square: Image.Image, longest: int | None = None) -> Image.Image:
        """Undo `view`: return `square` in the picture's shape, at its size or with `longest` as its longer side."""
        scale = square.width / self.side
        x0 = -self.left * scale
        y0 = -self.top * scale
        x1 = x0 + self.width * scale
        y1 = y0 + self.height * scale
        margins = [max(0, math.ceil(over)) for over in (-x0, -y0, x1 - square.width, y1 - square.height)]
        box = (x0 + margins[0], y0 + margins[1], x1 + margins[0], y1 + margins[1])
        zoom = longest / max(self.width, self.height) if longest else 1
        size = (max(1, round(self.width * zoom)), max(1, round(self.height * zoom)))
        return _pad(square, *margins).resize(size, Image.Resampling.BICUBIC, box)

    def inside(self, x: float, y: float) -> tuple[float, float]:
        """Convert a point from fractions of the picture to fractions of the square."""
        return (x * self.width - self.left) / self.side, (y * self.height - self.top) / self.side

    def outside(self, x: float, y: float) -> tuple[float, float]:
        """Convert a point from fractions of the square to fractions of the picture, and keep it within that."""
        x = (x * self.side + self.left) / self.width
        y = (y * self.side + self.top) / self.height
        return min(max(x, 0), 1), min(max(y, 0), 1)

    def cell(self, x: float, y: float, size: int) -> tuple[int, int]:
        """Return the row and column, in a view of `size`, of a point that is given as fractions of the picture."""
        column, row = (min(max(int(fraction * size), 0), size - 1) for fraction in self.inside(x, y))
        return row, column


SQUARE = Frame(1, 1, 0, 0, 1)
"""The frame of a picture that the model drew whole."""
