"""The sizes of a cut-out model."""

from typing import Annotated

from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.model.settings import SceneLayout, Settings
from slotpaint.validation import STRICT


@dataclass(frozen=True, kw_only=True, config=STRICT)
class CutoutSettings(Settings):
    """`slots` is the most that a picture is split into: its background, and the objects that are surest."""

    family: str = "cutouts"
    image_size: Annotated[int, Field(ge=512, le=512)] = 512
    """The side of the square in which SAM reads an object from close by."""
    output_size: PositiveInt = 2048
    """The longest side at which masks are made. Those of a larger picture are enlarged."""
    slots: Annotated[int, Field(ge=2)] = 41
    slot_width: Annotated[int, Field(ge=8, le=256)] = 64
    max_slots: Annotated[int, Field(ge=2, le=64)] = 64

    @property
    def scene(self) -> SceneLayout:
        return SceneLayout("scattered", ["background"], "object")
