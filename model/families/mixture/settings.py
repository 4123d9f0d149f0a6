"""The sizes of the mixture baseline."""

from typing import Annotated

from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.model.settings import TokenSettings
from slotpaint.validation import STRICT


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

    @property
    def vector_size(self) -> int:
        """The length of a slot's vector: its appearance, then its centre and its spread, each as (y, x)."""
        return self.slot_width + 4

    def problem(self) -> str | None:
        if (self.digits, self.levels) != (3 * self.patch**2, 256):
            return f"a token is a patch's pixels, so digits must be {3 * self.patch**2} and levels 256"
        return super().problem()
