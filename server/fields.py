"""The types of fields that many requests share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, Strict, StringConstraints

from slotpaint.editing.prompts import MAX_SEED, MAX_TEMPERATURE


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
