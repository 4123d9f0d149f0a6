"""The types of fields that many requests share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, Strict, StringConstraints, model_validator

from slotpaint.editing.prompts import MAX_SEED, MAX_TEMPERATURE
from slotpaint.validation import as_whole


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text.strip()


Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Label = Annotated[Name, AfterValidator(_not_blank)]
Picture = Annotated[str, Field(description="A picture file as base64, bare or as a data URL.")]
Fraction = Annotated[float, Field(ge=0, le=1)]
# A JSON list makes a tuple, although the numbers in it are still checked strictly.
Point = Annotated[tuple[Fraction, Fraction], Strict(False)]
Pair = Annotated[tuple[float, float], Strict(False)]
Box = Annotated[tuple[Fraction, Fraction, Fraction, Fraction], Strict(False)]
Frame = Annotated[
    tuple[float, float, float, float],
    Strict(False),
    Field(description="The square that a drawn model reads, as left, top, right and bottom. By default it is found."),
]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Temperature = Annotated[float, Field(ge=0, le=MAX_TEMPERATURE)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    def picked(self, *names: str) -> dict[str, Any]:
        """Return some of its fields, as keyword arguments."""
        return {name: getattr(self, name) for name in names}

    @model_validator(mode="before")
    @classmethod
    def _whole_numbers(cls, body: Any) -> Any:
        """JSON has one kind of number, so 3.0 is 3."""
        return {name: as_whole(value) for name, value in body.items()} if isinstance(body, dict) else body
