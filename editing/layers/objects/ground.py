"""Where in a picture a shadow may fall."""

import cv2
import numpy as np

from slotpaint.model.filters import blur, dilate, floats, resize, touching
from slotpaint.model.portraits import Floats, Pixels

SHAPE = (64, 64)
BLUE = 0.06
"""A sky has this much more blue than red, or else is as bright as CLOUD."""
CLOUD = 0.72
SMOOTH = 0.12


def ground_of(picture: Pixels, floor: Floats | None) -> Floats:
    """Return a small map from 0 to 1. `floor` is a model's own, which cannot tell a picture that is all sky."""
    small = floats(resize(picture, SHAPE))
    is_smooth = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((2, 2))).max(-1) < SMOOTH
    may_be_sky = is_smooth & ((small[..., 2] > small[..., 0] + BLUE) | (small.min(-1) > CLOUD))
    sky = touching(may_be_sky, np.indices(SHAPE)[0] == 0)
    ground = 1 - blur(dilate(sky, 1), 1)
    return ground if floor is None else np.asarray(ground * resize(floor, SHAPE))
