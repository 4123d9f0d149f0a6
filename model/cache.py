"""The transformer's keys and values for a batch of pictures. The caller owns it; no module keeps state."""

import torch
from torch import Tensor


class KVCache:
    """Allocated once, at full length. Each row writes at its own positions."""

    def __init__(self, depth: int, rows: int, heads: int, tokens: int, head_width: int, like: Tensor) -> None:
        # Zeros, because a masked NaN would still spread through attention.
        self.keys = like.new_zeros(depth, rows, heads, tokens, head_width)
        self.values = torch.zeros_like(self.keys)

    def update(
        self, layer: int, rows: Tensor, positions: Tensor, length: int, keys: Tensor, values: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Store new keys and values, and return the first `length` of each row.

        `positions` is (rows, window), and the new tensors are (rows, heads, window, head_width).
        """
        kept = []
        for store, new in ((self.keys[layer], keys), (self.values[layer], values)):
            store[rows[:, None], :, positions] = new.transpose(1, 2)
            kept.append(store[:, :, :length] if len(rows) == len(store) else store[rows, :, :length])
        return kept[0], kept[1]
