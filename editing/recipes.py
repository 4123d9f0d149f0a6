"""The recipe in an exported PNG. It holds the prompt that the picture shows, and never another picture."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Self

from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, ValidationError, model_serializer

from slotpaint.editing.adjustments import Adjustment, Stroke
from slotpaint.editing.references import Slot, UploadId
from slotpaint.errors import InputError, check_version
from slotpaint.imaging.containers import separated, with_png_text

VERSION = 1
CHUNK = "slotpaint"
SAME_FRAME = 0.002
ALWAYS_WRITTEN = ("concept", "id")


class RecipeSlot(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    vector: list[float]
    concept: str | None = None
    id: str | None = None
    adjustment: Adjustment | None = None
    in_place: bool | None = None
    """True if the slot keeps its pixels, and its strokes fit the picture that carries the recipe."""
    bounds: tuple[float, float, float, float] | None = None
    """The box of such a slot, if it is an object of a picture that was exported without outlines."""

    @model_serializer(mode="wrap")
    def _only_if_adjusted(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in serialise(self).items() if value is not None or name in ALWAYS_WRITTEN}

    @classmethod
    def of(cls, slot: Slot) -> Self:
        # An upload's id is left out: while a server remembers that upload, the id would give its pixels.
        stored = cls(vector=list(slot.vector), concept=slot.concept, id=None if UploadId.of(slot.id) else slot.id)
        if slot.adjustment.given:
            stored.adjustment = slot.adjustment
        if slot.strokes and slot.in_place:
            stored.in_place = True
        return stored

    @property
    def fitting_strokes(self) -> Sequence[Stroke]:
        return self.adjustment.strokes if self.adjustment and self.in_place else ()


class _Versioned(BaseModel):
    version: int = VERSION


class Recipe(_Versioned):
    model_config = ConfigDict(allow_inf_nan=False)

    model: str
    model_id: str | None = None
    """Without it, the model is known only by its name and its weights."""
    fingerprint: str
    seed: int
    temperature: float
    slots: Annotated[list[RecipeSlot], Field(min_length=1)]
    at: tuple[float, float] | None = None
    """The centre of the edited person's head, in a photograph."""
    frame: tuple[float, float, float, float] | None = None
    """The square that a drawn model drew the slots into, unless that is the whole picture."""

    def fits(self, frame: Sequence[float] | None) -> bool:
        """Return whether its slots still hold if the picture is read in a frame that a user gave."""
        return (
            frame is None
            or max(abs(a - b) for a, b in zip(frame, self.frame or (0, 0, 1, 1), strict=True)) < SAME_FRAME
        )


def read_recipe(picture: Image.Image) -> Recipe | None:
    """Return the recipe in a picture's metadata, or None if it has none."""
    if (text := picture.info.get(CHUNK)) is None:
        return None
    try:
        check_version("image", "its recipe", _Versioned.model_validate_json(text).version, VERSION)
        return Recipe.model_validate_json(text)
    except ValidationError as error:
        raise InputError("image", "its recipe is damaged") from error


def with_model_id(png: bytes, model_id: str) -> bytes:
    """Add a model's id to the recipe of a PNG, unless that has one."""
    stored = json.loads(separated(png)[1][CHUNK])
    return png if stored.get("model_id") else with_png_text(png, CHUNK, json.dumps(stored | {"model_id": model_id}))
