"""Resolve references into objects and backgrounds that keep their pixels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from slotpaint.editing.adjustments import Adjustment
from slotpaint.editing.cutouts.clicks import clicks_of, clicks_text
from slotpaint.editing.cutouts.items import Item, centre_of, within_picture
from slotpaint.editing.cutouts.library_view import CutoutLibraryView
from slotpaint.editing.cutouts.reading import Found, Scene, SceneReader
from slotpaint.editing.prompts import STAND_IN_WARNING, UploadResolver, check_index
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
    innermost,
)
from slotpaint.editing.slot_files import SlotFile, kept_files
from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.inputs import Picture
from slotpaint.library.cutouts.file import BACKGROUND_CONCEPT, WHOLE_PICTURE, Entry
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.cutouts import Cutout

# A proposed object that lies this much within a selected one is a part of it, or the same.
SWALLOWED = 0.6


class CutoutResolver(UploadResolver[Item]):
    def __init__(
        self, checkpoint: Checkpoint, library: CutoutLibraryView, reader: SceneReader, seed: int, temperature: float
    ) -> None:
        super().__init__(checkpoint, seed, temperature)
        self._library = library
        self._reader = reader
        self._scenes: dict[str, Scene] = {}
        self._files: dict[str, SlotFile] = {}
        self._copies: dict[str, str] = {}
        """From the digest in an id to that of the copy of its picture which came with this request."""

    def receive_all(self, references: Iterable[Reference | None], base: Picture | None = None) -> None:
        """Note which picture each upload's id came with. An id that has none of its own belongs to `base`."""
        for reference in map(innermost, references):
            self._files |= kept_files([reference])
            if isinstance(reference, Slot | FromLibrary) and (named := UploadId.of(reference.id)):
                image = getattr(reference, "image", None) if base is None else base
                if image is not None:
                    self._copies.setdefault(named.digest, self.receive(image))

    def scene(self, key: str) -> Scene:
        if key not in self._scenes:
            if (scene := self._reader.scene(key, self._uploads.get(key))) is None:
                raise NotFound("id", "it is part of an upload, and uploads are not stored; send its image with the id")
            self._scenes[key] = scene
        return self._scenes[key]

    def _object(self, key: str, found: Found) -> Item:
        concept = self._library.built_in.concept_of(found.vector, found.cutout.bounds)
        id = str(UploadId(key, 0, found.clicks))
        return Item(id, concept, found.vector, found.cutout.picture, found.cutout, upload=self._uploads.get(key))

    def background(self, key: str, name: str = BACKGROUND_CONCEPT) -> Item:
        """Return an upload's background. After its `name` may come the clicks of one more object to take out."""
        scene = self.scene(key)
        kind, _, clicks = name.partition(".")

        def objects() -> list[Cutout]:
            extra = scene.select(clicks) if clicks else None
            return [found.cutout for found in [*self._others(scene, extra), *([extra] if extra else [])]]

        taken_out = tuple if kind == WHOLE_PICTURE else objects
        id = str(UploadId(key, 0, name))
        return Item(
            id, BACKGROUND_CONCEPT, scene.background_vector, scene.picture, None, taken_out, self._uploads.get(key)
        )

    @staticmethod
    def _others(scene: Scene, selected: Found | None) -> list[Found]:
        return [found for found in scene.objects() if not selected or selected.cutout.holds(found.cutout) < SWALLOWED]

    def slots_of(self, key: str, selected: Item | None = None) -> list[Item]:
        """Return an upload's background and objects. A `selected` object takes the place of those that it covers."""
        scene = self.scene(key)
        named = UploadId.of(selected.id) if selected and selected.cutout else None
        if named is None or any(found.clicks == named.concept for found in scene.objects()):
            return [self.background(key), *(self._object(key, found) for found in scene.objects())]
        others = [self._object(key, found) for found in self._others(scene, scene.select(named.concept))]
        return [
            self.background(key, f"{BACKGROUND_CONCEPT}.{named.concept}"),
            *others,
            *([selected] if selected else []),
        ]

    def warn_if_crowded(self, key: str) -> None:
        """Warn if an upload may have more objects than it has slots for."""
        if (most := self._checkpoint.settings.slots - 1) == len(self.scene(key).objects()):
            self.warn(f"Only the {most} surest objects have slots, and any other is background until you point at it.")

    def _named(self, key: str, name: str) -> Item:
        if name.partition(".")[0] in (BACKGROUND_CONCEPT, WHOLE_PICTURE):
            return self.background(key, name)
        found = self.scene(key).select(name)
        return self._object(key, found) if found else self.background(key)

    def select(self, key: str, selector: Selector | str) -> list[Item]:
        """Return the slots of an upload that a selector picks. A concept that it lacks gives none."""
        if isinstance(selector, str):
            selector = Selector(concept=selector)
        return self.adjusted(self._picked(key, selector), Adjustment(strokes=selector.strokes))

    def _picked(self, key: str, selector: Selector) -> list[Item]:
        if selector.concept in (BACKGROUND_CONCEPT, WHOLE_PICTURE):
            return [self.background(key, selector.concept)]
        if selector.concept is not None:
            concepts = self._library.built_in.within(selector.concept)
            return [item for item in self.slots_of(key) if item.concept in concepts]
        if selector.index is not None:
            slots = self.slots_of(key)
            return [slots[check_index(selector.index, len(slots))]]
        return [self._named(key, clicks_text(clicks_of(selector)))]

    def _by_id(self, id: str) -> Item:
        if (named := UploadId.of(id)) is None:
            return self._library.item(id, self._files.get(id))
        return self._named(self._copies.get(named.digest, named.digest), named.concept)

    def draw(self, concept: str) -> Entry:
        """Return a random entry of the library, and a whole one if there is any."""
        if not (entries := self._library.built_in.entries_of(concept)):
            raise InputError("concept", f"the library has no slot of {concept}; take one from a picture")
        return self.rng.choice([entry for entry in entries if entry.whole] or entries)

    def _stand_in(self, slot: Slot) -> str:
        vector = self.checked_vector(slot).numpy()
        kinds = (False, True) if slot.concept is None else (slot.concept != BACKGROUND_CONCEPT,)
        if not (tiles := [tile for kind in kinds for tile in self._library.built_in.nearest(vector, kind, 1)]):
            raise InputError("vector", "the library has no slot to stand in for it")
        self.warn(STAND_IN_WARNING)
        return max(tiles, key=lambda tile: tile.score or 0).id

    def adjusted(self, items: Sequence[Item], adjustment: Adjustment) -> list[Item]:
        on_background = Adjustment(colour=adjustment.colour)
        if not all(item.cutout for item in items):
            self.without_movement(adjustment)
            if adjustment.strokes:
                self.ignored(["strokes"], "a background is whatever its objects leave, so correct those")
        return [item.adjusted(adjustment if item.cutout else on_background) for item in items]

    def placed(self, items: Sequence[Item], how: Placed) -> list[Item]:
        """Apply a placement. Several objects move together, and keep their layout."""
        if not all(item.cutout for item in items):
            raise InputError("place", "only an object can be placed, and this slot is the background")
        items = [replace(item, scale=how.scale or item.scale, flip=item.flip != how.flip) for item in items]
        if how.fit and how.place and how.scale:
            self.ignored(["fit"], "the place and the scale override all of it")
        if how.fit:
            items = [replace(item, fit=how.fit, place=None, scale=how.scale) for item in items]
        if how.place is None or not items:
            return items
        centres = np.array([centre_of(item.bounds(item.picture)) for item in items])
        places = (centres - centres.mean(0) + how.place).tolist()
        return [replace(item, place=within_picture((x, y))) for item, (x, y) in zip(items, places, strict=True)]

    def resolve(self, reference: Reference) -> list[Item]:
        match reference:
            case Placed():
                return self.placed(self.inner(reference), reference)
            case Adjusted():
                return self.adjusted(self.inner(reference), reference)
            case FromLibrary(id):
                return [self._by_id(id)]
            case FromConcept(concept):
                return [self._by_id(self.draw(concept).id)]
            case FromPicture(image, selector):
                return self.select(self.receive(image), selector)
            case Slot():
                item = replace(self._by_id(reference.id or self._stand_in(reference)), canvas=reference.canvas)
                items = self.adjusted([item], reference.adjustment)
                return self.placed(items, Placed(None, reference.place)) if item.cutout else items
        raise self.not_a_reference(reference)
