"""Find the subject of a picture: the frame, and any window, in which a drawing model explains it best.

A model knows only the framing of its training pictures, and is thrown by a shift of one of its pixels. So squares that
have those pictures' edges are aligned, step by step, with what the model makes of them.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter

import numpy as np
import torch
from cachetools import LRUCache, cachedmethod
from PIL import Image
from torch import Tensor

from slotpaint.coordinates import Bounds
from slotpaint.editing.drawn.drawing import paint_slots, paint_source
from slotpaint.editing.drawn.fitting import Fitter
from slotpaint.editing.drawn.reading import Reading, bands_last, flat_sketch, greyed, read_all, read_in, reading_of
from slotpaint.imaging.aligning import Template, edge_template, matches, snapped
from slotpaint.imaging.framing import Frame
from slotpaint.imaging.masks import backdrop_of
from slotpaint.imaging.pictures import digest, on_white, shrink
from slotpaint.imaging.windows import Window, find_windows, inscribed_window
from slotpaint.library.concepts import Library
from slotpaint.model.interface import DrawingModel, Movable
from slotpaint.model.nn.resizing import shrunk

# Misfits are given as multiples of the model's limit. Up to the first, a picture is framed well as it is.
WELL_FRAMED = 0.4
# A frame that was found must be below this, and below a share of the misfit that the picture has as it is.
RECOGNISED = 2.0
FRAME_GAIN = 0.6
# Hiding pixels helps any picture a little, so a window must do more. One that leaves this share of them hides none.
WINDOW_GAIN = 0.8
WINDOW_COST = 0.05
AROUND = 0.985
# Any model explains a blank wall, so the misfit must also be less than this share of the square's variance.
UNEXPLAINED = 0.15
# A model that leaves less than this is suggested for the picture.
UNEXPLAINED_IF_SUGGESTED = 0.09
SEARCHED_SIDE = 768
STARTS = 3
ALIGNED_STARTS = 2
SNAP = 0.007
# No two bands of a grey pixel differ by more than this.
GREY = 3 / 255
TINTINGS = 3
# This many readings are kept, at about a megabyte each. They are kept without their pictures, which may be huge.
CACHE_SIZE = 16
NO_PICTURE = Image.new("RGB", (0, 0))


def _unexplained(reading: Reading) -> float:
    return reading.misfit / (float(reading.view.var((1, 2)).mean()) + 1e-9)


def _key(_: object, picture: Image.Image, box: Bounds | None) -> object:
    return digest(picture), box and tuple(box)


def _is_grey(images: Tensor) -> bool:
    return bool((images.amax(-3) - images.amin(-3)).max() <= GREY)


def searched_copy(picture: Image.Image) -> Image.Image:
    """Return a copy that is large enough to find a subject in, and to tell which model knows it."""
    return shrink(picture, SEARCHED_SIDE, Image.Resampling.BOX)


class Finder:
    """Reads pictures for one model, whose misfit passes `limit` on those that are unlike its training pictures."""

    def __init__(self, model: DrawingModel, library: Library, limit: float) -> None:
        self._model = model
        self._stored = library.stored
        self._limit = limit
        self._readings = LRUCache[object, Reading](CACHE_SIZE)
        self._changed = threading.Condition()

    @cached_property
    def _examples(self) -> Tensor:
        """Some of the library's pictures as the model draws them, (pictures, 3, image_size, image_size)."""
        settings = self._model.settings
        pictures = range(min(2 * settings.chunk, len(self._stored.tokens)))
        return torch.stack([paint_source(self._model, self._stored, row, settings.image_size) for row in pictures])

    @cached_property
    def _template(self) -> Template:
        return edge_template(list(map(bands_last, self._examples)))

    def read(self, picture: Image.Image, box: Bounds | None = None) -> Reading:
        """Encode a standardised picture in the frame around `box`, or else in the one that is found.

        A picture that was read lately is not read again, and threads that want one that is being read wait for it.
        """
        return replace(self._read(picture, box), picture=picture)

    @cachedmethod(attrgetter("_readings"), _key, condition=attrgetter("_changed"))
    def _read(self, picture: Image.Image, box: Bounds | None) -> Reading:
        if box is None:
            return replace(self.improved(read_all(self._model, [picture])[0]), picture=NO_PICTURE)
        framed = read_in(self._model, picture, Frame.around(box, *picture.size))
        return replace(self.finished(framed), picture=NO_PICTURE)

    def finished(self, plain: Reading) -> Reading:
        """Return a better reading in the same frame, if the picture has a window or is grey."""
        return self._in_colour(self._with_window(plain, find_windows(plain.picture)))

    @torch.inference_mode()
    def _in_colour(self, reading: Reading) -> Reading:
        """A model that has only seen colours draws grey parts with blotches.

        So a grey picture is read again and again, each time with its parts in the hues that the model drew them in.
        """
        model, side = self._model, self._model.settings.image_size
        is_grey_subject = not isinstance(model, Movable) and _is_grey(reading.view) and self._shows_subject(reading)
        if not is_grey_subject or _is_grey(self._examples):
            return reading
        grey, latest = shrunk(reading.view, side), reading
        for _ in range(TINTINGS):
            drawn = paint_slots(model, latest.vectors, side)
            hues = drawn - torch.from_numpy(greyed(bands_last(drawn))[..., 0])
            # A backdrop may have any colour already.
            parts = 1 - latest.masks[backdrop_of(latest.masks)]
            hues = flat_sketch(hues, latest.masks, torch.ones(side, side)) * parts
            encoded = model.encode((grey + hues).clamp(0, 1)[None].to(model.device))
            latest = reading_of(reading.picture, reading.frame, reading.view, encoded, 0)
        return replace(reading, vectors=latest.vectors, masks=latest.masks, is_tinted=True)

    def recognised(self, picture: Image.Image, search: bool = True) -> float | None:
        """Return a picture's misfit if it is clearly of this model's kind, and otherwise None.

        Unless told to `search`, it tries only the usual frames and the picture's windows, which is far quicker.
        """
        is_searched = search or isinstance(self._model, Movable)
        found = self.read(picture) if is_searched else self.finished(read_all(self._model, [picture])[0])
        return found.misfit if found.misfit <= self._limit and _unexplained(found) < UNEXPLAINED_IF_SUGGESTED else None

    def _shows_subject(self, reading: Reading) -> bool:
        return reading.misfit < RECOGNISED * self._limit and _unexplained(reading) < UNEXPLAINED

    def _with_window(self, plain: Reading, windows: Sequence[Window]) -> Reading:
        """Read a picture again through each window that it may have, and return the reading that fits best."""
        picture, frame = plain.picture, plain.frame
        if not windows and (circle := inscribed_window(picture, frame)):
            windows = [circle]
        through = (read_in(self._model, picture, frame, window) for window in windows)
        if (best := min(through, key=lambda reading: reading.misfit, default=plain)) is plain:
            return plain
        # A window that lies around the frame hides nothing from the model, and keeps edits off the border.
        if best.known().mean() > AROUND * plain.known().mean():
            return best
        return best if best.misfit + WINDOW_COST * self._limit < WINDOW_GAIN * plain.misfit else plain

    @torch.inference_mode()
    def improved(self, plain: Reading) -> Reading:
        """Return a better reading of a picture than the one in its usual frame, if its subject can be found."""
        picture = plain.picture
        windows = find_windows(picture)
        usual = best = self._with_window(plain, windows)
        # Fitting is slow, so for a familiar picture a square must be better from the start.
        most = usual.misfit if usual.misfit <= self._limit else math.inf
        frames = (frame for window in [*windows, None] for frame in self._frames(picture, window, most))
        while best.misfit > WELL_FRAMED * self._limit and (frame := next(frames, None)):
            found = self._with_window(read_in(self._model, picture, frame), windows)
            if found.misfit < min(best.misfit, FRAME_GAIN * usual.misfit) and self._shows_subject(found):
                best = found
                if best.misfit <= self._limit:
                    break
        return self._in_colour(best)

    def _frames(self, picture: Image.Image, window: Window | None, most: float) -> Iterator[Frame]:
        """Yield the frames that a subject may have, the likeliest first, from squares whose misfit is below `most`."""
        left, top, right, bottom = box = window.box if window else (0, 0, *picture.size)
        if window and (isinstance(self._model, Movable) or abs(right - left - bottom + top) < SNAP * (right - left)):
            yield Frame.around(np.divide(box, picture.size * 2).tolist(), *picture.size)
        # Objects stand anywhere, so their pictures share no edges.
        if isinstance(self._model, Movable):
            return
        small = on_white(searched_copy(picture))
        zoom = max(small.size) / max(picture.size)
        known = np.ones(small.size[::-1], np.float32)
        if window:
            window = window.scaled(zoom, zoom)
            small, known = window.unmatted(small), (window.depth(small.size) > 1).astype(np.float32)
        pixels = np.asarray(small, np.float32) / np.float32(255)
        if not (starts := matches(pixels, self._template, STARTS)):
            return
        fitter = Fitter(self._model, self._limit, pixels, known)
        for start in fitter.ranked(starts, most)[:ALIGNED_STARTS]:
            if square := fitter.fitted(start):
                square = snapped(square, pixels, [edge * zoom for edge in box], SNAP)
                yield Frame(*picture.size, *(round(length / zoom) for length in square))
