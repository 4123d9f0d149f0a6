"""A resolved slot of a cut-out model, and where it goes in a picture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from PIL import Image

from slotpaint.editing.adjustments import LEAST_SCALE, MOST_SCALE, Adjustment, Stroke
from slotpaint.editing.brush import ERASED, marks_of
from slotpaint.errors import InputError
from slotpaint.imaging.framing import Bounds, Point
from slotpaint.model.cutouts import Cutout
from slotpaint.model.filters import floats, levels
from slotpaint.model.portraits import Floats, Pixels

# A replacement takes the old object's height, unless it would then be more than this many times as wide.
WIDEST_FIT = 1.3


@dataclass(frozen=True, eq=False)
class Item:
    """An object or a background."""

    id: str
    concept: str
    vector: Floats
    picture: Pixels
    """The picture that it is part of."""
    cutout: Cutout | None = None
    """None for a background."""
    objects: Callable[[], Sequence[Cutout]] = tuple
    """Of a background: the objects to take out of its picture. Finding them may be slow."""
    upload: Image.Image | None = None
    """Its picture at full size, if that came with the request."""
    place: Point | None = None
    scale: float | None = None
    flip: bool = False
    fit: Bounds | None = None
    """A box that gives it whichever of a place and a scale it lacks, once its picture is known."""
    canvas: bool = False
    shift: Point | None = None
    colour: str | None = None
    strokes: Sequence[Stroke] = ()
    outlined: Cutout | None = None
    """The object as the model outlined it, if `strokes` have changed `cutout`."""

    @property
    def adjustment(self) -> Adjustment:
        return Adjustment(strokes=self.strokes, shift=self.shift, scale=self.scale, flip=self.flip, colour=self.colour)

    def adjusted(self, adjustment: Adjustment) -> "Item":
        item = replace(self, **self.adjustment.then(adjustment).as_fields())
        if not (adjustment.strokes and self.cutout):
            return item
        outlined = self.outlined or self.cutout
        mask = levels(marks_of(item.strokes, self.picture.shape).applied(floats(outlined.whole_mask())))
        if mask.max() < 128:
            raise InputError("strokes", ERASED)
        return replace(item, cutout=Cutout.of(self.picture, mask), outlined=outlined)

    @property
    def is_placed(self) -> bool:
        return self.place is not None or self.scale is not None or self.flip or any(self.shift or ())

    def natural_size(self, frame: Pixels) -> tuple[float, float]:
        """Return an object's width and height at scale 1, as fractions of the picture `frame`."""
        assert self.cutout is not None
        zoom = math.sqrt(frame.size / self.picture.size)
        return zoom * self.cutout.mask.shape[1] / frame.shape[1], zoom * self.cutout.mask.shape[0] / frame.shape[0]

    def bounds(self, frame: Pixels) -> Bounds:
        """Return where an object is in `frame`. Resizing alone leaves its foot where it was."""
        assert self.cutout is not None
        width, height = (length * (self.scale or 1) for length in self.natural_size(frame))
        left, _, right, bottom = self.cutout.bounds
        x, y = self.place or ((left + right) / 2, bottom - height / 2)
        if self.shift:
            x, y = x + self.shift[0], y + self.shift[1]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2

    def fitted_in(self, frame: Pixels) -> "Item":
        """Return the item with its `fit` applied: on the bottom edge of that box, and at about its size."""
        if self.fit is None:
            return self
        left, top, right, bottom = self.fit
        width, height = self.natural_size(frame)
        scale = self.scale or min((bottom - top) / height, WIDEST_FIT * (right - left) / width)
        scale = min(max(scale, LEAST_SCALE), MOST_SCALE)
        place = self.place or within_picture(((left + right) / 2, bottom - scale * height / 2))
        return replace(self, scale=scale, place=place, fit=None)


def with_corrections(background: Item, items: Sequence[Item]) -> Item:
    """Return a background whose objects are taken out by the masks that `items` correct. One that stays has the say."""
    own = [item for item in items if item.picture is background.picture]
    own.sort(key=lambda item: item.is_placed)
    corrections = [(item.outlined, item.cutout) for item in own if item.outlined and item.cutout]
    if not corrections:
        return background

    def objects() -> list[Cutout]:
        return [
            next((new for old, new in corrections if old.is_same(cutout)), cutout) for cutout in background.objects()
        ]

    return replace(background, objects=objects)


def within_picture(point: Point) -> Point:
    return min(max(point[0], 0.0), 1.0), min(max(point[1], 0.0), 1.0)


def centre_of(bounds: Bounds) -> Point:
    return within_picture(((bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2))
