"""Split a picture into its background and its objects, and its people into their parts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from slotpaint.coordinates import Point
from slotpaint.editing.layers.layer import Layer, Upload
from slotpaint.editing.layers.objects.clicks import clicks_of, clicks_text
from slotpaint.editing.layers.objects.layer import ObjectLayer
from slotpaint.editing.layers.objects.library_view import ObjectLibraryView
from slotpaint.editing.layers.objects.people import PERSON, People
from slotpaint.editing.layers.objects.scenes import Scene, Scenes
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.layers.segmenter import Segmenter
from slotpaint.editing.prompts import check_index
from slotpaint.editing.references import ONE_WAY, Selector, UploadId
from slotpaint.errors import InputError
from slotpaint.library.layers.file import BACKGROUND_CONCEPT, OBJECT_CONCEPT, SUBJECT, WHOLE_PICTURE
from slotpaint.model.cutouts import Clicks, Cutout, Instance
from slotpaint.model.portraits import Subject

# A proposed object that lies this much within a selected one is a part of it, or the same.
SWALLOWED = 0.6
BACKGROUNDS = (BACKGROUND_CONCEPT, WHOLE_PICTURE)


def _id(upload: Upload, clicks: Clicks) -> str:
    return str(UploadId(upload.key, 0, clicks_text(clicks)))


def _others(scene: Scene, selected: Sequence[Cutout]) -> list[Instance]:
    return [each for each in scene.reading.objects if all(cut.holds(each.cutout) < SWALLOWED for cut in selected)]


class ObjectSegmenter(Segmenter):
    def __init__(self, scenes: Scenes, people: People, library: ObjectLibraryView, most: int) -> None:
        """`most` is how many objects the model lists."""
        self.networks = scenes.networks
        self._scenes = scenes
        self._people = people
        self._library = library
        self._most = most

    def _object(self, upload: Upload, instance: Instance) -> ObjectLayer:
        scene = self._scenes.of(upload)
        vector = scene.describe(instance.cutout)
        return ObjectLayer(
            id=_id(upload, instance.clicks),
            concept=self._library.built_in.concept_of(vector, instance.cutout.bounds, instance.category),
            vector=vector,
            category=instance.category,
            upload=upload.image,
            picture=scene.picture,
            cutout=instance.cutout,
            refined=partial(scene.refined, instance),
            members=[member.cutout for member in instance.members],
            carries=[_id(upload, each.clicks) for each in scene.reading.carried_by(instance)],
            people=[each.cutout for each in scene.reading.objects if each.category == PERSON],
        )

    def background(self, upload: Upload, locator: str = BACKGROUND_CONCEPT) -> ObjectLayer:
        """Return an upload's background. Its `locator` may end in the clicks of one more object to take out."""
        scene = self._scenes.of(upload)
        kind, _, clicks = locator.partition(".")

        def objects() -> list[Cutout]:
            extra = [found.cutout] if clicks and (found := scene.select(clicks)) else []
            return [found.cutout for found in _others(scene, extra)] + extra

        return ObjectLayer(
            id=str(UploadId(upload.key, 0, locator)),
            concept=BACKGROUND_CONCEPT,
            vector=scene.describe_background(),
            upload=upload.image,
            picture=scene.picture,
            objects=tuple if kind == WHOLE_PICTURE else objects,
            floor=scene.reading.ground,
        )

    def layers(
        self, upload: Upload, at: Point | None = None, selected: Sequence[ObjectLayer] = ()
    ) -> list[ObjectLayer]:
        """A `selected` object takes the place of those that it covers."""
        scene = self._scenes.of(upload)
        listed = {found.cutout for found in scene.reading.objects}
        selected = [layer for layer in selected if layer.cutout]
        unlisted = [layer for layer in selected if not set(layer.members or [layer.outline]) <= listed]
        named = UploadId.of(unlisted[0].id) if unlisted else None
        others = [self._object(upload, found) for found in _others(scene, [layer.outline for layer in selected])]
        # What reaches lower is in front.
        objects = sorted([*others, *selected], key=lambda layer: (layer in unlisted, layer.outline.bounds[3]))
        return [self.background(upload, BACKGROUND_CONCEPT + (f".{named.locator}" if named else "")), *objects]

    def omissions(self, upload: Upload) -> list[str]:
        warning = f"Only the {self._most} surest objects have slots, and any other is background until you point at it."
        return [warning] if len(self._scenes.of(upload).reading.objects) == self._most else []

    def _located(self, upload: Upload, locator: str) -> ObjectLayer:
        if locator.partition(".")[0] in BACKGROUNDS:
            return self.background(upload, locator)
        found = self._scenes.of(upload).select(locator)
        return self._object(upload, found) if found else self.background(upload)

    def named(self, upload: Upload, id: UploadId) -> Layer:
        if self._library.borrows(id.locator):
            return self._people.portraits().segmenter.named(upload, id)
        return self._located(upload, id.locator)

    def concept_in(self, id: UploadId) -> str:
        if self._library.borrows(part := id.locator.rpartition(".")[2]):
            return part
        return BACKGROUND_CONCEPT if id.locator.startswith(BACKGROUNDS) else OBJECT_CONCEPT

    def children(self, layer: Layer) -> list[PartLayer]:
        return self._people.parts(layer)[1:] if isinstance(layer, ObjectLayer) else []

    def subject(self, upload: Upload, at: Point | None) -> Subject:
        return self.children(self._people.nearest(self.layers(upload), at))[0].reading.subject

    def _names_a_part(self, selector: Selector) -> bool:
        return selector.at is None and self._library.borrows(selector.concept or "")

    def donated(self, donor: Upload, selector: Selector) -> Sequence[Layer]:
        """The part of somebody who is alone is read as a portrait's, with no search for objects."""
        is_portrait = self._names_a_part(selector) and self._scenes.is_portrait(donor)
        if is_portrait and (portraits := self._people.portraits().segmenter).shows_one(donor):
            return portraits.select(donor, Selector(concept=selector.concept))
        return self.select(donor, selector)

    def read_ahead(self, donor: Upload, selector: Selector) -> None:
        is_loaded = all(network.ready for network in self.networks)
        if self._names_a_part(selector) and is_loaded and self._scenes.is_portrait(donor):
            self._people.portraits().segmenter.read_ahead(donor, selector)

    def select(self, upload: Upload, selector: Selector, at: Point | None = None) -> Sequence[Layer]:
        concept = selector.concept
        if concept and self._library.borrows(concept):
            person = self._people.nearest(self.layers(upload), at or selector.at)
            return [part for part in self.children(person) if part.concept == concept]
        if concept and selector.at:
            raise InputError("", ONE_WAY)
        if concept in BACKGROUNDS:
            return [self.background(upload, concept or "")]
        if concept == SUBJECT or (concept is None and selector.index is None):
            layer = self._located(upload, clicks_text(clicks_of(selector)))
            return [] if concept and layer.is_background else [layer]
        background, *objects = self.layers(upload)
        pairs = list(zip(objects, self._scenes.of(upload).reading.objects, strict=True))
        if concept is not None:
            concepts = self._library.built_in.within(concept)
            pairs = [(layer, found) for layer, found in pairs if concepts & {layer.concept, layer.category}]
        elif index := check_index(selector.index or 0, 1 + len(objects)):
            pairs = [pairs[index - 1]]
        else:
            return [background]
        if selector.alone or concept == OBJECT_CONCEPT:
            return [layer for layer, _ in pairs]
        carried = {id for layer, _ in pairs for id in layer.carries}
        wholes = (replace(found.clicks, carrying=True) for layer, found in pairs if layer.id not in carried)
        return [self._located(upload, clicks_text(whole)) for whole in wholes]
