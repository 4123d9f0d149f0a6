"""The causal transformer that predicts each token from earlier tokens and a prompt of slots."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.layers import FeedForward, full_precision, position_table
from slotpaint.model.settings import Settings


@dataclass(frozen=True)
class Layout:
    """Where the families' transformers differ. The defaults are the compact family's."""

    mlp_ratio: int = 3
    spare_positions: int = 0
    """Rows of the position table past the last input, for others who share it."""
    head_bias: bool = True
    dropout: float = 0.0
    residual_dropout: float = 0.0
    normalised_residual: bool = False


@dataclass(frozen=True)
class Condition:
    """All that decoding needs from a batch of prompts, computed once."""

    slots: Tensor
    """(batch, depth, 2, heads, slots, head_width): their keys and values."""
    present: Tensor
    """(batch, slots): false for the padding of shorter prompts."""
    offsets: Tensor
    """(batch, tokens, width): added to the input at each position."""
    bias: Tensor | None = None
    """(batch, tokens, *output_shape): added to the output at each position."""


def _split_heads(x: Tensor, heads: int) -> Tensor:
    return torch.unflatten(x, -1, (heads, -1)).transpose(1, 2)


def _attend(queries: Tensor, keys_values: Tensor, mask: Tensor | None, dropout: float) -> Tensor:
    """Causal where there is no mask."""
    keys, values = keys_values.unbind(1)
    if queries.is_cpu:
        # A processor's bfloat16 attention has a very slow backward pass.
        queries, keys, values = queries.float(), keys.float(), values.float()
    with full_precision(queries):
        mixed = F.scaled_dot_product_attention(queries, keys, values, mask, dropout, is_causal=mask is None)
    return mixed.transpose(1, 2).flatten(2)


class Block(nn.Module):
    def __init__(self, width: int, heads: int, layout: Layout, first: bool) -> None:
        super().__init__()
        self.heads, self.layout, self.normalised_residual = heads, layout, first and layout.normalised_residual
        self.own_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.own_out = nn.Linear(width, width, bias=False)
        self.cross_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width, bias=False))
        self.cross_out = nn.Linear(width, width, bias=False)
        self.mlp = FeedForward(width, layout.mlp_ratio * width, layout.residual_dropout)

    def forward(self, x: Tensor, slots: Tensor, present: Tensor) -> Tensor:
        """`slots` holds the prompt's keys and values."""
        dropout, normalised = self.layout.dropout * self.training, self.own_in[0](x)
        own = self.own_in[1](normalised).unflatten(-1, (3, self.heads, -1)).permute(0, 2, 3, 1, 4)
        change = self.own_out(_attend(own[:, 0], own[:, 1:], None, dropout))
        x = (normalised if self.normalised_residual else x) + F.dropout(
            change, self.layout.residual_dropout, self.training
        )
        change = self.cross_out(_attend(_split_heads(self.cross_in(x), self.heads), slots, present, dropout))
        mixed: Tensor = self.mlp(x + F.dropout(change, self.layout.residual_dropout, self.training))
        return mixed


class Transformer(nn.Module):
    """The digit value `levels` is the blank: it starts a sequence, and hides a token in training."""

    digit_starts: Tensor

    def __init__(self, settings: Settings, prompt_width: int, layout: Layout) -> None:
        super().__init__()
        self.settings, self.layout = settings, layout
        width = settings.width
        self.position = position_table(settings.tokens + layout.spare_positions, width)
        self.slot_keys_values = nn.Linear(prompt_width, 2 * settings.depth * width, bias=False)
        self.blocks = nn.ModuleList(Block(width, settings.heads, layout, n == 0) for n in range(settings.depth))
        self._add_token_layers()

    def _add_token_layers(self) -> None:
        width, digits, levels = self.settings.width, self.settings.digits, self.settings.levels
        self.embed = position_table(digits * (levels + 1), width)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, digits * levels, self.layout.head_bias))
        self.register_buffer("digit_starts", torch.arange(digits) * (levels + 1), persistent=False)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """At one position."""
        return self.settings.digits, self.settings.levels

    def condition(self, prompt: Tensor, present: Tensor, field: Tensor | None = None) -> Condition:
        shape = (2, self.settings.depth, self.settings.heads, -1)
        slots = self.slot_keys_values(prompt).unflatten(-1, shape).permute(0, 3, 2, 4, 1, 5)
        offsets = self.position[: self.settings.tokens].expand(len(prompt), -1, -1)
        return Condition(slots, present, offsets if field is None else field + offsets)

    def forward(self, condition: Condition, tokens: Tensor) -> Tensor:
        """Logits (batch, length, digits, levels) for each of `tokens` given those before it, with no cache."""
        previous = F.pad(tokens[:, :-1], (0, 0, 1, 0), value=self.settings.levels)
        x = self.embed_tokens(previous) + condition.offsets[:, : tokens.shape[1]]
        x = F.dropout(x, self.layout.dropout, self.training)
        for block, slots in zip(self.blocks, condition.slots.unbind(1), strict=True):
            x = block(x, slots, condition.present[:, None, None])
        return self.logits(x) if condition.bias is None else self.logits(x) + condition.bias[:, : tokens.shape[1]]

    def embed_tokens(self, tokens: Tensor) -> Tensor:
        summed = F.embedding_bag((tokens + self.digit_starts).flatten(0, 1), self.embed, mode="sum")
        return summed.view(*tokens.shape[:2], -1)

    def logits(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(x).unflatten(-1, (self.settings.digits, self.settings.levels))
        return logits.float()

    def noise(self, generator: torch.Generator) -> Tensor:
        """(tokens, *output_shape) to add to the outputs: an arg-max over logits plus Gumbel noise is a sample."""
        noise = torch.empty(self.settings.tokens, *self.output_shape).exponential_(generator=generator)
        return -noise.clamp_min_(1e-20).log_()

    def choose(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(-1)
