"""Resolve one request's references into layers."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from slotpaint.coordinates import Point
from slotpaint.editing.adjustments import Adjustment
from slotpaint.editing.decoded import identified
from slotpaint.editing.layers.layer import Layer, Upload, of_kind
from slotpaint.editing.layers.library_view import LayerLibraryView
from slotpaint.editing.layers.objects.layer import ObjectLayer, placed_together
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.layers.segmenter import Segmenter
from slotpaint.editing.prompts import Resolver, with_masks
from slotpaint.editing.references import (
    Adjusted,
    FromConcept,
    FromLibrary,
    FromPicture,
    Placed,
    Reference,
    Selector,
    Slot,
    UploadId,
    as_selector,
    innermost,
)
from slotpaint.editing.results import Result
from slotpaint.editing.slot_files import SlotFile, kept_files
from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.inputs import Picture, frame_of
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.cutouts import CutsOut
from slotpaint.model.portraits import Floats, Subject

IMMOVABLE = "a part cannot be moved to a point, as it goes where it fits the picture; nudge it from there with shift"
STAND_IN_WARNING = (
    "A vector has no pixels, so the nearest library slot stands in for it. "
    "To use the part itself, give its id, or a selector with its image."
)


def id_of(reference: Reference | None) -> str | None:
    named = innermost(reference)
    return named.id if isinstance(named, FromLibrary | Slot) else None


class LayerResolver(Resolver[Layer]):
    def __init__(
        self,
        name: str,
        checkpoint: Checkpoint,
        library: LayerLibraryView,
        segmenter: Segmenter,
        seed: int,
        temperature: float,
    ) -> None:
        super().__init__(checkpoint, seed, temperature)
        self._name = name
        self._library = library
        self._segmenter = segmenter
        # Uploads by `id(image)`. The image is held too, so that no other object can take its id.
        self._given: dict[int, tuple[Picture, Upload]] = {}
        self._files: dict[str, SlotFile] = {}
        """The files that came with the ids of kept slots."""
        self.uploads: dict[str, Upload] = {}
        """The request's pictures by their digests."""
        self.copies: dict[str, Upload] = {}
        """By the digest in an id, the copy of its picture that came with it. Decoders and sizes differ."""
        self.shown: dict[str, Layer] = {}
        """Layers of the base, by ids that they had before they were drawn into it."""
        self.edited: Upload | None = None
        """The picture of a replacement, in which any other is only a donor."""
        self.suiting: Callable[[], Subject | None] = lambda: None
        """Gives the subject that a random part should suit."""
        self.preview: int | None = None
        """The side of the close-ups that the request asks for, if it does."""
        self._alternative: Slot | None = None

    def receive(self, image: Picture) -> Upload:
        """Register a picture with this request."""
        if id(image) not in self._given:
            picture, key = identified(image)
            if frame_of(image):
                self.ignored(["frame"], "this model finds its subjects anywhere in a picture")
            self._given[id(image)] = image, self.uploads.setdefault(key, Upload(key, picture))
        return self._given[id(image)][1]

    def receive_all(self, references: Iterable[Reference | None]) -> None:
        """Register the references' pictures, so that an id can name one that comes later in the request."""
        for reference in map(innermost, references):
            if files := kept_files([reference]):
                self._files |= files
            elif isinstance(reference, FromPicture):
                # It is raised again, under its field's name, when the reference is resolved.
                with suppress(InputError):
                    self.receive(reference.image)
            elif isinstance(reference, Slot) and reference.image is not None and (named := UploadId.of(reference.id)):
                self.copies.setdefault(named.digest, self.receive(reference.image))

    def _upload(self, key: str) -> Upload:
        if (upload := self.copies.get(key) or self.uploads.get(key)) is None:
            upload = self.copies[key] = Upload(key)
            if self._library.kept.is_named_after(key):
                upload.load()
        return upload

    def _in_this_request(self, id: str) -> str:
        """Return the id that a layer has in this request's copy of its picture."""
        named = UploadId.of(id)
        return str(replace(named, digest=self._upload(named.digest).key)) if named else id

    def by_id(self, id: str) -> Layer:
        if id in self.shown:
            return self.shown[id]
        parent, _, concept = id.rpartition(".")
        if parent and self._library.borrows(concept):
            for child in self._segmenter.children(self.by_id(parent)):
                if child.concept == concept:
                    return child
            raise NotFound("id", f"it names the {concept} of an object in which no head was found")
        if named := UploadId.of(id):
            return self._segmenter.named(self._upload(named.digest), named)
        return self._library.layer(id, self._files.get(id), small=bool(self.preview))

    def select(self, upload: Upload, selector: Selector | str, at: Point | None = None) -> list[Layer]:
        """Return the layers that a selector picks. A part that is not present is left out, unless strokes paint it."""
        selector = as_selector(selector)
        is_painted = not all(stroke.erase for stroke in selector.strokes)
        is_donor = self.edited not in (None, upload)
        found = self._segmenter.donated(upload, selector) if is_donor else self._segmenter.select(upload, selector, at)
        picked = (layer for layer in found if is_painted or layer.is_present)
        return self._adjusted([self.shown.get(each.id, each) for each in picked], Adjustment(strokes=selector.strokes))

    def draw(self, concept: str, suiting: Callable[[], Subject | None] | None = None) -> Layer:
        """Return a random layer of the library."""
        library = self._library.holding(concept)
        layer = self.by_id(library.draw(concept, self.rng, suiting or self.suiting))
        if library.is_incomplete:
            self.warn(f"The seed may give another picture later. {library.notice()}")
        return layer

    def _stand_in(self, slot: Slot) -> str:
        return self._library.holding(slot.concept or "").stand_in(np.asarray(self.checked_vector(slot)), slot.concept)

    def _adjusted(self, layers: Sequence[Layer], adjustment: Adjustment) -> list[Layer]:
        adjusted = []
        for layer in layers:
            own = self.without_movement(adjustment) if layer.is_background else adjustment
            if own.strokes and layer.is_background and isinstance(layer, ObjectLayer):
                self.ignored(["strokes"], "a background is whatever its objects leave, so correct those")
                own = own.look
            adjusted.append(layer.adjusted(own))
        return adjusted

    def _placed(self, layers: Sequence[Layer], how: Placed) -> list[Layer]:
        parts = of_kind(PartLayer, layers)
        if parts and how.place:
            raise InputError("place", IMMOVABLE)
        if not self._checkpoint.can(CutsOut):
            return self._adjusted(layers, how.as_adjustment())
        if parts:
            self.ignored(
                [name for name in how.given if name in ("fit", "behind", "shadow")], "a part goes on its person"
            )
            parts = [replace(part, parent=self._in_this_request(how.parent)) if how.parent else part for part in parts]
            return self._adjusted(parts, Adjustment(scale=how.scale, flip=how.flip))
        if how.parent:
            self.ignored(["parent"], "only a face, hair or clothes go on a person")
        if how.fit and how.place and how.scale:
            self.ignored(["fit"], "the place and the scale override all of it")
        return [*placed_together(of_kind(ObjectLayer, layers), how)]

    def _from_slot(self, slot: Slot) -> list[Layer]:
        layer = replace(self.by_id(slot.id or self._stand_in(slot)), canvas=slot.canvas)
        if slot.id is None:
            self.warn(STAND_IN_WARNING)
        if isinstance(layer, ObjectLayer):
            layer = replace(layer, shadow=slot.shadow, seed=slot.seed, is_open=slot.parts)
        layers = self._adjusted([layer], slot.adjustment)
        is_placed = (slot.place or slot.parent) and not layer.is_background and self._checkpoint.can(CutsOut)
        return self._placed(layers, Placed(None, slot.place, parent=slot.parent)) if is_placed else layers

    def resolve(self, reference: Reference) -> list[Layer]:
        match reference:
            case Placed():
                return self._placed(self.inner(reference), reference)
            case Adjusted():
                return self._adjusted(self.inner(reference), reference)
            case FromLibrary(id):
                return [self.by_id(id)]
            case FromConcept(concept):
                return [self.draw(concept)]
            case FromPicture(image, selector):
                return self.select(self.receive(image), selector)
            case Slot():
                return self._from_slot(reference)
        raise self.not_a_reference(reference)

    def concept_in(self, id: str) -> str | None:
        """Return the concept that an id names, if that can be told without reading or downloading anything."""
        named = UploadId.of(id)
        return self._segmenter.concept_in(named) if named else self._library.concept_in(id)

    def appearance(self, reference: Reference) -> tuple[Floats, str] | None:
        """Return the vector and the concept to search by. A picture is read only if they are not known otherwise."""
        reference = innermost(reference) or reference
        if isinstance(reference, Slot) and len(reference.vector):
            is_current = reference.id is None or reference.fingerprint in (None, self._checkpoint.fingerprint)
            if is_current and (concept := self.concept_in(reference.id or self._stand_in(reference))):
                return np.asarray(self.checked_vector(reference)), concept
        self.receive_all([reference])
        if (id := id_of(reference)) and not UploadId.of(id) and self._library.concept_in(id):
            slot = self._library.slot(id, self._files.get(id))
            return np.array(slot.vector, np.float32), slot.concept or ""
        return next(((layer.vector, layer.concept) for layer in self.resolve(reference)), None)

    def offer_alternative(self, head: Subject, hair: PartLayer) -> None:
        """Let the next reply offer a library style that is like some hair, and fits the head that it does not."""
        if slot := self._library.holding(hair.concept).alternative(head, hair):
            self._alternative = replace(slot, parent=hair.parent, fingerprint=self._checkpoint.fingerprint)

    def reply(
        self, image: Image.Image, slots: Sequence[Slot], source: Image.Image | None = None, **fields: Any
    ) -> Result:
        """Make a result whose slots can be sent again as they are: one that came with its file has that again."""
        files, fingerprint = self._files, self._checkpoint.fingerprint
        slots = [replace(slot, image=files[slot.id].image) if slot.id in files else slot for slot in slots]
        result = self.result(self._name, image, [replace(slot, fingerprint=fingerprint) for slot in slots], source)
        alternative, self._alternative = self._alternative, None
        return replace(result, alternative=alternative, **fields)

    def located(self, layers: Sequence[Layer]) -> Result:
        """Return the picture that some layers are of, with their masks in it."""
        masks = [Image.fromarray(layer.mask()) for layer in layers]
        return self.reply(layers[0].source(), with_masks([layer.slot() for layer in layers], masks))
