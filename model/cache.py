"""The transformer's keys and values for a batch of pictures. The caller owns it; no module keeps state."""

import torch
from torch import Tensor


class KVCache:
    """Allocated once, at full length. Each row writes at its own positions."""

    def __init__(self, keys_values: Tensor) -> None:
        """`keys_values` is (rows, depth, 2, heads, tokens, head_width). A masked NaN in it would still spread."""
        self._store, self._rows = keys_values, torch.arange(len(keys_values), device=keys_values.device)[:, None]

    def update(self, layer: int, positions: Tensor, length: int, new: Tensor) -> Tensor:
        """Store keys and values (rows, 2, heads, window, head_width) at `positions` (rows, window) of the first rows.

        The result is the first `length` of each of those rows, in the same layout.
        """
        store = self._store[: len(new), layer]
        store[self._rows[: len(new)], :, :, positions] = new.permute(0, 3, 1, 2, 4).type_as(store)
        return store[:, :, :, :length]
