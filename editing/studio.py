"""One loaded model, and everything that a user can ask of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.arranging import Arranger
from slotpaint.editing.completing import Completion
from slotpaint.editing.drawing import Decoder, Redrawer, draw_whole, prompt_masks
from slotpaint.editing.framing import SQUARE, Frame
from slotpaint.editing.library import Tile
from slotpaint.editing.library_rebuilt import load_library
from slotpaint.editing.pictures import on_white, to_tensor
from slotpaint.editing.prompts import Prompter, stack
from slotpaint.editing.reading import mask_images
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.references import Placed, Point, Reference, Selector, Slot
from slotpaint.editing.results import Result
from slotpaint.editing.shelves import Shelves
from slotpaint.editing.work import Work
from slotpaint.errors import InputError, within
from slotpaint.model.checkpoint import load_model, read_checkpoint
from slotpaint.model.decoding import decode


class Studio:
    """Get one from `slotpaint.load`. Its methods are safe to call from several threads.

    Wherever a selector is taken, a string is short for the concept of that name.
    """

    def __init__(self, folder: Path, work: Work, device: torch.device, decoder: Decoder = decode) -> None:
        self.name, self.checkpoint, self._decoder = folder.name, read_checkpoint(folder), decoder
        self.model, self._folder = load_model(folder, self.checkpoint, device), folder
        self._redrawer = Redrawer(self.model, decoder)
        library = load_library(folder, work.data_dir, self.model, self.checkpoint.fingerprint)
        self.library = Shelves(self.name, self.model, library, work)
        self.arranger = Arranger(library, self.checkpoint.settings)

    def _prompter(self, seed: int = 0, temperature: float = 0.0) -> Prompter:
        return Prompter(self.model, self.checkpoint, self.library, seed, temperature)

    def _result(self, image: Image.Image, slots: list[Slot], prompter: Prompter, frame: Frame) -> Result:
        """`frame` is the one that the slots' centres are given in."""
        image.info = {}
        centres = map(self.model.centre_of, stack(slots))
        slots = [replace(s, centre=frame.outside(*c) if c else None) for s, c in zip(slots, centres, strict=True)]
        fingerprint = self.checkpoint.fingerprint
        return Result(image, slots, self.name, fingerprint, prompter.seed, prompter.temperature, prompter.warnings)

    def _with_masks(self, slots: list[Slot], frame: Frame, masks: Tensor) -> list[Slot]:
        images = mask_images(masks, frame, self.checkpoint.settings.output_size)
        areas = [sum(level * n for level, n in enumerate(m.histogram())) / 255 / m.width / m.height for m in images]
        return [replace(s, mask=m, area=a) for s, m, a in zip(slots, images, areas, strict=True)]

    def _located(self, slots: list[Slot], frame: Frame, picture: Image.Image) -> list[Slot]:
        view = to_tensor(frame.view(on_white(picture), self.checkpoint.settings.image_size))
        return self._with_masks(slots, frame, prompt_masks(self.model, stack(slots), view))

    @torch.inference_mode()
    def decompose(self, image: Image.Image) -> Result:
        """The picture's slots with their masks. The result's image is drawn from those slots alone."""
        prompter = self._prompter()
        reading = prompter.read(image)
        slots = self._with_masks(prompter.slots_of(reading), reading.frame, reading.masks)
        [drawn] = draw_whole(self.model, self._decoder, [prompter.prompt(slots)])
        return self._result(drawn, slots, prompter, reading.frame)

    @torch.inference_mode()
    def open(self, image: Image.Image, recipe: Recipe | None = None) -> Result:
        """The upright picture itself, with its recipe's slots if these weights made them, else read afresh."""
        prompter = self._prompter(recipe.seed, recipe.temperature) if recipe else self._prompter()
        reading = prompter.read(image)
        if recipe and recipe.fingerprint == self.checkpoint.fingerprint:
            stored = prompter.resolve_all("recipe", [Slot(slot.vector, id=slot.id) for slot in recipe.slots])
            slots = self._located(stored, reading.frame, reading.picture)
        else:
            slots = self._with_masks(prompter.slots_of(reading), reading.frame, reading.masks)
        return self._result(reading.picture, slots, prompter, reading.frame)

    @torch.inference_mode()
    def compose(
        self,
        slots: Sequence[Reference],
        *,
        seed: int = 0,
        temperature: float = 0.0,
        base: Image.Image | None = None,
        base_slots: Sequence[Reference] | None = None,
        masks: bool = False,
    ) -> Result:
        """Draw a prompt.

        With `base`, the result is that picture, changed only where the prompt differs from `base_slots`:
        the slots that it shows, which are read from it unless they are given.
        """
        return self._draw(slots, self._prompter(seed, temperature), base, base_slots, masks, complete=False)

    @torch.inference_mode()
    def complete(
        self,
        slots: Sequence[Reference] = (),
        *,
        seed: int = 0,
        temperature: float = 0.0,
        base: Image.Image | None = None,
        base_slots: Sequence[Reference] | None = None,
        masks: bool = False,
    ) -> Result:
        """`compose`, after adding what the prompt lacks. The given slots come first, unchanged."""
        return self._draw(slots, self._prompter(seed, temperature), base, base_slots, masks, complete=True)

    @cached_property
    def _completion(self) -> Completion:
        return Completion(self._folder, self.model, self.checkpoint.fingerprint)

    def _draw(
        self,
        slots: Sequence[Reference],
        prompter: Prompter,
        base: Image.Image | None,
        base_slots: Sequence[Reference] | None,
        masks: bool,
        complete: bool,
    ) -> Result:
        if base is not None:
            with within("base"):
                reading = prompter.read(base)
            prompter.frame = reading.frame
        resolved = prompter.resolve_all("slots", slots, may_be_empty=complete)
        if complete:
            given = stack(resolved).view(-1, self.checkpoint.settings.vector_size)
            resolved += prompter.resolve_all("slots", self._completion.missing(given, prompter.seed), may_be_empty=True)
        prompts = [prompter.prompt(resolved)]
        if base is None:
            [image] = draw_whole(self.model, self._decoder, prompts)
            frame = Frame.candidates(*image.size)[0]
        else:
            with within("base"):
                shown = reading.vectors if base_slots is None else stack(prompter.resolve_all("slots", base_slots))
            [image], frame = self._redrawer.draw_into(reading, shown, prompts), reading.frame
        return self._result(image, self._located(resolved, frame, image) if masks else resolved, prompter, frame)

    def shuffle(
        self,
        *,
        objects: int | None = None,
        towers: int = 1,
        seed: int = 0,
        temperature: float = 0.0,
        masks: bool = False,
    ) -> Result:
        """Draw a random prompt: a slot of each concept, or a ground with `objects` that stand apart or in `towers`."""
        slots = self.arranger.draw(self._prompter(seed).rng, objects, towers)
        return self.compose(slots, seed=seed, temperature=temperature, masks=masks)

    def replace(
        self,
        image: Image.Image,
        target: Selector | str | None,
        replacement: Reference | None,
        *,
        preserve: bool = True,
        seed: int = 0,
        temperature: float = 0.0,
    ) -> Result:
        """Put `replacement` in the place of `target`. No target adds, and no replacement removes."""
        return self._edit(image, target, {"replacement": replacement}, preserve, self._prompter(seed, temperature))[0]

    def move(self, image: Image.Image, target: Selector | str, place: Point, *, preserve: bool = True) -> Result:
        """Move an object, with its shadow and its reflection, so that its centre is at `place`."""
        return self.replace(image, target, Placed(None, place), preserve=preserve)

    def variations(
        self,
        image: Image.Image,
        target: Selector | str | None,
        replacements: Sequence[Reference | None],
        *,
        preserve: bool = True,
        seed: int = 0,
        temperature: float = 0.0,
    ) -> list[Result]:
        """`replace` for each of `replacements`, decoded as one batch."""
        if not replacements:
            raise InputError("replacements", "give at least one")
        named = {f"replacements[{number}]": reference for number, reference in enumerate(replacements)}
        return self._edit(image, target, named, preserve, self._prompter(seed, temperature))

    @torch.inference_mode()
    def _edit(
        self,
        image: Image.Image,
        target: Selector | str | None,
        replacements: dict[str, Reference | None],
        preserve: bool,
        prompter: Prompter,
    ) -> list[Result]:
        reading = prompter.read(image)
        own, prompter.frame = prompter.slots_of(reading), reading.frame
        with within("target"):
            chosen = [] if target is None else prompter.select(reading, target)
        kept, place = (
            [slot for index, slot in enumerate(own) if index not in chosen],
            min(chosen, default=len(own)),
        )
        edits = []
        for field, reference in replacements.items():
            if target is None and reference is None:
                raise InputError(field, "with no target there is nothing to remove; give a target or a slot")
            with within(field):
                if reference is None or target is None:
                    new = [] if reference is None else prompter.resolve(reference)
                else:
                    new = prompter.replacing([own[index] for index in chosen], reference)
            edits.append(kept[:place] + new + kept[place:])
            prompter.check_length(field, len(edits[-1]))
        prompts = [prompter.prompt(slots) for slots in edits]
        if preserve:
            images = self._redrawer.draw_into(reading, reading.vectors, prompts)
        else:
            images = draw_whole(self.model, self._decoder, prompts)
        frame = reading.frame if preserve else SQUARE
        return [self._result(picture, slots, prompter, frame) for picture, slots in zip(images, edits, strict=True)]

    @torch.inference_mode()
    def similar(self, slot: Reference, k: int = 12) -> list[Tile]:
        """The `k` library slots that are most like `slot`, best first."""
        if k < 1:
            raise InputError("k", "must be at least 1")
        with within("slot"):
            resolved = self._prompter().resolve(slot)
        return self.library.nearest(stack(resolved).mean(0), k) if resolved else []

    @torch.inference_mode()
    def keep(self, image: Image.Image, selector: Selector | str) -> Tile:
        """Add a slot of the user's picture to the library. Of several, the largest is kept."""
        prompter = self._prompter()
        reading = prompter.read(image)
        with within("selector"):
            chosen = prompter.select(reading, selector)
            if not chosen:
                raise InputError("concept", "the picture has no slot of this concept")
        return self.library.kept.keep(reading, max(chosen, key=lambda index: float(reading.masks[index].sum())))
