"""The sizes of a compact model."""

from typing import Annotated

from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.model.settings import TokenSettings
from slotpaint.validation import STRICT


@dataclass(frozen=True, kw_only=True, config=STRICT)
class CompactSettings(TokenSettings):
    family: str = "compact"
    image_size: PositiveInt = 96
    output_size: PositiveInt = 288
    patch: Annotated[int, Field(gt=0, multiple_of=4)] = 8
    digits: PositiveInt = 8
    levels: Annotated[int, Field(ge=2)] = 4
    slots: PositiveInt = 4
    slot_width: PositiveInt = 96
    slot_heads: PositiveInt = 4
    width: PositiveInt = 128
    depth: PositiveInt = 2
    painter_width: PositiveInt = 160
    painter_depth: PositiveInt = 3
    painter_patch: PositiveInt = 10
    """The side of the grid of colour weights that the painter gives each token."""
    colours: PositiveInt = 14
    field_width: PositiveInt = 96
    field_rank: PositiveInt = 24
    token_input: bool = False
    """Whether slot attention reads the tokens, as in the paper, in place of a CNN's features."""

    @property
    def vector_size(self) -> int:
        """The length of a slot's vector: its appearance, then its centre and its spread, each as (y, x)."""
        return self.slot_width + 4

    def problem(self) -> str | None:
        if self.colours < self.slots:
            return f"colours must be at least slots ({self.slots})"
        return super().problem()


def sized_for(usual_side: int, reading_side: int | None = None) -> dict[str, int]:
    """Choose `image_size` for pictures of `usual_side`, and as `output_size` its nearest multiple, up to three."""
    side = reading_side or (64 if usual_side <= 64 else 96)
    return {"image_size": side, "output_size": side * min(max(round(usual_side / side), 1), 3)}
