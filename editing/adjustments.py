"""What a user can change about one slot: its mask, its position, its size and its colour."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from PIL import ImageColor

from slotpaint.coordinates import Point
from slotpaint.errors import InputError
from slotpaint.imaging.colours import SWATCHES

LEAST_SCALE = 0.02
MOST_SCALE = 20.0
MOST_RADIUS = 0.25
MOST_STROKES = 200
MOST_POINTS = 5000
# A stroke may begin and end beside the picture.
LEAST_FRACTION, MOST_FRACTION = -1.0, 2.0
# The library's swatches name colours too. Its black is too blue for a photograph, and its red too bright.
NAMED = SWATCHES | {
    "black": "#2b2827",
    "red": "#c4261d",
    "blond": "#d6b996",
    "blonde": "#d6b996",
    "auburn": "#7c3520",
    "ginger": "#b45f2b",
}


def rgb_of(colour: str) -> tuple[int, int, int]:
    """Parse the name of a swatch or a hair colour, or else any colour of CSS."""
    name = str(colour).strip().lower().replace("gray", "grey")
    try:
        red, green, blue = (min(band, 255) for band in ImageColor.getrgb(NAMED.get(name, name))[:3])
    except ValueError as error:
        raise InputError("colour", f"{name[:40]!r} is not a colour such as red, blond or #b45f2b") from error
    return red, green, blue


def check_scale(scale: float | None) -> None:
    if scale is not None and not LEAST_SCALE <= scale <= MOST_SCALE:
        raise InputError("scale", f"must be from {LEAST_SCALE} to {MOST_SCALE:g}")


def no_effect(field: str, reason: str) -> str:
    """Return the warning for a field that was accepted and changed nothing."""
    return f"`{field}` had no effect: {reason}."


@dataclass(frozen=True)
class Stroke:
    """One stroke of a round brush, which adds what it covers to a mask, or erases that."""

    points: Sequence[Point]
    """Its path, as fractions of the picture. One point is a dab."""
    radius: float = 0.02
    """As a fraction of the picture's longer side."""
    erase: bool = False

    def __post_init__(self) -> None:
        try:
            points = tuple((float(x), float(y)) for x, y in self.points)
        except (TypeError, ValueError) as error:
            raise InputError("points", "give a list of points, each as x and y") from error
        if not points or not all(LEAST_FRACTION <= value <= MOST_FRACTION for point in points for value in point):
            raise InputError("points", "give at least one, as fractions of the picture: it spans 0 to 1")
        if not 0 < self.radius <= MOST_RADIUS:
            raise InputError("radius", f"must be above 0 and up to {MOST_RADIUS} of the picture's longer side")
        object.__setattr__(self, "points", points)


def checked_strokes(strokes: Sequence[Stroke]) -> tuple[Stroke, ...]:
    if not isinstance(strokes, Sequence) or not all(isinstance(stroke, Stroke) for stroke in strokes):
        raise InputError("strokes", "give a list of `Stroke`")
    if len(strokes) > MOST_STROKES or sum(len(stroke.points) for stroke in strokes) > MOST_POINTS:
        raise InputError("strokes", f"a mask takes up to {MOST_STROKES} strokes, with {MOST_POINTS:,} points in all")
    return tuple(strokes)


@dataclass(frozen=True, kw_only=True)
class Adjustment:
    """Changes to a slot. Its mask is corrected first, and then it is mirrored, resized, shifted and recoloured."""

    strokes: Sequence[Stroke] = ()
    """Corrections to its mask, in the picture that it comes from. Later ones cover earlier ones."""
    shift: Point | None = None
    """To the right and down from where the model puts it, as fractions of the picture."""
    scale: float | None = None
    flip: bool = False
    colour: str | None = None
    """A name such as "red" or "blond", or "#b45f2b". The slot keeps its texture, its shading and its highlights."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "strokes", checked_strokes(self.strokes))
        if self.shift is not None:
            if len(self.shift) != 2 or not all(-1 <= fraction <= 1 for fraction in self.shift):
                raise InputError("shift", "x and y are fractions of the picture, from -1 to 1")
            object.__setattr__(self, "shift", tuple(self.shift))
        check_scale(self.scale)
        if self.colour is not None:
            rgb_of(self.colour)

    def as_fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Adjustment)}

    @property
    def given(self) -> list[str]:
        """The names of the fields that ask for a change."""
        return [name for name, value in self.as_fields().items() if value]

    @property
    def movement(self) -> list[str]:
        """The names of the fields that move the slot."""
        moves = {"shift": any(self.shift or ()), "scale": self.scale not in (None, 1), "flip": self.flip}
        return [name for name in moves if moves[name]]

    @property
    def look(self) -> "Adjustment":
        """All but the strokes."""
        return Adjustment(shift=self.shift, scale=self.scale, flip=self.flip, colour=self.colour)

    def unmoved(self) -> "Adjustment":
        return replace(self, shift=None, scale=None, flip=False)

    def with_strokes_moved(self, zoom: Sequence[float], way: Sequence[float], thickening: float = 1) -> "Adjustment":
        """Return it with the x and y of each stroke multiplied by `zoom`, and then moved by `way`."""
        strokes = []
        for stroke in self.strokes:
            points = (np.multiply(stroke.points, zoom) + way).clip(LEAST_FRACTION, MOST_FRACTION).tolist()
            strokes.append(Stroke(points, min(stroke.radius * thickening, MOST_RADIUS), stroke.erase))
        return replace(self, strokes=strokes)

    def since(self, shown: "Adjustment") -> "Adjustment":
        """Return what is left to do to a slot whose pixels already show another adjustment."""
        x, y = (min(max(a - b, -1), 1) for a, b in zip(self.shift or (0, 0), shown.shift or (0, 0), strict=True))
        scale = min(max((self.scale or 1) / (shown.scale or 1), LEAST_SCALE), MOST_SCALE)
        colour = None if self.colour == shown.colour else self.colour
        return Adjustment(shift=(x, y), scale=scale, flip=self.flip != shown.flip, colour=colour)

    def then(self, later: "Adjustment") -> "Adjustment":
        """Add a later adjustment. Strokes add up and flips cancel, and its other fields replace these."""
        return Adjustment(
            strokes=(*self.strokes, *later.strokes),
            shift=later.shift or self.shift,
            scale=later.scale or self.scale,
            flip=self.flip != later.flip,
            colour=later.colour or self.colour,
        )


UNADJUSTED = Adjustment()
