"""A resolved slot of a cut-out model, and where it goes in a picture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from slotpaint.editing.adjustments import LEAST_SCALE, MOST_SCALE, Adjustment, Stroke
from slotpaint.editing.brush import ERASED, brushed
from slotpaint.editing.references import FILL_PREFIX
from slotpaint.errors import InputError
from slotpaint.imaging.framing import Bounds, Point
from slotpaint.model.cutouts import Cutout, Layer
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
    category: str | None = None
    members: Sequence[Cutout] = ()
    """The objects that it is made of, if there are several."""
    carries: Sequence[str] = ()
    """The ids of the picture's other slots that a click on it takes along."""
    refined: Callable[[bool], Cutout] | None = None
    """Gives the object a finer edge than `cutout` has. It is told whether there is time to look from close by."""
    floor: Callable[[], Floats] | None = None
    """Of a background: where a model sees its floor."""
    seed: int = 0
    """Of a background: the seed by which its holes are filled."""
    shadow: bool | None = None
    """Whether it casts one when it is placed. A background's holds for the objects that do not say."""

    @property
    def adjustment(self) -> Adjustment:
        return Adjustment(strokes=self.strokes, shift=self.shift, scale=self.scale, flip=self.flip, colour=self.colour)

    def adjusted(self, adjustment: Adjustment) -> "Item":
        item = replace(self, **self.adjustment.then(adjustment).as_fields())
        if not (adjustment.strokes and self.cutout):
            return item
        outlined = self.outlined or self.cutout
        mask = brushed(outlined.whole_mask(), item.strokes)
        if mask.max() < 128:
            raise InputError("strokes", ERASED)
        return replace(item, cutout=Cutout.of(self.picture, mask), outlined=outlined)

    def finely(self, close: bool = True) -> Cutout:
        """Return the object with its finest edge, and its strokes."""
        assert self.cutout is not None
        if self.refined is None:
            return self.cutout
        fine = self.refined(close)
        mask = brushed(fine.whole_mask(), self.strokes) if self.strokes else None
        return fine if mask is None else Cutout.of(self.picture, mask) if mask.any() else self.cutout

    def layer(self, frame: Pixels, close: bool) -> Layer:
        """Return the object for drawing in `frame`. Its finer edge may have another box, which moves with its own."""
        assert self.cutout is not None
        fine = self.finely(close)
        old, new, own = (np.reshape(box, (2, 2)) for box in (self.cutout.bounds, self.bounds(frame), fine.bounds))
        within = (own - old[0]) / (old[1] - old[0])
        if self.flip:
            within[:, 0] = 1 - within[::-1, 0]
        left, top, right, bottom = (new[0] + within * (new[1] - new[0])).ravel().tolist()
        return Layer(fine, (left, top, right, bottom), self.upload, self.flip)

    @property
    def foot(self) -> float:
        """How far down its own picture the object reaches, as the model outlined it. Lower ones are in front."""
        cutout = self.outlined or self.cutout
        return cutout.bounds[3] if cutout else 0

    @property
    def is_fill(self) -> bool:
        return self.id.startswith(FILL_PREFIX)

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
    corrections = [
        (old, item.cutout) for item in own if item.outlined and item.cutout for old in (item.outlined, *item.members)
    ]
    if not corrections:
        return background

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
