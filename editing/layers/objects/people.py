"""Open the people of a photograph into parts, and draw other parts on them, with the model of portraits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakValueDictionary, ref

import cv2
import numpy as np
from PIL import Image

from slotpaint.coordinates import Point
from slotpaint.editing.layers.layer import Layer, Prompt
from slotpaint.editing.layers.objects.layer import ObjectLayer
from slotpaint.editing.layers.parts.family import PartFamily
from slotpaint.editing.layers.parts.layer import Crop, PartLayer
from slotpaint.editing.layers.resolver import LayerResolver
from slotpaint.errors import InputError
from slotpaint.imaging.pictures import on_white
from slotpaint.library.layers.subjects import SubjectReading
from slotpaint.model.cutouts import Cutout
from slotpaint.model.filters import Box, blur, distance_to, enlarged_box, floats, levels, mix, resize
from slotpaint.model.people import by_size
from slotpaint.model.portraits import BACKGROUND, Pixels
from slotpaint.model.sprites import as_array
from slotpaint.model.transforms import scaled_shape

PERSON = "person"
NO_HEAD = "no person's head was found there, so there is no face, hair or clothes to change"


@dataclass(frozen=True)
class PeopleSettings:
    margin: float = 0.5
    """New hair has room up to this share of the shorter side of a person's box beyond it."""
    least_change: int = 25
    """A person's outline is taken from the new parts where their opacity changes by more levels than this."""
    reach: float = 0.015
    """And within this share of the crop's side from there, as the old hair's wisps end anywhere."""
    side: int = 512
    """That is worked out at up to this size."""


SETTINGS = PeopleSettings()


class Retouched(NamedTuple):
    """A person with other parts, and the masks of those in their own picture."""

    cutout: Cutout
    masks: dict[str, Pixels]


def _distance(cutout: Cutout, point: Point) -> float:
    """Return how many pixels an object is from a point."""
    row, column = np.multiply(point[::-1], cutout.picture.shape[:2]) - (cutout.rows.start, cutout.columns.start)
    rows, columns = np.nonzero(cutout.mask > cutout.mask.max() // 2)
    return int(np.hypot(rows + 0.5 - row, columns + 0.5 - column).min())


def _people_around(person: ObjectLayer, box: Box) -> tuple[Pixels, int]:
    """Return a map of the people in a box of a person's picture, and that person's number in it."""
    outline = person.outline
    own = outline.whole_mask()[box] > outline.mask.max() // 2
    people = np.zeros(own.shape, np.uint8)
    for number, other in enumerate(person.people, 2):
        if other.touches(replace(outline, rows=box[0], columns=box[1])) and outline.holds(other) < 0.5:
            people[other.whole_mask()[box] > 127] = number
    people[own] = 1
    people = by_size(people)
    return people, int(people[own][0])


class People:
    def __init__(self, portraits: Callable[[], PartFamily]) -> None:
        self.portraits = portraits
        """Loads that model, which is not done until a part is asked for."""
        self._readings = WeakValueDictionary[object, SubjectReading]()
        """Those that its cache still holds, by a person's outline. Finding one there takes a digest of the crop."""

    def parts(self, person: ObjectLayer) -> list[PartLayer]:
        """Return what is around a person, and then their parts, present or not. With no head there are none."""
        if person.is_background:
            return []
        picture, outline, family = person.full_picture(), person.outline, self.portraits()
        around = outline.surroundings(SETTINGS.margin * min(outline.mask.shape))
        rows, columns = enlarged_box(around, person.picture.shape, picture.size[::-1])
        crop = Crop((columns.start, rows.start, columns.stop, rows.stop), picture.size, person.picture)
        known = self._readings.get(key := (ref(outline), ref(family), picture.size))
        reading = known or family.segmenter.read_outlined(picture.crop(crop.box), *_people_around(person, around))
        if reading is None:
            return []
        self._readings[key] = reading
        names = enumerate(family.model.part_names)
        parts = (PartLayer.of(reading, part, name, f"{person.id}.{name}", person.upload) for part, name in names)
        return [replace(part, parent=person.id, crop=crop) for part in parts]

    def among(self, layers: Sequence[ObjectLayer]) -> list[ObjectLayer]:
        """Return the layers that are people, the largest first."""
        people = (layer for layer in layers if layer.category == PERSON)
        return sorted(people, key=lambda person: -int(person.outline.mask.sum()))

    def nearest(self, layers: Sequence[ObjectLayer], at: Point | None) -> ObjectLayer:
        """Return the nearest person to a point, or else the largest, whose head shows."""
        people = self.among(layers)
        distances = {person: _distance(person.outline, at) if at else 1 for person in people}
        # A point on somebody whose head does not show never means their neighbour.
        for person in [each for each in people if not distances[each]] or sorted(people, key=distances.__getitem__):
            if self.parts(person):
                return person
        raise InputError("at" if at else "concept", NO_HEAD)

    def retouch(
        self,
        resolver: LayerResolver,
        person: ObjectLayer,
        cutout: Cutout,
        picture: Image.Image,
        parts: Sequence[PartLayer],
        shown: Sequence[Layer],
        is_changed: bool,
        is_moved: bool,
    ) -> Retouched:
        """Draw parts on a person, in place. `picture` is theirs, and `is_changed` if other things in it are."""
        around, *own = self.parts(person)
        crop = around.crop
        assert crop is not None
        image, before = picture.crop(crop.box), around.reading.subject
        canvas = replace(around, upload=image)
        if is_changed:
            subject = replace(before, pixels=resize(as_array(on_white(image)), before.pixels.shape))
            canvas = replace(canvas, reading=replace(around.reading, subject=subject))
        staying = [] if person.is_open else [part for part in own if part.is_present]
        layers = {part.number: part for part in (canvas, *staying, *parts)}
        [drawn] = self.portraits().compositor.composites(resolver, [Prompt(canvas, list(layers.values()), shown)])
        picture.paste(drawn.image, crop.box)

        old, new = (255 - masks[..., BACKGROUND] for masks in (before.masks, drawn.masks))
        small = scaled_shape(new.shape, min(SETTINGS.side / max(new.shape), 1))
        differs = resize((cv2.absdiff(old, new) > SETTINGS.least_change) * np.uint8(255), small) > 0
        reach = SETTINGS.reach * max(small)
        changed = levels(blur(distance_to(differs) <= reach, reach / 4))
        mask = mix(cutout.whole_mask(), crop.pasted(new), floats(crop.pasted(changed)))
        # Only a person who is moved is cut out of their reduced picture.
        reduced = crop.pasted(as_array(on_white(drawn.image)), person.picture) if is_moved else person.picture
        masks = {part.concept: crop.pasted(drawn.masks[..., part.number]) for part in own}
        return Retouched(Cutout.of(reduced, mask).with_rim() if mask.any() else cutout, masks)
