"""One loaded model, and everything that a user can ask of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from slotpaint.coordinates import Bounds, Point, cell_at
from slotpaint.editing.adjustments import no_effect
from slotpaint.editing.arrays import SlotArrays, slot_arrays
from slotpaint.editing.cutting import cut_out
from slotpaint.editing.library_view import LibraryView
from slotpaint.editing.placement import Geometry
from slotpaint.editing.prompts import check_index
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.references import Adjusted, Placed, Reference, Selector, plain_selector
from slotpaint.editing.results import Result, results_gallery, with_shown_slots
from slotpaint.errors import InputError, within
from slotpaint.identity import model_id
from slotpaint.imaging.inputs import Picture, as_framed_pictures, with_frame
from slotpaint.imaging.masks import backdrop_of
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.layers.file import BACKGROUND_CONCEPT, SUBJECT
from slotpaint.model.checkpoint import read_checkpoint
from slotpaint.model.interface import Decoder
from slotpaint.model.settings import FEATURED_CONCEPT
from slotpaint.tasks import Setup

MASK_ERROR = 1.5
"""A drawn model's outline is right to within this many of the pixels that it reads."""
PREVIEW_SIDES = range(32, 513)
NO_SUCH_SLOT = "the picture has no slot of this concept"
NO_PEOPLE = no_effect("at", "it chooses among people, and this model reads the whole picture")
NO_PARTS = no_effect("parts", "only a model that cuts objects out, such as photos, has people to open")


def check_count(k: int) -> None:
    if k < 1:
        raise InputError("k", "must be at least 1")


@dataclass(frozen=True)
class ComposeRequest:
    """The arguments of `compose` or `complete`."""

    slots: Sequence[Reference]
    seed: int
    temperature: float
    base: Picture | None
    base_slots: Sequence[Reference] | None
    masks: bool
    complete: bool
    preserve: bool = True


@dataclass(frozen=True)
class EditRequest:
    """The arguments of `replace` or `variations`. Each replacement is keyed by the field that errors should name."""

    image: Picture
    target: Selector | str | None
    replacements: dict[str, Reference | None]
    preserve: bool
    seed: int
    temperature: float
    preview: int | None = None

    def __post_init__(self) -> None:
        if self.preview not in (None, *PREVIEW_SIDES):
            raise InputError("preview", f"must be from {PREVIEW_SIDES[0]} to {PREVIEW_SIDES[-1]} pixels")
        for field, reference in self.replacements.items():
            if self.target is None and reference is None:
                raise InputError(field, "with no target there is nothing to remove; give a target or a slot")


class Studio(ABC):
    """A loaded model to edit with. Get one from `slotpaint.load`. Its methods are safe to call from several threads.

    Wherever a selector is taken, a string is short for the concept of that name. A picture is a Pillow image, a
    path, a file's bytes, an array or a tensor. Wrap it in `Framed` to say which square a drawn model reads.
    """

    library: LibraryView

    def __init__(self, name: str, folder: Path, decoder: Decoder) -> None:
        self.name = name
        self.checkpoint = replace(read_checkpoint(folder), model_id=model_id(folder))
        self._decoder = decoder

    def setup(self) -> Setup:
        """Start any downloads that the model needs, and return their progress at once. Other methods wait for them."""
        return Setup(ready=True, steps=[])

    def geometry(self) -> Geometry:
        """Return how the library's slots are laid out, and where objects can stand."""
        return Geometry()

    @abstractmethod
    def decompose(self, image: Picture, *, at: Point | None = None, parts: bool = False) -> Result:
        """Split a picture into slots with masks. The result's image is drawn from those slots alone.

        In a photograph of several people, `at` chooses the one whose head is nearest. With `parts`, a model of
        objects also lists the face, the hair and the clothes of that person, or else of everyone.
        """

    @abstractmethod
    def open(
        self, image: Picture, recipe: Recipe | None = None, *, at: Point | None = None, parts: bool = False
    ) -> Result:
        """Return the upright picture and its slots: the recipe's if these weights can draw them, or else new ones."""

    def encode(self, images: Iterable[Picture], *, size: int | tuple[int, int] | None = None) -> SlotArrays:
        """Return the slots and masks of many pictures as arrays, and draw nothing.

        The masks are stretched to `size`, a side or (height, width). Pictures of one size need none, and give theirs.
        """
        return slot_arrays(self._open_all(as_framed_pictures("images", images)), size)

    def _open_all(self, pictures: Iterator[tuple[Image.Image, Bounds | None]]) -> Iterator[Result]:
        """Open each picture. A model that gains by it reads several at once."""
        for number, (picture, frame) in enumerate(pictures):
            with within(f"images[{number}]"):
                opened = self.open(with_frame(picture, frame))
            yield opened

    def compose(
        self,
        slots: Sequence[Reference],
        *,
        seed: int = 0,
        temperature: float = 0.0,
        base: Picture | None = None,
        base_slots: Sequence[Reference] | None = None,
        masks: bool = False,
        preserve: bool = True,
    ) -> Result:
        """Draw a prompt.

        With `base`, the result is that picture, changed only where the prompt differs from `base_slots`:
        the slots that it shows, which are read from it unless they are given. Without `preserve`, all of its frame is
        drawn anew.
        """
        request = ComposeRequest(slots, seed, temperature, base, base_slots, masks, complete=False, preserve=preserve)
        return with_shown_slots(self._draw(request), self.compose)

    def complete(
        self,
        slots: Sequence[Reference] = (),
        *,
        seed: int = 0,
        temperature: float = 0.0,
        base: Picture | None = None,
        base_slots: Sequence[Reference] | None = None,
        masks: bool = False,
        preserve: bool = True,
    ) -> Result:
        """Add the slots that a prompt lacks, and draw it as `compose` does. The given slots come first, unchanged."""
        request = ComposeRequest(slots, seed, temperature, base, base_slots, masks, complete=True, preserve=preserve)
        return with_shown_slots(self._draw(request), self.compose)

    @abstractmethod
    def shuffle(
        self,
        *,
        objects: int | None = None,
        towers: int = 1,
        seed: int = 0,
        temperature: float = 0.0,
        masks: bool = False,
    ) -> Result:
        """Draw a random prompt: a slot of each concept, or a background with `objects` set apart or in `towers`."""

    def replace(
        self,
        image: Picture,
        target: Selector | str | None,
        replacement: Reference | None,
        *,
        preserve: bool = True,
        seed: int = 0,
        temperature: float = 0.0,
    ) -> Result:
        """Put `replacement` in the place of `target`. With no target it adds, and with no replacement it removes."""
        [result] = self._edit(EditRequest(image, target, {"replacement": replacement}, preserve, seed, temperature))
        return with_shown_slots(result, self.compose)

    def move(self, image: Picture, target: Selector | str, place: Point, *, preserve: bool = True) -> Result:
        """Move an object, with its shadow and its reflection, so that its centre is at `place`."""
        return self.replace(image, target, Placed(None, place), preserve=preserve)

    def adjust(
        self,
        image: Picture,
        target: Selector | str,
        *,
        shift: Point | None = None,
        scale: float | None = None,
        flip: bool = False,
        colour: str | None = None,
    ) -> Result:
        """Nudge, resize, flip or recolour a part of a picture. `Adjusted` does the same to a replacement."""
        return self.replace(image, target, Adjusted(None, shift=shift, scale=scale, flip=flip, colour=colour))

    def locate(self, slot: Reference) -> Result:
        """Return the picture that a slot's pixels come from, and the slot with its mask there. Strokes apply to it."""
        raise InputError("model", f"the slots of {self.name} keep no pixels, so their masks are those of a drawing")

    def variations(
        self,
        image: Picture,
        target: Selector | str | None,
        replacements: Sequence[Reference | None],
        *,
        preserve: bool = True,
        seed: int = 0,
        temperature: float = 0.0,
        preview: int | None = None,
    ) -> list[Result]:
        """Run `replace` for each of `replacements`, decoded as one batch.

        With `preview`, each picture is a square of that many pixels a side. For the parts of a person, it is a
        close-up of the head, and is drawn much sooner.
        """
        if not replacements:
            raise InputError("replacements", "give at least one")
        named = {f"replacements[{number}]": reference for number, reference in enumerate(replacements)}
        results = self._edit(EditRequest(image, target, named, preserve, seed, temperature, preview))
        if preview:
            squares = (ImageOps.pad(result.image, (preview, preview), color="white") for result in results)
            return results_gallery(replace(r, image=s, outlines=None) for r, s in zip(results, squares, strict=True))
        return results_gallery(with_shown_slots(result, self.compose) for result in results)

    def cutout(self, image: Picture, target: Selector | str = SUBJECT) -> Result:
        """Return the picture with only the target opaque. The result's slots are those that the target picks.

        Where a model has no concept `subject`, that is all but the background.
        """
        selected = self.select(image, target)
        masks = [np.asarray(slot.mask) for slot in selected.slots if slot.mask]
        mask = np.sum(masks, 0, np.uint16).clip(max=255).astype(np.uint8)
        strokes = tuple(plain_selector(target).strokes)
        return replace(selected, image=cut_out(selected.image, mask, self._mask_cell(selected), strokes))

    def _mask_cell(self, opened: Result) -> float | None:
        """Return how far a mask's outline may be from the true one, as a share of the picture's longer side."""
        if opened.frame is None:
            return None
        side = (opened.frame[2] - opened.frame[0]) * opened.image.width
        return MASK_ERROR * side / self.checkpoint.settings.image_size / max(opened.image.size)

    def select(self, image: Picture, target: Selector | str) -> Result:
        """Return the picture and the slots that the target picks, with their masks."""
        with within("target"):
            selector = plain_selector(target)
        opened = self.open(image)
        masks = np.stack([np.asarray(slot.mask) for slot in opened.slots if slot.mask])
        with within("target"):
            if selector.at is not None:
                row, column = cell_at(selector.at, masks.shape[1:])
                chosen = [int(masks[:, row, column].argmax())]
            elif selector.index is not None:
                chosen = [check_index(selector.index, len(masks))]
            elif selector.concept == SUBJECT and not self.library.built_in.has_concept(SUBJECT):
                backgrounds = self.geometry().backgrounds or [BACKGROUND_CONCEPT]
                chosen = [index for index, slot in enumerate(opened.slots) if slot.concept not in backgrounds]
                if len(chosen) == len(masks):
                    del chosen[backdrop_of(torch.from_numpy(masks))]
            else:
                concepts = self.library.built_in.within(selector.concept or "")
                chosen = [index for index, slot in enumerate(opened.slots) if slot.concept in concepts]
            if not chosen:
                raise InputError("concept", NO_SUCH_SLOT)
        return replace(opened, slots=[replace(opened.slots[index], strokes=selector.strokes) for index in chosen])

    def counterpart(self, image: Picture, target: Selector) -> Selector:
        """Return a selector that picks in a donor picture what `target` picks in `image`.

        Photographs are framed in many ways, so for them it names the part and not a position.
        """
        return replace(target, strokes=())

    def similar(
        self,
        slot: Reference,
        k: int = 12,
        *,
        concept: str | None = None,
        colour: str | None = None,
        tag: str | None = None,
    ) -> list[Tile]:
        """Return the `k` library slots that are most like `slot`, best first, of this concept, colour and tag."""
        check_count(k)
        only = self.library.matching(concept, colour, tag)
        with within("slot"):
            return self.library.gallery(self._nearest(slot, k, only))

    @abstractmethod
    def _nearest(self, slot: Reference, k: int, only: TileFilter | None) -> list[Tile]:
        """Search the library for `similar`."""

    def suggest(
        self,
        image: Picture,
        concept: str = FEATURED_CONCEPT,
        k: int | None = 12,
        *,
        at: Point | None = None,
        colour: str | None = None,
        tag: str | None = None,
        partial: bool = False,
    ) -> list[Tile]:
        """Return the `k` slots of a concept that best suit the pose and shape of a head in a photograph.

        Hairstyles are chosen to differ from each other, and headwear comes only with that `tag`.
        A `k` of None ranks them all. With `partial`, it does not wait for a library that is still being filled.
        """
        raise InputError("model", f"{self.name} knows no poses; only a model for photographs suggests slots")

    @abstractmethod
    def keep(
        self, image: Picture, selector: Selector | str, *, at: Point | None = None, colour: str | None = None
    ) -> Tile:
        """Add a slot of the user's picture to the library. If the selector picks several, the largest is kept.

        `at` chooses among a photograph's people. With a `colour`, the slot is kept recoloured.
        """

    @abstractmethod
    def _edit(self, edit: EditRequest) -> list[Result]:
        """Return one result for each of the edit's replacements."""

    @abstractmethod
    def _draw(self, request: ComposeRequest) -> Result:
        """Draw a prompt, after completing it if the request says so."""
