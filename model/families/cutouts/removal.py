"""Take objects out of a picture, with their shadows. Masks may be of a reduced copy of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from slotpaint.memory import strips
from slotpaint.model import filters
from slotpaint.model.cutouts import Cutout, union
from slotpaint.model.families.cutouts.shadow_network import ShadowNetwork
from slotpaint.model.filters import (
    Box,
    Mask,
    despeckled,
    distance_to,
    enclosed,
    enlarged_box,
    floats,
    levels,
    resize,
)
from slotpaint.model.inpainting.inpainter import Inpainter
from slotpaint.model.portraits import Pixels

# A shadow that blocks more of the light than this is filled like the object. A fainter one is only lightened.
DEEP_SHADOW = 0.2
# An object was hidden in part if its convex hull has this share of a hole, or this share of its own area in one.
BITE = 0.04
# It is carried on like the ground if it is scenery, or is this many times as large as a hole that is mostly within it.
SCENERY = 2.0
# A smaller one is carried on to its convex hull, if with the hole it fills this share of that.
CONVEX = 0.95
# A hole is filled from within this many times its size, and this many pixels more, unless too little does.
CONTEXT, LEAST_CONTEXT = 0.7, 24
# A hole passes its object's mask by between these shares of the picture's longer side, and a pixel more.
REACH = (0.001, 0.007)
# It goes on while the mean brightness around it changes by this many levels in two pixels.
RIM_CONTRAST = 2.0
# It takes in any island that is smaller than this share of it.
ISLAND = 0.02


def _within(picture: Pixels, outer: Box, inner: Box, mask: Pixels) -> Cutout:
    """Return the object whose mask covers a box that is given within another."""
    rows, columns = (slice(a.start + b.start, a.stop + b.start) for a, b in zip(inner, outer, strict=True))
    return Cutout(picture, rows, columns, mask)


def _pieces(picture: Pixels, opacity: Pixels) -> list[Cutout]:
    """Split a mask into its connected pieces. Objects that touch, such as a tower's blocks, cast one shadow."""
    box = filters.box_around(opacity, 1) or np.s_[0:1, 0:1]
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(cv2.dilate(opacity[box], np.ones((3, 3))), connectivity=4)
    inner = enumerate((np.s_[y : y + height, x : x + width] for x, y, width, height, _ in boxes[1:].tolist()), 1)
    return [_within(picture, box, each, opacity[box][each] * (labels[each] == label)) for label, each in inner]


def _hull(cutout: Cutout) -> Pixels:
    """Return an object's convex hull as an opacity over the whole picture."""
    return replace(cutout, mask=levels(enclosed(cutout.mask > 127))).whole_mask()


@dataclass(frozen=True)
class Eraser:
    """Changes `pixels`, an RGB or RGBA picture, in place."""

    pixels: Pixels
    inpainter: Inpainter
    seed: int

    def _area(self, box: Box, shape: tuple[int, ...]) -> Pixels:
        """Return the pixels that a box of a reduced copy of this shape shows."""
        return self.pixels[enlarged_box(box, shape, self.pixels.shape)]

    def lighten(self, network: ShadowNetwork, piece: Cutout, spared: Mask) -> Cutout | None:
        """Undo a shadow, but not on what is `spared`. Return it, with the share of the light that it blocked."""
        box, blocked = network.find(piece)
        if not (shaded := filters.box_around(lost := levels(blocked * ~spared[box]), 1)):
            return None
        shadow = _within(piece.picture, box, shaded, lost[shaded])
        area = self._area((shadow.rows, shadow.columns), spared.shape)[..., :3]
        left = resize(255 - shadow.mask, area.shape)
        for rows in strips(area.shape):
            area[rows] = cv2.divide(area[rows], cv2.merge([left[rows]] * 3), scale=255)
        return shadow

    def widened(self, piece: Cutout) -> Cutout:
        """Return a hole with its rim, as far as blur or sharpening have made that unlike what is beyond."""
        side = max(piece.picture.shape)
        least, most = (1 + share * side for share in REACH)
        box = piece.surroundings(2 * most)
        distance = distance_to(piece.whole_mask()[box] > 0)
        area = cv2.resize(self._area(box, piece.picture.shape), distance.shape[::-1])
        is_near = distance <= 2 * most + 2
        rings = np.ceil(distance[is_near]).astype(np.intp)
        brightness = cv2.transform(area, np.array([[1 / 3] * 3 + [0] * (area.shape[2] - 3)])).reshape(distance.shape)
        sums, counts = (np.bincount(rings, weights) for weights in (brightness[is_near], None))
        profile = sums / counts.clip(1)
        steps = np.abs(profile[:-2] - profile[2:]) * (counts[2:] > 0) > RIM_CONTRAST
        reach = max(np.flatnonzero(steps[: int(most) + 1]).max(initial=0), least)
        hole = despeckled(distance <= reach, speck=0, pinhole=ISLAND)
        return Cutout.of(piece.picture, hole * np.uint8(255), box[0].start, box[1].start)

    def fill(self, hole: Cutout, avoided: Mask) -> None:
        box = hole.surroundings(CONTEXT * hole.size + LEAST_CONTEXT)
        if np.count_nonzero(~avoided[box]) < np.count_nonzero(hole.mask):
            box = hole.surroundings(max(avoided.shape))
        area = self._area(box, avoided.shape)
        small = hole.whole_mask()[box]
        inside, unusable = (resize(mask, area.shape) > 127 for mask in (small, avoided[box] * np.uint8(255)))
        if area.shape[2] == 4:
            alpha = resize(np.ascontiguousarray(area[..., 3]), small.shape)
            behind = levels(filters.fill(floats(alpha), (small == 0) & ~avoided[box]))
            area[..., 3][inside] = resize(behind, area.shape)[inside]
            # What is clear has no colours to copy, and must keep none of the object's.
            area[inside & (area[..., 3] == 0)] = 0
            unusable |= (area[..., 3] == 0) | inside
            inside &= area[..., 3] > 0
        area[..., :3] = self.inpainter(area[..., :3], inside, unusable, self.seed)


def erase(eraser: Eraser, shadows: ShadowNetwork, removed: Sequence[Cutout], staying: Sequence[Cutout]) -> Box:
    """Take out the `removed` objects, and return a box around all that changed.

    One that is `staying` keeps its pixels. If it was partly hidden, it is carried on into the hole and the hole's rim.
    """
    picture = removed[0].picture
    gone = union(picture, removed)
    spared = (union(picture, staying) > 127) & (gone < 128)
    halo = union(picture, (each.halo for each in removed if each.halo)) * ~spared
    shades = [shade for piece in _pieces(picture, gone) if (shade := eraser.lighten(shadows, piece, spared))]
    deep = union(picture, (replace(each, mask=(each.mask > 255 * DEEP_SHADOW) * np.uint8(255)) for each in shades))
    grown = union(picture, map(eraser.widened, _pieces(picture, np.maximum(np.maximum(gone, halo), deep))))
    changed = filters.box_around(union(picture, shades) | grown, 3) or np.s_[0:1, 0:1]
    rim = np.ones((2 * round(1 + REACH[0] * max(picture.shape)) + 1,) * 2, np.uint8)
    for piece in _pieces(picture, grown):
        box = piece.rows, piece.columns
        covered = np.minimum(piece.mask, gone[box])
        hulls = {each: _hull(each) for each in staying if each.touches(piece)}
        bites = {each: int(np.minimum(hulls[each][box], covered).sum()) for each in hulls}
        hidden = [each for each in hulls if bites[each] > BITE * min(covered.sum(), each.mask.sum())]
        around = [
            each for each in hidden if each.mask.sum() > SCENERY * covered.sum() and 2 * bites[each] > covered.sum()
        ]
        convex = [
            each for each in hidden if each not in around and each.mask.sum() + bites[each] > CONVEX * hulls[each].sum()
        ]
        scenery = around + [each for each in hidden if each.is_scenery and each not in convex]
        apart = union(picture, (each for each in staying if each not in scenery)) * (gone < 128)
        eraser.fill(replace(piece, mask=piece.mask * (apart[box] < 128)), (grown > 0) | (cv2.dilate(apart, rim) > 0))
        grown[box] &= ~piece.mask
        for each in convex:
            bite = Cutout.of(picture, np.minimum(hulls[each], piece.whole_mask()))
            eraser.fill(bite, cv2.erode(each.whole_mask(), np.ones((3, 3))) < 128)
    return enlarged_box(changed, picture.shape, eraser.pixels.shape)
