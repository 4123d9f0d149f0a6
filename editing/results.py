"""The types that editing returns."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from PIL import Image

from slotpaint.coordinates import Bounds, Point
from slotpaint.editing import outlines as stored_outlines
from slotpaint.editing.display import LARGE, SMALL, Card, Gallery, Shown, lend_pictures, masked, own_card
from slotpaint.editing.outlines import Outlines
from slotpaint.editing.psd import PSD, NamedSprite, Stack, psd_bytes, split
from slotpaint.editing.recipes import CHUNK, Recipe, RecipeSlot
from slotpaint.editing.references import Slot
from slotpaint.errors import InputError
from slotpaint.imaging.exporting import QUALITY, exported, format_named, format_of
from slotpaint.imaging.framing import WHOLE_PICTURE
from slotpaint.imaging.inputs import with_frame
from slotpaint.imaging.pictures import shrink
from slotpaint.imaging.sheets import mask_colour, overlay
from slotpaint.saving import write_whole

OVERLAY_OPACITY = 0.45


@dataclass(frozen=True)
class Person:
    """The position of a head in a photograph, in fractions of the picture."""

    centre: Point
    box: tuple[float, float, float, float]
    """Left, top, right and bottom."""
    chosen: bool
    """Whether the result's slots are this person's."""


@dataclass(frozen=True)
class Result(Shown):
    """A picture, and the prompt that it shows. It can be given wherever a picture or an array is taken."""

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
    """The model to try instead, if the picture is unfamiliar to this one and another fits it."""
    frame: Bounds | None = None
    """The square of the picture that a drawn model read: its left, top, right and bottom, as fractions."""
    unfamiliar: bool = False
    """Whether that square is unlike the pictures that the model was trained on."""
    model_id: str | None = None
    """What identifies the model, whatever it comes to be called."""
    alternative: Slot | None = None
    """If new hair cannot look right, the library's nearest style that fits, in its colour. It is a reference."""
    outlines: Outlines | None = field(default=None, repr=False, compare=False)
    """Where each object of a photograph shows, for the recipe to carry."""
    stack: Stack | None = field(default=None, repr=False, compare=False)
    """Draws the layers of a PSD. A pickle is without it."""

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"stack": None}

    def __post_init__(self) -> None:
        # Those with masks are copied, as another result may have lent them its own picture.
        object.__setattr__(self, "slots", Gallery(replace(slot) if slot.mask else slot for slot in self.slots))
        for slot in self.slots:
            if slot.mask:
                lend_pictures(slot, partial(masked, self.image, slot.mask))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.image, dtype)

    def _masks(self) -> list[Image.Image]:
        """An opened person's is blank, as their parts share it out."""
        return [Image.new("L", slot.mask.size) if slot.parts else slot.mask for slot in self.slots if slot.mask]

    def overlay(self, opacity: float = OVERLAY_OPACITY) -> Image.Image:
        """Return the picture with each slot's mask tinted and outlined in a colour of its own."""
        if not self._masks():
            raise InputError("masks", "this result has none; use `decompose` or `open`, or draw it with masks=True")
        return overlay(self.image, self._masks(), opacity)

    def _card(self) -> Card:
        pictures = [shrink(self.image, LARGE)]
        note = f"{self.image.width} x {self.image.height}"
        if not self._masks():
            concepts = ", ".join(slot.concept or "slot" for slot in self.slots)
            return Card(self.model, f"{note}, seed {self.seed}: {concepts}", pictures, warnings=self.warnings)
        pictures.append(overlay(pictures[0], self._masks(), OVERLAY_OPACITY))
        parts = [
            replace(card, title=f"{index}: {card.title}", colour=mask_colour(index))
            for index, card in enumerate(map(own_card, self.slots))
        ]
        return Card(self.model, note, pictures, warnings=self.warnings, parts=parts)

    def _showing(self) -> list[Slot]:
        """Return the slots without the objects that are wholly hidden, and their parts."""
        if self.outlines is None:
            return self.slots
        hidden = [
            slot for label, slot in enumerate(self.slots, 1) if slot.bounds and label not in self.outlines.objects
        ]
        gone = {slot.id for slot in hidden}
        shown = [slot for slot in self.slots if not any(slot is each for each in hidden) and slot.parent not in gone]
        return shown or self.slots[:1]

    def _recipe(self) -> str:
        stored = Recipe(
            model=self.model,
            model_id=self.model_id,
            fingerprint=self.fingerprint,
            seed=self.seed,
            temperature=self.temperature,
            slots=list(map(RecipeSlot.of, self._showing())),
            at=next((person.centre for person in self.people if person.chosen), None),
            frame=None if self.frame == WHOLE_PICTURE else self.frame,
        )
        unused = {name for name in ("at", "frame") if getattr(stored, name) is None}
        return stored.model_dump_json(exclude=unused)

    def file(self, format: str, *, quality: int = QUALITY, recipe: bool = True) -> bytes:
        """Encode the picture as "png", "jpeg" or "webp", with the colour profile and the resolution that it came with.

        A JPEG is white where the picture is transparent. At a `quality` of 100, a WebP is lossless. A "psd" has
        the filled background, and each slot and shadow as a named layer, in sRGB.
        """
        return self._psd() if str(format).lower() == PSD else self._encoded(format_named(format), quality, recipe)

    def _psd(self) -> bytes:
        stack = self.stack if self.stack and self.stack.image is self.image else None
        return psd_bytes(self.image, stack.layers() if stack else split(self.image, self.slots))

    def _encoded(self, format: str, quality: int, recipe: bool, name: str = "") -> bytes:
        text = {CHUNK: self._recipe()} if recipe and format == "PNG" else None
        if text and self.outlines:
            text[stored_outlines.CHUNK] = self.outlines.text()
        return exported(self.image, format, quality, text, name)

    def png(self, recipe: bool = True) -> bytes:
        """Encode the picture as a PNG. With `recipe`, opening that PNG in the editor restores the prompt."""
        return self.file("png", recipe=recipe)

    def save(self, path: str | os.PathLike[str], *, quality: int = QUALITY, recipe: bool = True) -> None:
        """Write the picture, whole or not at all, in the format that its name ends in. Only a PNG has the recipe."""
        path = Path(path)
        is_layered = path.suffix.lower() == f".{PSD}"
        write_whole({path: self._psd() if is_layered else self._encoded(format_of(path), quality, recipe, str(path))})


def with_shown_slots(result: Result, compose: Callable[..., Result]) -> Result:
    """Let slots that have no masks show themselves. `compose` draws their masks, only for a notebook or a PSD."""
    if result._masks():
        return result
    located = cache(partial(compose, list(result.slots), seed=result.seed, temperature=result.temperature, masks=True))

    def pictures(index: int) -> Sequence[Image.Image]:
        return located().slots[index]._pictures()

    def layers() -> Iterable[NamedSprite]:
        if result.frame is None:
            return split(result.image, located().slots)
        base = with_frame(result.image, result.frame)
        return split(result.image, compose(result.slots, base=base, base_slots=result.slots, masks=True).slots)

    slots = [replace(slot) for slot in result.slots]
    for index, slot in enumerate(slots):
        lend_pictures(slot, partial(pictures, index))
    return replace(result, slots=slots, stack=result.stack or Stack(result.image, layers))


def results_gallery(results: Iterable[Result]) -> list[Result]:
    """Return a list that a notebook shows as small numbered pictures. The results share their warnings."""
    listed = list(results)

    def card(result: Result) -> Card:
        number = next((str(index) for index, other in enumerate(listed) if other is result), "")
        return Card(number, pictures=[shrink(result.image, 2 * SMALL)], warnings=result.warnings * (number == "0"))

    return Gallery(listed, card)


@dataclass(frozen=True)
class Concept(Shown):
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
    tags: dict[str, int] = field(default_factory=dict)
    """How many of its slots have each tag."""

    def _card(self) -> Card:
        title = self.label if self.label == self.name else f"{self.label} ({self.name})"
        return Card(title, "1 slot" if self.size == 1 else f"{self.size:,} slots", self._pictures())
