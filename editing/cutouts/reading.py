"""Read uploads. That is slow, so what was read is cached for as long as memory allows."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from cachetools import LRUCache
from PIL import Image

from slotpaint.editing.cutouts.clicks import clicks_text, parse_clicks
from slotpaint.editing.frozen import Frozen
from slotpaint.errors import NotReady
from slotpaint.events import Meter
from slotpaint.imaging.pictures import on_white
from slotpaint.model.cutouts import Cutout, CutsOut, Instance, Reading, Segmenters
from slotpaint.model.filters import resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.detr import Detector
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.sam2 import Sam
from slotpaint.model.transforms import scaled_shape

REMEMBERED_BYTES = 200 * 2**20
# A scene keeps its objects' masks up to this many times the size of its picture.
MASK_PICTURES = 2
EMBEDDING_BYTES = 14 * 2**20
# The whole process reads this many pictures at once. A server refuses more than the second number, as they would
# take up the turns of other users' edits while they wait.
READING = 2
READING_OR_WAITING = 8
_reads = threading.BoundedSemaphore(READING)
_waits = threading.BoundedSemaphore(READING_OR_WAITING)


class Found(NamedTuple):
    """An object of a scene."""

    clicks: str
    instance: Instance
    vector: Floats


class Scene:
    """One picture, and what has been found in it so far. It is safe to use from several threads."""

    def __init__(self, reader: "SceneReader", picture: Pixels, alpha: Pixels | None) -> None:
        self.picture = picture
        self._alpha = alpha
        self._reader = reader
        self._finding = threading.Lock()
        self._clicking = threading.Lock()
        self._read: tuple[Reading, list[Found]] | None = None
        room = MASK_PICTURES * picture.nbytes // 2 + 2**16
        self._clicked = LRUCache[str, Found](room, lambda found: found.instance.cutout.mask.size + 512)
        self._refined = LRUCache[tuple[str, bool], Cutout](room, lambda cutout: cutout.mask.size + 512)

    def _ready(self) -> tuple[Reading, list[Found]]:
        if self._read is None:
            networks = self._reader.networks()
            with Meter("Finding objects", 100, "%") as meter, self._reader.in_queue(), self._finding:
                if self._read is None:
                    with _reads:
                        reading = self._reader.model.read(
                            networks, self.picture, self._alpha, lambda share: meter.update(done=round(100 * share))
                        )
                    self._read = reading, [_found(reading, each) for each in reading.objects]
                meter.update(done=100)
        return self._read

    @property
    def reading(self) -> Reading:
        return self._ready()[0]

    def objects(self) -> list[Found]:
        """Return every object that the model proposes, from back to front."""
        return self._ready()[1]

    def select(self, clicks: str) -> Found | None:
        """Return the object that the text of some clicks points at, or None for the background."""
        parsed = parse_clicks(clicks)
        reading, objects = self._ready()
        listed = {found.clicks: found for found in objects}
        with self._clicking:
            if found := listed.get(clicks) or self._clicked.get(clicks):
                return found
            if instance := reading.select(parsed):
                # Other clicks may have led to the same object, and then it is the very same.
                name = clicks_text(instance.clicks)
                found = listed.get(name) or self._clicked.get(name) or _found(reading, instance)
                self._clicked[name] = self._clicked[clicks] = found
            return found

    def refined(self, found: Found, close: bool) -> Cutout:
        with self._clicking:
            if (cutout := self._refined.get((found.clicks, close))) is None:
                cutout = self._refined[found.clicks, close] = self.reading.refined(found.instance, close)
            return cutout


def _found(reading: Reading, instance: Instance) -> Found:
    return Found(clicks_text(instance.clicks), instance, reading.describe(instance.cutout))


class SceneReader:
    def __init__(self, model: CutsOut, device: torch.device, patience: float | None) -> None:
        self.model = model
        self._patient = patience is None
        # A server gives each network one thread, so a lone reading would leave the other cores idle.
        self._beside = None if self._patient else ThreadPoolExecutor(1)
        sam, backbone, detector = model.pretrained
        self.frozen = (
            Frozen(sam, Sam, device, patience),
            Frozen(backbone, Backbone, device, patience),
            Frozen(detector, Detector, device, patience),
        )
        self._scenes = LRUCache[str, Scene](
            REMEMBERED_BYTES, lambda scene: (2 + MASK_PICTURES) * scene.picture.nbytes + EMBEDDING_BYTES
        )
        self._lock = threading.Lock()

    def networks(self) -> Segmenters:
        return Segmenters(self.frozen[0].get(), self.frozen[1].get(), self.frozen[2].get(), self._beside)

    @contextmanager
    def in_queue(self) -> Iterator[None]:
        """Count this thread among those that do a slow reading or wait for one, which may be of the same picture."""
        if not _waits.acquire(blocking=self._patient):
            raise NotReady("server", "it is reading too many new pictures; try again shortly")
        try:
            yield
        finally:
            _waits.release()

    def scene(self, key: str, picture: Image.Image | None) -> Scene | None:
        """Return the scene of a picture by its digest, or None if it is forgotten and no `picture` is given."""
        with self._lock:
            scene = self._scenes.get(key)
        if scene is None and picture is not None:
            shape = scaled_shape(picture.size[::-1], min(self.model.settings.output_size / max(picture.size), 1))
            reduced = resize(np.array(on_white(picture)), shape)
            alpha = resize(np.array(picture.getchannel("A")), shape) if picture.mode == "RGBA" else None
            with self._lock:
                scene = self._scenes.setdefault(key, Scene(self, reduced, alpha))
        return scene
