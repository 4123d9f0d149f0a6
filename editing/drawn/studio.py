"""The studio of a model that draws pictures from its slots' vectors."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.drawn.arranging import Arranger
from slotpaint.editing.drawn.completing import Completion
from slotpaint.editing.drawn.drawing import Redrawer, draw_whole, prompt_masks
from slotpaint.editing.drawn.library_view import DrawnLibraryView
from slotpaint.editing.drawn.prompts import DrawnResolver
from slotpaint.editing.drawn.reading import Reading, read_all
from slotpaint.editing.placement import Geometry
from slotpaint.editing.prompts import stack, with_masks
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.references import Reference, Selector, Slot
from slotpaint.editing.results import Result
from slotpaint.editing.studio import NO_SUCH_SLOT, ComposeRequest, EditRequest, Studio, check_count
from slotpaint.editing.work import Work
from slotpaint.errors import InputError, within
from slotpaint.folders import photo_model, stored_name
from slotpaint.imaging.framing import SQUARE, Frame, Point
from slotpaint.imaging.inputs import Picture
from slotpaint.imaging.masks import mask_images
from slotpaint.imaging.pictures import on_white, to_tensor
from slotpaint.library.concepts import Tile
from slotpaint.library.rebuilt import load_library
from slotpaint.model.checkpoint import load_model
from slotpaint.model.decoding.batch import decode
from slotpaint.model.interface import Completable, Decoder, Prompt

READ_AT_ONCE = 16


class DrawnStudio(Studio):
    library: DrawnLibraryView

    def __init__(self, name: str, folder: Path, work: Work, device: torch.device, decoder: Decoder = decode) -> None:
        super().__init__(name, folder, decoder)
        self.model = load_model(folder, self.checkpoint, device)
        self._folder = folder
        self._photo_model = partial(photo_model, work.data_dir)
        self._redrawer = Redrawer(self.model, decoder)
        library = load_library(folder, work.data_dir, self.model, self.checkpoint.fingerprint)
        self.library = DrawnLibraryView(stored_name(folder), self.model, library, work)
        self.arranger = Arranger(library, self.checkpoint.settings)

    def geometry(self) -> Geometry:
        return self.arranger.geometry()

    def _resolver(self, seed: int = 0, temperature: float = 0.0) -> DrawnResolver:
        return DrawnResolver(self.model, self.checkpoint, self.library, seed, temperature, self._photo_model)

    def _result(self, image: Image.Image, slots: list[Slot], resolver: DrawnResolver, frame: Frame) -> Result:
        """Make a result, with the slots' centres as fractions of the picture that `frame` belongs to."""
        centres = map(self.model.centre_of, stack(slots))
        slots = [
            replace(slot, centre=frame.outside(*centre) if centre else None)
            for slot, centre in zip(slots, centres, strict=True)
        ]
        return replace(resolver.result(self.name, image, slots), suggested_model=resolver.suggested_model)

    def _with_masks(self, slots: list[Slot], frame: Frame, masks: Tensor) -> list[Slot]:
        return with_masks(slots, mask_images(masks, frame, self.checkpoint.settings.output_size))

    def _located(self, slots: list[Slot], frame: Frame, picture: Image.Image) -> list[Slot]:
        """Return the slots with masks of where they show in `picture`."""
        view = to_tensor(frame.view(on_white(picture), self.checkpoint.settings.image_size))
        return self._with_masks(slots, frame, prompt_masks(self.model, stack(slots), view))

    @torch.inference_mode()
    def decompose(self, image: Picture, *, at: Point | None = None) -> Result:
        opened = self.open(image)
        [drawn] = draw_whole(self.model, self._decoder, [Prompt(stack(opened.slots))])
        return replace(opened, image=drawn)

    @torch.inference_mode()
    def open(self, image: Picture, recipe: Recipe | None = None, *, at: Point | None = None) -> Result:
        resolver = self._resolver(recipe.seed, recipe.temperature) if recipe else self._resolver()
        return self._opened(resolver.read(image), resolver, recipe)

    @torch.inference_mode()
    def _open_all(self, pictures: Iterator[Image.Image]) -> Iterator[Result]:
        while batch := list(islice(pictures, READ_AT_ONCE)):
            for reading in read_all(self.model, batch):
                resolver = self._resolver()
                yield self._opened(resolver.checked(reading), resolver)

    def _opened(self, reading: Reading, resolver: DrawnResolver, recipe: Recipe | None = None) -> Result:
        if recipe and recipe.fingerprint == self.checkpoint.fingerprint:
            stored = resolver.resolve_all("recipe", [Slot(slot.vector, id=slot.id) for slot in recipe.slots])
            slots = self._located(stored, reading.frame, reading.picture)
        else:
            slots = self._with_masks(resolver.slots_of(reading), reading.frame, reading.masks)
        return self._result(reading.picture, slots, resolver, reading.frame)

    @cached_property
    def _completion(self) -> Completion:
        if not isinstance(self.model, Completable):
            raise InputError("model", f"{self.name!r} is of a family that cannot complete prompts")
        return Completion(self._folder, self.model, self.checkpoint.fingerprint)

    @torch.inference_mode()
    def _draw(self, request: ComposeRequest) -> Result:
        resolver = self._resolver(request.seed, request.temperature)
        if request.base is not None:
            with within("base"):
                reading = resolver.read(request.base)
            resolver.frame = reading.frame
        resolved = resolver.resolve_all("slots", request.slots, may_be_empty=request.complete)
        if request.complete:
            given = stack(resolved).view(-1, self.checkpoint.settings.vector_size)
            resolved += resolver.resolve_all("slots", self._completion.missing(given, resolver.seed), may_be_empty=True)
        prompts = [resolver.prompt(resolved)]
        if request.base is None:
            [image] = draw_whole(self.model, self._decoder, prompts)
            frame = Frame.candidates(*image.size)[0]
        else:
            shown = reading.vectors
            if request.base_slots is not None:
                shown = stack(resolver.resolve_all("base.slots", request.base_slots))
            [image] = self._redrawer.draw_into(reading, shown, prompts)
            frame = reading.frame
        if request.masks:
            resolved = self._located(resolved, frame, image)
        return self._result(image, resolved, resolver, frame)

    def shuffle(
        self,
        *,
        objects: int | None = None,
        towers: int = 1,
        seed: int = 0,
        temperature: float = 0.0,
        masks: bool = False,
    ) -> Result:
        slots = self.arranger.draw(self._resolver(seed).rng, objects, towers)
        return self.compose(slots, seed=seed, temperature=temperature, masks=masks)

    @torch.inference_mode()
    def _edit(self, edit: EditRequest) -> list[Result]:
        resolver = self._resolver(edit.seed, edit.temperature)
        reading = resolver.read(edit.image)
        own = resolver.slots_of(reading)
        resolver.frame = reading.frame
        with within("target"):
            chosen = [] if edit.target is None else resolver.select(reading, edit.target)
        kept = [slot for index, slot in enumerate(own) if index not in chosen]
        place = min(chosen, default=len(own))
        edits = []
        for field, reference in edit.replacements.items():
            with within(field):
                if reference is None:
                    new = []
                elif edit.target is None:
                    new = resolver.resolve(reference)
                else:
                    new = resolver.replacing([own[index] for index in chosen], reference)
            edits.append(kept[:place] + new + kept[place:])
            resolver.check_length(field, len(edits[-1]))
        prompts = [resolver.prompt(slots) for slots in edits]
        if edit.preserve:
            images = self._redrawer.draw_into(reading, reading.vectors, prompts)
        else:
            images = draw_whole(self.model, self._decoder, prompts)
        frame = reading.frame if edit.preserve else SQUARE
        return [self._result(picture, slots, resolver, frame) for picture, slots in zip(images, edits, strict=True)]

    @torch.inference_mode()
    def similar(self, slot: Reference, k: int = 12) -> list[Tile]:
        check_count(k)
        with within("slot"):
            resolved = self._resolver().resolve(slot)
        return self.library.gallery(self.library.nearest(stack(resolved).mean(0), k)) if resolved else []

    @torch.inference_mode()
    def keep(self, image: Picture, selector: Selector | str, *, at: Point | None = None) -> Tile:
        resolver = self._resolver()
        reading = resolver.read(image)
        with within("selector"):
            chosen = resolver.select(reading, selector)
            if not chosen:
                raise InputError("concept", NO_SUCH_SLOT)
        return self.library.kept.keep(reading, max(chosen, key=lambda index: float(reading.masks[index].sum())))
