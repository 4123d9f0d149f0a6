"""The studio of a model whose slots keep their pixels."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from slotpaint.editing.drawing import Decoder
from slotpaint.editing.library import Tile
from slotpaint.editing.photo.composites import finished, part_masks
from slotpaint.editing.photo.library import load_photo_library
from slotpaint.editing.photo.prompts import Part, PhotoPrompter
from slotpaint.editing.photo.reading import Reader
from slotpaint.editing.photo.shelves import PhotoShelves
from slotpaint.editing.photo.sitters import Sitter
from slotpaint.editing.pictures import on_white
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.references import FromConcept, Point, Reference, Selector, Slot, UploadId
from slotpaint.editing.results import Result
from slotpaint.editing.studio import NO_SUCH_SLOT, Edit, Order, Studio, check_count, mask_area
from slotpaint.editing.tasks import Setup
from slotpaint.editing.work import Work
from slotpaint.errors import InputError, within
from slotpaint.folders import stored_name
from slotpaint.memory import give_back_freed_memory
from slotpaint.model.checkpoint import load_photo_model
from slotpaint.model.decoding import decode
from slotpaint.model.families.photo.portrait import Pixels, Portrait
from slotpaint.model.families.photo.settings import BACKGROUND, FACE

# Composing a large picture takes hundreds of megabytes, so the whole process does only a few at once.
LARGE_PIXELS = 2_000_000
_large_edits = threading.BoundedSemaphore(2)


@contextmanager
def _large_edit() -> Iterator[None]:
    with _large_edits:
        yield
        give_back_freed_memory()


def _canvas(parts: Sequence[Part]) -> Part:
    """The slot whose picture a prompt is drawn into when it has no base."""
    return min(parts, key=lambda part: (not part.canvas, part.number != FACE))


def _marked(parts: Sequence[Part], base: Sitter) -> list[Part]:
    """So that, sent again with no base, they are drawn into the same picture."""
    parts = [replace(part, canvas=False) for part in parts]
    own = [part for part in parts if _is_of(part, base)]
    if not own or _is_of(_canvas(parts), base):
        return parts
    return [replace(part, canvas=part is own[0]) for part in parts]


def _is_of(part: Part, sitter: Sitter) -> bool:
    return (part.sitter.key, part.sitter.person) == (sitter.key, sitter.person)


class PhotoStudio(Studio):
    library: PhotoShelves

    def __init__(
        self,
        name: str,
        folder: Path,
        work: Work,
        device: torch.device,
        decoder: Decoder = decode,
        patience: float | None = None,
    ) -> None:
        """`patience` is how many seconds a call waits for a download. With none, it waits to the end."""
        super().__init__(name, folder, decoder)
        self.model, fingerprint = load_photo_model(folder, self.checkpoint, device), self.checkpoint.fingerprint
        self._reader, concepts = Reader(self.model, device, patience), self.model.settings.part_names
        library = load_photo_library(folder, work.data_dir, concepts, fingerprint, self._reader.look, patience)
        self.library = PhotoShelves(stored_name(folder), self.model, fingerprint, library, work, self._reader)
        self._told_of_end = False

    def setup(self) -> Setup:
        tasks = self._reader.task, self.library.built_in.task
        # Whoever asks again after hearing that all is over wants another try. Whoever is still watching does not.
        for task in tasks:
            task.start(pause=0 if self._told_of_end else math.inf)
        steps = [task.step for task in tasks]
        self._told_of_end = all(step.state in ("done", "failed") for step in steps)
        return Setup(self._reader.ready, steps)

    def _prompter(self, seed: int = 0, temperature: float = 0.0) -> PhotoPrompter:
        return PhotoPrompter(self.checkpoint, self.library, self._reader, seed, temperature)

    def _result(
        self, image: Image.Image, parts: Sequence[Part], prompter: PhotoPrompter, masks: Pixels | None
    ) -> Result:
        fingerprint = self.checkpoint.fingerprint
        slots = [
            Slot(
                part.sitter.portrait.vectors[part.number].tolist(),
                prompter.concepts[part.number],
                part.id,
                fingerprint,
                image=part.upload if (named := UploadId.of(part.id)) and named.digest == part.sitter.key else None,
                canvas=part.canvas,
            )
            for part in parts
        ]
        if masks is not None:
            images = part_masks(masks, [part.number for part in parts])
            slots = [replace(slot, mask=mask, area=mask_area(mask)) for slot, mask in zip(slots, images, strict=True)]
        image.info = {}
        return Result(image, slots, self.name, fingerprint, prompter.seed, prompter.temperature, prompter.warnings)

    def decompose(self, image: Image.Image, *, at: Point | None = None) -> Result:
        return self.open(image, at=at)

    def open(self, image: Image.Image, recipe: Recipe | None = None, *, at: Point | None = None) -> Result:
        prompter = self._prompter(recipe.seed, recipe.temperature) if recipe else self._prompter()
        at = recipe.at if recipe and at is None else at
        sitter = prompter.read(image, None if at is None else Selector(at=at))
        picture = prompter.upload(sitter).copy()
        result = self._result(picture, prompter.parts_of(sitter), prompter, sitter.portrait.masks)
        return replace(result, people=self._reader.people(sitter.subjects, picture.size, sitter.person))

    def _composed(
        self,
        base: Sitter,
        upload: Image.Image | None,
        prompts: Sequence[Sequence[Part]],
        prompter: PhotoPrompter,
        masks: bool,
    ) -> list[Result]:
        """Draw each prompt into the base's picture: the upload, or else the pixels that were kept of it."""
        picture, givers = upload or Image.fromarray(base.portrait.pixels), list[list[Portrait | None]]()
        for parts in prompts:
            # A part that the person lacks is not listed, and leaving it out removes nothing.
            givers.append([None if area else base.portrait for area in base.areas])
            for part in parts:
                givers[-1][part.number] = base.portrait if _is_of(part, base) else part.sitter.portrait
        pixels, seed, temperature = np.array(on_white(picture)), prompter.seed, prompter.temperature
        with _large_edit() if picture.width * picture.height > LARGE_PIXELS else nullcontext():
            composites = self.model.compose(pixels, base.portrait, givers, self._decoder, seed, temperature)
        people, results = self._reader.people(base.subjects, picture.size, base.person), []
        for parts, giver, composite in zip(prompts, givers, composites, strict=True):
            same_background = giver[BACKGROUND] is None or giver[BACKGROUND] is base.portrait
            if giver[BACKGROUND] is not base.portrait and len(people) > 1:
                prompter.warn("The other people in the picture are part of its background, so they went with it.")
            image = finished(composite, picture, base.portrait, same_background)
            result = self._result(image, _marked(parts, base), prompter, composite.masks if masks else None)
            results.append(replace(result, people=people))
        return results

    def _draw(self, order: Order) -> Result:
        prompter, sitter = self._prompter(order.seed, order.temperature), None
        prompter.check_length("slots", len(order.slots), may_be_empty=order.complete)
        prompter.receive_all([*order.slots, *(order.base_slots or ())])
        if order.base is not None:
            with within("base"):
                sitter = prompter.read_base(order.base, order.base_slots, order.slots)
        parts = prompter.one_each(prompter.resolve_all("slots", order.slots, may_be_empty=order.complete))
        if order.complete:
            parts = prompter.completed(parts, sitter)
        if sitter is not None:
            return self._composed(sitter, prompter.upload(sitter), [parts], prompter, order.masks)[0]
        return self._composed(_canvas(parts).sitter, _canvas(parts).upload, [parts], prompter, order.masks)[0]

    def shuffle(
        self,
        *,
        objects: int | None = None,
        towers: int = 1,
        seed: int = 0,
        temperature: float = 0.0,
        masks: bool = False,
    ) -> Result:
        if objects is not None or towers != 1:
            raise InputError("towers" if objects is None else "objects", "a portrait has parts, and no objects")
        return self.complete(seed=seed, temperature=temperature, masks=masks)

    def _edit(self, edit: Edit) -> list[Result]:
        prompter = self._prompter(edit.seed, edit.temperature)
        prompter.receive_all(edit.replacements.values())
        sitter, edits = prompter.read(edit.image, edit.target), []
        own, names = {part.number: part for part in prompter.parts_of(sitter)}, prompter.concepts
        with within("target"):
            aimed = None if edit.target is None else prompter.select(sitter, edit.target)
        for field, reference in edit.replacements.items():
            with within(field):
                if isinstance(reference, FromConcept):
                    new = [prompter.draw(reference.concept, sitter)]
                else:
                    new = [] if reference is None else prompter.resolve(reference)
            if new and aimed not in (None, new[0].number):
                given, kept = names[new[0].number], names[aimed or 0]
                prompter.warn(f"The replacement is a {given} slot, so it replaced the {given}, and the {kept} stays.")
            changed = own | {new[0].number: new[0]} if new else {n: part for n, part in own.items() if n != aimed}
            prompter.check_length(field, len(changed))
            edits.append([changed[number] for number in sorted(changed)])
        return self._composed(sitter, prompter.upload(sitter), edits, prompter, masks=False)

    def counterpart(self, image: Image.Image, target: Selector) -> Selector:
        prompter = self._prompter()
        sitter = prompter.read(image, target)
        with within("target"):
            return Selector(concept=prompter.concepts[prompter.select(sitter, target)])

    def similar(self, slot: Reference, k: int = 12) -> list[Tile]:
        check_count(k)
        with within("slot"):
            if (found := self._prompter().appearance(slot)) is None:
                return []
        return self.library.nearest(*found, k)

    def suggest(
        self,
        image: Image.Image,
        concept: str = "hair",
        k: int | None = 12,
        *,
        at: Point | None = None,
        colour: str | None = None,
        partial: bool = False,
    ) -> list[Tile]:
        if k is not None:
            check_count(k)
        self.library.built_in.check_concept(concept)
        sitter = self._prompter().read(image, None if at is None else Selector(at=at))
        return self.library.suiting(sitter.portrait, concept, colour, partial)[:k]

    def keep(self, image: Image.Image, selector: Selector | str, *, at: Point | None = None) -> Tile:
        prompter = self._prompter()
        sitter = prompter.read(image, at or selector)
        with within("selector"):
            if (part := prompter.select(sitter, selector)) not in sitter.parts:
                raise InputError("concept", NO_SUCH_SLOT)
        return self.library.kept.keep(sitter, part)
