"""The studio of a model that draws pictures from its slots' vectors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import torch
from PIL import Image

from slotpaint.coordinates import Bounds, Point, checked_frame
from slotpaint.editing.adjustments import UNADJUSTED, Adjustment
from slotpaint.editing.drawn.adjusting import Adjuster, Base
from slotpaint.editing.drawn.arranging import Arranger
from slotpaint.editing.drawn.completing import Completion
from slotpaint.editing.drawn.drawing import Renderer
from slotpaint.editing.drawn.finding import Finder, searched_copy
from slotpaint.editing.drawn.library_view import DrawnLibraryView
from slotpaint.editing.drawn.prompts import DrawnResolver
from slotpaint.editing.drawn.reading import Reading, read_all, reframed
from slotpaint.editing.placement import Geometry
from slotpaint.editing.prompts import stack, with_masks
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.references import Reference, Selector, Slot, has_place, innermost, plain_selector
from slotpaint.editing.results import Result
from slotpaint.editing.studio import NO_PARTS, NO_PEOPLE, NO_SUCH_SLOT, ComposeRequest, EditRequest, Studio
from slotpaint.editing.work import Work
from slotpaint.errors import InputError, within
from slotpaint.folders import PHOTOS, listed_name, stored_name
from slotpaint.imaging.framing import SQUARE, Frame
from slotpaint.imaging.inputs import Picture, as_picture, frame_of
from slotpaint.imaging.masks import mask_images
from slotpaint.imaging.photographs import is_photograph
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.rebuilt import load_library
from slotpaint.model.checkpoint import load_model
from slotpaint.model.decoding.batch import decode
from slotpaint.model.interface import Completable, Decoder, Prompt

READ_AT_ONCE = 16
# In a picture of fewer pixels across than this, the noise of a JPEG can make a drawing pass for a photograph.
LEAST_PHOTOGRAPH = 320
ONE_SPOT = "Two objects stand on one spot, so one hides the other. Move one of them, or remove it."


def best_fitting(studios: Iterable["DrawnStudio"], picture: Image.Image) -> str | None:
    """Return the model that explains a picture best, if any does. A photograph is not searched for a drawing."""
    small, search = searched_copy(picture), max(picture.size) < LEAST_PHOTOGRAPH or not is_photograph(picture)
    misfits = {each.name: each.finder.recognised(small, search) for each in studios if each.model.quick_misfit}
    fitting = {name: misfit for name, misfit in misfits.items() if misfit is not None}
    return min(fitting, key=fitting.__getitem__, default=None)


class DrawnStudio(Studio):
    library: DrawnLibraryView

    def __init__(
        self,
        name: str,
        folder: Path,
        work: Work,
        device: torch.device,
        decoder: Decoder = decode,
        others: Callable[[], Iterable["DrawnStudio"]] = tuple,
    ) -> None:
        """`others` returns the models that may be suggested for a picture which this one does not know."""
        super().__init__(name, folder, decoder)
        self.model = load_model(folder, self.checkpoint, device)
        self._folder = folder
        self._data_dir = work.data_dir
        self._others = others
        self._renderer = Renderer(self.model, decoder)
        library = load_library(folder, work.data_dir, self.model, self.checkpoint.fingerprint)
        self.library = DrawnLibraryView(stored_name(folder), self.model, library, work)
        self.arranger = Arranger(library, self.checkpoint.settings)
        self._adjuster = partial(Adjuster, self._renderer, self.arranger)
        self.finder = Finder(self.model, library, self.checkpoint.misfit_limit)

    def geometry(self) -> Geometry:
        return self.arranger.geometry()

    def _resolver(self, seed: int = 0, temperature: float = 0.0) -> DrawnResolver:
        return DrawnResolver(self.model, self.checkpoint, self.library, seed, temperature, self.finder, self._suggested)

    def _suggested(self, picture: Image.Image, try_others: bool) -> str | None:
        """Return the drawn model that explains a picture best, or else for a photograph the model of those."""
        if try_others and (name := best_fitting((each for each in self._others() if each.name != self.name), picture)):
            return name
        return listed_name(self._data_dir, PHOTOS) if is_photograph(picture) else None

    def _result(self, image: Image.Image, slots: list[Slot], resolver: DrawnResolver, base: Reading | None) -> Result:
        """Make a result, with the slots' centres as fractions of the picture that was read, if one was."""
        frame, centres = base.frame if base else SQUARE, map(self.model.centre_of, stack(slots))
        slots = [replace(slot, centre=at and frame.outside(*at)) for slot, at in zip(slots, centres, strict=True)]
        return replace(
            resolver.result(self.name, image, slots, base.picture if base else None),
            suggested_model=resolver.suggested_model,
            frame=frame.box if base else None,
            unfamiliar=base is not None and base.misfit > self.checkpoint.misfit_limit,
        )

    @torch.inference_mode()
    def decompose(self, image: Picture, *, at: Point | None = None, parts: bool = False) -> Result:
        resolver = self._resolver()
        resolver.warn(*[NO_PEOPLE] * (at is not None), *[NO_PARTS] * parts)
        opened = self._opened(reading := resolver.read(image), resolver)
        # A subject that is not in a usual frame is drawn where it is, or the masks would not fit the drawing.
        into = None if reading.frame in Frame.candidates(*reading.picture.size) else reading
        [drawn] = self._renderer.draw_whole([Prompt(stack(opened.slots))], into)
        return replace(opened, image=drawn)

    @torch.inference_mode()
    def open(
        self, image: Picture, recipe: Recipe | None = None, *, at: Point | None = None, parts: bool = False
    ) -> Result:
        resolver = self._resolver(recipe.seed, recipe.temperature) if recipe else self._resolver()
        resolver.warn(*[NO_PEOPLE] * (at is not None), *[NO_PARTS] * parts)
        if recipe is None or not recipe.fits(frame_of(image)):
            return self._opened(resolver.read(image), resolver)
        picture = as_picture(image)
        if recipe.frame:
            with within("recipe"):
                reading = self.finder.read(picture, checked_frame(recipe.frame))
        else:
            reading = self.finder.finished(read_all(self.model, [picture])[0])
        return self._opened(resolver.checked(reading, try_others=False), resolver, recipe)

    @torch.inference_mode()
    def _open_all(self, pictures: Iterator[tuple[Image.Image, Bounds | None]]) -> Iterator[Result]:
        while batch := list(islice(pictures, READ_AT_ONCE)):
            usual = read_all(self.model, [picture for picture, _ in batch])
            for plain, (picture, frame) in zip(usual, batch, strict=True):
                reading = self.finder.improved(plain) if frame is None else self.finder.read(picture, frame)
                resolver = self._resolver()
                yield self._opened(resolver.checked(reading, try_others=False), resolver)

    def _opened(self, reading: Reading, resolver: DrawnResolver, recipe: Recipe | None = None) -> Result:
        if recipe and recipe.fingerprint == self.checkpoint.fingerprint:
            resolver.frame = reading.frame
            stored = [
                Slot(slot.vector, id=slot.id).with_adjustment(slot.adjustment or UNADJUSTED) for slot in recipe.slots
            ]
            slots = resolver.resolve_all("recipe", stored)
            slots = self._adjuster(resolver, Base(reading, slots)).located(slots, reading.picture)
        else:
            masks = mask_images(reading.masks, reading.frame, self.checkpoint.settings.output_size, reading.window)
            slots = with_masks(resolver.slots_of(reading), masks)
        return self._result(reading.picture, slots, resolver, reading)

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
            added = resolver.resolve_all("slots", self._completion.missing(given, resolver.seed), may_be_empty=True)
            added += resolver.resolve_all("slots", self.arranger.supports(resolved, added), may_be_empty=True)
            resolved += self.arranger.settled(resolved, added, resolver.moved)
        if self.arranger.is_crowded(resolved):
            resolver.warn(ONE_SPOT)
        base = None
        if request.base is not None:
            named = request.base_slots
            shown = resolver.slots_of(reading) if named is None else resolver.resolve_all("base.slots", named)
            base = Base(reading, shown, request.preserve)
        [(image, slots)] = self._adjuster(resolver, base).draw([resolved], request.masks)
        return self._result(image, slots, resolver, base.reading if base else None)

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

    def _added(self, own: list[Slot], reference: Reference, resolver: DrawnResolver) -> list[Slot]:
        """Resolve a slot to add. An object that was given no place gives way if its own spot is taken."""
        new = resolver.resolve(reference)
        if has_place(reference) or not any(self.arranger.is_crowded([old, *new]) for old in own):
            return new
        settled = self.arranger.settled(own, new, resolver.moved)
        return settled if len(settled) == len(new) else new

    @torch.inference_mode()
    def _edit(self, edit: EditRequest) -> list[Result]:
        resolver = self._resolver(edit.seed, edit.temperature)
        reading = resolver.read(edit.image)
        own = resolver.slots_of(reading)
        resolver.frame = reading.frame
        with within("target"):
            chosen = [] if edit.target is None else resolver.select(reading, edit.target)
            strokes = () if edit.target is None else plain_selector(edit.target).strokes
        own = [replace(slot, strokes=strokes) if index in chosen else slot for index, slot in enumerate(own)]
        if strokes and not chosen:
            resolver.ignored(["strokes"], "the picture has no such slot")
        elif strokes and not edit.preserve and all(new is None or innermost(new) for new in edit.replacements.values()):
            resolver.ignored(["strokes"], "without `preserve`, none of the picture's own pixels are used")
        kept = [slot for index, slot in enumerate(own) if index not in chosen]
        place = min(chosen, default=len(own))
        edits = []
        for field, reference in edit.replacements.items():
            with within(field):
                if reference is None:
                    new = []
                elif edit.target is None:
                    new = self._added(own, reference, resolver)
                else:
                    new = resolver.replacing([own[index] for index in chosen], reference)
            edits.append(kept[:place] + new + kept[place:])
            resolver.check_length(field, len(edits[-1]))
            if self.arranger.is_crowded(edits[-1]) and not self.arranger.is_crowded(own):
                resolver.warn(ONE_SPOT)
        drawn = self._adjuster(resolver, Base(reading, own, edit.preserve)).draw(edits, masks=False)
        return [self._result(picture, slots, resolver, reading) for picture, slots in drawn]

    @torch.inference_mode()
    def _nearest(self, slot: Reference, k: int, only: TileFilter | None) -> list[Tile]:
        resolved = self._resolver().resolve(slot)
        return self.library.nearest(stack(resolved).mean(0), k, only) if resolved else []

    @torch.inference_mode()
    def keep(
        self, image: Picture, selector: Selector | str, *, at: Point | None = None, colour: str | None = None
    ) -> Tile:
        resolver = self._resolver()
        reading = resolver.read(image)
        with within("selector"):
            chosen = resolver.select(reading, selector)
            if not chosen:
                raise InputError("concept", NO_SUCH_SLOT)
            correction = reframed(Adjustment(strokes=plain_selector(selector).strokes), reading.frame, SQUARE)
            largest = max(chosen, key=lambda index: float(reading.masks[index].sum()))
            return self.library.kept.keep(reading, largest, correction.strokes, colour)
