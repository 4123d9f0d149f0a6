"""Objects overlap, so a prompt has one background and any number of them, in an order. Parts go on its people."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from slotpaint.coordinates import Point
from slotpaint.editing.adjustments import Adjustment
from slotpaint.editing.layers.family import Arrangement, Edit
from slotpaint.editing.layers.layer import Layer, Prompt, Upload, of_kind
from slotpaint.editing.layers.objects.clicks import without_carried
from slotpaint.editing.layers.objects.layer import ObjectLayer
from slotpaint.editing.layers.objects.library_view import ObjectLibraryView
from slotpaint.editing.layers.objects.people import NO_HEAD, People
from slotpaint.editing.layers.objects.restoring import with_stored_strokes
from slotpaint.editing.layers.objects.segmenter import SWALLOWED, ObjectSegmenter
from slotpaint.editing.layers.parts.arrangement import one_each, replaced
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.layers.resolver import LayerResolver, id_of
from slotpaint.editing.outlines import read_outlines
from slotpaint.editing.recipes import Recipe
from slotpaint.editing.references import Adjusted, FromPicture, Placed, Reference, UploadId, as_selector, innermost
from slotpaint.editing.studio import NO_PEOPLE, ComposeRequest
from slotpaint.errors import InputError, within
from slotpaint.library.layers.file import BACKGROUND_CONCEPT, OBJECT_CONCEPT, SUBJECT, Entry
from slotpaint.library.layers.objects import id_in_library

NO_OBJECT = "No object stands out in this picture. Point at one, or draw a box around it, to select it."
# One object stands on another if there is less than this share of the picture between them.
STACKING_GAP = 0.01


def _goes_behind(reference: Reference | None) -> bool:
    while isinstance(reference, Adjusted):
        reference = reference.reference
    return isinstance(reference, Placed) and reference.behind


def _stacked(entries: Sequence[Entry]) -> bool:
    """Return whether objects, given from the top down, each stand on the next."""
    return all(
        below[0] < (above[0] + above[2]) / 2 < below[2] and above[3] > below[1] - STACKING_GAP
        for above, below in pairwise(entry.bounds for entry in entries)
    )


def _listed(layers: Sequence[Layer]) -> str:
    counts = Counter(layer.category or f"unnamed {OBJECT_CONCEPT}" for layer in layers)
    return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in counts.most_common())


def _opened(own: Sequence[ObjectLayer], parts: dict[ObjectLayer, list[PartLayer]]) -> list[Layer]:
    """Return a picture's layers with some of its people opened, and then the parts of those."""
    listed = (replace(part, parent=person.id) for person in parts for part in parts[person])
    return [*(replace(layer, is_open=layer in parts) for layer in own), *listed]


class Stacking(Arrangement):
    def __init__(self, segmenter: ObjectSegmenter, library: ObjectLibraryView, people: People, most: int) -> None:
        """`most` is the length of the longest prompt."""
        self._segmenter = segmenter
        self._library = library
        self._people = people
        self._most = most

    def _present(self, person: ObjectLayer) -> list[PartLayer]:
        return [part for part in self._segmenter.children(person) if part.is_present]

    def opened(
        self, resolver: LayerResolver, upload: Upload, recipe: Recipe | None, at: Point | None, parts: bool
    ) -> Prompt:
        own = with_stored_strokes(self._segmenter.layers(upload), recipe)
        try:
            read_outlines(upload.load())
        except InputError as error:
            resolver.warn(f"The picture's layers could not be restored ({error.cause}), so they were read afresh.")
        resolver.warn(*[NO_PEOPLE] * (at is not None and not parts), *self._segmenter.omissions(upload))
        if len(own) == 1:
            resolver.warn(NO_OBJECT)
        people = [] if not parts else [self._people.nearest(own, at)] if at else self._people.among(own)
        children: dict[ObjectLayer, list[PartLayer]] = {}
        for person in people:
            if len(own) + sum(map(len, children.values())) + len(present := self._present(person)) > self._most:
                resolver.warn(f"A prompt has at most {self._most} slots, so only the largest people are opened.")
                break
            children |= {person: present} if present else {}
        return Prompt(own[0], _opened(own, children))

    def _arranged(self, resolver: LayerResolver, background: Layer, count: int | None = None) -> list[ObjectLayer]:
        """Return random objects that stand where a library picture's do: the background's own, if it can be."""
        layouts = defaultdict[str, list[Entry]](list)
        for entry in self._library.built_in.entries_of(OBJECT_CONCEPT):
            layouts[entry.key].append(entry)
        if not layouts and not count:
            return []
        if not (roomy := [layout for layout in layouts.values() if len(layout) >= (count or 0)]):
            most = max(map(len, layouts.values()), default=0)
            raise InputError("objects", f"the library's pictures have at most {most}")
        own = layouts.get(background.id.partition("-")[0])
        layout = own if own in roomy else resolver.rng.choice(roomy)
        layout = layout[len(layout) - count :] if count is not None else layout
        layout = layout[::-1] if _stacked(layout) else layout
        drawn = of_kind(ObjectLayer, (resolver.draw(OBJECT_CONCEPT) for _ in layout))
        return [replace(layer, fit=entry.bounds) for layer, entry in zip(drawn, layout, strict=True)]

    def shuffled(self, resolver: LayerResolver, objects: int | None, towers: int) -> Prompt:
        if towers != 1:
            raise InputError("towers", "must be 1, as objects stand where those of a library picture do")
        if objects is not None and objects < 0:
            raise InputError("objects", "must be at least 0")
        entries = self._library.built_in.entries
        counts = Counter(entry.key for entry in entries)
        roomy = [entry for entry in entries if not entry.number and counts[entry.key] > (objects or 0)]
        background = (
            resolver.by_id(id_in_library(resolver.rng.choice(roomy))) if roomy else resolver.draw(BACKGROUND_CONCEPT)
        )
        return Prompt(background, [background, *self._arranged(resolver, background, objects)])

    def _on_people(self, resolver: LayerResolver, layers: list[Layer], canvas: ObjectLayer) -> list[Layer]:
        """Give each part a person of the prompt. One of the canvas whose person was taken out goes too."""
        objects = of_kind(ObjectLayer, layers)
        people = {without_carried(layer.id): layer for layer in objects}
        source = getattr(UploadId.of(canvas.id), "digest", "")
        given = {}
        for part in of_kind(PartLayer, layers):
            person = people.get(without_carried(part.parent))
            named = UploadId.of(part.parent)
            if person is None and named and named.digest in resolver.uploads:
                # The clicks were made in a copy at another size, and this one may list that person under others.
                person = people.get(without_carried(resolver.by_id(str(named)).id))
            if person is None and named and named.digest == source:
                resolver.warn(f"A slot of {part.concept} was left out, as its person is not in the prompt.")
                continue
            with within("slots"):
                person = person or self._people.nearest(objects, None)
            if not self._people.parts(person):
                raise InputError("parent", NO_HEAD)
            given[part] = replace(part, parent=person.id)
        last = one_each(resolver, list(given.values()))
        placed = (given.get(layer) if isinstance(layer, PartLayer) else layer for layer in layers)
        return [layer for layer in placed if layer and (layer in objects or layer in last)]

    def composed(self, resolver: LayerResolver, request: ComposeRequest) -> Prompt:
        if any(map(_goes_behind, request.slots)):
            resolver.ignored(["behind"], "a prompt is drawn in its own order, from back to front")
        canvas = None
        shown: list[Layer] = []
        if request.base is not None:
            with within("base"):
                upload = resolver.receive(request.base)
                ids = map(UploadId.of, map(id_of, request.base_slots or ()))
                resolver.copies |= {id.digest: upload for id in ids if id}
                canvas = self._segmenter.background(upload)
                if request.base_slots is not None:
                    shown = resolver.resolve_all("slots", request.base_slots)
                    outlines = [layer.outline for layer in of_kind(ObjectLayer, shown) if layer.cutout]
                    canvas = replace(canvas, objects=lambda: outlines)
        strokes = {layer.id: layer.adjustment.strokes for layer in shown}
        layers = [
            layer if layer.adjustment.strokes else layer.adjusted(Adjustment(strokes=strokes.get(layer.id, ())))
            for layer in resolver.resolve_all("slots", request.slots, may_be_empty=request.complete)
        ]
        backgrounds = [layer for layer in layers if layer.is_background]
        if len(backgrounds) > 1:
            resolver.warn("A picture has one background, so only the last one given is used.")
            layers = [layer for layer in layers if layer not in backgrounds[:-1]]
        if request.complete and not backgrounds:
            layers.append(resolver.draw(BACKGROUND_CONCEPT))
        if request.complete and len(layers) == 1:
            layers += self._arranged(resolver, layers[0])
        if not (objects := of_kind(ObjectLayer, layers)):
            raise InputError("slots", "a face, hair or clothes go on a person, and the prompt has none")
        # A colour has no picture of its own.
        canvas = canvas or min(objects, key=lambda layer: (not layer.canvas, layer.is_fill, not layer.is_background))
        emptied = {each: replace(each, objects=canvas.objects) for each in objects if each.id == canvas.id}
        layers = [emptied.get(layer, layer) if isinstance(layer, ObjectLayer) else layer for layer in layers]
        return Prompt(canvas, self._on_people(resolver, layers, canvas), shown)

    def _on_new_background(self, resolver: LayerResolver, upload: Upload, old: Sequence[Layer]) -> list[ObjectLayer]:
        """Return the objects that a picture keeps when its background goes: those selected, or else its subject."""
        selected = [layer for layer in old if not layer.is_background]
        kept = of_kind(ObjectLayer, selected or resolver.select(upload, SUBJECT))
        dropped = [layer for layer in self._segmenter.layers(upload, selected=kept)[1:] if layer not in kept]
        if not kept:
            resolver.warn("No object stands out in this picture, so nothing of it is left. Select one with a target.")
        elif dropped:
            stays = "The target" if selected else f"The subject ({_listed(kept)})"
            resolver.warn(f"{stays} stays, and these went with the old background: {_listed(dropped)}.")
        resolver.warn(*self._segmenter.omissions(upload))
        return kept

    def _with_objects(self, resolver: LayerResolver, edit: Edit, own: list[ObjectLayer]) -> list[ObjectLayer]:
        """Return a picture's `own` layers once new objects or a new background have taken the old ones' place."""
        old, new = of_kind(ObjectLayer, edit.old), of_kind(ObjectLayer, edit.new)
        is_target_itself = innermost(edit.reference) is None
        # By default, one object arrives at the size and the footing of the one that it replaces.
        if len(new) == len(old) == 1 and new[0].cutout and old[0].cutout and new[0].outline is not old[0].outline:
            new = [replace(new[0], fit=new[0].fit or old[0].cutout.bounds)]
        targeted = {own[0].id if layer.is_background else layer.id for layer in old}
        kept = [layer for layer in own if layer.id not in targeted]
        if backgrounds := [layer for layer in new if layer.is_background]:
            is_own = backgrounds[0].picture is own[0].picture
            return [*new, *(own[1:] if is_own else self._on_new_background(resolver, edit.upload, old))]
        if own[0].id in targeted and not new:
            return self._on_new_background(resolver, edit.upload, old)
        if own[0].id in targeted:
            resolver.warn("The replacement is an object, so it was added, and the background stays.")
            return own + new
        if _goes_behind(edit.reference):
            return [*kept[:1], *new, *kept[1:]]
        if new and is_target_itself and not any(layer.is_placed or layer.fit for layer in new):
            changed = {layer.id: layer for layer in new}
            return [changed.get(layer.id, layer) for layer in own]
        return kept + new

    def _with_parts(self, resolver: LayerResolver, edit: Edit, target: str | None) -> Prompt:
        """Change a part of each person who is selected, or else of the one who is nearest."""
        own = self._segmenter.layers(edit.upload)
        new, selected = of_kind(PartLayer, edit.new), [each for each in of_kind(ObjectLayer, edit.old) if each.cutout]
        people = [
            person
            for person in self._people.among(own)
            if any(layer.outline.holds(person.outline) > SWALLOWED for layer in selected)
            or (edit.target is None and new and new[0].parent == person.id)
        ]
        people = list(filter(self._people.parts, people)) or [self._people.nearest(own, edit.at)]
        parts = {person: replaced(resolver, self._present(person), target, new) for person in people}
        return Prompt(own[0], _opened(own, parts), of_kind(PartLayer, edit.old))

    def edited(self, resolver: LayerResolver, edit: Edit) -> Prompt:
        donor = innermost(edit.reference)
        selectors = edit.target, as_selector(donor.selector) if isinstance(donor, FromPicture) else None
        part = next((each.concept for each in selectors if each and self._library.borrows(each.concept or "")), None)
        if of_kind(PartLayer, edit.new) or (part and not edit.new):
            return self._with_parts(resolver, edit, part)
        if part:
            resolver.warn(f"The replacement is not a part of a person, so the {part} stays.")
        own = self._segmenter.layers(edit.upload, selected=of_kind(ObjectLayer, edit.old))
        if not (layers := self._with_objects(resolver, edit, own)):
            raise InputError("target", "it is the background, and the picture has no object that would be left")
        return Prompt(own[0], layers, edit.old)
