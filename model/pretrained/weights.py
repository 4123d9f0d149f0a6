"""A frozen network's files, and the layers that are made from them."""

import json
from collections.abc import Callable
from copy import copy
from functools import partial, reduce
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from slotpaint.model.pretrained.kernels import Linear, fastest_dtype

Layer = Callable[[Tensor], Tensor]


class Weights:
    """The tensors whose names have a prefix. It gives copies, so the file can leave memory."""

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype | None) -> None:
        """With no `dtype`, its layers compute in the one that is fastest on the device."""
        self.config = json.loads((folder / "config.json").read_bytes())
        self.dtype = dtype or fastest_dtype(device)
        self._tensors = load_file(folder / "model.safetensors", str(device))
        self._prefix = ""

    def __getitem__(self, name: str) -> Tensor:
        return self._tensors[self._prefix + name].to(torch.float32, copy=True)

    def under(self, name: str) -> "Weights":
        (inner := copy(self))._prefix += f"{name}."
        return inner

    def layer(self, name: str, gain: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """Return a layer's weight and bias, with each output multiplied by its `gain`."""
        return (self[f"{name}.weight"].movedim(0, -1) * gain).movedim(-1, 0), self[f"{name}.bias"] * gain

    def linear(self, name: str, gain: Tensor | float = 1.0, gelu: bool = False) -> Layer:
        return Linear(*self.layer(name, gain), self.dtype, gelu)

    def norm(self, name: str, epsilon: float = 1e-5, dtype: torch.dtype = torch.float32) -> Layer:
        weight, bias = (each.to(dtype) for each in self.layer(name))
        return partial(F.layer_norm, normalized_shape=bias.shape, weight=weight, bias=bias, eps=epsilon)

    def mlp(self, *names: str, dtype: torch.dtype = torch.float32) -> Layer:
        """Return linear layers with a ReLU between each and the next."""
        first, *others = (Linear(*self.layer(name), dtype) for name in names)
        return lambda inputs: reduce(lambda hidden, layer: layer(hidden.relu_()), others, first(inputs))
