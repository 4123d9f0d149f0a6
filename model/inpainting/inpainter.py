"""What fills holes: PatchMatch (Barnes et al., 2009), or LaMa (Suvorov et al., 2021) from a file of the user's."""

import math
import os
import threading
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F

from slotpaint.errors import Unavailable
from slotpaint.model.filters import Mask, dilate, erode, fill, floats, levels
from slotpaint.model.inpainting.detail import at_full_size
from slotpaint.model.portraits import Pixels

VARIABLE = "SLOTPAINT_LAMA"
LAMA_SIDE, LAMA_STRIDE = 640, 8
WIDENINGS = 4
PATCH_RADIUS = 3
MOST_PIXELS = 22_000, 310_000
"""A hole with more pixels than the first, or in a picture with more than the second, is filled in a reduced copy."""
REDUCED_PIXELS = 9_000, 100_000
"""The most that they have there. The detail is copied at full size, so a larger copy is only slower."""
# The library keeps one seed for the whole process.
_seeded = threading.Lock()


class Inpainter(Protocol):
    def __call__(self, picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
        """Return a copy of `picture` (height, width, 3), of any size, with other pixels in `hole`.

        Nothing is copied from what is `avoided`. Another seed gives another fill.
        """


def _matched(picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
    import patchmatch

    known = ~(hole | avoided)
    if not erode(np.pad(known, 1), 2 * PATCH_RADIUS).any():
        return levels(fill(floats(picture), known)) if known.any() else np.where(hole[..., None], 128, picture)
    with _seeded:
        patchmatch.set_random_seed(seed)
        return patchmatch.inpaint(picture, hole, global_mask=avoided, patch_size=PATCH_RADIUS)


def patch_match(picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
    pixels = np.array([max(np.count_nonzero(hole), 1), hole.size])
    zoom = math.sqrt((REDUCED_PIXELS / pixels).min()) if (pixels > MOST_PIXELS).any() else 1
    return at_full_size(_matched, picture, hole, avoided, zoom, seed)


class Lama:
    def __init__(self, file: Path, device: torch.device) -> None:
        self._device = device
        try:
            self._network = torch.jit.load(file, device).eval()  # type: ignore[no-untyped-call]
        except (OSError, RuntimeError, ValueError) as error:
            cure = "Name a file such as big-lama.pt, or unset it"
            raise Unavailable("model", f"{VARIABLE} names {file}, which is not a TorchScript file. {cure}") from error

    @torch.inference_mode()
    def _painted(self, picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
        """The network has no noise, so the seed mirrors the picture and widens the hole."""
        height, width = hole.shape
        maps = torch.from_numpy(np.dstack([floats(picture), dilate(hole, seed // 2 % WIDENINGS)])).permute(2, 0, 1)
        maps = F.pad(maps[None], (0, -width % LAMA_STRIDE, 0, -height % LAMA_STRIDE), "replicate").to(self._device)
        mirrored = [-1] * (seed % 2)
        painted = self._network(*torch.split(maps.flip(mirrored), 3, 1)).flip(mirrored)[0, :, :height, :width]
        return np.where(hole[..., None], levels(painted.permute(1, 2, 0).cpu().numpy()), picture)

    def __call__(self, picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
        return at_full_size(self._painted, picture, hole, avoided, LAMA_SIDE / max(hole.shape), seed)


_lama = cache(Lama)


def load_inpainter(device: torch.device) -> Inpainter:
    """Return LaMa if the environment names its file, and otherwise PatchMatch."""
    return _lama(Path(file).expanduser(), device) if (file := os.environ.get(VARIABLE)) else patch_match
