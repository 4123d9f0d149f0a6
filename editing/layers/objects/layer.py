"""An object or a background as a layer, and where it goes in a picture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from slotpaint.coordinates import Bounds, Point
from slotpaint.editing.adjustments import LEAST_SCALE, MOST_SCALE, Adjustment
from slotpaint.editing.brush import ERASED, brushed
from slotpaint.editing.layers.layer import Layer
from slotpaint.editing.references import FILL_PREFIX, Placed, Slot
from slotpaint.errors import InputError
from slotpaint.model.cutouts import Cutout, union
from slotpaint.model.portraits import Floats, Pixels

# A replacement takes the old object's height, unless it would then be more than this many times as wide.
WIDEST_FIT = 1.3


@dataclass(frozen=True, eq=False, kw_only=True)
class ObjectLayer(Layer):
    picture: Pixels
    """The picture that it is part of, reduced if that is very large."""
    cutout: Cutout | None = None
    """None for a background."""
    outlined: Cutout | None = None
    """The object as the model outlined it, if strokes have changed `cutout`."""
    refined: Callable[[bool], Cutout] | None = None
    """Gives the object a finer edge than `cutout` has. It is told whether there is time to look from close by."""
    members: Sequence[Cutout] = ()
    """The objects that it is made of, if there are several."""
    carries: Sequence[str] = ()
    """The ids of the picture's other slots that a click on it takes along."""
    people: Sequence[Cutout] = ()
    """Everyone who was found in its picture."""
    is_open: bool = False
    """Of a person: whether the prompt lists all the parts that they are to have."""
    place: Point | None = None
    fit: Bounds | None = None
    """A box that gives it whichever of a place and a scale it lacks, once its picture is known."""
    shadow: bool | None = None
    """Whether it casts one when it is placed. A background's holds for the objects that do not say."""
    objects: Callable[[], Sequence[Cutout]] = tuple
    """Of a background: the objects to take out of its picture. Finding them may be slow."""
    floor: Callable[[], Floats] | None = None
    """Of a background: where a model sees its floor."""
    seed: int = 0
    """Of a background: the seed by which its holes are filled."""

    @property
    def is_background(self) -> bool:
        return self.cutout is None

    @property
    def is_fill(self) -> bool:
        return self.id.startswith(FILL_PREFIX)

    @property
    def is_placed(self) -> bool:
        return bool(self.place or self.adjustment.scale or self.adjustment.movement)

    @property
    def outline(self) -> Cutout:
        """The object without its strokes."""
        assert self.cutout is not None
        return self.outlined or self.cutout

    def source(self) -> Image.Image:
        return Image.fromarray(self.picture)

    def mask(self) -> Pixels:
        return self.cutout.whole_mask() if self.cutout else 255 - union(self.picture, self.objects())

    def adjusted(self, adjustment: Adjustment) -> Self:
        layer = replace(self, adjustment=self.adjustment.then(adjustment))
        if not (adjustment.strokes and self.cutout):
            return layer
        mask = brushed(self.outline.whole_mask(), layer.adjustment.strokes)
        if mask.max() < 128:
            raise InputError("strokes", ERASED)
        return replace(layer, cutout=Cutout.of(self.picture, mask), outlined=self.outline)

    def unplaced(self) -> Self:
        return replace(super().unplaced(), place=None, fit=None)

    def slot(self, canvas: Pixels | None = None) -> Slot:
        """Its bounds are those in `canvas`, or else in its own picture."""
        bounds = self.bounds(self.picture if canvas is None else canvas) if self.cutout else None
        slot = replace(super().slot(), place=self.place, bounds=bounds, centre=bounds and centre_of(bounds))
        return replace(slot, carries=self.carries, shadow=self.shadow, seed=self.seed, parts=self.is_open)

    def finely(self, close: bool = True) -> Cutout:
        """Return the object with its finest edge, and its strokes."""
        assert self.cutout is not None
        if self.refined is None:
            return self.cutout
        fine, strokes = self.refined(close), self.adjustment.strokes
        mask = brushed(fine.whole_mask(), strokes) if strokes else None
        return fine if mask is None else Cutout.of(self.picture, mask) if mask.any() else self.cutout

    def _natural_size(self, canvas: Pixels) -> tuple[float, float]:
        """Return an object's width and height at scale 1, as fractions of `canvas`."""
        assert self.cutout is not None
        zoom = math.sqrt(canvas.size / self.picture.size)
        return zoom * self.cutout.mask.shape[1] / canvas.shape[1], zoom * self.cutout.mask.shape[0] / canvas.shape[0]

    def bounds(self, canvas: Pixels) -> Bounds:
        """Return where an object is in `canvas`. Resizing alone leaves its foot where it was."""
        assert self.cutout is not None
        width, height = (length * (self.adjustment.scale or 1) for length in self._natural_size(canvas))
        left, _, right, bottom = self.cutout.bounds
        x, y = self.place or ((left + right) / 2, bottom - height / 2)
        if shift := self.adjustment.shift:
            x, y = x + shift[0], y + shift[1]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2

    def carried_along(self, box: Bounds, canvas: Pixels) -> Bounds:
        """Return where a box of an object's own picture lies in `canvas`, as it moves with the object."""
        assert self.cutout is not None
        old, new, own = (np.reshape(each, (2, 2)) for each in (self.cutout.bounds, self.bounds(canvas), box))
        within = (own - old[0]) / (old[1] - old[0])
        if self.adjustment.flip:
            within[:, 0] = 1 - within[::-1, 0]
        left, top, right, bottom = (new[0] + within * (new[1] - new[0])).ravel().tolist()
        return left, top, right, bottom

    def fitted_in(self, canvas: Pixels) -> Self:
        """Return it with its `fit` applied: on the bottom edge of that box, and at about its size."""
        if self.fit is None:
            return replace(self)
        left, top, right, bottom = self.fit
        width, height = self._natural_size(canvas)
        scale = self.adjustment.scale or min((bottom - top) / height, WIDEST_FIT * (right - left) / width)
        scale = min(max(scale, LEAST_SCALE), MOST_SCALE)
        place = self.place or within_picture(((left + right) / 2, bottom - scale * height / 2))
        return replace(self, adjustment=replace(self.adjustment, scale=scale), place=place, fit=None)


def placed_together(layers: Sequence[ObjectLayer], how: Placed) -> list[ObjectLayer]:
    """Apply a placement. Several objects keep their layout."""
    layers = [layer if how.shadow is None else replace(layer, shadow=how.shadow) for layer in layers]
    if any(layer.is_background for layer in layers):
        if set(how.given) <= {"shadow", "parent"}:
            return layers
        raise InputError("place", "only an object can be placed, and this slot is the background")
    layers = [layer.adjusted(Adjustment(scale=how.scale, flip=how.flip)) for layer in layers]
    if how.fit:
        layers = [
            replace(layer, fit=how.fit, place=None, adjustment=replace(layer.adjustment, scale=how.scale))
            for layer in layers
        ]
    if how.place is None or not layers:
        return layers
    centres = np.array([centre_of(layer.bounds(layer.picture)) for layer in layers])
    places = (centres - centres.mean(0) + how.place).tolist()
    return [replace(layer, place=within_picture((x, y))) for layer, (x, y) in zip(layers, places, strict=True)]


def with_corrections(background: ObjectLayer, layers: Sequence[ObjectLayer]) -> ObjectLayer:
    """Return a background whose objects are taken out by the masks that `layers` correct. One that stays wins."""
    own = sorted((layer for layer in layers if layer.picture is background.picture), key=lambda layer: layer.is_placed)
    corrections = [
        (old, each.cutout) for each in own if each.outlined and each.cutout for old in (each.outlined, *each.members)
    ]

    def objects() -> list[Cutout]:
        corrected = (
            next((new for old, new in corrections if old.is_same(each)), each) for each in background.objects()
        )
        return list(dict.fromkeys(corrected))

    return replace(background, objects=objects)


def within_picture(point: Point) -> Point:
    return min(max(point[0], 0.0), 1.0), min(max(point[1], 0.0), 1.0)


def centre_of(bounds: Bounds) -> Point:
    return within_picture(((bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2))
