"""Resolve references into objects and backgrounds that keep their pixels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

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
from slotpaint.editing.slot_files import kept_files
from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.inputs import Picture
from slotpaint.library.cutouts.file import BACKGROUND_CONCEPT, OBJECT_CONCEPT, SUBJECT, WHOLE_PICTURE, Entry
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
        scene, instance = self.scene(key), found.instance
        carried = scene.reading.carried_by(instance)
        return Item(
            str(UploadId(key, 0, found.clicks)),
            self._library.built_in.concept_of(found.vector, instance.cutout.bounds, instance.category),
            found.vector,
            scene.picture,
            instance.cutout,
            upload=self._uploads.get(key),
            category=instance.category,
            members=[member.cutout for member in instance.members],
            carries=[str(UploadId(key, 0, clicks_text(each.clicks))) for each in carried],
            refined=partial(scene.refined, found),
        )

    def background(self, key: str, name: str = BACKGROUND_CONCEPT) -> Item:
        """Return an upload's background. After its `name` may come the clicks of one more object to take out."""
        scene = self.scene(key)
        kind, _, clicks = name.partition(".")

        def objects() -> list[Cutout]:
            extra = [found.instance.cutout] if clicks and (found := scene.select(clicks)) else []
            return [found.instance.cutout for found in self._others(scene, extra)] + extra

        return Item(
            str(UploadId(key, 0, name)),
            BACKGROUND_CONCEPT,
            scene.reading.describe(None),
            scene.picture,
            objects=tuple if kind == WHOLE_PICTURE else objects,
            upload=self._uploads.get(key),
            floor=scene.reading.ground,
        )

    @staticmethod
    def _others(scene: Scene, selected: Sequence[Cutout]) -> list[Found]:
        objects = scene.objects()
        return [each for each in objects if all(cutout.holds(each.instance.cutout) < SWALLOWED for cutout in selected)]

    def slots_of(self, key: str, selected: Sequence[Item] = ()) -> list[Item]:
        """Return an upload's background and objects. A `selected` object takes the place of those that it covers."""
        scene = self.scene(key)
        listed = [found.instance.cutout for found in scene.objects()]
        outlines = {item: outline for item in selected if (outline := item.outlined or item.cutout)}
        unlisted = [item for item, outline in outlines.items() if not set(item.members or [outline]) <= set(listed)]
        named = UploadId.of(unlisted[0].id) if unlisted else None
        others = [self._object(key, found) for found in self._others(scene, list(outlines.values()))]
        objects = sorted([*others, *outlines], key=lambda item: (item in unlisted, item.foot))
        return [self.background(key, BACKGROUND_CONCEPT + (f".{named.concept}" if named else "")), *objects]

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
        clicks = clicks_of(selector)
        if selector.concept == SUBJECT:
            return [item for item in [self._named(key, clicks_text(clicks))] if item.cutout]
        if selector.concept is None and selector.index is None:
            return [self._named(key, clicks_text(clicks))]
        background, *objects = self.slots_of(key)
        pairs = list(zip(objects, self.scene(key).objects(), strict=True))
        if selector.concept is not None:
            concepts = self._library.built_in.within(selector.concept)
            pairs = [(item, found) for item, found in pairs if concepts & {item.concept, item.category}]
        elif index := check_index(selector.index or 0, 1 + len(objects)):
            pairs = [pairs[index - 1]]
        else:
            return [background]
        if selector.alone or selector.concept == OBJECT_CONCEPT:
            return [item for item, _ in pairs]
        carried = {id for item, _ in pairs for id in item.carries}
        wholes = (replace(found.instance.clicks, carrying=True) for item, found in pairs if item.id not in carried)
        return [self._named(key, clicks_text(whole)) for whole in wholes]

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
        items = [item if how.shadow is None else replace(item, shadow=how.shadow) for item in items]
        if not all(item.cutout for item in items):
            if how.given == ["shadow"]:
                return items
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
                item = self._by_id(reference.id or self._stand_in(reference))
                item = replace(item, canvas=reference.canvas, shadow=reference.shadow, seed=reference.seed)
                items = self.adjusted([item], reference.adjustment)
                return self.placed(items, Placed(None, reference.place)) if item.cutout else items
        raise self.not_a_reference(reference)
