"""Fill a hole with LaMa (Suvorov et al., 2021), from a TorchScript file that the user supplies."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from slotpaint.errors import Unavailable
from slotpaint.model.filters import Mask, dilate, floats, levels
from slotpaint.model.inpainting.detail import at_full_size
from slotpaint.model.portraits import Pixels

VARIABLE = "SLOTPAINT_LAMA"
LONGEST_SIDE = 640
MULTIPLE = 8
WIDENINGS = 4


class Lama:
    def __init__(self, file: Path, device: torch.device) -> None:
        self._device = device
        try:
            self._network = torch.jit.load(file, device).eval()  # type: ignore[no-untyped-call]
        except (OSError, RuntimeError, ValueError) as error:
            cure = "Name a file such as big-lama.pt, or unset it"
            raise Unavailable("model", f"{VARIABLE} names {file}, which is not a TorchScript file. {cure}") from error

    @torch.inference_mode()
    def _painted(self, seed: int, picture: Pixels, hole: Mask, avoided: Mask) -> Pixels:
        """The network has no noise, so the seed mirrors the picture and widens the hole."""
        height, width = hole.shape
        maps = torch.from_numpy(np.dstack([floats(picture), dilate(hole, seed // 2 % WIDENINGS)])).permute(2, 0, 1)
        maps = F.pad(maps[None], (0, -width % MULTIPLE, 0, -height % MULTIPLE), "replicate").to(self._device)
        mirrored = [-1] * (seed % 2)
        painted = self._network(*torch.split(maps.flip(mirrored), 3, 1)).flip(mirrored)[0, :, :height, :width]
        return np.where(hole[..., None], levels(painted.permute(1, 2, 0).cpu().numpy()), picture)

    def __call__(self, picture: Pixels, hole: Mask, avoided: Mask, seed: int) -> Pixels:
        return at_full_size(partial(self._painted, seed), picture, hole, avoided, LONGEST_SIDE / max(hole.shape), seed)
