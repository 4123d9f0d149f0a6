"""The sizes of a model of objects."""

from typing import Annotated

from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.model.settings import Arrangement, SceneLayout, TokenSettings
from slotpaint.validation import STRICT


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ObjectSettings(TokenSettings):
    """The object family's settings. `slots` is the most that a picture has: its backgrounds, and then its objects."""

    family: str = "objects"
    image_size: Annotated[int, Field(ge=32, multiple_of=4)] = 96
    output_size: PositiveInt = 288
    patch: PositiveInt = 8
    digits: PositiveInt = 160
    levels: PositiveInt = 511
    slots: PositiveInt = 11
    slot_width: PositiveInt = 48
    slot_heads: PositiveInt = 1
    width: PositiveInt = 64
    depth: PositiveInt = 2
    iterations: PositiveInt = 2
    arrangement: Arrangement = "scattered"
    """How a picture's objects stand. Random prompts follow it."""
    grounds: str = "background"
    """The names of what lies behind the objects, from the top of the picture down, with spaces between."""
    thing: str = "object"
    """The objects' concept."""
    textures: PositiveInt = 14
    """A background is a weighted sum of this many maps in each colour band."""
    span: PositiveInt = 32
    """The side of a square that holds the largest object, in pixels of `image_size`."""
    sprite: PositiveInt = 32
    """The side of the maps that draw an object."""
    shadows: bool = True
    mirror: bool = False
    painter_width: PositiveInt = 32

    @property
    def background_names(self) -> list[str]:
        return self.grounds.split()

    @property
    def scene(self) -> SceneLayout:
        return SceneLayout(self.arrangement, self.background_names, self.thing)

    @property
    def vector_size(self) -> int:
        """The length of a slot's vector: its appearance, its kind and its centre."""
        return self.slot_width + 3

    def problem(self) -> str | None:
        names = [*self.background_names, self.thing]
        if len(set(names)) < max(len(names), 2) or not all(name.isidentifier() for name in names):
            return "grounds and thing must be different words"
        if self.slots < len(names) or (self.arrangement == "single" and self.slots > len(names)):
            return f"slots must be {'exactly' if self.arrangement == 'single' else 'at least'} {len(names)}"
        if 3 * self.textures > self.slot_width:
            return f"textures must be at most a third of slot_width ({self.slot_width})"
        if self.digits > 3 * self.patch**2:
            return f"digits must be at most {3 * self.patch**2}, the numbers in a patch"
        if self.output_size % self.image_size:
            return "output_size must be a multiple of image_size"
        return super().problem()
