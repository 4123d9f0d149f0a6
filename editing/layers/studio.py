"""The studio of every model whose slots are layers."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from slotpaint.coordinates import Point
from slotpaint.editing.adjustments import Adjustment
from slotpaint.editing.layers.family import Edit, Family
from slotpaint.editing.layers.layer import Layer, Prompt, Upload, of_kind
from slotpaint.editing.layers.library_view import LayerLibraryView
from slotpaint.editing.layers.objects.arrangement import NO_OBJECT
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.layers.resolver import LayerResolver
from slotpaint.editing.library_view import tile_filter
from slotpaint.editing.placement import Geometry
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.references import FromPicture, Placed, Reference, Selector, as_selector, innermost
from slotpaint.editing.results import Result, with_shown_slots
from slotpaint.editing.studio import NO_SUCH_SLOT, ComposeRequest, EditRequest, Studio, check_count
from slotpaint.errors import InputError, within
from slotpaint.imaging.inputs import Picture
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.layers.file import SUBJECT
from slotpaint.memory import room_to_edit
from slotpaint.model.interface import Decoder
from slotpaint.model.settings import FEATURED_CONCEPT
from slotpaint.tasks import Setup

ALWAYS_PRESERVED = "this model's slots keep their pixels, so it never redraws a whole picture"


class LayerStudio(Studio):
    library: LayerLibraryView

    def __init__(self, name: str, folder: Path, decoder: Decoder, family: Family) -> None:
        super().__init__(name, folder, decoder)
        self.family = family
        self.model = family.model
        self.library = family.library
        self._segmenter = family.segmenter

    def setup(self) -> Setup:
        return self.family.downloads.setup()

    def geometry(self) -> Geometry:
        return self.library.geometry()

    def _resolver(self, seed: int = 0, temperature: float = 0.0, preserve: bool = True) -> LayerResolver:
        resolver = LayerResolver(self.name, self.checkpoint, self.library, self._segmenter, seed, temperature)
        if not preserve:
            resolver.ignored(["preserve"], ALWAYS_PRESERVED)
        return resolver

    def _drawn(self, resolver: LayerResolver, prompts: Sequence[Prompt], masks: bool) -> list[Result]:
        if resolver.preview and (previews := self.family.compositor.previews(resolver, prompts, resolver.preview)):
            return previews
        with room_to_edit(math.prod(prompts[0].canvas.full_picture().size)):
            return self.family.compositor.drawn(resolver, prompts, masks)

    def decompose(self, image: Picture, *, at: Point | None = None, parts: bool = False) -> Result:
        return self.open(image, at=at, parts=parts)

    def open(
        self, image: Picture, recipe: Recipe | None = None, *, at: Point | None = None, parts: bool = False
    ) -> Result:
        resolver = self._resolver(recipe.seed, recipe.temperature) if recipe else self._resolver()
        prompt = self.family.arrangement.opened(resolver, resolver.receive(image), recipe, at, parts)
        return self.family.compositor.outlined(resolver, prompt)

    def locate(self, slot: Reference) -> Result:
        resolver = self._resolver()
        resolver.receive_all([slot])
        with within("slot"):
            if not (layers := resolver.resolve(slot)):
                raise InputError("concept", NO_SUCH_SLOT)
        resolver.ignored(layers[0].adjustment.look.given, "the slot is shown as its own picture has it")
        return resolver.located([layers[0].unplaced()])

    def _targeted(
        self, resolver: LayerResolver, image: Picture, target: Selector, field: str, at: Point | None = None
    ) -> list[Layer]:
        """Return the layers that a selector picks, or raise an error if there are none."""
        upload = resolver.receive(image)
        own = self._segmenter.layers(upload, at or target.at)
        with within(field):
            if target.concept == SUBJECT and not self.library.built_in.has_concept(SUBJECT):
                layers = [each.adjusted(Adjustment(strokes=target.strokes)) for each in own if not each.is_background]
            else:
                layers = resolver.select(upload, target, at)
            if not layers:
                raise InputError("concept", NO_OBJECT if target.concept == SUBJECT else NO_SUCH_SLOT)
        if len(layers) > 1 or layers[0].is_background:
            resolver.warn(*self._segmenter.omissions(upload))
        return layers

    def select(self, image: Picture, target: Selector | str) -> Result:
        resolver = self._resolver()
        return resolver.located(self._targeted(resolver, image, as_selector(target), "target"))

    def cutout(self, image: Picture, target: Selector | str = SUBJECT) -> Result:
        resolver = self._resolver()
        layers = self._targeted(resolver, image, as_selector(target), "target")
        with room_to_edit(math.prod(layers[0].full_picture().size)):
            return self.family.compositor.cut_out(resolver, layers)

    def keep(
        self, image: Picture, selector: Selector | str, *, at: Point | None = None, colour: str | None = None
    ) -> Tile:
        layers = self._targeted(self._resolver(), image, as_selector(selector), "selector", at)
        largest = max(layers, key=lambda layer: int(layer.mask().sum()))
        return self.library.holding(largest.concept).kept.keep(largest, colour)

    def shuffle(
        self,
        *,
        objects: int | None = None,
        towers: int = 1,
        seed: int = 0,
        temperature: float = 0.0,
        masks: bool = False,
    ) -> Result:
        resolver = self._resolver(seed, temperature)
        [result] = self._drawn(resolver, [self.family.arrangement.shuffled(resolver, objects, towers)], masks)
        return with_shown_slots(result, self.compose)

    def _draw(self, request: ComposeRequest) -> Result:
        resolver = self._resolver(request.seed, request.temperature, request.preserve)
        resolver.check_length("slots", len(request.slots), may_be_empty=request.complete)
        resolver.receive_all([*request.slots, *(request.base_slots or ())])
        if request.base is not None and any(getattr(innermost(slot), "canvas", False) for slot in request.slots):
            resolver.ignored(["canvas"], "the prompt is drawn into its base")
        return self._drawn(resolver, [self.family.arrangement.composed(resolver, request)], request.masks)[0]

    def _read_beside(
        self, resolver: LayerResolver, upload: Upload, at: Point | None, references: Iterable[Reference | None]
    ) -> None:
        """Read a picture, while a second core reads the first donor."""

        def read_ahead(donor: FromPicture) -> None:
            other, selector = resolver.receive(donor.image), as_selector(donor.selector)
            if other is not upload or selector.at:
                self._segmenter.read_ahead(other, selector)

        donor = next((each for each in map(innermost, references) if isinstance(each, FromPicture)), None)
        with ThreadPoolExecutor(1) as worker:
            if donor:
                # Its reading is cached, and any error is raised again, under its field's name, when it is resolved.
                worker.submit(read_ahead, donor)
            self._segmenter.layers(upload, at)

    def _edit(self, edit: EditRequest) -> list[Result]:
        resolver = self._resolver(edit.seed, edit.temperature, edit.preserve)
        resolver.preview = edit.preview
        upload = resolver.edited = resolver.receive(edit.image)
        resolver.receive_all(edit.replacements.values())
        target = None if edit.target is None else as_selector(edit.target)
        at = target.at if target else None
        self._read_beside(resolver, upload, at, edit.replacements.values())
        resolver.suiting = partial(self._segmenter.subject, upload, at)
        with within("target"):
            old = resolver.select(upload, target) if target else []
        resolver.targets = old if target else None
        prompts = []
        for field, reference in edit.replacements.items():
            with within(field):
                new = [] if reference is None else resolver.resolve(reference)
                if not old and isinstance(reference, Placed) and reference.place and innermost(reference) is None:
                    raise InputError("place", "the picture has no such object to place; give a target that it has")
            prompts.append(self.family.arrangement.edited(resolver, Edit(upload, target, old, reference, new)))
            resolver.check_length(field, len(prompts[-1].layers))
        if len(old) > 1:
            resolver.warn(*self._segmenter.omissions(upload))
        return self._drawn(resolver, prompts, masks=False)

    def counterpart(self, image: Picture, target: Selector) -> Selector:
        upload = self._resolver().receive(image)
        self._segmenter.layers(upload, target.at)
        with within("target"):
            parts = of_kind(PartLayer, self._segmenter.select(upload, target))
        return Selector(concept=parts[0].concept) if parts else super().counterpart(image, target)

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
        tag: str | None = None,
        partial: bool = False,
    ) -> list[Tile]:
        if k is not None:
            check_count(k)
        self.library.built_in.check_concept(concept)
        upload = self._resolver().receive(image)
        library, only = self.library.holding(concept), tile_filter(colour, tag)
        return library.gallery(library.suiting(lambda: self._segmenter.subject(upload, at), concept, only, partial)[:k])
