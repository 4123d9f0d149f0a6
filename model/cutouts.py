"""The protocol of a model that cuts objects out of any picture, and the immutable data that it works with."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from slotpaint.coordinates import Bounds as Bounds
from slotpaint.coordinates import Point as Point
from slotpaint.model.interface import Decoder, SlotModel
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import Pretrained, backbone_folder
from slotpaint.model.pretrained.sam2 import Sam

CLICK_STEPS = 0xFFF


def on_grid(fraction: float) -> float:
    """Round a click's coordinate to one that an id can hold exactly."""
    return round(fraction * CLICK_STEPS) / CLICK_STEPS


@dataclass(frozen=True)
class Clicks:
    """How an object was pointed at. The same clicks on the same picture always give the same mask."""

    inside: tuple[Point, ...] = ()
    outside: tuple[Point, ...] = ()
    box: Bounds | None = None
    choice: int | None = None
    """Which of the segmenter's three masks is meant. With None, the model chooses."""


@dataclass(frozen=True, eq=False)
class Cutout:
    """One object of a picture. It is a slot that keeps its pixels."""

    picture: Pixels
    """(height, width, 3): the whole picture, reduced if it is very large."""
    rows: slice
    columns: slice
    mask: Pixels
    """The opacity within `rows` and `columns`, from 0 to 255. It is 0 everywhere else."""

    @staticmethod
    def of(picture: Pixels, mask: Pixels) -> "Cutout":
        """Make one from a mask (height, width) that is not empty."""
        rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
        box = np.s_[int(rows[0]) : int(rows[-1]) + 1, int(columns[0]) : int(columns[-1]) + 1]
        return Cutout(picture, *box, mask[box].copy())

    def whole_mask(self) -> Pixels:
        """Return the opacity over the whole picture, (height, width)."""
        mask = np.zeros(self.picture.shape[:2], np.uint8)
        mask[self.rows, self.columns] = self.mask
        return mask

    def is_same(self, other: "Cutout") -> bool:
        return self is other or (self.bounds == other.bounds and np.array_equal(self.mask, other.mask))

    def holds(self, other: "Cutout") -> float:
        """Return the share of another object of the same picture that lies within this one."""
        return float(np.minimum(self.whole_mask()[other.rows, other.columns], other.mask).sum() / other.mask.sum())

    @cached_property
    def bounds(self) -> Bounds:
        height, width, _ = self.picture.shape
        return self.columns.start / width, self.rows.start / height, self.columns.stop / width, self.rows.stop / height


def union(picture: Pixels, cutouts: Iterable[Cutout]) -> Pixels:
    """Return the opacity (height, width) of several objects of one picture together."""
    opacity = np.zeros(picture.shape[:2], np.uint8)
    for cutout in cutouts:
        opacity[cutout.rows, cutout.columns] = np.maximum(opacity[cutout.rows, cutout.columns], cutout.mask)
    return opacity


@dataclass(frozen=True, eq=False)
class Layer:
    """An object in a prompt."""

    cutout: Cutout
    bounds: Bounds | None = None
    """Where it goes. With None, it is an object of the prompt's picture that stays as it is."""
    flip: bool = False
    relit: bool = True
    """Whether it takes on the light of the prompt's picture."""


@dataclass(frozen=True, eq=False)
class ScenePrompt:
    """A picture to build from a background and objects."""

    picture: Pixels
    """(height, width, 3): what lies behind the layers."""
    objects: Sequence[Cutout]
    """The objects that are cut out of `picture`. Each is removed, unless a layer keeps it where it is."""
    layers: Sequence[Layer]
    """From back to front."""
    shadows: bool = True


class Rendering(NamedTuple):
    pixels: Pixels
    """(height, width, 3). What the prompt did not change is exact."""
    layers: list[Cutout | None]
    """Each layer where it now is, whatever covers it. It is None for one that lies outside the picture."""


class Segmenters(NamedTuple):
    """The frozen networks. A model's weights do not include them."""

    sam: Sam
    backbone: Backbone
    beside: Executor | None = None
    """Runs the backbone while the caller's thread runs SAM. Without it, they take turns."""


class CutsOut(SlotModel):
    """A model whose slots are the objects of any picture, and its background. Pictures are sRGB bytes."""

    @property
    @abstractmethod
    def pretrained(self) -> tuple[Pretrained, Pretrained]:
        """The networks to download for `Segmenters`, in the order of its fields."""

    @abstractmethod
    def embed(self, networks: Segmenters, picture: Pixels) -> Any:
        """Return what `select` and `encode` need of a picture."""

    @abstractmethod
    def select(self, networks: Segmenters, embedded: Any, clicks: Clicks) -> Cutout | None:
        """Return the object that `clicks` point at, or None where they point at the background."""

    @abstractmethod
    def encode(
        self, networks: Segmenters, embedded: Any, report: Callable[[float], None]
    ) -> list[tuple[Clicks, Cutout]]:
        """Find every object, from back to front, with clicks that select it.

        `report` is told what share of the work is done.
        """

    @abstractmethod
    def describe(self, embedded: Any, cutout: Cutout | None) -> Floats:
        """Return a unit vector (slot_width,) to search by, for an object or, with None, for the background."""

    @abstractmethod
    def generate(self, prompts: Sequence[ScenePrompt], decoder: Decoder) -> list[Any]:
        """Return a code for each prompt, which only `render` needs to understand."""

    @abstractmethod
    def render(self, code: Any) -> Rendering:
        """Draw a code's picture."""

    @abstractmethod
    def transparent(self, cutout: Cutout) -> Pixels:
        """Return the object as RGBA within its rows and columns, with no trace of its background at the edge."""


def load_segmenters(model: CutsOut) -> Segmenters:
    """Load a model's frozen networks onto its device, and wait for any that must be downloaded."""
    sam, backbone = map(backbone_folder, model.pretrained)
    return Segmenters(Sam(sam, model.device), Backbone(backbone, model.device))
