"""The sizes of the mixture baseline."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.model.settings import TokenSettings
from slotpaint.validation import STRICT

SLATE_PRESET = "slate-mixture"
"""The preset `slate`, with a mixture decoder in place of its transformer."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class MixtureSettings(TokenSettings):
    """The baseline's settings. `width` and `depth` are those of the broadcast decoder."""

    family: str = "mixture"
    image_size: PositiveInt = 96
    output_size: PositiveInt = 288
    patch: Annotated[int, Field(gt=0, multiple_of=4)] = 8
    digits: PositiveInt = 192
    levels: PositiveInt = 256
    slots: PositiveInt = 4
    slot_width: PositiveInt = 96
    slot_heads: PositiveInt = 1
    width: Annotated[int, Field(gt=0, multiple_of=4)] = 128
    depth: PositiveInt = 2
    scattered: bool = False
    """Whether a picture has any number of objects before a background, and not one of each part."""
    vocabulary: NonNegativeInt = 0
    """If it is not 0, the encoder is SLATE's, on a dVAE with this many codes. Its slots have no centre or spread."""

    @property
    def vector_size(self) -> int:
        """The length of a slot's vector: its appearance, then any centre and spread, each as (y, x)."""
        return self.slot_width + 4 * (not self.vocabulary)

    def problem(self) -> str | None:
        if (self.digits, self.levels) != (3 * self.patch**2, 256):
            return f"a token is a patch's pixels, so digits must be {3 * self.patch**2} and levels 256"
        if self.vocabulary and self.patch != 4:
            return "a dVAE's patch must be 4"
        return super().problem()
