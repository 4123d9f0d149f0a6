"""The recipe in an exported PNG. It holds the prompt that the picture shows, and never another picture."""

from typing import Annotated

from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from slotpaint.errors import InputError, check_version

VERSION = 1
CHUNK = "slotpaint"


class RecipeSlot(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    vector: list[float]
    concept: str | None = None
    id: str | None = None


class _Versioned(BaseModel):
    version: int = VERSION


class Recipe(_Versioned):
    model_config = ConfigDict(allow_inf_nan=False)

    model: str
    fingerprint: str
    seed: int
    temperature: float
    slots: Annotated[list[RecipeSlot], Field(min_length=1)]
    at: tuple[float, float] | None = None
    """The centre of the edited person's head, in a photograph."""


def read_recipe(picture: Image.Image) -> Recipe | None:
    """Return the recipe in a picture's metadata, or None if it has none."""
    if (text := picture.info.get(CHUNK)) is None:
        return None
    try:
        check_version("image", "its recipe", _Versioned.model_validate_json(text).version, VERSION)
        return Recipe.model_validate_json(text)
    except ValidationError as error:
        raise InputError("image", f"its recipe is damaged ({error.errors()[0]['msg']})") from error
