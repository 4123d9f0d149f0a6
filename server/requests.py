"""The bodies of requests, and how they become editing's own types."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, StringConstraints, model_validator

from slotpaint.editing.adjustments import MOST_POINTS, MOST_STROKES, Stroke, no_effect
from slotpaint.editing.drawn.arranging import MOST_TOWERS
from slotpaint.editing.library_view import LibraryView
from slotpaint.editing.prompts import MAX_SEED, MAX_TEMPERATURE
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
from slotpaint.editing.studio import FEATURED_CONCEPT
from slotpaint.errors import TooLarge, within
from slotpaint.folders import DEFAULT_MODEL
from slotpaint.imaging.pictures import opened
from slotpaint.server.uploads import Uploads, file_bytes

MAX_VARIATIONS = 32
MAX_LISTED = 500
MAX_DONOR_PIXELS = 200_000_000
ONLY_DESCRIBES = "it only describes a slot in a reply"


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text.strip()


Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Label = Annotated[Name, AfterValidator(_not_blank)]
Picture = Annotated[str, Field(description="A picture file as base64, bare or as a data URL.")]
Point = Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=2, max_length=2)]
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Box = Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=4, max_length=4)]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Temperature = Annotated[float, Field(ge=0, le=MAX_TEMPERATURE)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Context:
    """What one request's references are read with, and the warnings that reading them gives."""

    def __init__(self, library: LibraryView) -> None:
        self.library = library
        self.uploads = Uploads()
        self.warnings: list[str] = []

    def with_warnings(self, others: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*others, *self.warnings]))


def _tuple(numbers: list[float] | None) -> Any:
    return numbers and tuple(numbers)


class StrokeBody(Body):
    """One stroke of a round brush, which adds what it covers to a mask, or erases that."""

    points: list[Pair] = Field(min_length=1, max_length=MOST_POINTS, description="Its path, as fractions.")
    radius: float = Field(default=0.02, description="As a fraction of the picture's longer side, up to 0.25.")
    erase: bool = False


class Brushed(Body):
    strokes: list[StrokeBody] = Field(
        default=[], max_length=MOST_STROKES, description="Corrections to the mask, in the slot's own picture."
    )

    def brush_strokes(self) -> list[Stroke]:
        strokes = []
        for number, stroke in enumerate(self.strokes):
            with within(f"strokes[{number}]"):
                strokes.append(Stroke([*map(_tuple, stroke.points)], stroke.radius, stroke.erase))
        return strokes


class SelectorBody(Brushed):
    """Picks slots of a picture by exactly one of `index`, `at` (x and y as fractions) and `concept`.

    A model that can `outline` also takes a `box`, with or without `at`, and clicks to `include` and `exclude`.
    """

    index: NonNegativeInt | None = None
    at: Point | None = None
    concept: Name | None = None
    box: Box | None = Field(default=None, description="Left, top, right and bottom, as fractions.")
    include: list[Point] = Field(default=[], max_length=MOST_CLICKS)
    exclude: list[Point] = Field(default=[], max_length=MOST_CLICKS)

    def selector(self) -> Selector:
        clicks = {"include": [*map(_tuple, self.include)], "exclude": [*map(_tuple, self.exclude)]}
        clicks["strokes"] = self.brush_strokes()
        return Selector(index=self.index, at=_tuple(self.at), concept=self.concept, box=_tuple(self.box), **clicks)


class Described(Body):
    """Fields that replies give about a slot. They are accepted so that a slot can be sent back, and have no effect."""

    mask: str | None = None
    area: float | None = None
    centre: Point | None = None
    thumbnail: str | None = None
    kept: bool | None = None
    score: float | None = None
    bounds: list[float] | None = None


class ReferenceBody(Described, SelectorBody):
    """Names a slot by a `vector`, an `id`, a `concept`, or an `image` with a selector.

    A slot from any reply can be sent as it is.
    """

    vector: Annotated[list[float], Field(max_length=4096)] | None = None
    id: Name | None = None
    image: Picture | None = None
    fingerprint: Name | None = None
    place: Point | None = Field(default=None, description="Where an object goes. Alone, it moves an edit's target.")
    scale: float | None = Field(
        default=None, description="Its size. At 1 an object takes the same share of the picture."
    )
    flip: bool = Field(default=False, description="Mirror it from left to right.")
    shift: Pair | None = Field(default=None, description="Nudge it right and down, by fractions of the picture.")
    colour: str | None = Field(default=None, description="Recolour it, by a name such as red or blond, or #b45f2b.")
    fit: Box | None = Field(default=None, description="A box for an object to stand in, at about that size.")
    behind: bool = Field(default=False, description="Put a replacement behind the picture's other objects.")
    fill: Name | None = Field(default=None, description="A background of this colour, such as #ffeedd.")
    canvas: bool = Field(default=False, description="With no base, draw the prompt into this slot's photograph.")

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.fill is not None:
            if self.model_fields_set != {"fill"}:
                raise ValueError("a fill is a background of one colour, and takes nothing else")
        elif self.image is not None:
            if (self.vector is not None or self.id is not None) and not UploadId.of(self.id):
                raise ValueError("an image goes with a selector or an id that was read from it, and nothing else")
        elif self.box or self.include or self.exclude:
            raise ValueError("box, include and exclude outline an object of an image, so give the image too")
        elif self.at is not None or (self.index is not None and self.vector is None and not UploadId.of(self.id)):
            raise ValueError("at and index pick a slot of an image, so give the image too")
        elif (
            self.vector is None
            and self.id is None
            and self.concept is None
            and not (self._is_placed or self._is_adjusted)
        ):
            raise ValueError("give a vector, an id, a concept, or an image with a selector")
        return self

    @property
    def _is_placed(self) -> bool:
        return bool(self.place or self.fit or self.flip or self.behind or self.scale is not None)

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
        if self.id is not None:
            reasons["index"] = "the id names the slot"
        ignored = [no_effect(name, reason) for name, reason in reasons.items() if getattr(self, name) is not None]
        if self.canvas and self.id is None and self.vector is None:
            ignored.append(no_effect("canvas", "it goes with an id"))
        return ignored

    def reference(self, field: str, context: Context) -> Reference:
        """Convert to editing's own type. Errors name the request's `field`."""
        context.warnings += self._ignored()
        named = any(value is not None for value in (self.image, self.vector, self.id, self.concept, self.fill))
        with within(field):
            reference = self._unplaced(context.uploads) if named else None
            # A library's slot is listed with its colour, and must stay as it is when that is sent back.
            is_listed = (
                self.id and self.colour and self.vector is None and context.library.has_colour(self.id, self.colour)
            )
            if is_listed and self.thumbnail is None:
                context.warnings.append(no_effect("colour", f"the library lists this slot as {self.colour} already"))
            if self._is_adjusted:
                strokes = () if isinstance(reference, FromPicture) else self.brush_strokes()
                colour = None if is_listed else self.colour
                reference = Adjusted(reference, shift=_tuple(self.shift), colour=colour, strokes=strokes)
            if reference and not self._is_placed:
                return reference
            how = self.model_dump(include={"scale", "flip", "behind"})
            return Placed(reference, _tuple(self.place), fit=_tuple(self.fit), **how)

    def _unplaced(self, uploads: Uploads) -> Reference:
        if self.fill is not None:
            return Fill(self.fill)
        if self.image is not None and self.id is None:
            selector = self.selector()
            return FromPicture(uploads.picture(self.image), selector)
        if self.vector is not None or self.image is not None or (self.canvas and self.id is not None):
            image = None if self.image is None else uploads.picture(self.image)
            return Slot(self.vector or [], id=self.id, fingerprint=self.fingerprint, image=image, canvas=self.canvas)
        return FromLibrary(self.id) if self.id is not None else FromConcept(self.concept or "")


def check_pixels(field: str, bodies: Sequence[ReferenceBody | None]) -> None:
    """Refuse too many pixels in all. Small files can hold huge pictures, so only the headers are read."""
    pixels = 0
    for number, body in enumerate(bodies):
        if body and body.image is not None:
            with within(f"{field}[{number}]"), opened(file_bytes(body.image)) as image:
                pixels += image.width * image.height
    if pixels > MAX_DONOR_PIXELS:
        raise TooLarge(field, f"its pictures have more than {MAX_DONOR_PIXELS:,} pixels between them")


def references(field: str, bodies: list[ReferenceBody], context: Context) -> list[Reference]:
    check_pixels(field, bodies)
    return [body.reference(f"{field}[{number}]", context) for number, body in enumerate(bodies)]


def selector(field: str, body: SelectorBody) -> Selector:
    with within(field):
        return body.selector()


References = Annotated[list[ReferenceBody], Field(min_length=1, max_length=64)]


class ModelBody(Body):
    model: Name = DEFAULT_MODEL


Echo = Annotated[bool, Field(description="Where slots keep their pixels, give each upload back in one of its slots.")]


class Upload(Body):
    image: Picture
    at: Point | None = Field(default=None, description="Chooses among a photograph's people, by the nearest head.")

    @property
    def point(self) -> tuple[float, float] | None:
        return (self.at[0], self.at[1]) if self.at else None


class DecomposeBody(Upload, ModelBody):
    """A picture to split into slots."""

    echo_images: Echo = True


class CutoutBody(ModelBody):
    """A picture, and the slot to cut out of it."""

    image: Picture
    target: SelectorBody


class SuggestBody(Upload, ModelBody):
    """A photograph, and the concept to suggest `k` slots of."""

    concept: Name = FEATURED_CONCEPT
    k: int = Field(default=12, ge=1, le=10 * MAX_LISTED)
    colour: Name | None = None
    partial: bool = Field(default=True, description="Do not wait for a library that is still being filled.")


class OpenBody(Upload, ModelBody):
    """A picture to open. `max_size` limits the longer side of the copy in the reply."""

    max_size: int = Field(default=640, ge=16, le=4096)
    ticket: Name | None = Field(
        default=None, description="Any random name. `GET /progress` then tells of this request."
    )


class DrawBody(ModelBody):
    seed: Seed = 0
    temperature: Temperature = 0.0
    recipe: bool = Field(default=False, description="Embed the prompt in the PNG.")
    echo_images: Echo = True


class BaseBody(Body):
    """A picture to paste into, and the slots that it shows."""

    image: Picture
    slots: References | None = None


class CompleteBody(DrawBody):
    """A partial prompt. With `base`, it is drawn into that picture. With `masks`, the reply's slots have masks."""

    slots: list[ReferenceBody] = Field(default=[], max_length=64)
    base: BaseBody | None = None
    masks: bool = False


class ComposeBody(CompleteBody):
    """A prompt. With `base`, it is drawn into that picture. With `masks`, the reply's slots have masks."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"slots": [{"concept": "face"}, {"concept": "hair"}]}]})

    slots: References


class ShuffleBody(DrawBody):
    """The options of a random prompt. `objects` and `towers` are for models of objects."""

    objects: int | None = Field(default=None, ge=0, le=64, description="By default, as many as in a training picture.")
    towers: int = Field(default=1, ge=1, le=MOST_TOWERS)
    masks: bool = False


class EditBody(DrawBody):
    image: Picture
    target: SelectorBody | None
    preserve: bool = Field(default=True, description="Paste the edit into your picture. False redraws all of it.")

    def target_selector(self) -> Selector | None:
        return selector("target", self.target) if self.target else None

    def options(self) -> dict[str, Any]:
        """Return the keyword arguments of `Studio.replace` and `Studio.variations`."""
        return self.model_dump(include={"preserve", "seed", "temperature"})


class ReplaceBody(EditBody):
    """A picture, the slot to replace, and its replacement."""

    replacement: ReferenceBody | None


class VariationsBody(EditBody):
    """A picture, the slot to replace, and the replacements to try. A null replacement removes the target."""

    replacements: list[ReferenceBody | None] = Field(min_length=1, max_length=MAX_VARIATIONS)


class SimilarBody(ModelBody):
    """A slot, and how many similar ones to find."""

    slot: ReferenceBody
    k: int = Field(default=12, ge=1, le=MAX_LISTED)


class LocateBody(ModelBody):
    """A slot that keeps its pixels."""

    slot: ReferenceBody


class KeepBody(Upload):
    """A picture, and the slot of it to keep."""

    model: Name | None = Field(default=None, description="Must be the path's model, if it is given.")
    selector: SelectorBody


class RenameBody(Body):
    label: Label


class SavePromptBody(ModelBody):
    name: Label
    image: str = Field(description="A PNG that carries a recipe, as base64. The recipe names the model.")
