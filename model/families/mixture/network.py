"""The baseline: Slot Attention with a spatial-broadcast mixture decoder (Locatello et al., 2020).

Each slot is decoded alone into colours and a mask, and a pixel is their weighted mean. It has no transformer, and its
tokens are the pixels that it drew.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.families.mixture.settings import MixtureSettings
from slotpaint.model.interface import Canvas, Completable, Decoder, Decomposition, Prompt, raster_canvas
from slotpaint.model.nn.dvae import DiscreteVae
from slotpaint.model.nn.layers import cell_centres, from_patches, position_table, to_patches
from slotpaint.model.nn.slot_attention import SlotEncoder, TokenSlotEncoder

# A centre and a spread, each as (y, x), end a slot's vector.
POSE = 4


class SlateEncoder(nn.Module):
    """A dVAE, tables of its tokens and their positions, and slot attention. All are as wide as a slot."""

    noise: Tensor
    """Outside training every picture's slots start from this one draw, so that they are repeatable."""

    def __init__(self, settings: MixtureSettings) -> None:
        super().__init__()
        width = settings.slot_width
        self.dvae = DiscreteVae(settings.vocabulary)
        self.embed = nn.Parameter(torch.randn(settings.vocabulary, width))
        self.position = nn.Parameter(nn.init.trunc_normal_(torch.empty(settings.tokens, width)))
        self.slots = TokenSlotEncoder(settings, width, width)
        self.register_buffer("noise", torch.randn(settings.slots, width, generator=torch.Generator().manual_seed(0)))

    def embedded(self, tokens: Tensor) -> Tensor:
        """Embed tokens (batch, tokens, 1) as (batch, tokens, width)."""
        return F.embedding(tokens[..., 0], self.embed) + self.position

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Encode (batch, 3, side, side) as slots (batch, slots, width) and attention (batch, slots, tokens)."""
        start = self.slots.start(self.noise).expand(len(images), -1, -1)
        encoded: tuple[Tensor, Tensor] = self.slots(self.embedded(self.dvae.tokenize(images)), start)
        return encoded


class BroadcastDecoder(nn.Module):
    """A spatial-broadcast decoder.

    If slots have a centre, each cell also gets its place relative to it, as in Invariant Slot Attention (Biza et al.,
    2023).
    """

    grid: Tensor

    def __init__(self, settings: MixtureSettings) -> None:
        super().__init__()
        width = settings.width
        self.side = settings.side
        self.zoom = settings.patch // 2
        self.look = nn.Linear(settings.vector_size, width)
        self.relative = None if settings.vocabulary else nn.Linear(2, width, bias=False)
        self.position = position_table(settings.tokens, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(settings.depth))
        self.finer = nn.Linear(width, width)
        self.head = nn.Sequential(
            nn.ReLU(), nn.Conv2d(width // 4, width // 4, 3, 1, 1), nn.ReLU(), nn.Conv2d(width // 4, 4 * self.zoom**2, 1)
        )
        self.register_buffer("grid", cell_centres(settings.side), persistent=False)

    def forward(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        """Decode (slots, vector_size) to colours (slots, 3 * zoom², cells) and mask logits (slots, zoom², cells)."""
        hidden = self.look(slots)[:, None]
        if self.relative:
            hidden = self.relative(4 * (self.grid - slots[:, None, -POSE:-2])) + hidden
        hidden = hidden + self.position.to(hidden.dtype)
        for layer in self.layers:
            hidden = hidden + layer(F.relu(hidden))
        finer = rearrange(self.finer(F.relu(hidden)), "n (y x) (dy dx c) -> n (y dy) (x dx) c", y=self.side, dy=2, dx=2)
        maps = self.head[:-1](rearrange(finer, "n y x c -> n c y x"))
        # The last layer, as products whose cells come last: mixing is slow along a short axis.
        parts = (torch.split(parameter, 3 * self.zoom**2) for parameter in self.head[-1].parameters())
        colours, logits = (
            torch.baddbmm(bias[:, None], weight.flatten(1).expand(len(slots), -1, -1), maps.flatten(2))
            for weight, bias in zip(*parts, strict=True)
        )
        return colours, logits


class Mixture(Completable):
    """Slot Attention's autoencoder, which draws a picture in one pass."""

    settings: MixtureSettings

    def __init__(self, settings: MixtureSettings) -> None:
        super().__init__(settings)
        self.encoder = SlateEncoder(settings) if settings.vocabulary else SlotEncoder(settings)
        self.decoder = BroadcastDecoder(settings)

    def blocks(self, slots: Tensor, present: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Draw pictures (batch, 3, zoom², cells) and masks (batch, slots, zoom², cells), in `in_blocks`' layout."""
        colours, logits = (
            maps.float().view(*slots.shape[:2], -1, self.decoder.zoom**2, maps.shape[-1])
            for maps in self.decoder(slots.flatten(0, 1))
        )
        masks = (logits if present is None else logits - 1e4 * ~present[..., None, None, None]).softmax(1)
        return (colours * masks).sum(1) + 0.5, masks.squeeze(2)

    def in_blocks(self, maps: Tensor) -> Tensor:
        """Rearrange maps (batch, bands, side, side) into the decoder's layout, (batch, bands, zoom², cells)."""
        return F.pixel_unshuffle(maps.contiguous(), self.decoder.zoom).view(*maps.shape[:2], self.decoder.zoom**2, -1)

    def _drawn(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        """Return the slots' pictures (batch, 3, side, side) and masks (batch, slots, side, side)."""
        shape = (len(slots), -1, 2 * self.settings.side, 2 * self.settings.side)
        images, masks = (F.pixel_shuffle(maps.view(shape), self.decoder.zoom) for maps in self.blocks(slots))
        return images.clamp(0, 1), masks

    def draw(self, slots: Tensor) -> Tensor:
        """Draw slots (batch, slots, vector_size) as tokens (batch, tokens, digits), whose digits are pixel values."""
        return (to_patches(self._drawn(slots)[0], self.settings.patch) * (self.settings.levels - 1)).round().long()

    @property
    def native_size(self) -> int:
        return self.settings.image_size

    def generate(self, prompts: Sequence[Prompt], decoder: Decoder) -> Tensor:
        return torch.cat([self.draw(prompt.sorted_slots()[None].to(self.device)) for prompt in prompts])

    def tokenize(self, images: Tensor) -> Tensor:
        return self.draw(self.encoder(images)[0])

    def render(self, tokens: Tensor) -> list[Canvas]:
        pictures = from_patches(tokens / (self.settings.levels - 1), self.settings.patch)
        return [raster_canvas(picture) for picture in pictures]

    def encode(self, images: Tensor) -> Decomposition:
        slots, _ = self.encoder(images)
        drawn, masks = self._drawn(slots)
        return Decomposition(slots, masks, (drawn - images).square().mean((1, 2, 3)))

    def masks(self, slots: Tensor, images: Tensor) -> Tensor:
        return self._drawn(slots)[1]
