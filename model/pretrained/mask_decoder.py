"""SAM 2.1's prompt encoder and mask decoder.

A prompt has a few tokens, and a picture thousands of cells. So each attention's projections are multiplied into the
tokens, and the cells are never projected.
"""

import math

import torch
import torch.nn.functional as F
from einops import einsum, rearrange
from torch import Tensor

from slotpaint.model.pretrained.kernels import Linear
from slotpaint.model.pretrained.weights import Weights

WIDTH = 256
HEADS = 8
MASKS = 4
HEAD_LAYERS = ("proj_in", "layers.0", "proj_out")
CONVOLUTION_EPSILON = 1e-6


def _heads(tokens: Tensor) -> Tensor:
    return rearrange(tokens, "p t (head c) -> p head t c", head=HEADS)


class _Attention:
    """Tokens are (prompts, tokens, WIDTH). Cells are (prompts, cells, WIDTH), and `placed` ones have positions."""

    def __init__(self, weights: Weights) -> None:
        self._query = weights.layer("q_proj", (len(weights["q_proj.bias"]) / HEADS) ** -0.5)
        self._key, self._value, self._merge = (weights.layer(f"{name}_proj") for name in "kvo")

    def _merged(self, attended: Tensor, bias: Tensor | float = 0) -> Tensor:
        return F.linear(rearrange(attended, "p head t c -> p t (head c)") + bias, *self._merge)

    def among_tokens(self, placed: Tensor, tokens: Tensor) -> Tensor:
        inputs = ((placed, self._query), (placed, self._key), (tokens, self._value))
        queries, keys, values = (_heads(F.linear(x, *layer)) for x, layer in inputs)
        return self._merged(F.scaled_dot_product_attention(queries, keys, values, scale=1))

    def to_tokens(self, placed: Tensor, cells: Tensor, placed_cells: Tensor) -> Tensor:
        # The keys' bias adds the same to all of a query's scores.
        queries = _heads(F.linear(placed, *self._query)) @ self._key[0].view(HEADS, -1, WIDTH)
        pooled = (queries.flatten(1, 2).to(cells) @ placed_cells.mT).softmax(-1) @ cells
        values = pooled.float().view_as(queries) @ self._value[0].view(HEADS, -1, WIDTH).mT
        return self._merged(values, self._value[1])

    def to_cells(self, placed: Tensor, tokens: Tensor, placed_cells: Tensor) -> Tensor:
        keys = _heads(F.linear(placed, *self._key))
        keys = keys - keys.mean(2, keepdim=True)
        weight, bias = self._query
        scores = (keys @ weight.view(HEADS, -1, WIDTH)).flatten(1, 2).to(placed_cells) @ placed_cells.mT
        scores = scores.view(*keys.shape[:3], -1) + (keys @ bias.view(HEADS, -1, 1)).to(scores)
        values = _heads(F.linear(tokens, *self._value)) @ self._merge[0].T.reshape(HEADS, -1, WIDTH)
        values = values + self._merge[1] / HEADS
        return scores.softmax(2).flatten(1, 2).mT @ values.flatten(1, 2).to(scores)


class _Block:
    def __init__(self, weights: Weights, is_first: bool) -> None:
        names = ("self_attn", "cross_attn_token_to_image", "cross_attn_image_to_token")
        self._own, self._gather, self._spread = (_Attention(weights.under(name)) for name in names)
        self._mlp = weights.mlp("mlp.proj_in", "mlp.proj_out")
        self._norms = [weights.norm(f"layer_norm{number}") for number in (1, 2, 3)]
        self._cell_norm = weights.norm("layer_norm4", dtype=weights.dtype)
        self._is_first = is_first

    def __call__(self, tokens: Tensor, prompt: Tensor, cells: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        attended = self._own.among_tokens(tokens if self._is_first else tokens + prompt, tokens)
        tokens = self._norms[0](attended if self._is_first else tokens + attended)
        placed_cells = cells + positions
        tokens = self._norms[1](tokens + self._gather.to_tokens(tokens + prompt, cells, placed_cells))
        tokens = self._norms[2](tokens + self._mlp(tokens))
        return tokens, self._cell_norm(self._spread.to_cells(tokens + prompt, tokens, placed_cells).add_(cells))


class PromptEncoder:
    def __init__(self, weights: Weights) -> None:
        self._frequencies = 2 * math.pi * weights["shared_embedding.positional_embedding"]
        self._labels, self._padding, self.no_mask = (
            weights[f"{name}_embed.weight"] for name in ("point", "not_a_point", "no_mask")
        )
        self._mask = [weights.layer(f"mask_embed.conv{number}") for number in (1, 2, 3)]
        self._mask_norms = [weights.norm(f"mask_embed.layer_norm{number}", CONVOLUTION_EPSILON) for number in (1, 2)]

    def places(self, points: Tensor) -> Tensor:
        """Map points (..., 2), as x and y in fractions of the picture, to (..., WIDTH)."""
        angles = (2 * points - 1) @ self._frequencies
        return torch.cat([angles.sin(), angles.cos()], -1)

    def points(self, points: Tensor, labels: Tensor) -> Tensor:
        return torch.cat([self.places(points) + self._labels[labels], self._padding.expand(len(points), 1, -1)], 1)

    def masks(self, logits: Tensor) -> Tensor:
        """Map logits (prompts, side, side) to what is added to the cells, (prompts, cells, WIDTH)."""
        maps = logits[..., None]
        for (weight, bias), norm in zip(self._mask, self._mask_norms, strict=False):
            maps = F.linear(rearrange(maps, "p (y h) (x w) c -> p y x (c h w)", h=2, w=2), weight.flatten(1), bias)
            maps = F.gelu(norm(maps))
        weight, bias = self._mask[-1]
        return F.linear(maps.flatten(1, 2), weight.flatten(1), bias)


def _doubling(weights: Weights, name: str) -> Linear:
    """Return a transposed convolution as a linear layer, which gives a cell's four quarters one after another."""
    matrix = rearrange(weights[f"{name}.weight"], "i o h w -> (h w o) i")
    return Linear(matrix, weights[f"{name}.bias"].repeat(4), weights.dtype)


class MaskDecoder:
    def __init__(self, weights: Weights) -> None:
        outputs = ("obj_score_token", "iou_token", "mask_tokens")
        self._outputs = torch.cat([weights[f"{name}.weight"] for name in outputs])
        self._blocks = [_Block(weights.under(f"transformer.layers.{number}"), not number) for number in (0, 1)]
        self._last = _Attention(weights.under("transformer.final_attn_token_to_image"))
        self._last_norm = weights.norm("transformer.layer_norm_final_attn")
        self._doublings = [_doubling(weights, f"upscale_conv{number}") for number in (1, 2)]
        self._doubled_norm = weights.norm("upscale_layer_norm", CONVOLUTION_EPSILON, weights.dtype)
        self._masks = [weights.under(f"output_hypernetworks_mlps.{n}").mlp(*HEAD_LAYERS) for n in range(MASKS)]
        self._quality = weights.under("iou_prediction_head").mlp(*HEAD_LAYERS)

    def __call__(
        self, prompt: Tensor, cells: Tensor, positions: Tensor, middle: Tensor, fine: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return logits (prompts, MASKS, side, side), and each mask's expected IoU.

        `middle` is (cells, 4, width), with each cell's quarters, and `fine` (cells, 4, 4, width), with theirs.
        """
        tokens = prompt = torch.cat([self._outputs.expand(len(prompt), -1, -1), prompt], 1)
        for block in self._blocks:
            tokens, cells = block(tokens, prompt, cells, positions)
        tokens = tokens + self._last.to_tokens(tokens + prompt, cells, cells + positions)
        _, quality, *masks = self._last_norm(tokens[:, : len(self._outputs)]).unbind(1)
        maps = F.gelu(self._doubled_norm(self._doublings[0](cells).view(-1, *middle.shape).add_(middle)))
        maps = F.gelu(self._doublings[1](maps).view(-1, *fine.shape).add_(fine)).flatten(1, 3)
        filters = torch.stack([mlp(token) for mlp, token in zip(self._masks, masks, strict=True)], 1)
        logits = einsum(filters.to(maps), maps, "p m c, p n c -> p m n").float()
        layout = "p m (y x h w i j) -> p m (y h i) (x w j)"
        return rearrange(logits, layout, y=math.isqrt(len(fine)), h=2, w=2, i=2, j=2), self._quality(quality).sigmoid()
