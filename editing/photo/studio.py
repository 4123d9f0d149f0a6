"""The studio of a model whose slots keep their pixels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from slotpaint.editing.adjustments import Adjustment
from slotpaint.editing.frozen import Downloads
from slotpaint.editing.photo.composites import finished, part_masks
from slotpaint.editing.photo.kept_files import picture_of
from slotpaint.editing.photo.library_view import PhotoLibraryView
from slotpaint.editing.photo.prompts import Part, PhotoResolver
from slotpaint.editing.photo.reading import Reader
from slotpaint.editing.prompts import with_masks
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.recolouring import recoloured
from slotpaint.editing.references import Reference, Selector, Slot, UploadId, innermost, plain_selector
from slotpaint.editing.results import Result
from slotpaint.editing.studio import (
    ALWAYS_PRESERVED,
    NO_SUCH_SLOT,
    ComposeRequest,
    EditRequest,
    Studio,
    check_count,
)
from slotpaint.editing.work import Work
from slotpaint.errors import InputError, within
from slotpaint.folders import stored_name
from slotpaint.imaging.framing import Point
from slotpaint.imaging.inputs import Picture
from slotpaint.imaging.pictures import on_white
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.photo.concepts import load_photo_library
from slotpaint.library.photo.people import PersonReading
from slotpaint.memory import room_to_edit
from slotpaint.model.checkpoint import load_photo_model
from slotpaint.model.decoding.batch import decode
from slotpaint.model.interface import Decoder
from slotpaint.model.portraits import BACKGROUND, FACE, PartTransform, Pixels, PortraitPrompt
from slotpaint.model.settings import FEATURED_CONCEPT
from slotpaint.tasks import Setup


def _canvas(parts: Sequence[Part]) -> Part:
    """Return the part whose picture a prompt is drawn into when it has no base."""
    return min(parts, key=lambda part: (not part.canvas, part.number != FACE))


def _marked(parts: Sequence[Part], base: PersonReading) -> list[Part]:
    """Set the parts' `canvas` flags so that, if sent again with no base, they are drawn into the same picture."""
    parts = [replace(part, canvas=False) for part in parts]
    own = [part for part in parts if _is_of(part, base)]
    if not own or _is_of(_canvas(parts), base):
        return parts
    return [replace(part, canvas=part is own[0]) for part in parts]


def _is_of(part: Part, reading: PersonReading) -> bool:
    return part.owner == (reading.key, reading.person)


def _prompt(base: PersonReading, parts: Sequence[Part], resolver: PhotoResolver) -> PortraitPrompt:
    # A part that the person lacks is not listed, and leaving it out removes nothing.
    donors = [None if area else base.portrait for area in base.areas]
    transforms = {}
    for part in parts:
        donors[part.number] = part.reading.portrait
        if (pending := part.pending).movement and part.reading.portrait.masks[..., part.number].any():
            transforms[part.number] = PartTransform(pending.shift or (0, 0), pending.scale or 1, pending.flip)
    return PortraitPrompt(base.portrait, donors, resolver.seed, resolver.temperature, transforms)


class PhotoStudio(Studio):
    library: PhotoLibraryView

    def __init__(
        self,
        name: str,
        folder: Path,
        work: Work,
        device: torch.device,
        decoder: Decoder = decode,
        patience: float | None = None,
    ) -> None:
        """`patience` is how many seconds a call waits for a download. With None, it waits until the download ends."""
        super().__init__(name, folder, decoder)
        self.model = load_photo_model(folder, self.checkpoint, device)
        fingerprint = self.checkpoint.fingerprint
        self._reader = Reader(self.model, device, patience)
        library = load_photo_library(folder, work.data_dir, self.model, fingerprint, self._reader.read_person, patience)
        self.library = PhotoLibraryView(stored_name(folder), self.model, fingerprint, library, work, self._reader)
        self._downloads = Downloads([self._reader.backbone], library.task)

    def setup(self) -> Setup:
        return self._downloads.setup()

    def _resolver(self, seed: int = 0, temperature: float = 0.0) -> PhotoResolver:
        return PhotoResolver(self.checkpoint, self.library, self._reader, seed, temperature)

    def _result(
        self,
        image: Image.Image,
        base: PersonReading,
        parts: Sequence[Part],
        resolver: PhotoResolver,
        masks: Pixels | None,
        upload: Image.Image | None = None,
    ) -> Result:
        slots = [
            Slot(
                part.reading.portrait.vectors[part.number].tolist(),
                resolver.concepts[part.number],
                part.id,
                self.checkpoint.fingerprint,
                image=part.upload if (named := UploadId.of(part.id)) and named.digest == part.reading.key else None,
                canvas=part.canvas,
                in_place=_is_of(part, base) and not part.adjustment.movement,
            ).with_adjustment(part.adjustment)
            for part in parts
        ]
        if masks is not None:
            slots = with_masks(slots, part_masks(masks, [part.number for part in parts]))
        return resolver.result(self.name, image, slots, upload)

    def decompose(self, image: Picture, *, at: Point | None = None) -> Result:
        return self.open(image, at=at)

    def open(self, image: Picture, recipe: Recipe | None = None, *, at: Point | None = None) -> Result:
        resolver = self._resolver(recipe.seed, recipe.temperature) if recipe else self._resolver()
        at = recipe.at if recipe and at is None else at
        reading = resolver.read(image, None if at is None else Selector(at=at))
        picture = resolver.upload(reading).copy()
        for stored in recipe.slots if recipe else ():
            if stored.concept in resolver.numbers:
                resolver.correct(reading, resolver.numbers[stored.concept], stored.fitting_strokes)
        reading, parts = resolver.with_corrections(reading, resolver.parts_of(reading))
        result = self._result(picture, reading, parts, resolver, reading.portrait.masks, resolver.upload(reading))
        return replace(result, people=self._reader.people(reading.head_crops, picture.size, reading.person))

    def _open_at(self, image: Picture, at: Point | None) -> Result:
        return self.open(image, at=at)

    def locate(self, slot: Reference) -> Result:
        resolver = self._resolver()
        resolver.receive_all([slot])
        with within("slot"):
            if not (parts := resolver.resolve(slot)):
                raise InputError("concept", NO_SUCH_SLOT)
        resolver.ignored(parts[0].adjustment.look.given, "the slot is shown as its own picture has it")
        unmoved = replace(parts[0], adjustment=Adjustment(strokes=parts[0].adjustment.strokes))
        reading, [part] = resolver.with_corrections(unmoved.reading, [unmoved])
        result = self._result(picture_of(reading), reading, [part], resolver, None)
        mask = Image.fromarray(np.ascontiguousarray(reading.portrait.masks[..., part.number]))
        return replace(result, slots=with_masks(result.slots, [mask]))

    def _composed(
        self,
        base: PersonReading,
        upload: Image.Image | None,
        prompts: Sequence[Sequence[Part]],
        resolver: PhotoResolver,
        masks: bool,
    ) -> list[Result]:
        """Draw each prompt into the base's picture: the upload, or else the pixels that were cached from it."""
        picture = upload or Image.fromarray(base.portrait.pixels)
        corrected = [resolver.with_corrections(base, parts) for parts in prompts]
        edits = [_prompt(reading, parts, resolver) for reading, parts in corrected]
        pixels = np.array(on_white(picture))
        with room_to_edit(picture.width * picture.height):
            codes = self.model.generate(edits, self._decoder)
            # A code holds several maps of the picture's size, so each is freed once it is rendered.
            composites = [self.model.render(codes.pop(0), pixels) for _ in edits]
        people = self._reader.people(base.head_crops, picture.size, base.person)
        results = []
        for (reading, parts), edit, composite in zip(corrected, edits, composites, strict=True):
            background = edit.donors[BACKGROUND]
            if background is not edit.base and len(people) > 1:
                resolver.warn("The other people in the picture are part of its background, so they went with it.")
            image = finished(composite, picture, edit.base, background is None or background is edit.base)
            for part in parts:
                if colour := part.pending.colour:
                    if not (mask := composite.masks[..., part.number]).any():
                        resolver.ignored(["colour"], f"nothing shows of the {resolver.concepts[part.number]}")
                    with room_to_edit(picture.width * picture.height):
                        image = recoloured(image, mask, colour)
            shown = composite.masks if masks else None
            result = self._result(image, reading, _marked(parts, base), resolver, shown, upload)
            results.append(replace(result, people=people))
        return results

    def _draw(self, request: ComposeRequest) -> Result:
        resolver = self._resolver(request.seed, request.temperature)
        if not request.preserve:
            resolver.warn(ALWAYS_PRESERVED)
        reading = None
        resolver.check_length("slots", len(request.slots), may_be_empty=request.complete)
        resolver.receive_all([*request.slots, *(request.base_slots or ())])
        if request.base is not None:
            with within("base"):
                reading = resolver.read_base(request.base, request.base_slots, request.slots)
        parts = resolver.one_each(resolver.resolve_all("slots", request.slots, may_be_empty=request.complete))
        if request.complete:
            parts = resolver.completed(parts, reading)
        if reading is not None:
            if any(getattr(innermost(slot), "canvas", False) for slot in request.slots):
                resolver.ignored(["canvas"], "the prompt is drawn into its base")
            return self._composed(reading, resolver.upload(reading), [parts], resolver, request.masks)[0]
        canvas = _canvas(parts)
        return self._composed(canvas.reading, canvas.upload, [parts], resolver, request.masks)[0]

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
            raise InputError("towers" if objects is None else "objects", "this model knows parts, and no objects")
        return self.complete(seed=seed, temperature=temperature, masks=masks)

    def _edit(self, edit: EditRequest) -> list[Result]:
        resolver = self._resolver(edit.seed, edit.temperature)
        resolver.receive_all(edit.replacements.values())
        reading = resolver.read_beside(edit.image, edit.target, edit.replacements.values())
        edits = []
        own = {part.number: part for part in resolver.parts_of(reading)}
        names = resolver.concepts
        with within("target"):
            target = None if edit.target is None else resolver.select(reading, edit.target)
            if edit.target is not None and target is not None:
                resolver.targets = resolver.picked(reading, edit.target)
                resolver.correct(reading, target, plain_selector(edit.target).strokes)
        resolver.suiting = reading
        if not edit.preserve:
            resolver.warn(ALWAYS_PRESERVED)
        for field, reference in edit.replacements.items():
            with within(field):
                new = [] if reference is None else resolver.resolve(reference)
            if reference is not None and not new and not self.model.settings.of_heads:
                resolver.warn("The other picture has no such part, so nothing took the old one's place.")
            if new and target not in (None, new[0].number):
                given = names[new[0].number]
                kept = names[target or 0]
                resolver.warn(f"The replacement is a {given} slot, so it replaced the {given}, and the {kept} stays.")
            changed = own | {new[0].number: new[0]} if new else {n: part for n, part in own.items() if n != target}
            resolver.check_length(field, len(changed))
            edits.append([changed[number] for number in sorted(changed)])
        return self._composed(reading, resolver.upload(reading), edits, resolver, masks=False)

    def counterpart(self, image: Picture, target: Selector) -> Selector:
        resolver = self._resolver()
        reading = resolver.read(image, target)
        with within("target"):
            return Selector(concept=resolver.concepts[resolver.select(reading, target)])

    def _nearest(self, slot: Reference, k: int, only: TileFilter | None) -> list[Tile]:
        appearance = self._resolver().appearance(slot)
        return [] if appearance is None else self.library.nearest(*appearance, k, only)

    def suggest(
        self,
        image: Picture,
        concept: str = FEATURED_CONCEPT,
        k: int | None = 12,
        *,
        at: Point | None = None,
        colour: str | None = None,
        partial: bool = False,
    ) -> list[Tile]:
        if k is not None:
            check_count(k)
        self.library.built_in.check_concept(concept)
        reading = self._resolver().read(image, None if at is None else Selector(at=at))
        return self.library.gallery(self.library.suiting(reading.portrait, concept, colour, partial)[:k])

    def keep(self, image: Picture, selector: Selector | str, *, at: Point | None = None) -> Tile:
        resolver = self._resolver()
        reading = resolver.read(image, at or selector)
        with within("selector"):
            if not (parts := resolver.picked(reading, selector)):
                raise InputError("concept", NO_SUCH_SLOT)
            return self.library.kept.keep(reading, parts[0].number, parts[0].adjustment.strokes)
