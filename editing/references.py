"""The ways to name slots, which the routes, the command line and the Python API all share."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

from PIL import Image, ImageColor

from slotpaint.coordinates import Bounds, Point
from slotpaint.editing.adjustments import Adjustment, Stroke, check_scale, checked_strokes
from slotpaint.editing.display import Card, Shown
from slotpaint.errors import InputError
from slotpaint.imaging.inputs import Picture
from slotpaint.validation import as_whole

MOST_CLICKS = 10
MOST_STEPS_DOWN = 3
FILL_PREFIX = "fill-"
ONE_WAY = "give exactly one of index, at and concept, or a box; only a part of a person takes both concept and at"


def _check_point(name: str, point: Point) -> None:
    if len(point) != 2 or not all(0 <= fraction <= 1 for fraction in point):
        raise InputError(name, "x and y are fractions of the picture, from 0 to 1")


def _check_box(name: str, box: Bounds) -> None:
    if len(box) != 4 or not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise InputError(name, "give its left, top, right and bottom as fractions of the picture, from 0 to 1")


@dataclass(frozen=True, kw_only=True)
class Selector:
    """Picks slots of a picture, by exactly one of `index`, `at` and `concept`.

    With the `concept` of a person's part, `at` chooses the nearest person.
    A model that outlines any object also takes a `box`, with or without `at`, and further clicks that correct either.
    """

    index: int | None = None
    at: Point | None = None
    concept: str | None = None
    box: Bounds | None = None
    """Left, top, right and bottom, around the object."""
    include: Sequence[Point] = ()
    """More points on the object."""
    exclude: Sequence[Point] = ()
    """Points that are not on it."""
    strokes: Sequence[Stroke] = ()
    """Corrections to the mask of what is picked, in any model."""
    piece: int = 0
    """How many steps down from the whole object at `at`: to a jacket, say, and then to its pocket."""
    alone: bool = False
    """Leave behind what the object wears, holds or stands on."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "strokes", checked_strokes(self.strokes))
        for name in ("index", "piece"):
            object.__setattr__(self, name, as_whole(getattr(self, name)))
        pointed = self.box or (self.at if self.concept is None else None)
        if sum(way is not None for way in (self.index, pointed, self.concept)) != 1:
            raise InputError("", ONE_WAY)
        if self.at is not None:
            _check_point("at", self.at)
        if self.box is not None:
            _check_box("box", self.box)
        if self.piece not in range(MOST_STEPS_DOWN + 1) or (self.piece and (self.at is None or self.concept)):
            raise InputError("piece", f"it is from 0 to {MOST_STEPS_DOWN} steps down from the object at `at`")
        for name, points in (("include", self.include), ("exclude", self.exclude)):
            if points and (pointed is None or len(self.include) + len(self.exclude) > MOST_CLICKS):
                raise InputError(name, f"up to {MOST_CLICKS} clicks in all can correct an object chosen by at or box")
            for point in points:
                _check_point(name, point)


def as_selector(selector: Selector | str) -> Selector:
    return Selector(concept=selector) if isinstance(selector, str) else selector


def plain_selector(selector: Selector | str, of_people: bool = False) -> Selector:
    """Return a selector for a model that picks only among its own slots."""
    selector = as_selector(selector)
    if selector.concept and selector.at and not of_people:
        raise InputError("", ONE_WAY)
    for name in ("box", "include", "exclude", "piece", "alone"):
        if getattr(selector, name):
            raise InputError(name, "only a model that outlines any object, such as photos, takes this")
    return selector


@dataclass(frozen=True)
class FromLibrary:
    """The library slot with this id."""

    id: str


class Fill(FromLibrary):
    """A background of one colour, such as "#ffeedd" or "white", for a model that cuts objects out."""

    def __init__(self, colour: str) -> None:
        try:
            super().__init__(FILL_PREFIX + bytes(ImageColor.getrgb(colour)[:3]).hex())
        except ValueError as error:
            raise InputError("fill", f"{colour!r} is not a colour such as #ffeedd or white") from error


@dataclass(frozen=True)
class FromConcept:
    """A random library slot of this concept, chosen by the seed."""

    concept: str


@dataclass(frozen=True)
class FromPicture:
    """The slots that a selector, or a concept's name, picks in a picture."""

    image: Picture
    selector: Selector | str


@dataclass(frozen=True)
class UploadId:
    """The id of a layer of an uploaded photograph."""

    digest: str
    person: int
    locator: str
    """What finds the layer again: a part's name, or an object's clicks."""

    def __str__(self) -> str:
        return f"photo-{self.digest}-{self.person}-{self.locator}"

    @staticmethod
    def of(id: str | None) -> "UploadId | None":
        """Parse an id, or return None if it is not an upload's."""
        match = re.fullmatch(r"photo-([0-9a-f]+)-([0-9]{1,3})-(.+)", id or "")
        return UploadId(match[1], int(match[2]), match[3]) if match else None


@dataclass(frozen=True)
class Slot(Shown):
    """A resolved slot. When it is used as a reference, its vector, fingerprint and adjustments are read.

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
    place: Point | None = field(default=None, repr=False)
    """Where an object that keeps its pixels has been placed. With None, it has not moved."""
    scale: float | None = field(default=None, repr=False)
    flip: bool = field(default=False, repr=False)
    bounds: Bounds | None = field(default=None, repr=False, compare=False)
    """Left, top, right and bottom of such an object, as fractions of the picture."""
    shift: Point | None = field(default=None, repr=False)
    """With `scale`, `flip`, `colour` and `strokes`, how the slot has been adjusted. See `Adjusted`."""
    colour: str | None = field(default=None, repr=False)
    strokes: Sequence[Stroke] = field(default=(), repr=False)
    in_place: bool = field(default=False, repr=False, compare=False)
    """Whether a slot that keeps its pixels lies just where its own picture has it, so that its strokes still fit."""
    category: str | None = field(default=None, compare=False)
    """What an object of a photograph is, in COCO's words, if that is sure."""
    carries: Sequence[str] = field(default=(), repr=False, compare=False)
    """The ids of the slots that it wears, holds or stands on, which a selector takes along."""
    shadow: bool | None = field(default=None, repr=False)
    """See `Placed`."""
    seed: int = field(default=0, repr=False)
    """Of a background that keeps its pixels: the seed that filled its holes. A request's own, unless 0, replaces it."""
    parent: str | None = field(default=None, repr=False)
    """Of a part of a person in a photograph: that person's id."""
    parts: bool = field(default=False, repr=False)
    """Of such a person: whether their parts are listed, so that one which is left out is removed."""

    @property
    def adjustment(self) -> Adjustment:
        return Adjustment(strokes=self.strokes, shift=self.shift, scale=self.scale, flip=self.flip, colour=self.colour)

    def with_adjustment(self, adjustment: Adjustment) -> "Slot":
        return replace(self, **adjustment.as_fields())

    def _card(self) -> Card:
        library_id = "" if UploadId.of(self.id) else self.id or ""
        note = library_id if self.area is None else f"{self.area:.0%} of the picture"
        return Card(
            self.category or self.concept or "slot", note, self._pictures() or ([self.mask] if self.mask else [])
        )


@dataclass(frozen=True)
class Placed:
    """An object, moved so that its centre is at `place`. Several move together, by their mean centre.

    `fit`, `behind`, `shadow` and `parent` are for a model that cuts objects out.
    """

    reference: "Reference | None"
    """The object to move. In a replacement, None stands for the edit's target."""
    place: Point | None = None
    _: KW_ONLY
    scale: float | None = None
    """Its size, where 1 takes the same share of this picture as it did of its own."""
    flip: bool = False
    """Mirror it from left to right."""
    fit: Bounds | None = None
    """A box to stand in, at about that size and on its bottom edge. It sets both the place and the scale."""
    behind: bool = False
    """As a replacement, it goes behind the picture's other objects, and not in front of them."""
    shadow: bool | None = None
    """Whether it casts one. By default it does, except on a fill. A background's holds for the objects on it."""
    parent: str | None = None
    """The id of the person whom a face, hair or clothes go on. By default that is their own, or else the largest."""

    def __post_init__(self) -> None:
        if self.place is not None:
            _check_point("place", self.place)
        if self.fit is not None:
            _check_box("fit", self.fit)
        check_scale(self.scale)

    @property
    def given(self) -> list[str]:
        """The names of the fields that ask for a change."""
        asked = [name for name in ("place", "fit", "scale", "flip", "behind", "parent") if getattr(self, name)]
        return asked + ["shadow"] * (self.shadow is not None)

    def as_adjustment(self) -> Adjustment:
        """Return the size and the flip, for a model that does not cut objects out."""
        for name in ("fit", "behind", "shadow", "parent"):
            if name in self.given:
                raise InputError(name, "only a model that cuts objects out, such as photos, takes this")
        if self.place is None and self.scale is None and not self.flip:
            raise InputError("place", "say where the object goes")
        return Adjustment(scale=self.scale, flip=self.flip)


@dataclass(frozen=True)
class Adjusted(Adjustment):
    """A slot with its mask corrected, or nudged, resized, flipped or recoloured. Every model takes one."""

    reference: "Reference | None"
    """The slot to adjust. In a replacement, None stands for the edit's target."""


Reference = FromLibrary | FromConcept | FromPicture | Slot | Placed | Adjusted


def innermost(reference: Reference | None) -> Reference | None:
    """Return what a reference names, without its placement and adjustments. None is an edit's target."""
    while isinstance(reference, Placed | Adjusted):
        reference = reference.reference
    return reference


def adjustment_of(reference: Reference | None) -> Adjustment:
    """Return all that a reference says about adjusting its slot, without resolving that."""
    match reference:
        case Adjusted():
            return adjustment_of(reference.reference).then(reference)
        case Placed():
            return adjustment_of(reference.reference).then(Adjustment(scale=reference.scale, flip=reference.flip))
        case Slot():
            return reference.adjustment
    return Adjustment()


def has_place(reference: Reference | None) -> bool:
    """Return whether a reference says where its object goes."""
    if not isinstance(reference, Placed | Adjusted):
        return False
    return bool(reference.place if isinstance(reference, Placed) else reference.shift) or has_place(reference.reference)
