"""Where the objects of a model's pictures can stand."""

from collections.abc import Sequence
from dataclasses import dataclass

from slotpaint.coordinates import Point


@dataclass(frozen=True)
class Placement:
    """The rules for placing objects, measured on the library's pictures. Lengths are fractions of the picture."""

    spots: list[Point]
    """Places where objects stand."""
    clearance: float
    """The usual distance from an object to its nearest neighbour."""
    depth: float
    """The floor is foreshortened, so vertical distances are multiplied by this."""
    levels: list[float]
    """The usual y of a tower's first block, its second, and so on up to the tallest tower."""
    sides: tuple[float, float]
    """The least and the greatest x of an object."""
    overhang: float
    """The furthest that a block may be to the side of the block below it."""
    apart: float
    """A block that is put down nearer than this to a tower joins it."""


@dataclass(frozen=True)
class Geometry:
    """How a library's slots are laid out in their pictures."""

    grid: int = 0
    """The side of the grid whose cells are concepts, or 0."""
    backgrounds: Sequence[str] = ()
    """The concepts of the backgrounds in a model of objects, by their current names in the library."""
    layouts: Sequence[Sequence[Point]] = ()
    """Where the objects stand in some of the library's pictures, each from the bottom up."""
    placement: Placement | None = None
