"""Multi-head slot attention, and the encoders that use it to turn tokens or pictures into slots."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.nn.layers import FeedForward, Linear, cell_centres, full_precision, mlp, position_table
from slotpaint.model.settings import TokenSettings

FEATURE_WIDTH = 128


class SlotAttention(nn.Module):
    """One round in which slots, and the heads within them, compete for the inputs."""

    def __init__(self, width: int, heads: int, mlp_width: int, output: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Sequential(nn.LayerNorm(width), Linear(width, width, bias=False))
        self.output = Linear(width, width, bias=False) if output else nn.Identity()
        self.gru = nn.GRUCell(width, width)
        self.mlp = FeedForward(width, mlp_width)

    def forward(self, slots: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return new slots (batch, slots, width), and attention (batch, slots, inputs) that sums to 1 over slots."""
        queries, keys, values = (
            rearrange(x, "b n (h d) -> b h n d", h=self.heads) for x in (self.query(slots), keys, values)
        )
        logits = queries @ keys.mT * keys.shape[-1] ** -0.5
        by_head = logits.flatten(1, 2).softmax(1).view_as(logits)
        updates = rearrange(F.normalize(by_head + 1e-8, 1, -1) @ values, "b h n d -> b n (h d)")
        slots = self.gru(self.output(updates).flatten(0, 1), slots.flatten(0, 1)).view_as(slots)
        return self.mlp(slots), by_head.sum(1)


class TokenSlotEncoder(nn.Module):
    """Slot attention over embedded tokens, from slots that are drawn from a learned Gaussian."""

    def __init__(self, settings: TokenSettings, width: int, mlp_width: int, output: bool = True) -> None:
        """`width` is that of the embeddings. `mlp_width` and `output` are for its `SlotAttention`."""
        super().__init__()
        slot_width = settings.slot_width
        self.iterations = settings.iterations
        self.features = nn.Sequential(nn.LayerNorm(width), mlp(width, width, width), nn.LayerNorm(width))
        self.keys_values = Linear(width, 2 * slot_width, bias=False)
        self.mean = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, 1, slot_width)))
        self.log_spread = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, 1, slot_width)))
        self.attention = SlotAttention(slot_width, settings.slot_heads, mlp_width, output)

    def start(self, noise: Tensor) -> Tensor:
        """Turn standard normal `noise` (..., slots, slot_width) into initial slots."""
        return self.mean + self.log_spread.exp() * noise

    def forward(self, embedded: Tensor, slots: Tensor, iterations: int | None = None) -> tuple[Tensor, Tensor]:
        """Refine `slots` on tokens (batch, tokens, width). Return them and their attention (batch, slots, tokens)."""
        keys, values = self.keys_values(self.features(embedded)).float().chunk(2, -1)
        with full_precision(embedded):
            for _ in range(iterations or self.iterations):
                slots, attention = self.attention(slots, keys, values)
        return slots, attention


class SlotEncoder(nn.Module):
    """Slot attention over a small CNN. Slots start from learned queries, so their order is repeatable."""

    grid: Tensor

    def __init__(self, settings: TokenSettings, token_input: bool = False) -> None:
        """With `token_input`, it reads maps of the tokens' digits, each from 0 to 1, in place of pictures."""
        super().__init__()
        self.iterations = settings.iterations
        stride = settings.patch // 2
        self.cnn = nn.Sequential(
            nn.Conv2d(3, 32, 2 * stride, stride, stride // 2),
            nn.ReLU(),
            nn.Conv2d(32, FEATURE_WIDTH, 4, 2, 1),
        )
        if token_input:
            self.cnn = nn.Sequential(nn.Conv2d(settings.digits, FEATURE_WIDTH, 1))
        self.position = position_table(settings.tokens, FEATURE_WIDTH)
        self.features = nn.Sequential(
            FeedForward(FEATURE_WIDTH, 2 * FEATURE_WIDTH),
            FeedForward(FEATURE_WIDTH, FEATURE_WIDTH),
            nn.LayerNorm(FEATURE_WIDTH),
            Linear(FEATURE_WIDTH, 2 * settings.slot_width, bias=False),
        )
        self.start = nn.Parameter(torch.randn(settings.slots, settings.slot_width))
        self.attention = SlotAttention(settings.slot_width, settings.slot_heads, 2 * settings.slot_width)
        self.register_buffer("grid", cell_centres(settings.side), persistent=False)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Encode (batch, 3, side, side) as slots (batch, slots, vector_size) and attention (batch, slots, tokens)."""
        hidden = self.cnn((images * 2 - 1).contiguous(memory_format=torch.channels_last))
        keys, values = self.features(hidden.flatten(2).mT + self.position).float().chunk(2, -1)
        with full_precision(images):
            return self._compete(keys, values)

    def _compete(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        start = self.start.expand(len(keys), -1, -1)
        slots = start
        # Only the last round is differentiated; its gradient passes straight to the learned queries.
        with torch.no_grad():
            for _ in range(self.iterations - 1):
                slots, _ = self.attention(slots, keys, values)
        slots, attention = self.attention(slots + start - start.detach(), keys, values)
        weights = F.normalize(attention + 1e-8, 1, -1)
        centre = weights @ self.grid
        spread = (weights @ self.grid.square() - centre.square()).clamp_min(1e-4).sqrt()
        return torch.cat([F.layer_norm(slots, slots.shape[-1:]), centre, spread], -1), attention
