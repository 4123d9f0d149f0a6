"""The types that editing returns."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from slotpaint.editing.recipes import CHUNK, Recipe, RecipeSlot
from slotpaint.editing.references import Slot, UploadId
from slotpaint.imaging.framing import Point
from slotpaint.imaging.pictures import png_bytes


@dataclass(frozen=True)
class Person:
    """The position of a head in a photograph, in fractions of the picture."""

    centre: Point
    box: tuple[float, float, float, float]
    """Left, top, right and bottom."""
    chosen: bool
    """Whether the result's slots are this person's."""


@dataclass(frozen=True)
class Result:
    """A picture, and the prompt that it shows."""

    image: Image.Image
    slots: list[Slot]
    model: str
    fingerprint: str
    seed: int = 0
    temperature: float = 0.0
    warnings: list[str] = field(default_factory=list)
    people: list[Person] = field(default_factory=list)
    """The heads that a model for photographs found, the largest first."""
    suggested_model: str | None = None
    """The model to try instead, if a model of drawings was given a photograph."""

    def png(self, recipe: bool = True) -> bytes:
        """Encode the picture as a PNG. With `recipe`, opening that PNG in the editor restores the prompt."""
        if not recipe:
            return png_bytes(self.image)
        stored = Recipe(
            model=self.model,
            fingerprint=self.fingerprint,
            seed=self.seed,
            temperature=self.temperature,
            # An upload's id is left out: while a server remembers that upload, the id would give its pixels.
            slots=[
                RecipeSlot(vector=list(slot.vector), concept=slot.concept, id=None if UploadId.of(slot.id) else slot.id)
                for slot in self.slots
            ],
            at=next((person.centre for person in self.people if person.chosen), None),
        )
        return png_bytes(self.image, {CHUNK: stored.model_dump_json(exclude=None if stored.at else {"at"})})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a file. A `.png` includes its recipe, and Pillow writes any other format."""
        if Path(path).suffix.lower() == ".png":
            Path(path).write_bytes(self.png())
        else:
            self.image.save(Path(path))


@dataclass(frozen=True)
class Concept:
    """A group of similar slots in a library, such as hair."""

    name: str
    """The name that requests use, which never changes."""
    label: str
    """The name to display, which the user can change."""
    size: int
    colours: dict[str, int]
    """How many of its slots have each colour."""
    cell: tuple[int, int] | None = None
    """Its row and column, from 0, if the library is a grid."""
