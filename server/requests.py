"""The bodies of requests, and how they become editing's own types."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from slotpaint.editing.drawn.arranging import MOST_TOWERS
from slotpaint.editing.prompts import MAX_SEED, MAX_TEMPERATURE
from slotpaint.editing.references import (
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


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text.strip()


Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Label = Annotated[Name, AfterValidator(_not_blank)]
Picture = Annotated[str, Field(description="A picture file as base64, bare or as a data URL.")]
Point = Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=2, max_length=2)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class SelectorBody(Body):
    """Exactly one of the three."""

    index: Annotated[int, Field(ge=0)] | None = None
    at: Point | None = None
    concept: Name | None = None

    def selector(self) -> Selector:
        return Selector(index=self.index, at=(self.at[0], self.at[1]) if self.at else None, concept=self.concept)


class Described(Body):
    """What replies say about a slot. It is accepted and ignored."""

    mask: str | None = None
    area: float | None = None
    centre: Point | None = None
    thumbnail: str | None = None
    colour: str | None = None
    kept: bool | None = None
    score: float | None = None


class ReferenceBody(Described, SelectorBody):
    """A `vector`, an `id`, a `concept`, or an `image` with a selector. A slot from any reply is one as it is."""

    vector: Annotated[list[float], Field(max_length=4096)] | None = None
    id: Name | None = None
    image: Picture | None = None
    fingerprint: Name | None = None
    place: Annotated[Point | None, Field(description="Where an object goes. Alone, it moves an edit's target.")] = None
    canvas: Annotated[bool, Field(description="With no base, a photograph's prompt is drawn into this one.")] = False

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if self.image is not None:
            if (self.vector is not None or self.id is not None) and not UploadId.of(self.id):
                raise ValueError("an image goes with a selector or an id that was read from it, and nothing else")
        elif self.at is not None or (self.index is not None and self.vector is None and not UploadId.of(self.id)):
            raise ValueError("at and index pick a slot of an image, so give the image too")
        elif self.vector is None and self.id is None and self.concept is None and self.place is None:
            raise ValueError("give a vector, an id, a concept, or an image with a selector")
        return self

    def reference(self, uploads: Uploads) -> Reference:
        if self.place is None:
            return self._unplaced(uploads)
        named = any(each is not None for each in (self.image, self.vector, self.id, self.concept))
        return Placed(self._unplaced(uploads) if named else None, (self.place[0], self.place[1]))

    def _unplaced(self, uploads: Uploads) -> Reference:
        if self.image is not None and self.id is None:
            selector = self.selector()
            return FromPicture(uploads.picture(self.image), selector)
        if self.vector is not None or self.image is not None or (self.canvas and self.id is not None):
            image = None if self.image is None else uploads.picture(self.image)
            return Slot(self.vector or [], id=self.id, fingerprint=self.fingerprint, image=image, canvas=self.canvas)
        return FromLibrary(self.id) if self.id is not None else FromConcept(self.concept or "")


def reference(field: str, body: ReferenceBody, uploads: Uploads) -> Reference:
    with within(field):
        return body.reference(uploads)


def check_pixels(field: str, bodies: Sequence[ReferenceBody | None]) -> None:
    """Small files can hold huge pictures, so a list's headers are added up before any is decoded."""
    pixels = 0
    for number, body in enumerate(bodies):
        if body and body.image is not None:
            with within(f"{field}[{number}]"), opened(file_bytes(body.image)) as image:
                pixels += image.width * image.height
    if pixels > MAX_DONOR_PIXELS:
        raise TooLarge(field, f"its pictures have more than {MAX_DONOR_PIXELS:,} pixels between them")


def references(field: str, bodies: list[ReferenceBody], uploads: Uploads) -> list[Reference]:
    check_pixels(field, bodies)
    return [reference(f"{field}[{number}]", body, uploads) for number, body in enumerate(bodies)]


def selector(field: str, body: SelectorBody) -> Selector:
    with within(field):
        return body.selector()


References = Annotated[list[ReferenceBody], Field(min_length=1, max_length=64)]


class ModelBody(Body):
    model: Name = DEFAULT_MODEL


Echo = Annotated[bool, Field(description="Where slots keep their pixels, give each upload back in one of its slots.")]


class Upload(Body):
    image: Picture
    at: Annotated[Point | None, Field(description="Chooses among a photograph's people, by the nearest head.")] = None

    @property
    def point(self) -> tuple[float, float] | None:
        return (self.at[0], self.at[1]) if self.at else None


class PictureBody(Upload, ModelBody):
    pass


class DecomposeBody(PictureBody):
    echo_images: Echo = True


class SuggestBody(PictureBody):
    concept: Name = FEATURED_CONCEPT
    k: Annotated[int, Field(ge=1, le=10 * MAX_LISTED)] = 12
    colour: Name | None = None
    partial: Annotated[bool, Field(description="Answer from what has arrived of a library that is being filled.")] = (
        True
    )


class OpenBody(PictureBody):
    max_size: Annotated[int, Field(ge=16, le=4096)] = 640


class DrawBody(ModelBody):
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] = 0
    temperature: Annotated[float, Field(ge=0, le=MAX_TEMPERATURE)] = 0.0
    recipe: Annotated[bool, Field(description="Embed the prompt in the PNG.")] = False
    echo_images: Echo = True


class BaseBody(Body):
    """A picture to paste into, and the slots that it shows."""

    image: Picture
    slots: References | None = None


class CompleteBody(DrawBody):
    slots: Annotated[list[ReferenceBody], Field(max_length=64)] = []
    base: BaseBody | None = None
    masks: bool = False


class ComposeBody(CompleteBody):
    model_config = ConfigDict(json_schema_extra={"examples": [{"slots": [{"concept": "face"}, {"concept": "hair"}]}]})

    slots: References


class ShuffleBody(DrawBody):
    objects: Annotated[int | None, Field(ge=0, le=64, description="By default, as many as in a training picture.")] = (
        None
    )
    towers: Annotated[int, Field(ge=1, le=MOST_TOWERS)] = 1
    masks: bool = False


class EditBody(DrawBody):
    image: Picture
    target: SelectorBody | None
    preserve: bool = True


class ReplaceBody(EditBody):
    replacement: ReferenceBody | None


class VariationsBody(EditBody):
    replacements: Annotated[list[ReferenceBody | None], Field(min_length=1, max_length=MAX_VARIATIONS)]


class SimilarBody(ModelBody):
    slot: ReferenceBody
    k: Annotated[int, Field(ge=1, le=MAX_LISTED)] = 12


class KeepBody(Upload):
    model: Annotated[Name | None, Field(description="Must be the path's model, if it is given.")] = None
    selector: SelectorBody


class RenameBody(Body):
    label: Label


class SavePromptBody(ModelBody):
    name: Label
    image: Annotated[str, Field(description="A PNG that carries a recipe, as base64. The recipe names the model.")]
