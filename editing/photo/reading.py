"""Encode photographs. That is slow, so the results are cached for as long as memory allows."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
import torch
from cachetools import LRUCache
from PIL import Image

from slotpaint.editing.frozen import Frozen
from slotpaint.editing.results import Person
from slotpaint.errors import InputError
from slotpaint.imaging.framing import Point
from slotpaint.imaging.pictures import on_white
from slotpaint.library.photo.build import person_reader
from slotpaint.library.photo.people import PersonReading
from slotpaint.model.portraits import Detection, HeadCrop, KeepsPixels
from slotpaint.model.pretrained.dinov2 import Backbone

REMEMBERED_BYTES = 200 * 2**20
# Each cache entry counts as this much besides its arrays, so that tiny pictures cannot pile up.
ENTRY_BYTES = 2**14
NO_SUBJECT = "no {0} was found in this picture; try one in which a {0} is larger, and turned to the camera"

# Encoding holds several copies of a large picture, so the whole process encodes only this many at once.
_reads = threading.BoundedSemaphore(2)
Read = TypeVar("Read", bound=PersonReading)


@dataclass(frozen=True)
class _Detected:
    detection: Detection
    size: tuple[int, int]


def _bytes_of(entry: _Detected | PersonReading) -> int:
    return ENTRY_BYTES + (entry.portrait.nbytes if isinstance(entry, PersonReading) else entry.detection.masks.nbytes)


class Reader:
    """Finds and encodes the people in photographs, and caches them by picture and person."""

    def __init__(self, model: KeepsPixels, device: torch.device, patience: float | None) -> None:
        self._model = model
        # A server gives each network one thread, so a lone reading would leave the other cores idle.
        self.side_by_side = patience is not None
        self.backbone = Frozen(model.pretrained, Backbone, device, patience)
        self._remembered = LRUCache[tuple[str, int | None], _Detected | PersonReading](REMEMBERED_BYTES, _bytes_of)
        self._lock = threading.Lock()
        self._turns = WeakValueDictionary[str, threading.Lock]()

    def read_person(self, picture: Image.Image) -> PersonReading | None:
        """Encode the largest person of a library picture. It is not cached, as few of those are ever used."""
        backbone = self.backbone.get(wait_for_download=True)
        with _reads:
            return person_reader(self._model, backbone)(picture)

    def _recall(self, key: str, person: int | None) -> _Detected | PersonReading | None:
        """Return a cached person, or the picture's cached detection if `person` is None."""
        with self._lock:
            return self._remembered.get((key, person))

    def _remember(self, key: str, person: int | None, entry: _Detected | PersonReading) -> None:
        with self._lock:
            if _bytes_of(entry) <= self._remembered.maxsize:
                self._remembered[key, person] = entry

    def remembered(self, key: str, person: int) -> PersonReading | None:
        return entry if isinstance(entry := self._recall(key, person), PersonReading) else None

    def cached(self, key: str, make: Callable[[], Read]) -> Read:
        """Return a person that is not read from a picture, which is made only if it is not cached."""
        if (reading := self.remembered(key, 0)) is None:
            self._remember(key, 0, reading := make())
        return cast(Read, reading)

    def read_once(self, picture: Image.Image, at: Point) -> PersonReading:
        """Encode the person whose head is nearest to a point, and remember nothing of the picture."""
        backbone = self.backbone.get()
        with _reads:
            pixels = np.array(on_white(picture))
            detection = self._model.detect(backbone, pixels)
            person = self._chosen(_Detected(detection, picture.size), at)
            portrait = self._model.encode(backbone, pixels, detection, person)
        return PersonReading("", person, detection.head_crops, portrait)

    def people(self, head_crops: list[HeadCrop], size: tuple[int, int], chosen: int | None = None) -> list[Person]:
        """Return where each head is in a picture of this width and height."""
        boxes = np.array([self._model.head_box(head_crop, *size) for head_crop in head_crops]) / (size * 2)
        centres = ((boxes[:, :2] + boxes[:, 2:]) / 2).clip(0, 1).tolist()
        return [
            Person(tuple(centres[number]), tuple(box), number == chosen)
            for number, box in enumerate(boxes.clip(0, 1).tolist())
        ]

    def _chosen(self, detected: _Detected, who: int | Point) -> int:
        head_crops = detected.detection.head_crops
        width, height = detected.size
        if not head_crops:
            raise InputError("image", NO_SUBJECT.format(self._model.subject))
        if isinstance(who, int):
            if who >= len(head_crops):
                raise InputError("id", f"it names person {who + 1}, and its picture shows {len(head_crops)}")
            return who
        centres = [person.centre for person in self.people(head_crops, detected.size)]
        return int(np.argmin([math.hypot((x - who[0]) * width, (y - who[1]) * height) for x, y in centres]))

    def read(self, key: str, load: Callable[[], Image.Image], who: int | Point = 0) -> PersonReading:
        """Encode a person, chosen by number (the largest is 0) or as the head that is nearest to a point.

        `key` names the picture in the cache, and `load` is called only if the person is not cached.
        """
        if isinstance(who, int) and (reading := self.remembered(key, who)):
            return reading
        detected = self._recall(key, None)
        if isinstance(detected, _Detected) and (reading := self.remembered(key, self._chosen(detected, who))):
            return reading
        backbone = self.backbone.get()
        picture = load()
        with self._lock:
            turn = self._turns.setdefault(key, threading.Lock())
        # Requests for one picture take turns, so that only the first of them reads it.
        with turn, _reads:
            pixels = np.array(on_white(picture))
            if not isinstance(detected := self._recall(key, None), _Detected):
                detected = _Detected(self._model.detect(backbone, pixels), picture.size)
                self._remember(key, None, detected)
            person = self._chosen(detected, who)
            detection = detected.detection
            if (reading := self.remembered(key, person)) is None:
                portrait = self._model.encode(backbone, pixels, detection, person)
                reading = PersonReading(key, person, detection.head_crops, portrait)
                self._remember(key, person, reading)
            return reading
