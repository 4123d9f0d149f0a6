"""Frozen DINOv2, which turns a picture into a grid of features."""

from importlib import import_module
from pathlib import Path

import torch
from torch import Tensor, nn

from slotpaint.model.devices import has_bfloat16

PATCH = 14
WIDTH = 384
IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


class Backbone:
    """The frozen feature extractor. It computes in bfloat16 if the hardware has it."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        """Load it from `folder`, which holds the repository's `config.json` and `model.safetensors`."""
        # It takes seconds to import.
        transformers = import_module("transformers")
        transformers.logging.disable_progress_bar()
        network: nn.Module = transformers.Dinov2Model.from_pretrained(folder)
        self.device = device
        self._bfloat16 = has_bfloat16(device)
        self._network = network.to(device).eval().requires_grad_(False)
        for layer in self._network.modules():
            if self._bfloat16 and isinstance(layer, nn.Linear):
                layer.bfloat16()

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        """Map images (batch, 3, height, width) in [0, 1] to features (batch, WIDTH, height / PATCH, width / PATCH)."""
        with torch.autocast(self.device.type, torch.bfloat16, self._bfloat16):
            tokens: Tensor = self._network(((images - IMAGENET_MEAN) / IMAGENET_STD).to(self.device)).last_hidden_state
        return tokens[:, 1:].float().mT.unflatten(2, (images.shape[2] // PATCH, -1))  # type: ignore[no-any-return, no-untyped-call]
