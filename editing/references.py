"""The ways to name slots, which the routes, the command line and the Python API all share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from PIL import Image

from slotpaint.errors import InputError
from slotpaint.imaging.framing import Point


def _check_point(name: str, point: Point) -> None:
    if len(point) != 2 or not all(0 <= fraction <= 1 for fraction in point):
        raise InputError(name, "x and y are fractions of the picture, from 0 to 1")


@dataclass(frozen=True, kw_only=True)
class Selector:
    """Picks slots of a picture, in exactly one of three ways."""

    index: int | None = None
    at: Point | None = None
    concept: str | None = None

    def __post_init__(self) -> None:
        if sum(way is not None for way in (self.index, self.at, self.concept)) != 1:
            raise InputError("", "give exactly one of index, at and concept")
        if self.at is not None:
            _check_point("at", self.at)


@dataclass(frozen=True)
class FromLibrary:
    """The library slot with this id."""

    id: str


@dataclass(frozen=True)
class FromConcept:
    """A random library slot of this concept, chosen by the seed."""

    concept: str


@dataclass(frozen=True)
class FromPicture:
    """The slots that a selector, or a concept's name, picks in a picture."""

    image: Image.Image
    selector: Selector | str


@dataclass(frozen=True)
class UploadId:
    """The id of one part of one person in an uploaded photograph."""

    digest: str
    person: int
    concept: str

    def __str__(self) -> str:
        return f"photo-{self.digest}-{self.person}-{self.concept}"

    @staticmethod
    def of(id: str | None) -> "UploadId | None":
        """Parse an id, or return None if it is not an upload's."""
        match = re.fullmatch(r"photo-([0-9a-f]+)-([0-9]{1,3})-(.+)", id or "")
        return UploadId(match[1], int(match[2]), match[3]) if match else None


@dataclass(frozen=True)
class Slot:
    """A resolved slot. When it is used as a reference, only its vector and any fingerprint are read.

    A model whose slots keep their pixels reads the id instead, and the image if the slot is not the library's.
    """

    vector: Sequence[float] = field(repr=False)
    concept: str | None = None
    id: str | None = None
    fingerprint: str | None = None
    mask: Image.Image | None = field(default=None, repr=False, compare=False)
    """A greyscale mask in the picture's frame. The masks of a picture's slots sum to 255 at each pixel."""
    area: float | None = field(default=None, compare=False)
    centre: Point | None = field(default=None, compare=False)
    """The centre as fractions of the picture, if this is an object that can be moved."""
    image: Image.Image | None = field(default=None, repr=False, compare=False)
    """The uploaded picture that holds this slot's pixels."""
    canvas: bool = field(default=False, repr=False, compare=False)
    """If true, a prompt with no base is drawn into this slot's picture, and not into the face's."""


@dataclass(frozen=True)
class Placed:
    """An object, moved so that its centre is at `place`. Several move together, by their mean centre."""

    reference: "Reference | None"
    """The object to move. In a replacement, None stands for the edit's target."""
    place: Point

    def __post_init__(self) -> None:
        _check_point("place", self.place)


Reference = FromLibrary | FromConcept | FromPicture | Slot | Placed
