"""Parts share out a subject, so a prompt has one of each, and a new one takes the place of its like."""

from collections.abc import Sequence
from dataclasses import replace

from slotpaint.coordinates import Point
from slotpaint.editing.adjustments import Adjustment
from slotpaint.editing.layers.family import Arrangement, Edit
from slotpaint.editing.layers.layer import Prompt, Upload, of_kind
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.layers.parts.library_view import PartLibraryView
from slotpaint.editing.layers.parts.segmenter import PartSegmenter
from slotpaint.editing.layers.resolver import LayerResolver, id_of
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.references import FromPicture, Reference, UploadId, adjustment_of, as_selector, innermost
from slotpaint.editing.studio import NO_PARTS, ComposeRequest
from slotpaint.errors import InputError, within
from slotpaint.model.portraits import BACKGROUND, FACE


def canvas_of(parts: Sequence[PartLayer]) -> PartLayer:
    """Return the part whose picture a prompt is drawn into when it has no base."""
    return min(parts, key=lambda part: (not part.canvas, part.number != FACE))


def one_each(resolver: LayerResolver, parts: Sequence[PartLayer]) -> list[PartLayer]:
    """Keep only the last that is given of each part of each subject, and warn about the others."""
    last = {(part.parent, part.number): place for place, part in enumerate(parts)}
    for part in parts:
        if part.id != parts[last[part.parent, part.number]].id:
            whose = "person" if part.parent else "picture"
            resolver.warn(f"A {whose} has one {part.concept} slot, so only the last one given is used.")
    return [parts[place] for place in sorted(last.values())]


def replaced(
    resolver: LayerResolver, own: Sequence[PartLayer], target: str | None, new: Sequence[PartLayer]
) -> list[PartLayer]:
    """Return a subject's parts with a new one in the place of its like, or else without the target concept."""
    if not new:
        return [part for part in own if part.concept != target]
    if target not in (None, given := new[0].concept):
        resolver.warn(f"The replacement is a {given} slot, so it replaced the {given}, and the {target} stays.")
    return sorted([*(part for part in own if part.concept != given), new[0]], key=lambda part: part.number)


def _upload_ids(references: Sequence[Reference]) -> list[UploadId]:
    return [named for reference in references if (named := UploadId.of(id_of(reference)))]


class Partition(Arrangement):
    def __init__(self, segmenter: PartSegmenter, library: PartLibraryView) -> None:
        self._segmenter = segmenter
        self._library = library
        self._numbers = library.built_in.numbers

    def opened(
        self, resolver: LayerResolver, upload: Upload, recipe: Recipe | None, at: Point | None, parts: bool
    ) -> Prompt:
        if parts:
            resolver.warn(NO_PARTS)
        own = self._segmenter.parts(upload, recipe.at if recipe and at is None else at)
        shown = [
            own[self._numbers[stored.concept]].adjusted(Adjustment(strokes=stored.fitting_strokes))
            for stored in (recipe.slots if recipe else ())
            if stored.concept in self._numbers
        ]
        return Prompt(own[BACKGROUND], [part for part in own if part.is_present], shown)

    def _base(self, resolver: LayerResolver, upload: Upload, request: ComposeRequest) -> Prompt:
        """Return the subject that is drawn into. From here on, the ids of the base's slots name its parts.

        Those ids may come from a copy of the picture at another size, or from before an earlier edit.
        """
        slots = request.base_slots or ()
        # It is the first that an id of this picture names, or else a shown face's id, or else a selector.
        named: list[int | Point | None] = [
            *(id.person for id in _upload_ids([*slots, *request.slots]) if id.digest == upload.key),
            *(id.person for id in _upload_ids(slots) if self._numbers.get(id.locator) == FACE),
        ]
        donors = (slot for slot in map(innermost, slots) if isinstance(slot, FromPicture))
        named += [as_selector(donor.selector).at for donor in donors if resolver.receive(donor.image) is upload]
        own = self._segmenter.parts(upload, next(iter(named), None))
        resolver.check_length("slots", len(slots), may_be_empty=request.base_slots is None)
        corrected = []
        for place, reference in enumerate(slots):
            with within(f"slots[{place}]"):
                if (id := id_of(reference)) and (concept := resolver.concept_in(id)):
                    shown = [(id, concept, adjustment_of(reference))]
                else:
                    shown = [(layer.id, layer.concept, layer.adjustment) for layer in resolver.resolve(reference)]
            for id, concept, adjustment in shown:
                part, source = own[self._numbers[concept]], getattr(UploadId.of(id), "digest", None)
                image = upload.image if source == upload.key else None
                resolver.shown[id] = replace(part, id=id, upload=image, shown=adjustment)
                # The strokes of a part that came from another picture were made in that one.
                if source and (source == upload.key or source not in resolver.uploads):
                    corrected.append(part.adjusted(adjustment))
        return Prompt(own[BACKGROUND], (), corrected)

    def _completed(self, resolver: LayerResolver, parts: list[PartLayer], base: PartLayer | None) -> list[PartLayer]:
        """Return the given parts, then a face if they have none, then the other missing parts, to suit the face.

        Other subjects may lack any part, so the first part that is given says which are missing.
        """
        concepts, of_heads = self._library.built_in.concepts, self._library.built_in.of_heads

        def draw(number: int, suiting: PartLayer | None) -> PartLayer:
            layer = resolver.draw(concepts[number], lambda: suiting.reading.subject if suiting else None)
            return of_kind(PartLayer, [layer])[0]

        added = {part.number: part for part in parts}
        lead = added.get(FACE) or next((part for part in parts if part.number and not of_heads), None)
        if lead is None:
            lead = added[FACE] = draw(FACE, base or next(iter(parts), None))
        for number, concept in enumerate(concepts):
            if number not in added and (of_heads or number in lead.reading.parts) and self._library.has_any(concept):
                added[number] = draw(number, lead)
        return list(added.values())

    def composed(self, resolver: LayerResolver, request: ComposeRequest) -> Prompt:
        base = None
        if request.base is not None:
            with within("base"):
                base = self._base(resolver, resolver.receive(request.base), request)
        layers = resolver.resolve_all("slots", request.slots, may_be_empty=request.complete)
        parts = one_each(resolver, of_kind(PartLayer, layers))
        if request.complete:
            parts = self._completed(resolver, parts, of_kind(PartLayer, [base.canvas])[0] if base else None)
        return base._replace(layers=parts) if base else Prompt(canvas_of(parts), parts)

    def edited(self, resolver: LayerResolver, edit: Edit) -> Prompt:
        if edit.reference is not None and not edit.new and not self._library.built_in.of_heads:
            resolver.warn("The other picture has no such part, so nothing took the old one's place.")
        own = self._segmenter.layers(edit.upload, edit.at)
        target = edit.old[0].concept if edit.old else edit.target.concept if edit.target else None
        return Prompt(own[0], replaced(resolver, own, target, of_kind(PartLayer, edit.new)), edit.old)

    def shuffled(self, resolver: LayerResolver, objects: int | None, towers: int) -> Prompt:
        if objects is not None or towers != 1:
            raise InputError("towers" if objects is None else "objects", "this model knows parts, and no objects")
        parts = self._completed(resolver, [], None)
        return Prompt(canvas_of(parts), parts)
