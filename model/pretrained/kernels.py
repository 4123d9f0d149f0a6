"""The operations in which a frozen network spends its time, each in the form that is fastest on the device."""

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.devices import has_bfloat16, has_onednn

# oneDNN lays a matrix out for about this many rows of inputs. Any number works.
USUAL_ROWS = 576
# Heads attend in groups with about this many scores, which fit in the processor's cache.
MOST_SCORES = 2**22


def fastest_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


class Linear:
    """A frozen linear layer, with a GELU after it if `gelu` is set. It keeps copies of the weights.

    On x86 it calls the oneDNN kernels that `torch.compile` would, with weights that are laid out once.
    """

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype, gelu: bool = False) -> None:
        self._gelu = gelu
        self._weight = weight.to(dtype, copy=True, memory_format=torch.contiguous_format)
        self._bias = bias.to(dtype, copy=True)
        if has_onednn(weight.device):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, USUAL_ROWS)

    def __call__(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self._bias.dtype)
        if self._weight.is_mkldnn:
            after: tuple[str, list[float], str] = ("gelu", [], "none") if self._gelu else ("none", [], "")
            outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, *after)
            return outputs
        outputs = F.linear(inputs, self._weight, self._bias)
        return F.gelu(outputs) if self._gelu else outputs


class Convolution:
    """A frozen convolution, padded to keep its maps' size apart from the `stride`."""

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype, stride: int = 1) -> None:
        self._weight = weight.to(dtype, copy=True, memory_format=torch.channels_last)
        self._bias = bias.to(dtype, copy=True)
        self._stride = stride

    def __call__(self, maps: Tensor) -> Tensor:
        maps = maps.to(self._bias.dtype, memory_format=torch.channels_last)
        return F.conv2d(maps, self._weight, self._bias, self._stride, self._weight.shape[-1] // 2)


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Attend over (batch, heads, tokens, width). The queries have been scaled already."""
    if queries.dtype != torch.bfloat16 or not queries.is_cpu or torch.cpu._is_amx_tile_supported():
        return F.scaled_dot_product_attention(queries, keys, values, scale=1)
    # Without AMX, that kernel is no faster in bfloat16 than in float32, but plain products are. Centring the keys
    # changes no weight, and keeps the scores small enough to round well.
    keys = keys - keys.mean(2, keepdim=True)
    at_once = max(MOST_SCORES // (queries.shape[2] * keys.shape[2]), 1)
    pieces = (torch.split(each.flatten(0, 1), at_once) for each in (queries, keys, values))
    attended = [(query @ key.mT).softmax(-1) @ value for query, key, value in zip(*pieces, strict=True)]
    return torch.cat(attended).unflatten(0, queries.shape[:2])  # type: ignore[no-any-return, no-untyped-call]
