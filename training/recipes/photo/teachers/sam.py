"""SAM 2.1 tiny, which outlines whatever points and boxes point at."""

from importlib import import_module
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.filters import blur, floats, ramp, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD

REPOSITORY = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
SIDE = 768
"""The side of the square pictures that it reads. Its own 1,024 px take more than twice as long."""


class Sam:
    def __init__(self) -> None:
        transformers = import_module("transformers")
        config = transformers.Sam2Config.from_pretrained(REPOSITORY, revision=REVISION)
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_feature_sizes = [[SIDE // step] * 2 for step in (4, 8, 16)]
        self._network = transformers.Sam2Model.from_pretrained(REPOSITORY, revision=REVISION, config=config).eval()

    @torch.inference_mode()
    def embed(self, picture: Pixels) -> list[Tensor]:
        image = (torch.from_numpy(floats(picture)).permute(2, 0, 1) - IMAGENET_MEAN) / IMAGENET_STD
        return list(self._network.get_image_embeddings(image[None]))

    @torch.inference_mode()
    def masks(self, embedding: list[Tensor], inside: NDArray[Any], outside: NDArray[Any]) -> list[Floats]:
        """Return three guesses (SIDE, SIDE) at the object that has the points `inside` and lacks those `outside`."""
        points = torch.from_numpy(np.concatenate([inside, outside])).float()[None, None]
        labels = torch.tensor([1] * len(inside) + [0] * len(outside))[None, None]
        logits = self._network(image_embeddings=embedding, input_points=points, input_labels=labels).pred_masks[0, 0]
        # Where it is unsure, its logits have a checked pattern.
        return [ramp(resize(blur(mask.numpy(), 0.7), (SIDE, SIDE)), -0.7, 0.7) for mask in logits]
