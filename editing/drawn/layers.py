"""Move and reshape a drawn part as a layer of pixels. Its vector says neither how large it is nor where it ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np
from PIL import Image

from slotpaint.editing.adjustments import Adjustment
from slotpaint.editing.brush import Marks
from slotpaint.editing.drawn.reading import CERTAIN
from slotpaint.editing.drawn.returning import LARGEST, from_premultiplied, premultiplied
from slotpaint.editing.recolouring import separated
from slotpaint.imaging.pictures import shrink
from slotpaint.model.filters import blur, dilate, enclosed, erode, fill, mix, ramp, resize, scaled, touching
from slotpaint.model.portraits import Floats
from slotpaint.model.sprites import with_changes
from slotpaint.model.transforms import MIRROR, apply, inverse, scaled_shape, similarity, warp

# Shares of the picture's side: how far a model's outline may be off, and how far a short shadow reaches.
RIM = 0.01
SHADOW_REACH = 0.1
# A shadow darkens by this much, and is long if the second share of it is beyond that reach.
SHADOW = 0.05
LONG_SHADOW = 0.1
# A pixel shows something of a part above this share, and nothing else above the second.
FAINT = 0.2
SOLID = 0.95
# The part is taken to be hidden between these shares of the subject.
HIDING = (0.3, 0.5)
COARSE = 192


def _premultiplied(image: Image.Image) -> Floats:
    return premultiplied(shrink(image, LARGEST))


def _into(image: Image.Image, before: Floats, after: Floats) -> Image.Image:
    """Return `image` with the changes from `before` to `after`, which are premultiplied. The rest is exact."""
    old, new = (np.array(from_premultiplied(maps, image.mode)) for maps in (before, after))
    if image.size == old.shape[1::-1]:
        return Image.fromarray(np.where((old != new).any(-1, keepdims=True), new, np.asarray(image)))
    return with_changes(image, old, new)


@dataclass(frozen=True, eq=False)
class Move:
    """How a part is moved. It is mirrored about `axis`, resized about the centre of its mask, and then shifted."""

    mask: Floats
    how: Adjustment
    axis: float | None
    """The x of the subject's middle, as a fraction of the picture. With None, it is the part's own middle."""

    def __call__(self, maps: Floats, flip: bool = True) -> Floats:
        """Move maps of any size that cover the picture."""
        size = np.array(maps.shape[1::-1])
        moments = cv2.moments(self.mask + 1e-9)
        middle = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
        centre = middle / self.mask.shape[::-1] * size - 0.5
        mirror = np.eye(3)
        if self.how.flip and flip:
            mirror = similarity(1, 0, 2 * (centre[0] if self.axis is None else self.axis * size[0] - 0.5)) @ MIRROR
        scale = self.how.scale or 1
        x, y = apply(mirror, centre) * (1 - scale) + size * (self.how.shift or (0, 0))
        return warp(maps, inverse(similarity(scale, 0, x, y) @ mirror), maps.shape, None)


def reshaped(image: Image.Image, without: Image.Image, mask: Floats, marks: Marks) -> Image.Image:
    """Make a drawn part cover what `marks` add to it, in its nearest colours, and uncover what they erase."""
    before = _premultiplied(image)
    mask, added, erased = (resize(maps, before.shape) for maps in (mask, *marks))
    after = mix(before, _premultiplied(without), erased * dilate(mask > FAINT, 1.5 * RIM * max(mask.shape)))
    if (core := erode(mask > CERTAIN, RIM * max(mask.shape))).any():
        after = mix(after, fill(before, core), added)
    return _into(image, before, after)


def _lifted(whole: Floats, mask: Floats) -> Floats:
    """Return the part that a model's coarse mask covers, premultiplied, with an edge that follows its colours."""
    on_white = np.ascontiguousarray(whole[..., :3] + 1 - whole[..., 3:])
    alpha, own = separated(on_white, mask, max(whole.shape))
    return scaled(np.dstack([own, np.ones_like(alpha)]), np.minimum(alpha, whole[..., 3]))


def _over(under: Floats, layer: Floats) -> Floats:
    return scaled(under, 1 - layer[..., 3]) + layer


def _grown(mask: Floats, share: float, shape: tuple[int, ...]) -> Floats:
    """Return a mask at `shape`, grown by a share of the picture."""
    return resize(dilate(resize(mask, scaled_shape(shape, COARSE / max(shape))), share * COARSE), shape)


def with_object(
    image: Image.Image, source: Image.Image, without: Image.Image, moves: Sequence[Move], in_tower: bool
) -> Image.Image:
    """Move an object of `source` onto `image`, which lacks it. A short shadow follows it.

    `without` is `source` with that object alone left out. `moves` are those of its reflection, if any, and of itself.
    """
    before, whole = _premultiplied(image), _premultiplied(source)
    layers = [_lifted(whole, resize(move.mask, before.shape)) for move in moves]
    effects = scaled(whole - _premultiplied(without), (1 - np.sum([layer[..., 3] for layer in layers], 0)).clip(0))
    # The median drops the hairline that the object's own rim leaves.
    effects = np.asarray(cv2.medianBlur(effects, 5))
    after = before
    for move in moves:
        near = blur(_grown(move.mask, SHADOW_REACH, before.shape), RIM * max(before.shape))
        attached = touching(effects[..., :3].mean(-1) < -SHADOW, _grown(move.mask, 2 * RIM, before.shape) > 0.5)
        # A long shadow is shared with other objects, or falls on a wall, and would be torn. It goes on behind.
        if in_tower or (attached * (1 - near)).sum() > LONG_SHADOW * attached.sum():
            hidden = _grown(move.mask, RIM, before.shape)
            effects = mix(effects, fill(effects, 1 - hidden.round()), hidden)
        else:
            after = after + move(scaled(effects.clip(max=0), near), flip=False)
            effects = scaled(effects, 1 - near)
    moved = (move(layer) for move, layer in zip(moves, layers, strict=True))
    return _into(image, before, reduce(_over, moved, after + effects))


def with_part(image: Image.Image, source: Image.Image, move: Move, subject: Floats, subject_now: Floats) -> Image.Image:
    """Move a part of `source` onto `image`, which lacks it. The last two masks are the rest of the subject in each.

    The part is taken to go on behind the subject, as hair does behind a face, so that moving it opens no gap.
    """
    before = _premultiplied(image)
    layer = move(_lifted(_premultiplied(source), resize(move.mask, before.shape)))
    solid = erode(layer[..., 3] > SOLID, 2)
    if not solid.any():
        return _into(image, before, _over(before, layer))
    hidden = ramp(move(_grown(subject, RIM, before.shape)), *HIDING) * enclosed(solid > 0)
    in_front = _lifted(before, resize(subject_now, before.shape))[..., 3]
    return _into(image, before, _over(_over(before, scaled(fill(layer, solid), hidden * (1 - in_front))), layer))
