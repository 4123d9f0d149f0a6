"""How requests name slots, and how that becomes editing's own types."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from slotpaint.editing.adjustments import MOST_POINTS, MOST_STROKES, Stroke, no_effect
from slotpaint.editing.library_view import LibraryView
from slotpaint.editing.references import (
    MOST_CLICKS,
    Adjusted,
    Fill,
    FromConcept,
    FromLibrary,
    FromPicture,
    Placed,
    Reference,
    Selector,
    Slot,
    UploadId,
)
from slotpaint.editing.slot_files import KEPT_PREFIX
from slotpaint.errors import TooLarge, within
from slotpaint.imaging.pictures import opened
from slotpaint.model.settings import LONGEST_VECTOR
from slotpaint.server.fields import Body, Box, Frame, Name, Pair, Picture, Point, Seed
from slotpaint.server.uploads import Uploads, file_bytes, framed

MAX_DONOR_PIXELS = 200_000_000
ONLY_DESCRIBES = "it only describes a slot in a reply"


class Context:
    """What one request's references are read with, and the warnings that reading them gives."""

    def __init__(self, library: LibraryView) -> None:
        self.library = library
        self.uploads = Uploads()
        self.warnings: list[str] = []

    def with_warnings(self, others: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*others, *self.warnings]))


class StrokeBody(Body):
    """One stroke of a round brush, which adds what it covers to a mask, or erases that."""

    points: list[Pair] = Field(min_length=1, max_length=MOST_POINTS, description="Its path, as fractions.")
    radius: float = Field(default=0.02, description="As a fraction of the picture's longer side, up to 0.25.")
    erase: bool = False


class SelectorBody(Body):
    """Picks slots of a picture by exactly one of `index`, `at` (x and y as fractions) and `concept`.

    With the `concept` of a person's part, `at` chooses the nearest person.
    A model that can `outline` also takes a `box`, with or without `at`, and clicks to `include` and `exclude`.
    Its `concept` may be a category such as person, or subject, object, or picture for all of it as a background.
    """

    index: NonNegativeInt | None = None
    at: Point | None = None
    concept: Name | None = None
    box: Box | None = Field(default=None, description="Left, top, right and bottom, as fractions.")
    include: list[Point] = Field(default=[], max_length=MOST_CLICKS)
    exclude: list[Point] = Field(default=[], max_length=MOST_CLICKS)
    piece: NonNegativeInt = Field(default=0, description="Steps down from the whole object at `at`, to a piece of it.")
    alone: bool = Field(default=False, description="Leave behind what the object wears, holds or stands on.")
    strokes: list[StrokeBody] = Field(
        default=[], max_length=MOST_STROKES, description="Corrections to the mask, in the slot's own picture."
    )

    def brush_strokes(self) -> list[Stroke]:
        strokes = []
        for number, stroke in enumerate(self.strokes):
            with within(f"strokes[{number}]"):
                strokes.append(Stroke(**dict(stroke)))
        return strokes

    def selector(self) -> Selector:
        return Selector(**self.picked(*SelectorBody.model_fields.keys() - {"strokes"}), strokes=self.brush_strokes())


class Described(Body):
    """Fields that replies give about a slot. They are accepted so that a slot can be sent back, and have no effect."""

    mask: str | None = None
    area: float | None = None
    centre: Point | None = None
    thumbnail: str | None = None
    tags: list[str] | None = None
    kept: bool | None = None
    score: float | None = None
    bounds: list[float] | None = None
    category: str | None = None
    carries: list[str] | None = None


class ReferenceBody(Described, SelectorBody):
    """Names a slot by a `vector`, an `id`, a `concept`, or an `image` with a selector.

    A slot from any reply can be sent as it is. Fields that only describe it, such as `mask` and `area`, have no effect.
    """

    vector: Annotated[list[float], Field(max_length=LONGEST_VECTOR)] | None = None
    id: Name | None = None
    image: Picture | None = None
    frame: Frame | None = None
    fingerprint: Name | None = None
    place: Point | None = Field(default=None, description="Where an object goes. Alone, it moves an edit's target.")
    scale: float | None = Field(default=None, description="From 0.02 to 20. At 1 it keeps its share of the picture.")
    flip: bool = Field(default=False, description="Mirror it from left to right.")
    shift: Pair | None = Field(default=None, description="Nudge it right and down, by fractions of the picture.")
    colour: str | None = Field(default=None, description="Recolour it, by a name such as red or blond, or #b45f2b.")
    fit: Box | None = Field(default=None, description="A box for an object to stand in. By default, its target's.")
    behind: bool = Field(default=False, description="Put a replacement behind the picture's other objects.")
    shadow: bool | None = Field(default=None, description="Whether a placed object casts one. On a fill it does not.")
    seed: Seed = Field(default=0, description="Fills a background's holes, if the request's is 0.")
    fill: Name | None = Field(default=None, description="A background of this colour, such as #ffeedd.")
    canvas: bool = Field(default=False, description="With no base, draw the prompt into this slot's photograph.")
    parent: Name | None = Field(default=None, description="The id of the person whom a part goes on.")
    parts: bool = Field(default=False, description="With a person's id: remove the parts that the prompt leaves out.")

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.fill is not None:
            if self.model_fields_set - {"fill", "shadow"}:
                raise ValueError("a fill is a background of one colour, and takes nothing else but shadow")
        elif self.image is not None:
            has_pixels = UploadId.of(self.id) or (self.id or "").startswith(KEPT_PREFIX)
            if (self.vector is not None or self.id is not None) and not has_pixels:
                raise ValueError("an image goes with a selector or an id that was read from it, and nothing else")
        elif self.box or self.include or self.exclude or self.piece or self.alone:
            raise ValueError("box, include, exclude, piece and alone outline an object, so give the image too")
        elif self.at is not None or (self.index is not None and self.vector is None and not UploadId.of(self.id)):
            raise ValueError("at and index pick a slot of an image, so give the image too")
        elif not (self._is_named or self._is_placed or self._is_adjusted):
            raise ValueError("give a vector, an id, a concept, or an image with a selector")
        return self

    @property
    def _is_named(self) -> bool:
        return any(value is not None for value in (self.image, self.vector, self.id, self.concept, self.fill))

    @property
    def _is_placed(self) -> bool:
        is_moved = self.place or self.fit or self.flip or self.behind or self.parent
        return bool(is_moved) or self.scale is not None or self.shadow is not None

    @property
    def _is_adjusted(self) -> bool:
        return bool(self.shift or self.strokes) or self.colour is not None

    def _ignored(self) -> list[str]:
        """Return a warning for each field that decides nothing, unless this is a reply's slot that was sent back."""
        if (self.thumbnail is not None and self.id is not None) or (self.index is not None and self.vector is not None):
            return []
        reasons = dict.fromkeys(Described.model_fields, ONLY_DESCRIBES)
        reasons["mask"] += "; correct a mask with `strokes`"
        reasons["centre"] += "; move a slot with `place` or `shift`"
        if self.vector is None:
            reasons["fingerprint"] = "it only checks a vector"
        if self.image is None or self.id is not None:
            reasons["frame"] = "it goes with an image and a selector"
        if self.id is not None:
            reasons |= dict.fromkeys(("index", "at", "box", "include", "exclude"), "the id names the slot")
            if self.vector is None:
                reasons["concept"] = "the id names the slot"
        ignored = [no_effect(name, reason) for name, reason in reasons.items() if getattr(self, name) not in (None, [])]
        if self.id is None and self.vector is None:
            ignored += [no_effect(name, "it goes with an id") for name in ("canvas", "parts") if getattr(self, name)]
        return ignored

    def reference(self, field: str, context: Context) -> Reference:
        """Convert to editing's own type. Errors name the request's `field`."""
        context.warnings += self._ignored()
        with within(field):
            reference = self._unplaced(context.uploads) if self._is_named else None
            # A library's slot is listed with its colour, and must stay as it is when that is sent back.
            is_listed = self.id and self.colour and not self.vector and context.library.has_colour(self.id, self.colour)
            if is_listed and self.thumbnail is None:
                context.warnings.append(no_effect("colour", f"the library lists this slot as {self.colour} already"))
            if self._is_adjusted:
                strokes = () if isinstance(reference, FromPicture) else self.brush_strokes()
                colour = None if is_listed else self.colour
                reference = Adjusted(reference, shift=self.shift, colour=colour, strokes=strokes)
            if reference and not self._is_placed:
                return reference
            return Placed(reference, **self.picked("place", "fit", "scale", "flip", "behind", "shadow", "parent"))

    def _unplaced(self, uploads: Uploads) -> Reference:
        if self.fill is not None:
            return Fill(self.fill)
        if self.image is not None and self.id is None:
            selector = self.selector()
            return FromPicture(framed(uploads.picture(self.image), self.frame), selector)
        if self.vector is not None or self.image is not None or ((self.canvas or self.seed or self.parts) and self.id):
            image = None if self.image is None else uploads.picture(self.image)
            return Slot(self.vector or [], image=image, **self.picked("id", "fingerprint", "canvas", "seed", "parts"))
        return FromLibrary(self.id) if self.id is not None else FromConcept(self.concept or "")


def check_pixels(field: str, images: Iterable[str | None]) -> None:
    """Refuse too many pixels in all. Small files can hold huge pictures, so only the headers are read."""
    pixels = 0
    for number, text in enumerate(images):
        if text is not None:
            with within(f"{field}[{number}]"), opened(file_bytes(text)) as image:
                pixels += image.width * image.height
    if pixels > MAX_DONOR_PIXELS:
        raise TooLarge(field, f"its pictures have more than {MAX_DONOR_PIXELS:,} pixels between them")


def references(field: str, bodies: list[ReferenceBody], context: Context) -> list[Reference]:
    check_pixels(field, (body.image for body in bodies))
    return [body.reference(f"{field}[{number}]", context) for number, body in enumerate(bodies)]


def selector(field: str, body: SelectorBody) -> Selector:
    with within(field):
        return body.selector()


References = Annotated[list[ReferenceBody], Field(min_length=1, max_length=64)]
