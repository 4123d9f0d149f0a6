"""Find the subjects of a picture, and split one of them into its parts."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from slotpaint.coordinates import Point
from slotpaint.editing.frozen import Frozen
from slotpaint.editing.layers.layer import Upload
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.layers.segmenter import ReadingCache, Segmenter, reading_turns
from slotpaint.editing.prompts import check_index
from slotpaint.editing.references import Selector, UploadId, plain_selector
from slotpaint.editing.results import Person
from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.pictures import on_white
from slotpaint.library.layers.subjects import SubjectReading
from slotpaint.model.portraits import Detection, KeepsPixels, Pixels, Subject, SubjectCrop
from slotpaint.model.pretrained.dinov2 import Backbone

NO_SUBJECT = "no {0} was found in this picture; try one in which a {0} is larger, and turned to the camera"
Load = Callable[[], Image.Image]
"""Gives a picture. It is called only if what is wanted of that is not cached."""


@dataclass(frozen=True)
class _Detected:
    detection: Detection
    size: tuple[int, int]

    @property
    def nbytes(self) -> int:
        return self.detection.masks.nbytes


class PartSegmenter(Segmenter):
    def __init__(self, model: KeepsPixels, device: torch.device, timeout: float | None) -> None:
        self._model = model
        self._backbone = Frozen(model.pretrained, Backbone, device, timeout)
        self.networks = [self._backbone]
        self.side_by_side = timeout is not None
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
                return _Detected(self._model.detect(backbone, np.array(on_white(picture))), picture.size)

        return cache.get((key, None), detect)

    def heads(self, key: str, load: Load) -> list[Person]:
        detected = self._detected(key, load, self.cache)
        return self.people(detected.detection.subject_crops, detected.size)

    def _chosen(self, detected: _Detected, who: int | Point) -> int:
        subject_crops = detected.detection.subject_crops
        width, height = detected.size
        if not subject_crops:
            raise InputError("image", NO_SUBJECT.format(self._model.subject))
        if isinstance(who, int):
            if who >= len(subject_crops):
                raise InputError("id", f"it names person {who + 1}, and its picture shows {len(subject_crops)}")
            return who
        centres = [person.centre for person in self.people(subject_crops, detected.size)]
        return int(np.argmin([math.hypot((x - who[0]) * width, (y - who[1]) * height) for x, y in centres]))

    def read(self, key: str, load: Load, who: int | Point = 0, cache: ReadingCache | None = None) -> SubjectReading:
        """Encode a subject, chosen by number (the largest is 0) or as the one that is nearest to a point."""
        cache = cache or self.cache
        known: SubjectReading | None = cache.peek((key, who)) if isinstance(who, int) else None
        if known:
            return known
        detected = self._detected(key, load, cache)
        detection, number = detected.detection, self._chosen(detected, who)

        def encode() -> SubjectReading:
            picture, backbone = load(), self._backbone.get()
            with reading_turns:
                subject = self._model.encode(backbone, np.array(on_white(picture)), detection, number)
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
