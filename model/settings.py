"""The sizes that define a model. They are stored with its weights, and each family adds its own."""

from typing import Literal, NamedTuple

from pydantic import PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.validation import STRICT

Arrangement = Literal["scattered", "tower", "single"]
LONGEST_VECTOR = 16_384
"""The most numbers that a request may give for one slot."""
FEATURED_CONCEPT = "hair"
"""What people most want to swap, in a model of parts that has it."""


class SceneLayout(NamedTuple):
    """What the pictures of a model of objects are made of."""

    arrangement: Arrangement
    backgrounds: list[str]
    """The concepts of what lies behind the objects, from the top of the picture down."""
    object_concept: str


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Settings:
    """The settings that every family has."""

    family: str
    image_size: PositiveInt
    """The side of the pictures that the model reads."""
    output_size: PositiveInt
    """The side of the pictures that it was trained to paint."""
    slots: PositiveInt
    slot_width: PositiveInt
    max_slots: PositiveInt = 16
    """The length of the longest prompt."""

    def __post_init__(self) -> None:
        if problem := self.problem():
            raise ValueError(problem)

    def problem(self) -> str | None:
        """Say which rule about several fields is broken, if any is."""
        return f"slots must be at most max_slots ({self.max_slots})" if self.slots > self.max_slots else None

    @property
    def sides(self) -> tuple[int, int]:
        """The sides at which a dataset stores pictures: `image_size` and `output_size`."""
        return self.image_size, self.output_size

    @property
    def chunk(self) -> int:
        """How many pictures to encode in one batch."""
        return 16

    @property
    def vector_size(self) -> int:
        """The length of a slot's vector. Its first `slot_width` numbers are the slot's appearance."""
        return self.slot_width

    @property
    def scene(self) -> SceneLayout | None:
        """What the model's scenes are made of, or None unless it is `Movable`."""
        return None

    @property
    def of_heads(self) -> bool:
        """Whether the slots are the parts of a photographed head: the background, the face, the hair and so on."""
        return False

    @property
    def featured_concept(self) -> str:
        """The concept that an editor opens on, if the library has it."""
        return self.scene.object_concept if self.scene else FEATURED_CONCEPT


@dataclass(frozen=True, kw_only=True, config=STRICT)
class TokenSettings(Settings):
    """The settings of a family that draws a picture as a grid of tokens."""

    patch: PositiveInt
    digits: PositiveInt
    """A token is this many digits, each one of `levels` values."""
    levels: PositiveInt
    slot_heads: PositiveInt
    width: PositiveInt
    depth: PositiveInt
    heads: PositiveInt = 4
    iterations: PositiveInt = 3

    def problem(self) -> str | None:
        for whole, part in (("image_size", "patch"), ("width", "heads"), ("slot_width", "slot_heads")):
            if getattr(self, whole) % getattr(self, part):
                return f"{part} ({getattr(self, part)}) must divide {whole} ({getattr(self, whole)})"
        return super().problem()

    @property
    def side(self) -> int:
        """The number of tokens along one side of a picture."""
        return self.image_size // self.patch

    @property
    def tokens(self) -> int:
        return self.side**2

    @property
    def chunk(self) -> int:
        return min(16, max(1, 2304 // self.tokens))
