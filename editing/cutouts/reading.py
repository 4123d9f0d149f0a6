"""Read uploads. That is slow, so what was read is cached for as long as memory allows."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from cachetools import LRUCache
from PIL import Image

from slotpaint.editing.cutouts.clicks import clicks_text, parse_clicks
from slotpaint.editing.frozen import Frozen
from slotpaint.errors import NotReady
from slotpaint.events import Meter
from slotpaint.imaging.pictures import on_white, shrink
from slotpaint.model.cutouts import Cutout, CutsOut, Segmenters
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.sam2 import Sam

REMEMBERED_BYTES = 200 * 2**20
# A scene keeps its objects' masks up to this many times the size of its picture.
MASK_PICTURES = 2
EMBEDDING_BYTES = 6 * 2**20
# The whole process reads this many pictures at once. A server refuses more than the second number, as they would
# take up the turns of other users' edits while they wait.
READING = 2
READING_OR_WAITING = 8
_reads = threading.BoundedSemaphore(READING)
_waits = threading.BoundedSemaphore(READING_OR_WAITING)


class Found(NamedTuple):
    """An object of a scene."""

    clicks: str
    cutout: Cutout
    vector: Floats


class Scene:
    """One picture, and what has been found in it so far. It is safe to use from several threads."""

    def __init__(self, reader: "SceneReader", picture: Pixels) -> None:
        self.picture = picture
        self._reader = reader
        self._model = reader.model
        # Each has a lock of its own, so that a click need not wait until every object has been found.
        self._embedding = threading.Lock()
        self._finding = threading.Lock()
        self._clicking = threading.Lock()
        self._embedded: Any = None
        self._background_vector: Floats | None = None
        self._objects: list[Found] | None = None
        self._clicked = LRUCache[str, Found](
            MASK_PICTURES * picture.nbytes + 2**16, lambda found: found.cutout.mask.size + 512
        )

    def _ready(self) -> tuple[Segmenters, Any]:
        networks = self._reader.networks()
        if self._embedded is None:
            with self._reader.in_queue(), self._embedding:
                if self._embedded is None:
                    with _reads:
                        self._embedded = self._model.embed(networks, self.picture)
        return networks, self._embedded

    def _found(self, clicks: str, cutout: Cutout) -> Found:
        return Found(clicks, cutout, self._model.describe(self._ready()[1], cutout))

    @property
    def background_vector(self) -> Floats:
        # In Python 3.11 a `cached_property` has one lock for all scenes, so each would wait for another's reading.
        if self._background_vector is None:
            self._background_vector = self._model.describe(self._ready()[1], None)
        return self._background_vector

    def objects(self) -> list[Found]:
        """Return every object that the model proposes, from back to front."""
        if self._objects is None:
            with Meter("Finding objects", 100, "%") as meter:
                ready = self._ready()
                with self._reader.in_queue(), self._finding:
                    if self._objects is None:
                        with _reads:
                            found = self._model.encode(*ready, lambda share: meter.update(done=round(40 + 60 * share)))
                        self._objects = [self._found(clicks_text(clicks), cutout) for clicks, cutout in found]
                meter.update(done=100)
        return self._objects

    def select(self, clicks: str) -> Found | None:
        """Return the object that the text of some clicks points at, or None for the background."""
        parsed = parse_clicks(clicks)
        ready = self._ready()
        with self._clicking:
            known = {found.clicks: found for found in self._objects or ()}
            if found := known.get(clicks) or self._clicked.get(clicks):
                return found
            if cutout := self._model.select(*ready, parsed):
                self._clicked[clicks] = found = self._found(clicks, cutout)
            return found


class SceneReader:
    def __init__(self, model: CutsOut, device: torch.device, patience: float | None) -> None:
        self.model = model
        self._patient = patience is None
        # A server gives each network one thread, so a lone reading would leave the other cores idle.
        self._beside = None if self._patient else ThreadPoolExecutor(1)
        sam, backbone = model.pretrained
        self.frozen = Frozen(sam, Sam, device, patience), Frozen(backbone, Backbone, device, patience)
        self._scenes = LRUCache[str, Scene](
            REMEMBERED_BYTES, lambda scene: (2 + MASK_PICTURES) * scene.picture.nbytes + EMBEDDING_BYTES
        )
        self._lock = threading.Lock()

    def networks(self) -> Segmenters:
        return Segmenters(self.frozen[0].get(), self.frozen[1].get(), self._beside)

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
            reduced = shrink(on_white(picture), self.model.settings.output_size)
            with self._lock:
                scene = self._scenes.setdefault(key, Scene(self, np.array(reduced)))
        return scene
