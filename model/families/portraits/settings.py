"""The sizes of a photo model, and the frozen network that it reads with."""

from typing import Annotated

from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.model.pretrained.downloads import Pretrained
from slotpaint.model.settings import TokenSettings
from slotpaint.validation import STRICT

NAMES = ("background", "face", "hair", "clothes")
CELLS = 72
"""The number of cells along one side of the layout."""
TOKEN_CELLS = 8
"""The number of cells along one side of a token."""
HINTS = 4
"""The number of maps that the layout decoder is given besides one for each part."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PortraitSettings(TokenSettings):
    """`slots` is the number of parts. A token is a square of cells of the layout, and a digit is a cell's part."""

    family: str = "portraits"
    image_size: PositiveInt = 336
    """The side of the close-up that the frozen network reads."""
    output_size: PositiveInt = 1536
    """The largest side of a close-up that is composed at the upload's own scale."""
    patch: PositiveInt = 14
    digits: PositiveInt = 64
    levels: PositiveInt = 4
    slots: Annotated[int, Field(ge=3, le=8)] = 4
    slot_width: PositiveInt = 64
    slot_heads: PositiveInt = 1
    width: PositiveInt = 96
    depth: PositiveInt = 2
    iterations: PositiveInt = 2
    landmarks: PositiveInt = 40
    queries: PositiveInt = 12
    """Slot attention finds this many groups, which is finer than the parts."""
    backbone: str = "facebook/dinov2-small"
    backbone_revision: str = "ed25f3a31f01632728cabb09d1542f84ab7b0056"

    @property
    def side(self) -> int:
        return CELLS // TOKEN_CELLS

    @property
    def pretrained(self) -> Pretrained:
        return Pretrained(self.backbone, self.backbone_revision)

    @property
    def part_names(self) -> list[str]:
        return [NAMES[part] if part < len(NAMES) else f"part-{part + 1}" for part in range(self.slots)]

    @property
    def of_heads(self) -> bool:
        return True

    def problem(self) -> str | None:
        if (self.levels, self.digits, self.patch) != (self.slots, TOKEN_CELLS**2, 14):
            return f"a digit is a cell's part, so levels must equal slots, digits be {TOKEN_CELLS**2} and patch 14"
        if self.queries < self.slots:
            return f"queries must be at least slots ({self.slots})"
        return super().problem()
