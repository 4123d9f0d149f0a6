"""Take objects out of a picture, with their shadows. Masks may be of a reduced copy of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import scipy

from slotpaint.memory import strips
from slotpaint.model import filters
from slotpaint.model.cutouts import Cutout, union
from slotpaint.model.families.cutouts.shadow_network import ShadowNetwork
from slotpaint.model.filters import Mask, despeckled, distance_to, enlarged_box, floats, hull, levels, resize, scaled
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


def _pieces(picture: Pixels, opacity: Pixels) -> list[Cutout]:
    """Split a mask into its connected pieces. Objects that touch, such as a tower's blocks, cast one shadow."""
    labels, _ = scipy.ndimage.label(cv2.dilate(opacity, np.ones((3, 3))))
    boxes = enumerate(scipy.ndimage.find_objects(labels), 1)
    return [Cutout(picture, box[0], box[1], opacity[box] * (labels[box] == label)) for label, box in boxes]


def _hull(cutout: Cutout) -> Pixels:
    """Return an object's convex hull as an opacity over the whole picture."""
    points = cv2.findNonZero((cutout.mask > 127).astype(np.uint8))
    if points is None:
        return np.zeros(cutout.picture.shape[:2], np.uint8)
    return replace(cutout, mask=levels(hull(points.astype(np.float32), cutout.mask.shape))).whole_mask()


@dataclass(frozen=True)
class Eraser:
    """Changes `pixels`, an RGB or RGBA picture, in place."""

    pixels: Pixels
    inpainter: Inpainter
    seed: int

    def lighten(self, network: ShadowNetwork, piece: Cutout, spared: Mask) -> Pixels:
        """Undo a faint shadow, but not on what is `spared`. Return the mask of a deep one."""
        box, blocked = network.find(piece)
        blocked *= ~spared[box]
        deep = np.zeros(spared.shape, np.uint8)
        if blocked.any():
            deep[box] = (blocked > DEEP_SHADOW) * np.uint8(255)
            area = self.pixels[enlarged_box(box, spared.shape, self.pixels.shape)][..., :3]
            lost = resize(levels(blocked), area.shape)
            for rows in strips(area.shape):
                if lost[rows].any():
                    area[rows] = levels(scaled(floats(area[rows]), 1 / (1 - floats(lost[rows]))))
        return deep

    def widened(self, piece: Cutout) -> Cutout:
        """Return a hole with its rim, as far as blur or sharpening have made that unlike what is beyond."""
        side = max(piece.picture.shape)
        least, most = (1 + share * side for share in REACH)
        box = piece.surroundings(2 * most)
        distance = distance_to(piece.whole_mask()[box] > 0)
        area = resize(self.pixels[enlarged_box(box, piece.picture.shape, self.pixels.shape)], distance.shape)
        rings = np.ceil(distance.clip(max=2 * most)).astype(np.intp).ravel()
        sums, counts = (np.bincount(rings, weights) for weights in (area[..., :3].mean(-1).ravel(), None))
        profile = sums / counts.clip(1)
        steps = np.abs(profile[:-2] - profile[2:]) * (counts[2:] > 0) > RIM_CONTRAST
        reach = max(np.flatnonzero(steps[: int(most) + 1]).max(initial=0), least)
        hole = despeckled(distance <= reach, speck=0, pinhole=ISLAND)
        return Cutout.of(piece.picture, hole * np.uint8(255), box[0].start, box[1].start)

    def fill(self, hole: Cutout, avoided: Mask) -> None:
        box = hole.surroundings(CONTEXT * hole.size + LEAST_CONTEXT)
        if np.count_nonzero(~avoided[box]) < np.count_nonzero(hole.mask):
            box = hole.surroundings(max(avoided.shape))
        area = self.pixels[enlarged_box(box, avoided.shape, self.pixels.shape)]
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


def erase(eraser: Eraser, shadows: ShadowNetwork, removed: Sequence[Cutout], staying: Sequence[Cutout]) -> None:
    """Take out the `removed` objects.

    One that is `staying` keeps its pixels. If it was partly hidden, it is carried on into the hole and the hole's rim.
    """
    picture = removed[0].picture
    gone = union(picture, removed)
    spared = (union(picture, staying) > 127) & (gone < 128)
    halo = union(picture, (each.halo for each in removed if each.halo)) * ~spared
    deep = [eraser.lighten(shadows, piece, spared) for piece in _pieces(picture, gone)]
    hole = np.maximum.reduce([gone, halo, *deep])
    grown = union(picture, map(eraser.widened, _pieces(picture, hole)))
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
