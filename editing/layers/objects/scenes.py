"""Read the objects of uploads."""

import threading
from collections import ChainMap
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from weakref import WeakKeyDictionary

import numpy as np
import torch
from cachetools import LRUCache, cached
from PIL import Image

from slotpaint.editing.frozen import Frozen
from slotpaint.editing.layers.layer import Upload
from slotpaint.editing.layers.objects.clicks import parse_clicks
from slotpaint.editing.layers.objects.restoring import RestoredReading
from slotpaint.editing.layers.segmenter import ReadingCache, reading_turns
from slotpaint.editing.outlines import outlines_key, read_outlines
from slotpaint.errors import InputError, NotReady
from slotpaint.events import Meter
from slotpaint.imaging.pictures import on_white
from slotpaint.model.cutouts import Clicks, Cutout, CutsOut, Instance, Reading, Segmenters
from slotpaint.model.filters import resize
from slotpaint.model.people import is_portrait
from slotpaint.model.portraits import Pixels
from slotpaint.model.pretrained.detr import Detector
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.sam2 import Sam
from slotpaint.model.sprites import as_array
from slotpaint.model.transforms import scaled_shape
from slotpaint.threads import side_by_side

# A scene keeps its objects' masks up to this many times the size of its picture.
MASK_PICTURES = 2
EMBEDDING_BYTES = 14 * 2**20
# A server refuses more readings than this, as they would take up the turns of other users' edits while they wait.
READING_OR_WAITING = 8
_waits = threading.BoundedSemaphore(READING_OR_WAITING)


class Scene:
    """One picture, and what has been found in it so far. It is safe to use from several threads."""

    def __init__(self, picture: Pixels, reading: Reading) -> None:
        self.picture = picture
        self.reading = reading
        self.nbytes = (2 + MASK_PICTURES) * picture.nbytes + EMBEDDING_BYTES
        self._clicking = threading.Lock()
        room = MASK_PICTURES * picture.nbytes // 2 + 2**16
        self._clicked = LRUCache[Clicks, Instance](room, lambda found: found.cutout.mask.size + 512)
        masks = LRUCache[object, Cutout](room, lambda cutout: cutout.mask.size + 512)
        once = cached(masks, lambda found, close: (found.clicks, close), condition=threading.Condition())
        self.refined = once(reading.refined)
        self.describe = cached(WeakKeyDictionary(), lambda cutout: cutout)(reading.describe)
        self.describe_background = cache(partial(reading.describe, None))

    def select(self, text: str) -> Instance | None:
        """Return the object that the text of some clicks points at, or None for the background."""
        clicks = parse_clicks(text)
        with self._clicking:
            known = ChainMap({found.clicks: found for found in self.reading.objects}, self._clicked)
            if (found := known.get(clicks)) is None and (new := self.reading.select(clicks)):
                # Other clicks may have led to the same object, and then it is the very same.
                found = self._clicked[new.clicks] = self._clicked[clicks] = known.get(new.clicks, new)
            return found


class Scenes:
    def __init__(self, model: CutsOut, device: torch.device, timeout: float | None) -> None:
        self._model = model
        self._may_block = timeout is None
        # A server gives each network one thread, so a lone reading would leave the other cores idle.
        self._beside = None if timeout is None else ThreadPoolExecutor(1)
        sam, backbone, detector = model.pretrained
        self.networks = (
            Frozen(sam, Sam, device, timeout),
            Frozen(backbone, Backbone, device, timeout),
            Frozen(detector, Detector, device, timeout),
        )
        self._cache = ReadingCache()

    @contextmanager
    def _in_queue(self) -> Iterator[None]:
        """Count this thread among those that do a slow reading or wait for one, which may be of the same picture."""
        if not _waits.acquire(blocking=self._may_block):
            raise NotReady("server", "it is reading too many new pictures; try again shortly")
        try:
            yield
        finally:
            _waits.release()

    def _read(self, image: Image.Image, networks: Segmenters, meter: Meter) -> Scene:
        with reading_turns:
            shape = scaled_shape(image.size[::-1], min(self._model.settings.output_size / max(image.size), 1))
            picture = resize(as_array(on_white(image)), shape)
            alpha = resize(np.array(image.getchannel("A")), shape) if image.mode == "RGBA" else None
            reading = self._model.read(networks, picture, alpha, lambda share: meter.update(done=round(100 * share)))
        with suppress(InputError):
            if outlines := read_outlines(image):
                reading = RestoredReading(reading, picture, outlines)
        return Scene(picture, reading)

    def is_portrait(self, upload: Upload) -> bool:
        """Ask the detector alone. The finder of heads also takes a cat's or a printed one for a person's."""

        def look() -> np.bool_:
            detector = self.networks[2].get()
            with reading_turns:
                return np.bool_(is_portrait(detector, as_array(on_white(upload.load()))))

        return bool(self._cache.get((upload.key, is_portrait), look))

    def of(self, upload: Upload) -> Scene:
        key = upload.key, outlines_key(upload.image)
        scene: Scene | None = upload.readings.get(Scene) or self._cache.peek(key)
        if scene is None:
            image = upload.load()
            # Checking the networks' files takes longer than loading them.
            side_by_side(lambda network: network.load_if_local(), [each for each in self.networks if not each.ready])
            networks = Segmenters(self.networks[0].get(), self.networks[1].get(), self.networks[2].get(), self._beside)
            with Meter("Finding objects", 100, "%") as meter, self._in_queue():
                scene = self._cache.get(key, lambda: self._read(image, networks, meter))
                meter.update(done=100)
        upload.readings[Scene] = scene
        return scene
