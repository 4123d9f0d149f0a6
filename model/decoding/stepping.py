"""Decode one row token by token, in NumPy, for when guesses fail.

A lone position is a chain of small products of a vector and a matrix. Torch spends most of its time in calling
them, and the rest in kernels that are made for many rows. This is `Transformer.run_blocks` for that one case. It
writes the same cache, so a row can go from either to the other.

Only layer norms read the residual stream. So all that is added to it is centred beforehand, and each norm's gain and
bias are multiplied into the matrix that follows it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.nn.transformer import Transformer

Floats = NDArray[np.float32]
# The head is multiplied in parts of up to this many outputs, too few for BLAS to wake its other threads.
HEAD_PART = 1024


def _centred(outputs: Tensor) -> Tensor:
    return (outputs - outputs.mean(-1, keepdim=True)).contiguous()


def _after(norm: Any, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Join a layer norm and a linear layer in a matrix (width + 1, outputs), whose last row is their bias."""
    return torch.cat([(weight * norm.weight).T, (weight * norm.bias).sum(1)[None] + (0 if bias is None else bias)])


def _matrices(block: Any) -> list[Tensor]:
    (norm, project), mlp = block.own_in, block.mlp
    own_in, width = _after(norm, project.weight), project.in_features
    own_in[:, :width] *= (width // block.heads) ** -0.5
    own_out, down, down_bias = map(_centred, (block.own_out.weight.T, mlp.down.weight.T, mlp.down.bias))
    return [own_in, own_out, _after(mlp.norm, mlp.up.weight, mlp.up.bias), down, down_bias]


def _packed(tensors: Sequence[Tensor]) -> list[Floats]:
    """Copy tensors into one array. NumPy gives so large a one huge pages, which are quicker to read through."""
    whole = np.concatenate([tensor.numpy().ravel() for tensor in tensors])
    parts = torch.split(torch.from_numpy(whole), [tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape).numpy() for part, tensor in zip(parts, tensors, strict=True)]


def _softmax(logits: Floats) -> Floats:
    return torch.from_numpy(logits).softmax(-1).numpy()


class Stepper:
    """Holds a transformer's weights as they are when it is made. One thread may use it at a time."""

    def __init__(self, transformer: Transformer) -> None:
        self._transformer = transformer
        self._blocks = list[Any](transformer.blocks)
        output: Any = transformer.head
        (norm, head), width = output, transformer.settings.width
        parts = torch.split(_after(norm, head.weight, head.bias), math.gcd(head.out_features, HEAD_PART), 1)
        matrices = [matrix for block in self._blocks for matrix in _matrices(block)]
        *packed, self._head = _packed([*matrices, torch.stack(parts)])
        count = len(packed) // len(self._blocks)
        self._weights = [packed[start : start + count] for start in range(0, len(packed), count)]
        self._embeddings = _centred(transformer.embed).numpy()
        residual = _centred(_after(self._blocks[0].own_in[0], torch.eye(width))).numpy()
        self._residuals = [residual if block.normalised_residual else None for block in self._blocks]
        self._epsilon = norm.eps
        self._input = np.ones(width + 1, np.float32)

    def _normalised(self, x: Floats) -> Floats:
        """Return `x` at a variance of 1, and a 1 after it. The next call overwrites them."""
        np.multiply(x, (float(x.dot(x)) / len(x) + self._epsilon) ** -0.5, self._input[:-1])
        return self._input

    def _forward(self, x: Floats, position: int, residual: Floats | None, cache: Floats, *weights: Floats) -> Floats:
        """Do as `Block.forward` does, for the input (width,) at one position."""
        slot_keys, slot_values, own_in, own_out, up, down, down_bias = weights
        heads = cache.shape[1]
        qkv = self._normalised(x).dot(own_in).reshape(3, heads, -1)
        cache[:, :, position] = qkv[1:]
        attention = _softmax(np.matvec(cache[0, :, : position + 1], qkv[0]))
        x = x if residual is None else self._input.dot(residual)
        x += np.vecmat(attention, cache[1, :, : position + 1]).ravel().dot(own_out)
        x += _softmax(self._normalised(x).dot(slot_keys).reshape(heads, -1)).ravel().dot(slot_values)
        x += np.maximum(self._normalised(x).dot(up), 0).dot(down) + down_bias
        return np.asarray(x)

    def run(self, span: range, tokens: Tensor, offsets: Tensor, cache: Tensor, slots: Tensor, bias: Tensor) -> None:
        """Choose the tokens of a span of positions. `bias` is the span's, and the rest are one row of a `Batch`."""
        layers: list[Any] = []
        for depth, (keys, values) in enumerate(slots.transpose(2, 3).flatten(2, 3)):
            folded = _after(self._blocks[depth].cross_in[0], keys).numpy(), _centred(values).numpy()
            layers.append((self._residuals[depth], cache[depth].numpy(), *folded, *self._weights[depth]))
        chosen, starts, shape = tokens.numpy(), self._transformer.digit_starts.numpy(), self._transformer.output_shape
        for position, offset, lift in zip(span, _centred(offsets[span]).numpy(), bias.numpy(), strict=True):
            x = self._embeddings[chosen[position] + starts].sum(0) + offset
            for layer in layers:
                x = self._forward(x, position, *layer)
            chosen[position + 1] = ((self._normalised(x) @ self._head).reshape(shape) + lift).argmax(-1)
