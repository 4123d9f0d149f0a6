"""Take objects out of a picture, with their shadows."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from slotpaint.model.cutouts import Cutout, union
from slotpaint.model.families.cutouts.inpainting import inpaint
from slotpaint.model.families.cutouts.inpainting_network import InpaintingNetwork
from slotpaint.model.families.cutouts.matting import size_of, surroundings
from slotpaint.model.families.cutouts.shadow_network import ShadowNetwork
from slotpaint.model.families.cutouts.shadows import find_shadow
from slotpaint.model.filters import distance_to, floats, levels, mix, ramp, scaled
from slotpaint.model.portraits import Pixels

# A shadow that blocks more of the light than this is filled like the object. A fainter one is only lightened.
DEEP_SHADOW = 0.1


def _pieces(picture: Pixels, opacity: Pixels) -> list[Cutout]:
    """Split a mask into its connected pieces. Objects that touch, such as a tower's blocks, cast one shadow."""
    labels, _ = ndimage.label(cv2.dilate(opacity, np.ones((3, 3))))
    boxes = enumerate(ndimage.find_objects(labels), 1)
    return [Cutout(picture, box[0], box[1], opacity[box] * (labels[box] == label)) for label, box in boxes]


def without(
    shadows: ShadowNetwork,
    inpainting: InpaintingNetwork,
    picture: Pixels,
    removed: Sequence[Cutout],
    staying: Sequence[Cutout],
) -> Pixels:
    """Return a copy of `picture` that lacks the `removed` objects. The pixels of those that are `staying` are exact."""
    result = picture.copy()
    if not removed:
        return result
    gone = union(picture, removed)
    others = union(picture, staying) * (gone < 128)
    # SAM's outline may be this far inside the true one.
    reach = 1.6 + 0.004 * max(picture.shape)
    hole = gone.copy()
    for piece in _pieces(picture, gone):
        shadow = find_shadow(shadows, piece)
        box = shadow.rows, shadow.columns
        blocked = shadow.full_size() * (others[box] < 128)
        result[box] = levels(scaled(floats(result[box]), 1 / (1 - blocked)))
        hole[box] |= (blocked > DEEP_SHADOW) * np.uint8(255)
    weight = levels(ramp(distance_to(hole > 30), 1.6 * reach, reach) * (1 - floats(others)))
    unknown = (weight > 0) | (cv2.dilate(others, np.ones((3, 3)), iterations=round(reach)) > 0)
    for piece in _pieces(picture, weight):
        box = surroundings(piece, 0.7 * size_of(piece) + 24)
        opacity = piece.whole_mask()[box]
        filled = inpaint(inpainting, floats(result[box]), opacity > 0, unknown[box])
        result[box] = mix(result[box], levels(filled), floats(opacity))
    return result
