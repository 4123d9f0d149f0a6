"""The sizes of a model of line drawings."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.model.settings import LONGEST_VECTOR, TokenSettings
from slotpaint.validation import STRICT

MOST_PARTS = 12


@dataclass(frozen=True, kw_only=True, config=STRICT)
class LineSettings(TokenSettings):
    """`slots` is the number of parts, and the first is the background."""

    family: str = "lines"
    image_size: Annotated[int, Field(ge=32)] = 128
    output_size: PositiveInt = 384
    patch: Literal[8] = 8
    digits: Annotated[int, Field(gt=0, le=192)] = 128
    levels: PositiveInt = 511
    slots: Annotated[int, Field(ge=2, le=MOST_PARTS)] = 4
    slot_width: Annotated[int, Field(ge=2 * MOST_PARTS)] = 48
    slot_heads: PositiveInt = 1
    width: PositiveInt = 64
    depth: PositiveInt = 2
    heads: PositiveInt = 2
    iterations: PositiveInt = 1
    details: Annotated[int, Field(ge=2)] = 16
    """How many numbers a slot has for each patch."""
    field_width: PositiveInt = 128
    field_depth: PositiveInt = 3
    painter_width: PositiveInt = 32
    names: str = ""
    """The parts' names, with spaces between. It is empty until the parts have been found."""

    @property
    def vector_size(self) -> int:
        """The length of a slot's vector: its appearance, and then its map of details."""
        return self.slot_width + self.tokens * self.details

    def problem(self) -> str | None:
        if self.names and len(set(self.names.split())) != self.slots:
            return f"names must be {self.slots} different words"
        if self.vector_size > LONGEST_VECTOR:
            return f"a slot would have over {LONGEST_VECTOR:,} numbers; lower image_size or details"
        if self.output_size % self.image_size:
            return "output_size must be a multiple of image_size"
        return super().problem()
