"""The protocol of a model that cuts objects out of any picture, and the immutable data that it works with."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from PIL import Image

from slotpaint.coordinates import Bounds, Point, cell_at
from slotpaint.model.filters import Box, box_around
from slotpaint.model.interface import SlotModel
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.detr import Detector
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import Pretrained, backbone_folder
from slotpaint.model.pretrained.sam2 import Sam

CLICK_STEPS = 0xFFF
SINGLE_ANSWER = 3
"""The choice of the segmenter's mask for clicks that are not ambiguous."""
RIM = np.ones((5, 5), np.uint8)
First = TypeVar("First")
Second = TypeVar("Second")


def on_grid(fraction: float) -> float:
    """Round a click's coordinate to one that an id can hold exactly."""
    return round(fraction * CLICK_STEPS) / CLICK_STEPS


def box_on_grid(box: Sequence[float]) -> Bounds:
    return on_grid(box[0]), on_grid(box[1]), on_grid(box[2]), on_grid(box[3])


def box_iou(a: Bounds, b: Bounds) -> float:
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return float(shared / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - shared + 1e-9))


@dataclass(frozen=True)
class Clicks:
    """How an object was pointed at. The same clicks on the same picture always give the same mask.

    With no point and no box, they mean the picture's subject.
    """

    inside: tuple[Point, ...] = ()
    outside: tuple[Point, ...] = ()
    box: Bounds | None = None
    choice: int | None = None
    """Which of the segmenter's four masks is meant. With None, the model chooses."""
    coarse: bool = False
    """Whether that choice was made at 512 px, as it was for the ids in versions 2 and 3 of a browser's history."""
    piece: int = 0
    """How many steps down from the whole object."""
    carrying: bool = False
    """Whether what the object wears, holds or contains comes with it."""


@dataclass(frozen=True, eq=False)
class Cutout:
    """One object of a picture. It is a slot that keeps its pixels."""

    picture: Pixels
    """(height, width, 3): the whole picture, reduced if it is very large."""
    rows: slice
    columns: slice
    mask: Pixels
    """The opacity within `rows` and `columns`, from 0 to 255. It is 0 everywhere else."""
    is_scenery: bool = False
    """Whether other things lie on it or in it, as they do on furniture."""
    halo: "Cutout | None" = None
    """The object with all that may be more of it. A removal takes that too."""

    @staticmethod
    def of(picture: Pixels, mask: Pixels, top: int = 0, left: int = 0) -> "Cutout":
        """Make one from a mask that is not empty, and that starts at this row and column."""
        box = box_around(np.ascontiguousarray(mask))
        assert box is not None
        rows, columns = (slice(each.start + at, each.stop + at) for each, at in zip(box, (top, left), strict=True))
        return Cutout(picture, rows, columns, mask[box].copy())

    def whole_mask(self) -> Pixels:
        """Return the opacity over the whole picture, (height, width)."""
        return union(self.picture, [self])

    def is_same(self, other: "Cutout") -> bool:
        return self is other or (self.bounds == other.bounds and np.array_equal(self.mask, other.mask))

    def holds(self, other: "Cutout") -> float:
        """Return the share of another object of the same picture that lies within this one."""
        return float(np.minimum(self.whole_mask()[other.rows, other.columns], other.mask).sum() / other.mask.sum())

    def with_rim(self) -> "Cutout":
        """Return the object with a halo just past its mask, as that may run through the middle of a soft edge."""
        return replace(self, halo=Cutout.of(self.picture, np.asarray(cv2.dilate(self.whole_mask(), RIM), np.uint8)))

    def covers(self, point: Point) -> bool:
        row, column = cell_at(point, self.picture.shape)
        row, column = row - self.rows.start, column - self.columns.start
        return bool(0 <= row < len(self.mask) and 0 <= column < self.mask.shape[1] and self.mask[row, column] > 127)

    def touches(self, other: "Cutout") -> bool:
        """Return whether the boxes of two objects overlap or meet."""
        spans = (self.rows, other.rows), (self.columns, other.columns)
        return all(a.start <= b.stop and b.start <= a.stop for a, b in spans)

    def surroundings(self, margin: float) -> Box:
        """Return the rows and columns within `margin` pixels of its box, as far as its picture has them."""
        height, width, _ = self.picture.shape
        reach = math.ceil(margin)
        rows = slice(max(self.rows.start - reach, 0), min(self.rows.stop + reach, height))
        return rows, slice(max(self.columns.start - reach, 0), min(self.columns.stop + reach, width))

    @property
    def size(self) -> float:
        """The side, in pixels, of a square with the area of its box."""
        return math.sqrt(self.mask.size)

    @cached_property
    def bounds(self) -> Bounds:
        height, width, _ = self.picture.shape
        return self.columns.start / width, self.rows.start / height, self.columns.stop / width, self.rows.stop / height


def union(picture: Pixels, cutouts: Iterable[Cutout]) -> Pixels:
    """Return the opacity (height, width) of several objects of one picture together."""
    opacity = np.zeros(picture.shape[:2], np.uint8)
    for cutout in cutouts:
        within = opacity[cutout.rows, cutout.columns]
        # Objects that touch share their rim, so their opacities add up.
        within += np.minimum(cutout.mask, 255 - within)
    return opacity


@dataclass(frozen=True, eq=False)
class Instance:
    """An object that was found in a picture, or several that go together."""

    clicks: Clicks
    cutout: Cutout
    category: str | None = None
    """What it is, in COCO's words, if that is sure."""
    members: Sequence["Instance"] = ()
    """The objects that it is made of, if there are several."""


def together(clicks: Clicks, instances: Sequence[Instance]) -> Instance:
    """Return objects of one picture as one, which has the first's category."""
    members = list(dict.fromkeys(member for each in instances for member in each.members or [each]))
    if len(members) == 1:
        return members[0]
    picture = members[0].cutout.picture
    cutout = Cutout.of(picture, union(picture, (each.cutout for each in members)))
    halo = Cutout.of(picture, union(picture, (each.cutout.halo or each.cutout for each in members)))
    return Instance(clicks, replace(cutout, halo=halo), members[0].category, members)


@dataclass(frozen=True, eq=False)
class PlacedCutout:
    """An object to draw into a picture."""

    cutout: Cutout
    bounds: Bounds
    """Where it goes."""
    original: Image.Image | None = None
    """Its own picture at full size, if that is at hand."""
    flip: bool = False
    light: Floats | None = None
    """The colour of the light that it takes on, if it does."""
    ground: Floats | None = None
    """Where it may cast a shadow: a map of any size over the picture, from 0 to 1."""


class Sprite(NamedTuple):
    """RGBA pixels that lie within a picture."""

    image: Image.Image
    corner: tuple[int, int]


class Segmenters(NamedTuple):
    """The frozen networks. A model's weights do not include them."""

    sam: Sam
    backbone: Backbone
    detector: Detector
    beside: Executor | None = None
    """A second thread. Without it, the networks take turns."""

    def both(self, first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
        """Do two things, side by side unless the second thread stays busy."""
        later = self.beside.submit(second) if self.beside else None
        return first(), second() if later is None or later.cancel() else later.result()


class Reading(ABC):
    """What a model has found in one picture. It is safe to use from several threads."""

    objects: Sequence[Instance]
    """The whole objects, which do not overlap, from back to front."""

    @abstractmethod
    def carried_by(self, carrier: Instance) -> list[Instance]:
        """Return the `objects` that one of them wears, holds, stands on or contains."""

    @abstractmethod
    def select(self, clicks: Clicks) -> Instance | None:
        """Return what `clicks` point at, or None where they point at the background."""

    @abstractmethod
    def refined(self, instance: Instance, close: bool) -> Cutout:
        """Return an object with an edge that follows the picture's own, perhaps outlined again from `close` by."""

    @abstractmethod
    def describe(self, cutout: Cutout | None) -> Floats:
        """Return a unit vector (slot_width,) to search by, for an object or, with None, for the background."""

    @abstractmethod
    def ground(self) -> Floats:
        """Return a small map, from 0 to 1, of what is more like the picture's floor than its walls or its sky."""


class CutsOut(SlotModel):
    """A model whose slots are the objects of any picture, and its background. Pictures are sRGB bytes."""

    @property
    @abstractmethod
    def pretrained(self) -> tuple[Pretrained, Pretrained, Pretrained]:
        """The networks to download for `Segmenters`, in the order of its fields."""

    @abstractmethod
    def read(
        self, networks: Segmenters, picture: Pixels, alpha: Pixels | None, report: Callable[[float], None]
    ) -> Reading:
        """Find a picture's objects. `alpha` is its file's, and `report` is told what share of the work is done."""

    @abstractmethod
    def erase(self, pixels: Pixels, removed: Sequence[Cutout], staying: Sequence[Cutout], seed: int) -> Box:
        """Take objects out of an RGB or RGBA picture, in place, and return a box around all that changed."""

    def without(self, picture: Pixels, removed: Sequence[Cutout], staying: Sequence[Cutout], seed: int) -> Pixels:
        """Return a copy of an RGB or RGBA picture that lacks some objects. They may be cut from a reduced copy."""
        pixels = picture.copy()
        if removed:
            self.erase(pixels, removed, staying, seed)
        return pixels


def load_segmenters(model: CutsOut) -> Segmenters:
    """Load a model's frozen networks onto its device, and wait for any that must be downloaded."""
    sam, backbone, detector = map(backbone_folder, model.pretrained)
    return Segmenters(Sam(sam, model.device), Backbone(backbone, model.device), Detector(detector, model.device))
