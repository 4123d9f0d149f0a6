"""SAM 2.1 as a teacher, which takes points in pixels and gives soft masks."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from slotpaint.model.filters import blur, floats, ramp, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained import sam2
from slotpaint.model.pretrained.downloads import SAM2, backbone_folder

SIDE = 768
"""The side of the square pictures that it reads. Its own 1,024 px take more than twice as long."""


class Sam:
    def __init__(self) -> None:
        self._network = sam2.Sam(backbone_folder(SAM2), torch.device("cpu"))

    def embed(self, picture: Pixels) -> sam2.Embedding:
        return self._network.embed(torch.from_numpy(floats(picture)).permute(2, 0, 1))

    def masks(self, embedding: sam2.Embedding, inside: NDArray[Any], outside: NDArray[Any]) -> list[Floats]:
        """Return three guesses (SIDE, SIDE) at the object that has the points `inside` and lacks those `outside`."""
        points = (torch.from_numpy(np.concatenate([inside, outside])).float() + 0.5) / SIDE
        labels = torch.tensor([1] * len(inside) + [0] * len(outside))
        [logits] = self._network.outline(embedding, points[None], labels[None]).logits
        # Where it is unsure, its logits have a checked pattern.
        return [ramp(resize(blur(mask.numpy(), 0.7), (SIDE, SIDE)), -0.7, 0.7) for mask in logits[:3]]
