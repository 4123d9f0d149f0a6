"""The paper's model: a discrete VAE, slot attention over its tokens, and a transformer that predicts them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.decoding.batch import decode
from slotpaint.model.families.paper.settings import PaperSettings
from slotpaint.model.interface import Canvas, Completable, Decomposition, Prompt, Slate, raster_canvas
from slotpaint.model.nn.dvae import DiscreteVae
from slotpaint.model.nn.slot_attention import TokenSlotEncoder
from slotpaint.model.nn.transformer import Condition, Layout, Transformer

CNN_LAYERS = 5


class PaperSlate(Slate, Completable):
    """SLATE as published, which can also load the checkpoints of its official code."""

    settings: PaperSettings
    quick_misfit = False
    stored_dtype = torch.float32
    """An imported checkpoint must be kept exactly."""
    noise: Tensor
    """Outside training every picture's slots start from this one draw, so that they are repeatable."""

    def __init__(self, settings: PaperSettings) -> None:
        super().__init__(settings)
        width = settings.width
        self.dvae = DiscreteVae(settings.levels)
        self.encoder = TokenSlotEncoder(settings, width, settings.slot_mlp_width, settings.slot_output)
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
        return self.dvae.tokenize(images)

    def first_guess(self, image: Tensor) -> Tensor:
        return self.tokenize(image[None].to(self.device))[0]

    def render(self, tokens: Tensor) -> list[Canvas]:
        side = self.settings.side
        first, *rest = self.dvae.decoder
        # The first convolution of a one-hot token is a look-up.
        table = first.get_parameter("conv.weight").flatten(1).T
        hidden = F.embedding(tokens.view(-1, side, side), table).permute(0, 3, 1, 2)
        images: Tensor = nn.Sequential(*list(first.children())[1:], *rest)(hidden)
        return list(map(raster_canvas, images.clamp(0, 1)))

    def embed(self, tokens: Tensor) -> Tensor:
        """Embed tokens for the slot encoder, as (batch, tokens, width).

        The tables are shared with the transformer, whose position 0 is the start token.
        """
        grid = torch.unflatten(self.transformer.embed_tokens(tokens).mT, -1, (self.settings.side, -1))
        embedded = self.cnn(grid).flatten(2).mT + self.transformer.position[1:]
        return F.dropout(embedded, self.settings.dropout, self.training)

    def attend(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return slots (batch, slots, slot_width) and their attention (batch, slots, tokens)."""
        start = self.encoder.start(self.noise).expand(len(tokens), -1, -1)
        attended: tuple[Tensor, Tensor] = self.encoder(self.embed(tokens), start)
        return attended

    def start_from(self, slots: Tensor) -> None:
        """Make `slots` (slots, slot_width) the fixed start."""
        self.noise[:] = (slots - self.encoder.mean[0]) / self.encoder.log_spread[0].exp()

    def segment(self, images: Tensor) -> tuple[Tensor, Tensor]:
        slots, attention = self.attend(self.tokenize(images))
        return slots, self._masks(attention)

    def encode(self, images: Tensor) -> Decomposition:
        tokens = self.tokenize(images)
        slots, attention = self.attend(tokens)
        if self.settings.forced_misfit:
            present = slots.new_ones(slots.shape[:2], dtype=torch.bool)
            drawn = self.transformer(self.condition(slots, present), tokens).argmax(-1)
        else:
            drawn = decode(self, [Prompt(own, guess=guess) for own, guess in zip(slots, tokens, strict=True)])
        misfit = (self.paint(drawn, images.shape[-1]) - images).square().mean((1, 2, 3))
        return Decomposition(slots, self._masks(attention), misfit)

    def masks(self, slots: Tensor, images: Tensor) -> Tensor:
        return self._masks(self.encoder(self.embed(self.tokenize(images)), slots, 1)[1])

    def _masks(self, attention: Tensor) -> Tensor:
        grid = torch.unflatten(attention, -1, (self.settings.side, -1))
        masks: Tensor = F.interpolate(grid, self.settings.image_size, mode="bilinear")
        return masks

    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        return self.transformer.condition(self.slot_projection(slots), present)
