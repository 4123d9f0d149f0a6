"""The sizes of a photo model, and the frozen network that it reads with."""

from dataclasses import dataclass

from slotpaint.model.settings import Settings

BACKGROUND, FACE, HAIR, CLOTHES = range(4)
"""The first parts, by how they lie: at the back, under the landmarks, on top of all, and below the face."""
NAMES = ("background", "face", "hair", "clothes")
FEWEST_PARTS, MOST_PARTS = 3, 8
CELLS, TOKEN_CELLS = 72, 8
"""Along one side of the layout, and of a token."""
HINTS = 4
"""The maps that the layout decoder is given besides one for each part."""


@dataclass(frozen=True)
class PhotoSettings(Settings):
    """`slots` is the number of parts. A token is a square of cells of the layout, and a digit is a cell's part."""

    family: str = "photo-parts"
    image_size: int = 336
    """The side of the close-up that the frozen network reads."""
    output_size: int = 1536
    """The largest side of a close-up that is composed at the upload's own scale."""
    patch: int = 14
    digits: int = 64
    levels: int = 4
    slots: int = 4
    slot_width: int = 64
    slot_heads: int = 1
    width: int = 96
    depth: int = 2
    iterations: int = 2
    landmarks: int = 40
    queries: int = 12
    """Slot attention finds this many groups, which is finer than the parts."""
    backbone: str = "facebook/dinov2-small"
    backbone_revision: str = "ed25f3a31f01632728cabb09d1542f84ab7b0056"

    @property
    def side(self) -> int:
        return CELLS // TOKEN_CELLS

    @property
    def part_names(self) -> list[str]:
        return [NAMES[part] if part < len(NAMES) else f"part-{part + 1}" for part in range(self.slots)]

    def problem(self) -> str | None:
        if not FEWEST_PARTS <= self.slots <= MOST_PARTS:
            return f"slots must be from {FEWEST_PARTS} to {MOST_PARTS}"
        if (self.levels, self.digits, self.patch) != (self.slots, TOKEN_CELLS**2, 14):
            return f"a digit is a cell's part, so levels must equal slots, digits be {TOKEN_CELLS**2} and patch 14"
        if self.queries < self.slots:
            return f"queries must be at least slots ({self.slots})"
        return super().problem()
