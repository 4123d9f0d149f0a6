"""SAM 2.1's image encoder.

The pass of `transformers` multiplies the padding of each window, computes attention weights that it drops, and widens
the two finest maps only to narrow them again. This one gives the same maps without that work.
"""

from functools import lru_cache, partial

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from slotpaint.model.pretrained.kernels import Convolution, Linear, attend
from slotpaint.model.pretrained.weights import Weights

EPSILON = 1e-6


def _halved(maps: Tensor) -> Tensor:
    """Max-pool maps (rows, columns, width). `max_pool2d` also finds indices, which takes ten times as long."""
    rows = torch.maximum(maps[::2], maps[1::2])
    return torch.maximum(rows[:, ::2], rows[:, 1::2])


def _windows(maps: Tensor, side: int, heads: int) -> Tensor:
    return rearrange(maps, "(y h) (x w) (head c) -> (y x) head (h w) c", h=side, w=side, head=heads)


class _Block:
    """Attention within windows, and an MLP. The first block of a stage also halves the maps, and widens them."""

    def __init__(self, weights: Weights, heads: int, window: int, halves: bool) -> None:
        """A `window` of 0 is the whole picture."""
        self._heads = heads
        self._window = window
        self._norms = [weights.norm(f"layer_norm{number}", EPSILON) for number in (1, 2)]
        gains = torch.ones_like(weights["attn.qkv.bias"])
        gains[: len(gains) // 3] = (len(gains) / 3 / heads) ** -0.5
        matrix, self._padding = weights.layer("attn.qkv", gains)
        """What the zeros that pad a window are projected to."""
        self._project = Linear(matrix, self._padding, weights.dtype)
        self._merge = weights.linear("attn.proj")
        self._widen = weights.linear("mlp.proj_in", gelu=True)
        self._narrow = weights.linear("mlp.proj_out")
        self._shortcut = weights.linear("proj") if halves else None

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
        return torch.add(maps, self._narrow(self._widen(self._norms[1](maps))), out=maps)


def _pointwise(weights: Weights, *names: str) -> Linear:
    """Return the one linear layer that does what these 1 by 1 convolutions do in turn."""
    (weight, bias), *others = ((matrix.flatten(1), offset) for matrix, offset in map(weights.layer, names))
    for matrix, offset in others:
        weight, bias = matrix @ weight, matrix @ bias + offset
    return Linear(weight, bias, weights.dtype)


def _positions(whole: Tensor, window: Tensor, side: int) -> Tensor:
    """Return the embedding (side, side, width) of each cell's place in the picture and in its window."""
    summed = F.interpolate(whole, (side, side), mode="bicubic") + window.tile([side // window.shape[-1]] * 2)
    return summed[0].permute(1, 2, 0).contiguous()


class Hiera:
    def __init__(self, weights: Weights) -> None:
        config = weights.config["vision_config"]["backbone_config"]
        trunk = weights.under("vision_encoder.backbone")
        self._embed = Convolution(*trunk.layer("patch_embed.projection"), torch.float32, config["patch_stride"][0])
        self._positions = lru_cache(2)(partial(_positions, trunk["pos_embed"], trunk["pos_embed_window"]))
        self._stages: list[list[_Block]] = []
        for stage, count in enumerate(config["blocks_per_stage"]):
            first = sum(map(len, self._stages))
            self._stages.append([])
            for number in range(first, first + count):
                halves = stage > 0 and number == first
                is_global = number in config["global_attention_blocks"]
                window = 0 if is_global else config["window_size_per_stage"][stage - halves]
                heads = config["num_attention_heads_per_stage"][stage]
                self._stages[-1].append(_Block(trunk.under(f"blocks.{number}"), heads, window, halves))
        narrowed = [["mask_decoder.conv_s0"], ["mask_decoder.conv_s1"], [], []]
        necks = (f"vision_encoder.neck.convs.{number}" for number in (3, 2, 1, 0))
        self._necks = [_pointwise(weights, neck, *after) for neck, after in zip(necks, narrowed, strict=True)]
        self._no_memory = weights["no_memory_embedding"]

    def __call__(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Map a normalised image (3, side, side) to three maps (rows, columns, width), the finest first."""
        maps = self._embed(image[None])[0].permute(1, 2, 0)
        maps += self._positions(len(maps))
        results = []
        for blocks, neck in zip(self._stages, self._necks, strict=True):
            for block in blocks:
                maps = block(maps)
            results.append(neck(maps))
        fine, middle, coarse, coarsest = results
        return fine, middle, coarse + self._no_memory + coarsest.repeat_interleave(2, 0).repeat_interleave(2, 1)
