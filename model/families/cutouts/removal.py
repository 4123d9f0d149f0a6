"""Take objects out of a picture, with their shadows."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from slotpaint.model.cutouts import Cutout, union
from slotpaint.model.families.cutouts.inpainting import inpaint
from slotpaint.model.families.cutouts.inpainting_network import InpaintingNetwork
from slotpaint.model.families.cutouts.matting import size_of, surroundings
from slotpaint.model.families.cutouts.shadow_network import ShadowNetwork
from slotpaint.model.families.cutouts.shadows import find_shadow
from slotpaint.model.filters import distance_to, floats, hull, levels, mix, ramp, scaled
from slotpaint.model.portraits import Pixels

# A shadow that blocks more of the light than this is filled like the object. A fainter one is only lightened.
DEEP_SHADOW = 0.2
# An object was hidden in part if this share of a hole lies within its convex hull.
BITE = 0.04
# If it is this many times as large as the hole, it is carried on like the ground. A smaller one is taken to be convex.
SCENERY = 2.0
# A hole is filled from what lies within this many times its size.
CONTEXT = 0.7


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


def _overlap(one: Cutout, other: Cutout) -> bool:
    """Return whether two boxes overlap."""
    return all(a.start < b.stop and b.start < a.stop for a, b in ((one.rows, other.rows), (one.columns, other.columns)))


def _fill(network: InpaintingNetwork, picture: Pixels, hole: Cutout, avoided: NDArray[np.bool_]) -> None:
    box = surroundings(hole, CONTEXT * size_of(hole) + 24)
    opacity = hole.whole_mask()[box]
    filled = inpaint(network, floats(picture[box]), opacity > 0, avoided[box])
    picture[box] = mix(picture[box], levels(filled), floats(opacity))


def without(
    shadows: ShadowNetwork,
    inpainting: InpaintingNetwork,
    picture: Pixels,
    removed: Sequence[Cutout],
    staying: Sequence[Cutout],
) -> Pixels:
    """Return a copy of `picture` that lacks the `removed` objects.

    One that is `staying` keeps its pixels. If it was partly hidden, it is carried on into the hole and the hole's rim.
    """
    result = picture.copy()
    if not removed:
        return result
    gone = union(picture, removed)
    others = union(picture, staying) * (gone < 128)
    # SAM's outline may be this far inside the true one.
    reach = 1.1 + 0.0028 * max(picture.shape)
    hole = gone.copy()
    for piece in _pieces(picture, gone):
        shadow = find_shadow(shadows, piece)
        box = shadow.rows, shadow.columns
        blocked = shadow.full_size() * (others[box] < 128)
        result[box] = levels(scaled(floats(result[box]), 1 / (1 - blocked)))
        hole[box] |= (blocked > DEEP_SHADOW) * np.uint8(255)
    grown = levels(ramp(distance_to(hole > 30), 1.6 * reach, reach))
    rim = np.ones((2 * round(reach) + 1,) * 2, np.uint8)
    for piece in _pieces(picture, grown):
        box = piece.rows, piece.columns
        covered = np.minimum(piece.mask, gone[box])
        hulls = {each: _hull(each) for each in staying if _overlap(each, piece)}
        hidden = [each for each in hulls if np.minimum(hulls[each][box], covered).sum() > BITE * covered.sum()]
        scenery = [each for each in hidden if each.mask.sum() > SCENERY * covered.sum()]
        apart = union(picture, (each for each in staying if each not in scenery)) * (gone < 128)
        ground = replace(piece, mask=levels(floats(piece.mask) * (1 - floats(apart[box]))))
        _fill(inpainting, result, ground, (grown > 0) | (cv2.dilate(apart, rim) > 0))
        for each in hidden:
            if each not in scenery:
                bite = Cutout.of(picture, np.minimum(hulls[each], piece.whole_mask()))
                _fill(inpainting, result, bite, cv2.erode(each.whole_mask(), np.ones((3, 3))) < 128)
    return result
