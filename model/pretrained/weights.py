"""The tensors of a frozen network's file."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor


class Weights:
    """The tensors whose names have a prefix. It gives copies, so the file can leave memory."""

    def __init__(self, tensors: dict[str, Tensor], prefix: str = "") -> None:
        self._tensors = tensors
        self._prefix = prefix

    @staticmethod
    def load(folder: Path, device: torch.device) -> "Weights":
        return Weights(load_file(folder / "model.safetensors", str(device)))

    def __getitem__(self, name: str) -> Tensor:
        return self._tensors[self._prefix + name].to(torch.float32, copy=True)

    def under(self, name: str) -> "Weights":
        return Weights(self._tensors, f"{self._prefix}{name}.")

    def layer(self, name: str, gain: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """Return a layer's weight and bias, with each output multiplied by its `gain`."""
        return (self[f"{name}.weight"].movedim(0, -1) * gain).movedim(-1, 0), self[f"{name}.bias"] * gain
