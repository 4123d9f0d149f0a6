"""Resizing as products with small matrices, which a processor does far faster than `interpolate` and pooling."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

Box = tuple[slice, slice]
"""The rows and the columns of a rectangle of pixels."""
WHOLE: Box = (slice(None), slice(None))


@lru_cache(32)
@torch.inference_mode(False)
def linear_weights(old: int, new: int, device: torch.device) -> Tensor:
    """Return the matrix (old, new) that resizes a row of `old` values to `new`, by linear interpolation."""
    weights: Tensor = F.interpolate(torch.eye(old)[None], new, mode="linear")[0]
    return weights.to(device)


def enlarged(maps: Tensor, size: int, box: Box = WHOLE) -> Tensor:
    """Enlarge square `maps` (..., side, side) bilinearly to `size`, and return a box of the result."""
    weights = linear_weights(maps.shape[-1], size, maps.device)
    return weights[:, box[0]].T @ (maps @ weights[:, box[1]])


def shrunk(maps: Tensor, size: int) -> Tensor:
    """Shrink square `maps` (..., side, side) to `size`. Each pixel is the mean of those that it covers."""
    factor, left_over = divmod(maps.shape[-1], size)
    if left_over or factor > 4:
        return F.adaptive_avg_pool2d(maps, size)
    rows = sum((maps[..., start::factor, :] for start in range(1, factor)), maps[..., ::factor, :])
    return sum((rows[..., start::factor] for start in range(1, factor)), rows[..., ::factor]) / factor**2
