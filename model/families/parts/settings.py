"""The sizes of a parts model, and which of its groups make up each part."""

from dataclasses import field
from typing import Annotated

from pydantic import ConfigDict, Field, PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.model.portraits import CLOTHES, HAIR
from slotpaint.model.settings import FEATURED_CONCEPT, Settings
from slotpaint.validation import STRICT

FEWEST_PARTS = 2
MOST_PARTS = 12


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class Part:
    name: str
    groups: Annotated[list[int], Field(min_length=1)]
    former_names: list[str] = field(default_factory=list)
    """Stored ids and kept slots still find the part by these."""
    role: int | None = None
    """The part of a head that it is, as an index of the shipped portrait model's parts."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PartsSettings(Settings):
    """`slots` is the number of parts, and the first is the background. A review changes only it and `parts`."""

    family: str = "parts"
    image_size: Annotated[int, Field(ge=112, le=560)] = 280
    """The frozen network reads a picture with about as many pixels as a square of this side. A picture that is
    edited gets twice as many."""
    output_size: PositiveInt = 1536
    """The longest side at which a picture is edited."""
    slots: Annotated[int, Field(ge=FEWEST_PARTS, le=MOST_PARTS)] = 4
    slot_width: Annotated[int, Field(ge=8, le=256)] = 32
    groups: Annotated[int, Field(ge=MOST_PARTS, le=64)] = 40
    """Slot attention finds this many groups, which is much finer than the parts."""
    parts: list[Part] = field(default_factory=list)
    """It is empty until the groups have been fitted."""

    def problem(self) -> str | None:
        if self.parts:
            if len({part.name for part in self.parts}) != self.slots or len(self.parts) != self.slots:
                return f"there must be {self.slots} parts, each with a name of its own"
            if sorted(group for part in self.parts for group in part.groups) != list(range(self.groups)):
                return "each group must belong to one part"
        return super().problem()

    @property
    def of_heads(self) -> bool:
        roles = [part.role for part in self.parts]
        return roles in (list(range(HAIR + 1)), list(range(CLOTHES + 1)))

    @property
    def featured_concept(self) -> str:
        names = [part.name for part in self.parts]
        return FEATURED_CONCEPT if FEATURED_CONCEPT in names else names[1]
