"""The studio of a model that cuts objects out of any picture."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from slotpaint.editing.adjustments import UNADJUSTED, Adjustment
from slotpaint.editing.cutouts.drawing import Drawing, emptied
from slotpaint.editing.cutouts.items import Item, centre_of
from slotpaint.editing.cutouts.library_view import CutoutLibraryView
from slotpaint.editing.cutouts.prompts import CutoutResolver
from slotpaint.editing.cutouts.reading import SceneReader
from slotpaint.editing.cutouts.replacing import edited, goes_behind, replacing
from slotpaint.editing.cutouts.restoring import as_stored
from slotpaint.editing.frozen import Downloads
from slotpaint.editing.placement import Geometry
from slotpaint.editing.prompts import with_masks
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.references import (
    FromConcept,
    Reference,
    Selector,
    Slot,
    UploadId,
    innermost,
)
from slotpaint.editing.results import Result, with_shown_slots
from slotpaint.editing.studio import (
    ALWAYS_PRESERVED,
    NO_PEOPLE,
    NO_SUCH_SLOT,
    ComposeRequest,
    EditRequest,
    Studio,
)
from slotpaint.editing.work import Work
from slotpaint.errors import InputError, within
from slotpaint.folders import stored_name
from slotpaint.imaging.framing import Point
from slotpaint.imaging.inputs import Picture
from slotpaint.imaging.masks import only_where
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.cutouts.concepts import load_cutout_library
from slotpaint.library.cutouts.file import BACKGROUND_CONCEPT, OBJECT_CONCEPT, SUBJECT, WHOLE_PICTURE, Entry
from slotpaint.library.rebuilt import rebuilt_folder
from slotpaint.memory import room_to_edit
from slotpaint.model.checkpoint import load_as
from slotpaint.model.cutouts import Cutout, CutsOut, union
from slotpaint.model.filters import resize
from slotpaint.model.interface import Decoder
from slotpaint.model.portraits import Pixels
from slotpaint.tasks import Setup

NO_OBJECT = "No object stands out in this picture. Point at one, or draw a box around it, to select it."


def _stacked(entries: Sequence[Entry]) -> bool:
    """Return whether objects, given from the top down, each stand on the next."""
    return all(
        below[0] < (above[0] + above[2]) / 2 < below[2] and above[3] > below[1] - 0.01
        for above, below in pairwise(entry.bounds for entry in entries)
    )


def _frame_of(items: Sequence[Item]) -> Item:
    """Return the slot whose picture a prompt is drawn into when it has no base. A colour has no picture of its own."""
    return min(items, key=lambda item: (not item.canvas, item.is_fill, item.cutout is not None))


def _whole_mask(item: Item) -> Pixels:
    return item.cutout.whole_mask() if item.cutout else 255 - union(item.picture, item.objects())


class CutoutStudio(Studio):
    library: CutoutLibraryView

    def __init__(
        self, name: str, folder: Path, work: Work, device: torch.device, decoder: Decoder, patience: float | None
    ) -> None:
        """`patience` is how many seconds a call waits for a download. With None, it waits until the download ends."""
        super().__init__(name, folder, decoder)
        self.model = load_as(CutsOut, folder, self.checkpoint, device)
        rebuilt = rebuilt_folder(work.data_dir, stored_name(folder))
        library = load_cutout_library(folder, rebuilt)
        self.library = CutoutLibraryView(stored_name(folder), self.model, self.checkpoint.fingerprint, library, work)
        self._reader = SceneReader(self.model, device, patience)
        self._downloads = Downloads(self._reader.frozen)

    def setup(self) -> Setup:
        return self._downloads.setup()

    def geometry(self) -> Geometry:
        return Geometry(self.library.built_in.grid, [BACKGROUND_CONCEPT])

    def _resolver(self, seed: int = 0, temperature: float = 0.0) -> CutoutResolver:
        resolver = CutoutResolver(self.checkpoint, self.library, self._reader, seed, temperature)
        if temperature:
            resolver.ignored(["temperature"], "this model places pixels, and samples nothing")
        return resolver

    def _slots(self, drawing: Drawing, layers: Sequence[Cutout | None] | None) -> list[Slot]:
        """Describe a prompt so that it can be sent again. With its `layers`, the slots have masks."""
        slots = []
        framed = drawing.keeps_background
        for item in drawing.items:
            bounds = item.bounds(drawing.frame.picture) if item.cutout else None
            is_frame = not framed and item.picture is drawing.frame.picture
            framed |= is_frame
            slot = Slot(item.vector.tolist(), item.concept, item.id, self.checkpoint.fingerprint, image=item.upload)
            in_place = item.picture is drawing.frame.picture and not item.is_placed
            placement: dict[str, Any] = {"place": item.place, "bounds": bounds, "in_place": in_place}
            placement |= {"category": item.category, "carries": item.carries, "shadow": item.shadow, "seed": item.seed}
            slot = replace(slot, centre=bounds and centre_of(bounds), canvas=is_frame, **placement)
            slots.append(slot.with_adjustment(item.adjustment))
        return slots if layers is None else with_masks(slots, drawing.masks(layers))

    def _drawn(self, drawings: Sequence[Drawing], resolver: CutoutResolver, masks: bool) -> list[Result]:
        results = []
        with room_to_edit(math.prod(drawings[0].size)):
            for drawing in drawings:
                drawing.reseed(resolver.seed)
                image, layers = drawing.render(self.model)
                slots = self._slots(drawing, layers if masks else None)
                results.append(resolver.result(self.name, image, slots, drawing.frame.upload))
        return results

    def decompose(self, image: Picture, *, at: Point | None = None) -> Result:
        return self.open(image, at=at)

    def open(self, image: Picture, recipe: Recipe | None = None, *, at: Point | None = None) -> Result:
        resolver = self._resolver(recipe.seed if recipe else 0)
        background, *objects = items = as_stored(resolver.slots_of(key := resolver.receive(image)), recipe)
        if at is not None:
            resolver.warn(NO_PEOPLE)
        resolver.warn_if_crowded(key)
        if not objects:
            resolver.warn(NO_OBJECT)
        assert background.upload is not None
        slots = self._slots(Drawing(items, background), [item.cutout for item in objects])
        return resolver.result(self.name, background.upload.copy(), slots, background.upload)

    def locate(self, slot: Reference) -> Result:
        resolver = self._resolver()
        resolver.receive_all([slot])
        with within("slot"):
            if not (items := resolver.resolve(slot)):
                raise InputError("concept", NO_SUCH_SLOT)
        resolver.ignored(items[0].adjustment.look.given, "the slot is shown as its own picture has it")
        item = replace(items[0], place=None, fit=None, **Adjustment(strokes=items[0].strokes).as_fields())
        return self._outlined(resolver, [item])

    def _outlined(self, resolver: CutoutResolver, items: list[Item]) -> Result:
        """Return the picture that these slots are of, with their masks in it."""
        masks = [Image.fromarray(_whole_mask(item)) for item in items]
        slots = with_masks(self._slots(Drawing(items, items[0]), None), masks)
        return resolver.result(self.name, Image.fromarray(items[0].picture), slots)

    def _targeted(self, resolver: CutoutResolver, image: Picture, target: Selector | str) -> list[Item]:
        key = resolver.receive(image)
        with within("target"):
            if not (items := resolver.select(key, target)):
                is_subject = getattr(target, "concept", target) == SUBJECT
                raise InputError("concept", NO_OBJECT if is_subject else NO_SUCH_SLOT)
        if len(items) > 1 or not items[0].cutout:
            resolver.warn_if_crowded(key)
        return items

    def select(self, image: Picture, target: Selector | str) -> Result:
        resolver = self._resolver()
        return self._outlined(resolver, self._targeted(resolver, image, target))

    def cutout(self, image: Picture, target: Selector | str = SUBJECT) -> Result:
        resolver = self._resolver()
        items = self._targeted(resolver, image, target)
        first = items[0]
        if first.cutout:
            return self._drawn([Drawing(items, first)], resolver, masks=False)[0]
        assert first.upload is not None
        picture = only_where(first.upload, resize(_whole_mask(first), first.upload.size[::-1]))
        return resolver.result(self.name, picture, self._slots(Drawing(items, first), None), first.upload)

    def _arranged(self, resolver: CutoutResolver, background: Item, count: int | None = None) -> list[Item]:
        """Return random objects that stand where a library picture's do: the background's own, if it can be."""
        layouts = defaultdict[str, list[Entry]](list)
        for entry in self.library.built_in.entries_of(OBJECT_CONCEPT):
            layouts[entry.key].append(entry)
        if not layouts and not count:
            return []
        if not (roomy := [layout for layout in layouts.values() if len(layout) >= (count or 0)]):
            raise InputError(
                "objects", f"the library's pictures have at most {max(map(len, layouts.values()), default=0)}"
            )
        own = layouts.get(background.id.partition("-")[0])
        layout = own if own in roomy else resolver.rng.choice(roomy)
        layout = layout[len(layout) - count :] if count is not None else layout
        ordered = reversed(layout) if _stacked(layout) else layout
        items = ((self.library.item(resolver.draw(OBJECT_CONCEPT).id), entry) for entry in ordered)
        return [replace(item, fit=entry.bounds) for item, entry in items]

    def shuffle(
        self,
        *,
        objects: int | None = None,
        towers: int = 1,
        seed: int = 0,
        temperature: float = 0.0,
        masks: bool = False,
    ) -> Result:
        if towers != 1:
            raise InputError("towers", "must be 1, as objects stand where those of a library picture do")
        if objects is not None and objects < 0:
            raise InputError("objects", "must be at least 0")
        resolver = self._resolver(seed, temperature)
        entries = self.library.built_in.entries
        counts = Counter(entry.key for entry in entries)
        roomy = [entry for entry in entries if not entry.number and counts[entry.key] > (objects or 0)]
        background = self.library.item((resolver.rng.choice(roomy) if roomy else resolver.draw(BACKGROUND_CONCEPT)).id)
        items = [background, *self._arranged(resolver, background, objects)]
        return with_shown_slots(self._drawn([Drawing(items, background)], resolver, masks)[0], self.compose)

    def _draw(self, request: ComposeRequest) -> Result:
        resolver = self._resolver(request.seed, request.temperature)
        if not request.preserve:
            resolver.warn(ALWAYS_PRESERVED)
        resolver.check_length("slots", len(request.slots), may_be_empty=request.complete)
        resolver.receive_all(request.base_slots or (), request.base)
        resolver.receive_all(request.slots)
        frame = None
        shown: list[Item] = []
        if any(map(goes_behind, request.slots)):
            resolver.ignored(["behind"], "a prompt is drawn in its own order, from back to front")
        if request.base is not None:
            with within("base"):
                frame = resolver.background(resolver.receive(request.base))
                if request.base_slots is not None:
                    shown = resolver.resolve_all("slots", request.base_slots)
                    outlined = [cutout for item in shown if (cutout := item.outlined or item.cutout)]
                    frame = replace(frame, objects=lambda: outlined)
        items = resolver.resolve_all("slots", request.slots, may_be_empty=request.complete)
        corrected = {item.id: Adjustment(strokes=item.strokes) for item in shown}
        items = [item if item.strokes else item.adjusted(corrected.get(item.id, UNADJUSTED)) for item in items]
        if frame and any(item.canvas for item in items):
            resolver.ignored(["canvas"], "the prompt is drawn into its base")
        backgrounds = [item for item in items if item.cutout is None]
        if len(backgrounds) > 1:
            resolver.warn("A picture has one background, so only the last one given is used.")
            items = [item for item in items if item not in backgrounds[:-1]]
        if request.complete and not backgrounds:
            backgrounds = resolver.resolve(FromConcept(BACKGROUND_CONCEPT))
            items += backgrounds
        if request.complete and len(items) == 1:
            items += self._arranged(resolver, backgrounds[-1])
        if frame is None:
            frame = _frame_of(items)
        items = [
            replace(item, objects=frame.objects) if item.id == frame.id and not item.cutout else item for item in items
        ]
        return self._drawn([Drawing(items, frame, shown)], resolver, request.masks)[0]

    def _edit(self, edit: EditRequest) -> list[Result]:
        resolver = self._resolver(edit.seed, edit.temperature)
        key = resolver.receive(edit.image)
        resolver.receive_all(edit.replacements.values())
        with within("target"):
            targets = [] if edit.target is None else resolver.select(key, edit.target)
        resolver.targets = None if edit.target is None else targets
        if not edit.preserve:
            resolver.warn(ALWAYS_PRESERVED)
        own = resolver.slots_of(key, targets)
        drawings = []
        for field, reference in edit.replacements.items():
            with within(field):
                new = replacing(resolver, targets, reference)
            if not (items := edited(resolver, key, own, targets, reference, new)):
                raise InputError("target", "it is the background, and the picture has no object that would be left")
            resolver.check_length(field, len(items))
            drawings.append(Drawing(items, own[0], targets))
        if len(targets) > 1:
            resolver.warn_if_crowded(key)
        return self._drawn(drawings, resolver, masks=False)

    def _nearest(self, slot: Reference, k: int, only: TileFilter | None) -> list[Tile]:
        resolver = self._resolver()
        # An upload's vector is enough, so its picture need not come with it.
        slot = innermost(slot) or slot
        if isinstance(slot, Slot) and len(slot.vector) and (named := UploadId.of(slot.id)):
            is_object = not named.concept.startswith((BACKGROUND_CONCEPT, WHOLE_PICTURE))
            return self.library.nearest(resolver.checked_vector(slot).numpy(), is_object, k, only)
        resolver.receive_all([slot])
        items = resolver.resolve(slot)
        return self.library.nearest(items[0].vector, bool(items[0].cutout), k, only) if items else []

    def keep(self, image: Picture, selector: Selector | str, *, at: Point | None = None) -> Tile:
        resolver = self._resolver()
        key = resolver.receive(image)
        with within("selector"):
            if not (items := resolver.select(key, selector)):
                raise InputError("concept", NO_SUCH_SLOT)
        item = max(items, key=lambda item: int(item.cutout.mask.sum()) if item.cutout else 0)
        picture = item.picture if item.cutout else emptied(self.model, item.picture, item.objects())
        item = replace(item, cutout=item.cutout and item.finely())
        return self.library.kept.keep(item, picture, self.checkpoint.fingerprint)
