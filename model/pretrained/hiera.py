"""SAM 2.1's image encoder, from the layers that `transformers` loaded.

That library's own pass multiplies the padding of each window, computes attention weights that it drops, and widens the
two finest maps only to narrow them again. This one gives the same maps without that work.
"""

from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.pretrained.kernels import Linear, attend


def _halved(maps: Tensor) -> Tensor:
    """Max-pool maps (rows, columns, width)."""
    return F.max_pool2d(maps[None].permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)[0]


def _windows(maps: Tensor, side: int, heads: int) -> Tensor:
    return rearrange(maps, "(y h) (x w) (head c) -> (y x) head (h w) c", h=side, w=side, head=heads)


class _Block:
    """Attention within windows, and an MLP. The first block of a stage also halves the maps, and widens them."""

    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        attention = block.attn
        self._heads: int = attention.num_attention_heads
        self._window: int = block.window_size
        self._norms: list[nn.Module] = deepcopy([block.layer_norm1, block.layer_norm2])
        gains = torch.tensor([attention.scale, 1, 1]).repeat_interleave(block.dim_out).to(attention.qkv.bias)
        self._padding = attention.qkv.bias * gains
        """What the zeros that pad a window are projected to."""
        self._project = Linear(attention.qkv.weight * gains[:, None], self._padding, dtype)
        self._merge = Linear(attention.proj.weight, attention.proj.bias, dtype)
        self._widen = Linear(block.mlp.proj_in.weight, block.mlp.proj_in.bias, dtype, gelu=True)
        self._narrow = Linear(block.mlp.proj_out.weight, block.mlp.proj_out.bias, dtype)
        self._shortcut = Linear(block.proj.weight, block.proj.bias, dtype) if block.query_stride else None

    def _attended(self, normalised: Tensor) -> Tensor:
        side = len(normalised)
        window = self._window or side
        projected = self._project(normalised)
        if extra := -side % window:
            padded = self._padding.to(projected).repeat(side + extra, side + extra, 1)
            padded[:side, :side] = projected
            projected = padded
        queries, keys, values = projected.chunk(3, -1)
        keys, values = (_windows(maps, window, self._heads) for maps in (keys, values))
        if self._shortcut:
            queries, side, window = _halved(queries), side // 2, window // 2
        attended = attend(_windows(queries, window, self._heads), keys, values)
        maps = rearrange(attended, "(y x) head (h w) c -> (y h) (x w) (head c)", y=len(queries) // window, h=window)
        return maps[:side, :side].contiguous()

    def __call__(self, maps: Tensor) -> Tensor:
        """Transform square float32 maps (rows, columns, width)."""
        normalised = self._norms[0](maps)
        if self._shortcut:
            maps = _halved(self._shortcut(normalised)).float()
        maps = maps + self._merge(self._attended(normalised))
        transformed: Tensor = maps.add_(self._narrow(self._widen(self._norms[1](maps))))
        return transformed


def _pointwise(dtype: torch.dtype, *convolutions: Any) -> nn.Module:
    """Return the one linear layer that does what these 1 by 1 convolutions do in turn."""
    first, *others = convolutions
    weight, bias = first.weight.flatten(1), first.bias
    for later in others:
        weight, bias = later.weight.flatten(1) @ weight, later.weight.flatten(1) @ bias + later.bias
    return Linear(weight, bias, dtype)


class Hiera:
    def __init__(self, network: Any, side: int, dtype: torch.dtype) -> None:
        """Copy the weights of `network`, a `transformers.Sam2Model`, to read squares of `side` pixels."""
        trunk = network.vision_encoder.backbone
        self._embed: nn.Module = deepcopy(trunk.patch_embed.projection).to(memory_format=torch.channels_last)
        self._positions: Tensor = trunk._get_pos_embed((side // 4, side // 4))[0].contiguous()
        self._blocks = [_Block(block, dtype) for block in trunk.blocks]
        self._stage_ends: list[int] = trunk.stage_ends
        coarsest, coarse, middle, fine = network.vision_encoder.neck.convs
        decoder = network.mask_decoder
        necks = [(fine, decoder.conv_s0), (middle, decoder.conv_s1), (coarse,), (coarsest,)]
        self._necks = [_pointwise(dtype, *convolutions) for convolutions in necks]
        self._no_memory: Tensor = network.no_memory_embedding.clone()

    def __call__(self, image: Tensor) -> list[Tensor]:
        """Map a normalised image (3, side, side) to three maps (1, width, rows, columns), the finest first."""
        maps = self._embed(image[None])[0].permute(1, 2, 0) + self._positions
        stages = []
        for number, block in enumerate(self._blocks):
            maps = block(maps)
            if number in self._stage_ends:
                stages.append(maps)
        fine, middle, coarse, coarsest = (neck(maps) for neck, maps in zip(self._necks, stages, strict=True))
        coarse = coarse + self._no_memory + coarsest.repeat_interleave(2, 0).repeat_interleave(2, 1)
        return [maps[None].permute(0, 3, 1, 2) for maps in (fine, middle, coarse)]
