"""The transformer's pass over a KV cache. The caller owns the cache; no module keeps state.

It computes what `Block.forward` does in half as many operations, whose overhead is most of a small pass's time.
"""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.transformer import Transformer


@dataclass(frozen=True)
class Cache:
    """Views of the rows that a pass runs."""

    tokens: Tensor
    """(rows, depth, 2, heads, length, head_width): keys and values. A masked NaN in them would still spread."""
    slots: Tensor
    """(rows, depth, 2, slots, heads, width), from `fold_slots`."""
    present: Tensor
    """(rows, slots)"""


def fold_slots(transformer: Transformer, keys_values: Tensor) -> Tensor:
    """Multiply the slots' keys into the query matrices, and their values into the output matrices.

    A prompt has few slots, so the products are smaller than those matrices, and a pass needs only them.
    """
    heads, head_width, layers = transformer.settings.heads, keys_values.shape[-1], []
    block: Any
    for block, (keys, values) in zip(transformer.blocks, keys_values.movedim(0, 2), strict=True):
        queries, output = (
            w.reshape(heads, head_width, -1) for w in (block.cross_in[1].weight, block.cross_out.weight.T)
        )
        layers.append(torch.stack([keys * head_width**-0.5 @ queries, values @ output], 1))
    return torch.stack(layers, 1).transpose(3, 4)


def _norm(x: Tensor, norm: Any) -> Tensor:
    return torch.layer_norm(x, x.shape[-1:], norm.weight, norm.bias)


def extend(transformer: Transformer, cache: Cache, positions: Tensor, inputs: Tensor) -> Tensor:
    """Logits at `positions` (rows, window), which differ from row to row. Their keys and values are stored."""
    (rows, window), x, heads = positions.shape, inputs, transformer.settings.heads
    each, length = torch.arange(rows, device=x.device)[:, None], cache.tokens.shape[-2]
    visible = torch.where(torch.arange(length, device=x.device) <= positions[:, None, :, None], 0.0, -torch.inf)
    present = torch.where(cache.present[..., None], 0.0, -torch.inf)
    block: Any
    for block, stored, slots in zip(transformer.blocks, cache.tokens.unbind(1), cache.slots.unbind(1), strict=True):
        normalised = _norm(x, block.own_in[0])
        own = F.linear(normalised, block.own_in[1].weight).view(rows, window, 3, heads, -1)
        stored[each, :, :, positions] = own[:, :, 1:]
        mixed = F.scaled_dot_product_attention(own[:, :, 0].transpose(1, 2), stored[:, 0], stored[:, 1], visible)
        x = normalised if block.normalised_residual else x
        x += F.linear(mixed.transpose(1, 2).flatten(2), block.own_out.weight)

        keys, values = slots.flatten(2, 3).unbind(1)
        scores = torch.bmm(keys, _norm(x, block.cross_in[0]).mT).view(rows, -1, heads * window) + present
        x += torch.bmm(scores.softmax(1).view(rows, -1, window).mT, values)

        mlp = block.mlp
        hidden = F.linear(_norm(x, mlp.norm), mlp.up.weight, mlp.up.bias).relu_()
        x += F.linear(hidden, mlp.down.weight, mlp.down.bias)
    return transformer.logits(x)
