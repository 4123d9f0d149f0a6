"""The causal transformer that predicts each token from earlier tokens and a prompt of slots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.nn.layers import FeedForward, dropout, full_precision, layer_norm, linear, position_table
from slotpaint.model.settings import TokenSettings


@dataclass(frozen=True)
class Layout:
    """The options in which the families' transformers differ. The defaults are the compact family's."""

    mlp_ratio: int = 3
    spare_positions: int = 0
    """Extra rows at the end of the position table, for an encoder that shares it."""
    head_bias: bool = True
    dropout: float = 0.0
    residual_dropout: float = 0.0
    normalised_residual: bool = False


@dataclass(frozen=True)
class Condition:
    """All that decoding needs from a batch of prompts, computed once."""

    slots: Tensor
    """(batch, depth, 2, slots, heads, width): their keys and values, as `Block.fold` returns them."""
    present: Tensor
    """(batch, slots): false for the padding of shorter prompts."""
    offsets: Tensor
    """(batch, tokens, width): added to the input at each position."""
    bias: Tensor | None = None
    """(batch, tokens, *output_shape): added to the output at each position."""
    sketch: Tensor | None = None
    """(batch, tokens, ...): a rough picture, from which the model guesses its tokens."""


class Cache(NamedTuple):
    """One block's part of a KV cache, which the caller owns, and the place of one pass in it."""

    keys_values: Tensor
    """(batch, 2, heads, length, head_width). Unused places must be finite, as a masked NaN would still spread."""
    rows: Tensor
    """(batch, 1): each row's number."""
    positions: Tensor
    """(batch, window): the positions that the pass runs, which differ from row to row."""
    visible: Tensor
    """(batch, 1, window, length): 0 where a position may attend, and minus infinity elsewhere."""


def _self_attention(qkv: Tensor, cache: Cache | None, dropout_rate: float) -> Tensor:
    """Attend causally, from (batch, window, 3, heads, head_width) to (batch, heads, window, head_width)."""
    if cache is not None:
        cache.keys_values[cache.rows, :, :, cache.positions] = qkv[:, :, 1:]
        keys, values = cache.keys_values.unbind(1)
        return F.scaled_dot_product_attention(qkv[:, :, 0].transpose(1, 2), keys, values, cache.visible)
    # A processor's bfloat16 attention has a very slow backward pass.
    queries, keys, values = rearrange(qkv.float() if qkv.is_cpu else qkv, "b t qkv h d -> qkv b h t d")
    with full_precision(qkv):
        return F.scaled_dot_product_attention(queries, keys, values, dropout_p=dropout_rate, is_causal=True)


class Block(nn.Module):
    """A pre-norm decoder block: causal self-attention, cross-attention to the slots, and an MLP."""

    def __init__(self, width: int, heads: int, layout: Layout, first: bool) -> None:
        super().__init__()
        self.heads = heads
        self.layout = layout
        self.normalised_residual = first and layout.normalised_residual
        self.own_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.own_out = nn.Linear(width, width, bias=False)
        self.cross_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width, bias=False))
        self.cross_out = nn.Linear(width, width, bias=False)
        self.mlp = FeedForward(width, layout.mlp_ratio * width, layout.residual_dropout)

    def fold(self, keys: Tensor, values: Tensor) -> Tensor:
        """Multiply the slots' keys into the query matrix, and their values into the output matrix.

        Both are (batch, heads, slots, head_width), and the result is (batch, 2, slots, heads, width). A prompt has few
        slots, so these products are smaller than the two matrices, and cross-attention needs only them.
        """
        queries = rearrange(self.cross_in.get_parameter("1.weight"), "(h d) w -> h d w", h=self.heads)
        output = rearrange(self.cross_out.weight, "w (h d) -> h d w", h=self.heads)
        return torch.stack([keys * keys.shape[-1] ** -0.5 @ queries, values @ output], 1).transpose(2, 3)

    def forward(self, x: Tensor, slots: Tensor, padding: Tensor, cache: Cache | None) -> Tensor:
        """Transform `x` (batch, window, width). `padding` (batch, slots, 1) is -inf for an absent slot, else 0."""
        batch, window, _ = x.shape
        attention_dropout = self.layout.dropout * self.training
        residual_dropout = self.layout.residual_dropout * self.training
        project: Any
        norm, project = self.own_in

        normalised = layer_norm(x, norm)
        qkv = linear(normalised, project.weight).view(batch, window, 3, self.heads, -1)
        attended = _self_attention(qkv, cache, attention_dropout).transpose(1, 2).flatten(2)
        residual = normalised if self.normalised_residual else x
        x = residual + dropout(linear(attended, self.own_out.weight), residual_dropout)

        keys, values = slots.flatten(2, 3).unbind(1)
        scores = torch.bmm(keys, layer_norm(x, self.cross_in[0]).mT).view(batch, -1, self.heads * window) + padding
        weights = dropout(scores.softmax(1), attention_dropout).view(batch, -1, window)
        return self.mlp.forward(x + dropout(torch.bmm(weights.mT, values), residual_dropout))


class Transformer(nn.Module):
    """A decoder of tokens that are each several digits, conditioned on slots.

    The digit value `levels` is the blank: it starts a sequence, and hides a token in training.
    """

    digit_starts: Tensor

    def __init__(self, settings: TokenSettings, prompt_width: int, layout: Layout) -> None:
        super().__init__()
        self.settings = settings
        self.layout = layout
        width = settings.width
        self.position = position_table(settings.tokens + layout.spare_positions, width)
        self.slot_keys_values = nn.Linear(prompt_width, 2 * settings.depth * width, bias=False)
        self.blocks = nn.ModuleList(Block(width, settings.heads, layout, n == 0) for n in range(settings.depth))
        self._add_token_layers()

    def _add_token_layers(self) -> None:
        width = self.settings.width
        digits = self.settings.digits
        levels = self.settings.levels
        self.embed = position_table(digits * (levels + 1), width)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, digits * levels, self.layout.head_bias))
        self.register_buffer("digit_starts", torch.arange(digits) * (levels + 1), persistent=False)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of the output at one position."""
        return self.settings.digits, self.settings.levels

    def condition(self, prompt: Tensor, present: Tensor, field: Tensor | None = None) -> Condition:
        """Prepare `prompt` (batch, slots, prompt_width). A `field` (batch, tokens, width) is added to the inputs."""
        sizes = {"kv": 2, "h": self.settings.heads, "depth": self.settings.depth}
        projected = rearrange(self.slot_keys_values(prompt), "b s (kv depth h d) -> depth kv b h s d", **sizes)
        blocks: Any = self.blocks
        slots = torch.stack([block.fold(*pair) for block, pair in zip(blocks, projected, strict=True)], 1)
        offsets = self.position[: self.settings.tokens].expand(len(prompt), -1, -1)
        return Condition(slots, present, offsets if field is None else field + offsets)

    def forward(self, condition: Condition, tokens: Tensor) -> Tensor:
        """Return logits (batch, length, digits, levels) for each of `tokens` given those before it, with no cache."""
        previous = F.pad(tokens[:, :-1], (0, 0, 1, 0), value=self.settings.levels)
        inputs = self.embed_tokens(previous) + condition.offsets[:, : tokens.shape[1]]
        logits = self.run_blocks(inputs, condition.slots, condition.present, [None] * len(self.blocks))
        return logits if condition.bias is None else logits + condition.bias[:, : tokens.shape[1]]

    def run_blocks(self, inputs: Tensor, slots: Tensor, present: Tensor, caches: Sequence[Cache | None]) -> Tensor:
        """Map inputs (batch, window, width) to logits. Training and cached decoding both use this one pass."""
        x = dropout(inputs, self.layout.dropout * self.training)
        padding = torch.where(present[..., None], 0.0, -torch.inf)
        for block, folded, cache in zip(self.blocks, slots.unbind(1), caches, strict=True):
            x = block.forward(x, folded, padding, cache)
        return self.logits(x)

    def embed_tokens(self, tokens: Tensor) -> Tensor:
        """Embed tokens (batch, length, digits) as (batch, length, width), by summing their digits' embeddings."""
        summed = F.embedding_bag((tokens + self.digit_starts).flatten(0, 1), self.embed, mode="sum")
        return summed.view(*tokens.shape[:2], -1)

    def logits(self, x: Tensor) -> Tensor:
        """Map hidden states (batch, length, width) to float32 outputs (batch, length, *output_shape)."""
        logits: Tensor = self.head(x).unflatten(-1, self.output_shape)
        return logits.float()

    def noise(self, positions: int, generator: torch.Generator) -> Tensor:
        """Draw (positions, *output_shape) of Gumbel noise. The arg-max of logits plus this is a sample."""
        noise = torch.empty(positions, *self.output_shape).exponential_(generator=generator)
        return -noise.clamp_min_(1e-20).log_()

    def choose(self, outputs: Tensor) -> Tensor:
        """Return the likeliest tokens (..., digits) for outputs (..., *output_shape)."""
        return outputs.argmax(-1)
