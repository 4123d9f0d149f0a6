"""The slot field: what each slot draws in each patch, layered into a rough picture for the transformer."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.compact.settings import CompactSettings
from slotpaint.model.nn.layers import FeedForward, Linear, cell_centres, full_precision, mlp, position_table, zeroed

CODE_WIDTH = 128
OCTAVES = 4
ALPHA_GAIN = 3.0


@dataclass(frozen=True)
class Layers:
    """What the slot field computes for a batch of prompts."""

    code: Tensor
    """(batch, slots, CODE_WIDTH): each slot, prepared for decoding."""
    log_alpha: Tensor
    """(batch, slots, tokens, patch²): the log of each slot's share of each pixel."""
    colour: Tensor
    """(batch, slots, 3): each slot's flat colour, minus 0.5."""
    sketch: Tensor
    """(batch, tokens, 3 * patch²): the slots' layers composited, minus 0.5."""
    summary: Tensor
    """(batch, tokens, width): what is added to the transformer's input at each patch."""


class Field(nn.Module):
    """Decodes each slot into a layer of colours and opacities, and composites the layers."""

    grid: Tensor
    frequencies: Tensor

    def __init__(self, settings: CompactSettings) -> None:
        super().__init__()
        width = settings.field_width
        pixels = settings.patch**2
        self.code = nn.Sequential(
            Linear(settings.vector_size, CODE_WIDTH),
            FeedForward(CODE_WIDTH, 3 * CODE_WIDTH),
            nn.LayerNorm(CODE_WIDTH),
        )
        self.everywhere = Linear(CODE_WIDTH, width)
        # Weights of its own for each patch: the cheapest way to remember shapes that have a usual place.
        self.local = Linear(CODE_WIDTH, settings.tokens * settings.field_rank)
        self.lift = Linear(settings.field_rank + 4 * OCTAVES, width, bias=False)
        self.position = position_table(settings.tokens, width)
        self.mlp = mlp(width, width, width)
        self.alpha = Linear(width, pixels)
        self.shade = zeroed(Linear(width, pixels))
        self.texture = zeroed(Linear(width, 3 * pixels))
        self.colour = zeroed(Linear(CODE_WIDTH, 3))
        self.summary = Linear(width + 3 * pixels, settings.width)
        self.register_buffer("grid", cell_centres(settings.side), persistent=False)
        self.register_buffer("frequencies", torch.pi / 2 * 2.0 ** torch.arange(OCTAVES), persistent=False)

    def _decode(self, slots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the slots' codes, their features (batch, slots, tokens, width) and the logits of their opacities."""
        code = self.code(slots)
        angles = ((self.grid - slots[..., None, -4:-2])[..., None] * self.frequencies).flatten(-2)
        local = self.local(code).unflatten(-1, (len(self.grid), -1))
        hidden = self.lift(torch.cat([local, angles.sin().type_as(local), angles.cos().type_as(local)], -1))
        hidden = F.relu(hidden + self.everywhere(code)[:, :, None] + self.position.type_as(local))
        hidden = hidden + self.mlp(hidden)
        return code, hidden, ALPHA_GAIN * self.alpha(hidden).float()

    def log_alpha(self, slots: Tensor) -> Tensor:
        """Return the log of each slot's share of each pixel, (batch, slots, tokens, patch²)."""
        return self._decode(slots)[2].log_softmax(1)

    def forward(self, slots: Tensor, present: Tensor | None = None) -> Layers:
        """Draw `slots` (batch, slots, vector_size). `present` (batch, slots) is false for padding."""
        code, hidden, logits = self._decode(slots)
        if present is not None:
            logits = logits + torch.where(present, 0.0, -1e4)[..., None, None]
        log_alpha = logits.log_softmax(1)
        # The floor keeps denormal numbers, which are very slow on a CPU, out of what follows.
        alpha = log_alpha.clamp_min(-30).exp()
        # Shade scales a slot's colour, so that one eyebrow serves every skin. Texture adds other colours.
        shaded = torch.addcmul(alpha, alpha, self.shade(hidden).float())
        with full_precision(code):
            colour = self.colour(code.float())
            tinted = (colour + 0.5).mT @ shaded.flatten(2)
        texture = (self.texture(hidden).unflatten(-1, (3, -1)) * alpha.type_as(hidden)[..., None, :]).sum(1)
        sketch = (texture + tinted.unflatten(-1, alpha.shape[2:]).transpose(1, 2)).flatten(2) - 0.5
        mixed = (hidden * alpha.mean(-1, keepdim=True).type_as(hidden)).sum(1)
        return Layers(code, log_alpha, colour, sketch, self.summary(torch.cat([mixed, 4 * sketch], -1)))
