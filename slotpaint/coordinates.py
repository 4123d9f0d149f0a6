"""Places in a picture, which both `imaging/` and `model/` speak of."""

from collections.abc import Iterable

from slotpaint.errors import InputError

Point = tuple[float, float]
"""x and y, as fractions of the upright picture."""

Bounds = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the upright picture."""

# A padded square reaches this many heights above a picture that is one pixel high.
FURTHEST = 1e8


def cell_at(point: Point, shape: tuple[int, ...]) -> tuple[int, int]:
    """Return the row and column that hold a point, in a grid or picture whose `shape` starts with rows and columns."""
    return min(int(point[1] * shape[0]), shape[0] - 1), min(int(point[0] * shape[1]), shape[1] - 1)


def checked_frame(box: Iterable[float | str]) -> Bounds:
    """Return a frame's left, top, right and bottom, or refuse them."""
    try:
        left, top, right, bottom = map(float, box)
    except (TypeError, ValueError) as error:
        raise InputError("frame", "give its left, top, right and bottom, as four fractions of the picture") from error
    if not (-FURTHEST < left < right < FURTHEST and -FURTHEST < top < bottom < FURTHEST):
        raise InputError("frame", "its left must be less than its right, and its top less than its bottom")
    if max(left, top) >= 1 or min(right, bottom) <= 0:
        raise InputError("frame", "it lies outside the picture; its numbers are fractions of the picture, not pixels")
    return left, top, right, bottom
