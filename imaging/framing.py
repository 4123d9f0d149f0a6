"""The square through which a model sees a picture of any shape. Nothing is ever stretched."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from slotpaint.coordinates import Bounds
from slotpaint.errors import InputError

# Past this ratio of sides, the middle square is too little of the picture to stand for it.
LONGEST_CROPPED = 2.5
# A frame's side is at most this many times the picture's longer one.
WIDEST = 17
WHOLE_PICTURE: Bounds = (0, 0, 1, 1)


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

    @staticmethod
    def around(box: Sequence[float], width: int, height: int) -> "Frame":
        """Return the smallest square with the same centre that holds a box, given in fractions of the picture."""
        left, top, right, bottom = (edge * length for edge, length in zip(box, (width, height) * 2, strict=True))
        side = max(round(max(right - left, bottom - top)), 1)
        if side > WIDEST * max(width, height):
            raise InputError("frame", f"it is over {WIDEST} times the picture's size; give fractions of it, not pixels")
        x, y = (round((first + last - side) / 2) for first, last in ((left, right), (top, bottom)))
        # Rounding must not take a small frame off a small picture.
        return Frame(width, height, min(max(x, 1 - side), width - 1), min(max(y, 1 - side), height - 1), side)

    @property
    def box(self) -> Bounds:
        """Its left, top, right and bottom, in fractions of the picture."""
        right, bottom = self.left + self.side, self.top + self.side
        return self.left / self.width, self.top / self.height, right / self.width, bottom / self.height

    @property
    def covers_picture(self) -> bool:
        left, top, right, bottom = self.box
        return max(left, top) <= 0 and min(right, bottom) >= 1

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

    def rectangle(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Return the pixels that the square covers in a copy of the picture of this `size`. There is at least one."""
        left, top, right, bottom = (round(edge * length) for edge, length in zip(self.box, size * 2, strict=True))
        left, top = min(max(left, 0), size[0] - 1), min(max(top, 0), size[1] - 1)
        return left, top, min(max(right, left + 1), size[0]), min(max(bottom, top + 1), size[1])

    def restore(self, square: Image.Image, longest: int | None = None) -> Image.Image:
        """Undo `view`: return `square` in the picture's shape, at its size or with `longest` as its longer side.

        Where the picture passes the square's edge, the edge is repeated.
        """
        zoom = longest / max(self.width, self.height) if longest else 1
        width, height = max(1, round(self.width * zoom)), max(1, round(self.height * zoom))
        left, top, right, bottom = self.rectangle((width, height))
        scale = square.width / self.side
        edges = (-self.left, -self.top, self.width - self.left, self.height - self.top)
        x0, y0, x1, y1 = (min(max(edge * scale, 0), square.width) for edge in edges)
        inside = square.resize((right - left, bottom - top), Image.Resampling.BICUBIC, (x0, y0, x1, y1))
        return _pad(inside, left, top, width - right, height - bottom)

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
