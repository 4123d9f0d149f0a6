"""The types of fields that many requests share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from slotpaint.editing.prompts import MAX_SEED, MAX_TEMPERATURE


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
Frame = Annotated[
    list[float],
    Field(
        min_length=4,
        max_length=4,
        description="The square that a drawn model reads, as left, top, right and bottom. By default it is found.",
    ),
]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Temperature = Annotated[float, Field(ge=0, le=MAX_TEMPERATURE)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
