"""Fill a hole with patches of the picture itself, by PatchMatch (Barnes et al., 2009)."""

import math
import threading
from functools import partial

import numpy as np

from slotpaint.model.filters import Mask, erode, fill, floats, levels
from slotpaint.model.inpainting.detail import at_full_size
from slotpaint.model.portraits import Pixels

PATCH_RADIUS = 3
HOLE_PIXELS = 14_000
"""A larger hole is filled in a reduced copy, and so is one in a picture of more than PICTURE_PIXELS."""
PICTURE_PIXELS = 200_000
NEARLY = 0.8
"""A copy that would be nearly as large as the picture is not worth its loss of detail."""
# The library keeps one seed for the whole process.
_seeded = threading.Lock()


def _matched(seed: int, picture: Pixels, hole: Mask, avoided: Mask) -> Pixels:
    import patchmatch

    known = ~(hole | avoided)
    if not erode(np.pad(known, 1), 2 * PATCH_RADIUS).any():
        return levels(fill(floats(picture), known)) if known.any() else np.where(hole[..., None], 128, picture)
    with _seeded:
        patchmatch.set_random_seed(seed)
        return patchmatch.inpaint(picture, hole, global_mask=avoided, patch_size=PATCH_RADIUS)


def patch_match(picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
    zoom = math.sqrt(min(HOLE_PIXELS / np.count_nonzero(hole), PICTURE_PIXELS / hole.size))
    return at_full_size(partial(_matched, seed), picture, hole, avoided, 1 if zoom > NEARLY else zoom, seed)
