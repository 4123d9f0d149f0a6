"""The protocol of whatever fills holes, and the one that is in use."""

import hashlib
import os
import threading
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from cachetools import LRUCache, cached

from slotpaint.model.filters import Mask, box_around
from slotpaint.model.inpainting.lama import VARIABLE, Lama
from slotpaint.model.inpainting.patches import patch_match
from slotpaint.model.portraits import Pixels

CACHED_BYTES = 48 * 2**20


class Inpainter(Protocol):
    def __call__(self, picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
        """Return a copy of `picture` (height, width, 3), of any size, with other pixels in `hole`.

        Nothing is copied from what is `avoided`. Another seed gives another fill.
        """


def _key(inpainter: Inpainter, picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> tuple[object, ...]:
    digest = hashlib.sha256()
    for array in (picture, hole, avoided):
        digest.update(np.ascontiguousarray(array).data)
    return inpainter, picture.shape, digest.digest(), seed


@cached(LRUCache(CACHED_BYTES, lambda pixels: pixels.nbytes), _key, threading.Lock())
def _fill(inpainter: Inpainter, picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
    return inpainter(picture, hole, avoided, seed)[box_around(hole)].copy()


@cache
def _lama(file: str, device: torch.device) -> Inpainter:
    return Lama(Path(file).expanduser(), device)


def load_inpainter(device: torch.device) -> Inpainter:
    """Return LaMa if the environment names its file, and otherwise PatchMatch. Recent fills are not made again."""
    chosen = _lama(file, device) if (file := os.environ.get(VARIABLE)) else patch_match

    def inpaint(picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
        result = picture.copy()
        if box := box_around(hole):
            result[box] = _fill(chosen, picture, hole, avoided, seed)
        return result

    return inpaint
