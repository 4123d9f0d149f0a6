"""Find the subjects of a picture, and split one of them into its parts."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from slotpaint.coordinates import Point, cell_at
from slotpaint.editing.frozen import Frozen
from slotpaint.editing.layers.layer import Upload
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.layers.segmenter import ReadingCache, Segmenter, reading_turns
from slotpaint.editing.prompts import check_index
from slotpaint.editing.references import Selector, UploadId, plain_selector
from slotpaint.editing.results import Person
from slotpaint.errors import InputError, NotFound, NotReady, Unavailable
from slotpaint.imaging.pictures import digest, on_white
from slotpaint.library.layers.subjects import SubjectReading
from slotpaint.model.people import outline_people
from slotpaint.model.portraits import Detection, KeepsPixels, Pixels, Subject, SubjectCrop
from slotpaint.model.pretrained.detr import Detector
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import DETR, SAM2
from slotpaint.model.pretrained.sam2 import Sam
from slotpaint.model.sprites import as_array

NO_SUBJECT = "no {0} was found in this picture; try one in which a {0} is larger, and turned to the camera"
MOST_PEOPLE = 16
"""This many of a picture's largest people are searched for a head."""
logger = logging.getLogger(__name__)
Load = Callable[[], Image.Image]
"""Gives a picture. It is called only if what is wanted of that is not cached."""


@dataclass(frozen=True)
class _Detected:
    detection: Detection
    size: tuple[int, int]

    @property
    def nbytes(self) -> int:
        return self.detection.nbytes


class PartSegmenter(Segmenter):
    def __init__(self, model: KeepsPixels, device: torch.device, timeout: float | None) -> None:
        self._model = model
        self._backbone = Frozen(model.pretrained, Backbone, device, timeout)
        self.networks = [self._backbone]
        # Only a picture of several people needs these, so nothing waits for them until one comes.
        self._outliners = Frozen(DETR, Detector, device, timeout), Frozen(SAM2, Sam, device, timeout)
        self.cache = ReadingCache()

    def sketch(self, picture: Pixels) -> Subject | None:
        """Encode the largest subject of a library picture. It is not cached, as few of those are ever used."""
        backbone = self._backbone.get(wait_for_download=True)
        with reading_turns:
            return self._model.sketch(backbone, picture)

    def people(
        self, subject_crops: list[SubjectCrop], size: tuple[int, int], chosen: int | None = None
    ) -> list[Person]:
        """Return where each head is in a picture of this width and height."""
        boxes = np.reshape(
            [self._model.subject_box(subject_crop, *size) for subject_crop in subject_crops], (-1, 4)
        ) / (size * 2)
        centres = ((boxes[:, :2] + boxes[:, 2:]) / 2).clip(0, 1).tolist()
        return [
            Person(tuple(centres[number]), tuple(box), number == chosen)
            for number, box in enumerate(boxes.clip(0, 1).tolist())
        ]

    def _detected(self, key: str, load: Load, cache: ReadingCache) -> _Detected:
        def detect() -> _Detected:
            picture, backbone = load(), self._backbone.get()
            with reading_turns:
                return _Detected(self._model.detect(backbone, as_array(on_white(picture))), picture.size)

        return cache.get((key, None), detect)

    def heads(self, key: str, load: Load) -> list[Person]:
        """Return the heads that a first look at a picture finds."""
        detected = self._detected(key, load, self.cache)
        return self.people(detected.detection.subject_crops, detected.size)

    def _everyone(self, key: str, load: Load, cache: ReadingCache) -> _Detected:
        """Return all of a picture's subjects. If there may be several, the larger networks tell them apart."""
        first = self._detected(key, load, cache)

        def outline() -> _Detected:
            try:
                detector, sam = self._outliners[0].get(), self._outliners[1].get()
            except NotReady:
                raise
            except Unavailable as error:
                logger.warning("People who touch are only roughly told apart, as %s", error.cause)
                return first
            picture, backbone = as_array(on_white(load())), self._backbone.get()
            with reading_turns:
                people = outline_people(detector, sam, picture)
                return _Detected(self._model.among(backbone, picture, first.detection, people, MOST_PEOPLE), first.size)

        return cache.get((key, "everyone"), outline) if first.detection.crowded else first

    def read_outlined(self, image: Image.Image, people: Pixels, person: int) -> SubjectReading | None:
        """Encode the person who has this number in a map of a picture's people, unless their face does not show."""
        first = self._detected(key := digest(image), lambda: image, self.cache)
        key = f"{key}-{digest(Image.fromarray(people))}-{person}"

        def search() -> _Detected:
            picture, backbone = as_array(on_white(image)), self._backbone.get()
            with reading_turns:
                return _Detected(self._model.among(backbone, picture, first.detection, people, person), first.size)

        detection = self.cache.get((key, None), search).detection
        if person not in detection.owners:
            return None
        return self._encoded(key, lambda: image, detection, detection.owners.index(person), self.cache)

    def _chosen(self, detected: _Detected, who: int | Point) -> int:
        subject_crops = detected.detection.subject_crops
        width, height = detected.size
        if not subject_crops:
            raise InputError("image", NO_SUBJECT.format(self._model.subject))
        if isinstance(who, int):
            if who >= len(subject_crops):
                raise InputError("id", f"it names person {who + 1}, and its picture shows {len(subject_crops)}")
            return who
        people, owners = detected.detection.people, detected.detection.owners
        owner = 0 if people is None else int(people[cell_at(who, people.shape)])
        if owner and owners.count(owner) == 1:
            return owners.index(owner)
        heads = self.people(subject_crops, detected.size)
        distances = [
            math.hypot((x - who[0]) * width, (y - who[1]) * height) for x, y in (head.centre for head in heads)
        ]
        nearest = int(np.argmin(distances))
        left, _, right, _ = self._model.subject_box(subject_crops[nearest], width, height)
        # A point on somebody whose face does not show never means their neighbour. But hair may be outlined apart.
        if owner and owner not in owners and distances[nearest] > (right - left) / 2:
            raise InputError("at", f"no {self._model.subject} was found on the person there")
        return nearest

    def read(self, key: str, load: Load, who: int | Point = 0, cache: ReadingCache | None = None) -> SubjectReading:
        """Encode a subject, chosen by number (the largest is 0) or as the one that is at or nearest to a point."""
        cache = cache or self.cache
        known: SubjectReading | None = cache.peek((key, who)) if isinstance(who, int) else None
        if known:
            return known
        detected = self._everyone(key, load, cache)
        return self._encoded(key, load, detected.detection, self._chosen(detected, who), cache)

    def _encoded(self, key: str, load: Load, detection: Detection, number: int, cache: ReadingCache) -> SubjectReading:
        def encode() -> SubjectReading:
            picture, backbone = load(), self._backbone.get()
            with reading_turns:
                subject = self._model.encode(backbone, as_array(on_white(picture)), detection, number)
            return SubjectReading(key, number, detection.subject_crops, subject)

        return cache.get((key, number), encode)

    def parts(self, upload: Upload, who: int | Point | None) -> list[PartLayer]:
        """Return all of a subject's parts by their numbers, present or not."""
        who = who if isinstance(who, int) else (who[0], who[1]) if who else 0
        if (reading := upload.readings.get(who)) is None:
            reading = upload.readings[who] = self.read(upload.key, upload.load, who)
        return [
            PartLayer.of(reading, number, name, str(UploadId(upload.key, reading.person, name)), upload.image)
            for number, name in enumerate(self._model.part_names)
        ]

    def layers(self, upload: Upload, at: Point | None = None) -> list[PartLayer]:
        return [part for part in self.parts(upload, at) if part.is_present]

    def shows_one(self, upload: Upload) -> bool:
        """Return whether a first look at a picture finds one subject, and no sign of another."""
        detection = self._detected(upload.key, upload.load, self.cache).detection
        return len(detection.subject_crops) == 1 and not detection.crowded

    def read_ahead(self, donor: Upload, selector: Selector) -> None:
        self._backbone.load_if_local()
        if self._backbone.ready and (self.shows_one(donor) or all(network.ready for network in self._outliners)):
            self.parts(donor, selector.at)

    def select(self, upload: Upload, selector: Selector, at: Point | None = None) -> list[PartLayer]:
        plain_selector(selector, of_people=True)
        parts = self.parts(upload, at or selector.at)
        reading, names = parts[0].reading, self._model.part_names
        if selector.concept is not None:
            if selector.concept not in names:
                known = ", ".join(names)
                raise NotFound("concept", f"there is no concept {selector.concept!r}; this model has {known}")
            return [parts[names.index(selector.concept)]]
        if selector.at is not None:
            return [parts[reading.part_at(selector.at)]]
        return [parts[reading.parts[check_index(selector.index or 0, len(reading.parts))]]]

    def concept_in(self, id: UploadId) -> str | None:
        number = self._model.part_numbers.get(id.locator)
        return None if number is None else self._model.part_names[number]

    def named(self, upload: Upload, id: UploadId) -> PartLayer:
        if (number := self._model.part_numbers.get(id.locator)) is None:
            raise NotFound("id", f"this model has no part {id.locator!r}")
        return self.parts(upload, id.person)[number]

    def subject(self, upload: Upload, at: Point | None) -> Subject:
        return self.parts(upload, at)[0].reading.subject
