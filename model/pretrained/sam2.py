"""Frozen SAM 2.1, which outlines whatever points and boxes point at.

Its forward pass is written out here, as `transformers` takes seconds to import, and decodes prompts more slowly.
"""

from pathlib import Path
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor

from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD
from slotpaint.model.pretrained.hiera import Hiera
from slotpaint.model.pretrained.mask_decoder import MaskDecoder, PromptEncoder
from slotpaint.model.pretrained.weights import Weights


class Embedding(NamedTuple):
    """A picture's features, laid out as the decoder reads them. Any number of prompts can be decoded from them."""

    cells: Tensor
    positions: Tensor
    middle: Tensor
    fine: Tensor


class Outlines(NamedTuple):
    logits: Tensor
    """(prompts, 4, side / 4, side / 4): three masks that a prompt may mean, and then the one if it is not ambiguous."""
    quality: Tensor
    """(prompts, 4): the IoU that the network expects each mask to have."""


class Sam:
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype | None = None) -> None:
        self.device = device
        weights = Weights(folder, device, dtype)
        self._dtype = weights.dtype
        self._encoder = Hiera(weights)
        self._prompts = PromptEncoder(weights.under("prompt_encoder"))
        self._decoder = MaskDecoder(weights.under("mask_decoder"))

    @torch.inference_mode()
    def embed(self, image: Tensor) -> Embedding:
        """Encode an image (3, side, side) in [0, 1]. The side is a multiple of 32, and was 1,024 in training."""
        fine, middle, coarse = self._encoder(((image - IMAGENET_MEAN) / IMAGENET_STD).to(self.device))
        centres = (torch.arange(len(coarse), device=self.device) + 0.5) / len(coarse)
        return Embedding(
            coarse.flatten(0, 1).to(self._dtype),
            self._prompts.places(torch.cartesian_prod(centres, centres).flip(1)).to(self._dtype),
            rearrange(middle, "(y h) (x w) c -> (y x) (h w) c", h=2, w=2),
            rearrange(fine, "(y h i) (x w j) c -> (y x) (h w) (i j) c", h=2, w=2, i=2, j=2),
        )

    @torch.inference_mode()
    def outline(self, embedding: Embedding, points: Tensor, labels: Tensor, earlier: Tensor | None = None) -> Outlines:
        """Decode prompts of `points` (prompts, points, 2), as x and y in fractions of the picture.

        A point's label (prompts, points) is 1 inside the object, 0 outside it, and 2 or 3 for the first or last corner
        of a box around it. `earlier` has logits (prompts, side / 4, side / 4) of masks to improve on.
        """
        prompt = self._prompts.points(points.to(self.device), labels.to(self.device))
        masks = self._prompts.no_mask if earlier is None else self._prompts.masks(earlier.to(self.device))
        cells = (embedding.cells + masks.to(self._dtype)).expand(len(prompt), -1, -1)
        logits, quality = self._decoder(prompt, cells, *embedding[1:])
        # The network gives the single answer first.
        return Outlines(logits.roll(-1, 1).cpu(), quality.roll(-1, 1).cpu())
