"""The boxes of a picture that maps on the canvas cover, and the pixels that are laid into them."""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import cv2
import numpy as np

from slotpaint.memory import strips
from slotpaint.model.families.portraits.baring import BareHead
from slotpaint.model.families.portraits.painter import UNIT
from slotpaint.model.filters import levels, mix
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.transforms import apply, inverse, scale_of, similarity, warp

CACHED_PIXELS = 2**16


class Region:
    """The box of the picture that a mask on the canvas covers. It is false if that is empty."""

    def __init__(self, head: BareHead, changed: Floats) -> None:
        left, top, width, height = cv2.boundingRect(levels(changed))
        corners = np.array([(x, y) for x in (left - 1, left + width) for y in (top - 1, top + height)])
        placed = apply(head.to_picture, corners)
        limit = head.subject.pixels.shape[1::-1]
        left, top = np.clip(placed.min(0), 0, limit).astype(int)
        right, bottom = np.clip(placed.max(0) + 2, 0, limit).astype(int)
        self.box = np.s_[top:bottom, left:right]
        self.shape = (bottom - top, right - left)
        self.to_canvas = inverse(head.to_picture) @ similarity(1, 0, left, top)
        self.unit = UNIT * scale_of(head.to_picture)
        self._empty = not width or min(self.shape) < 1

    def __bool__(self) -> bool:
        return not self._empty

    def strips(self) -> Iterator["Region"]:
        """Split it into strips whose maps fit in a core's cache."""
        top, bottom = self.box[0].start, self.box[0].stop
        for rows in strips(self.shape, CACHED_PIXELS):
            strip = copy(self)
            strip.box = slice(top + rows.start, min(top + rows.stop, bottom)), self.box[1]
            strip.shape = strip.box[0].stop - strip.box[0].start, self.shape[1]
            strip.to_canvas = self.to_canvas @ similarity(1, 0, 0, rows.start)
            yield strip

    def blend(self, pixels: Pixels, over: Pixels, alpha: Floats) -> None:
        """Blend the colours `over` into the box of `pixels`, in place."""
        pixels[self.box] = mix(pixels[self.box], over, alpha)

    def claim(self, masks: Pixels, part: int, alpha: Floats) -> None:
        """Give `part` the share `alpha` of each pixel in the box of `masks`, and the remainder of rounding."""
        kept = (256.5 - 256 * alpha).astype(np.uint16)
        bands = [(np.asarray(band, np.uint16) * kept >> 8).astype(np.uint8) for band in cv2.split(masks[self.box])]
        bands[part] += 255 - sum(bands)
        masks[self.box] = cv2.merge(bands)

    def __call__(self, maps: Floats) -> Floats:
        """Resample maps from the canvas to the box."""
        return warp(np.ascontiguousarray(maps, np.float32), self.to_canvas, self.shape, None)


class Patch(NamedTuple):
    """Pixels of one part, with their opacity, at the size of their region."""

    region: Region
    part: int
    colours: Pixels
    alpha: Floats

    def lay(self, pixels: Pixels, masks: Pixels) -> None:
        """Composite it into a picture and its masks, in place."""
        self.region.blend(pixels, self.colours, self.alpha)
        self.region.claim(masks, self.part, self.alpha)
