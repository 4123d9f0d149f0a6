"""The paper's model: a discrete VAE, slot attention over its tokens, and a transformer that predicts them."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.paper.dvae import DiscreteVae
from slotpaint.model.families.paper.settings import PaperSettings
from slotpaint.model.interface import Canvas, Completable, Decomposition, Slate
from slotpaint.model.nn.layers import full_precision, mlp
from slotpaint.model.nn.resizing import Box
from slotpaint.model.nn.slot_attention import SlotAttention
from slotpaint.model.nn.transformer import Condition, Layout, Transformer

CNN_LAYERS = 5


def _resized(image: Tensor, size: int, box: Box) -> Tensor:
    if size != image.shape[-1]:
        image = F.interpolate(image[None], size, mode="bicubic", antialias=size < image.shape[-1])[0]
    return image[:, box[0], box[1]].clamp(0, 1)


class TokenSlotEncoder(nn.Module):
    """Slot attention over embedded tokens, from slots that are drawn from a learned Gaussian."""

    def __init__(self, settings: PaperSettings) -> None:
        super().__init__()
        width = settings.width
        slot_width = settings.slot_width
        self.iterations = settings.iterations
        self.features = nn.Sequential(nn.LayerNorm(width), mlp(width, width, width), nn.LayerNorm(width))
        self.keys_values = nn.Linear(width, 2 * slot_width, bias=False)
        self.mean = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, 1, slot_width)))
        self.log_spread = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, 1, slot_width)))
        self.attention = SlotAttention(slot_width, settings.slot_heads, settings.slot_mlp_width, settings.slot_output)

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


class PaperSlate(Slate, Completable):
    """SLATE as published, which can also load the checkpoints of its official code."""

    settings: PaperSettings
    stored_dtype = torch.float32
    """An imported checkpoint must be kept exactly."""
    noise: Tensor
    """Outside training every picture's slots start from this one draw, so that they are repeatable."""

    def __init__(self, settings: PaperSettings) -> None:
        super().__init__(settings)
        width = settings.width
        self.dvae = DiscreteVae(settings.levels)
        self.encoder = TokenSlotEncoder(settings)
        layers = range(CNN_LAYERS if settings.token_cnn else 0)
        self.cnn = nn.Sequential(*(m for _ in layers for m in (nn.Conv2d(width, width, 3, padding=1), nn.ReLU())))
        self.slot_projection = nn.Linear(settings.slot_width, width, bias=False)
        layout = Layout(4, 1, False, settings.dropout, settings.residual_dropout, settings.normalised_residual)
        self.transformer = Transformer(settings, width, layout)
        # The table is also the slot encoder's input, where a token must not be drowned by its position.
        nn.init.normal_(self.transformer.embed)
        nn.init.trunc_normal_(self.transformer.position)
        seeded = torch.Generator().manual_seed(0)
        self.register_buffer("noise", torch.randn(settings.slots, settings.slot_width, generator=seeded))

    def tokenize(self, images: Tensor) -> Tensor:
        logits: Tensor = self.dvae.encoder(images)
        return logits.argmax(1).flatten(1)[..., None]

    def first_guess(self, image: Tensor) -> Tensor:
        return self.tokenize(image[None].to(self.device))[0]

    def render(self, tokens: Tensor) -> list[Canvas]:
        side = self.settings.side
        first, *rest = self.dvae.decoder
        # The first convolution of a one-hot token is a look-up.
        table = first.get_parameter("conv.weight").flatten(1).T
        hidden = F.embedding(tokens.view(-1, side, side), table).permute(0, 3, 1, 2)
        images: Tensor = nn.Sequential(*list(first.children())[1:], *rest)(hidden)
        return [partial(_resized, image) for image in images]

    def embed(self, tokens: Tensor) -> Tensor:
        """Embed tokens for the slot encoder, as (batch, tokens, width).

        The tables are shared with the transformer, whose position 0 is the start token.
        """
        grid = torch.unflatten(self.transformer.embed_tokens(tokens).mT, -1, (self.settings.side, -1))
        embedded = self.cnn(grid).flatten(2).mT + self.transformer.position[1:]
        return F.dropout(embedded, self.settings.dropout, self.training)

    def encode(self, images: Tensor) -> Decomposition:
        tokens = self.tokenize(images)
        slots, attention = self.encoder(self.embed(tokens), self.encoder.start(self.noise).expand(len(images), -1, -1))
        logits = self.transformer(self.condition(slots, slots.new_ones(slots.shape[:2], dtype=torch.bool)), tokens)
        misfit = (self.paint(logits.argmax(-1), images.shape[-1]) - images).square().mean((1, 2, 3))
        return Decomposition(slots, self._masks(attention), misfit)

    def masks(self, slots: Tensor, images: Tensor) -> Tensor:
        return self._masks(self.encoder(self.embed(self.tokenize(images)), slots, 1)[1])

    def _masks(self, attention: Tensor) -> Tensor:
        grid = torch.unflatten(attention, -1, (self.settings.side, -1))
        masks: Tensor = F.interpolate(grid, self.settings.image_size, mode="bilinear")
        return masks

    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        return self.transformer.condition(self.slot_projection(slots), present)
