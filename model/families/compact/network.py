"""The compact model: a tokenizer, a slot encoder, a slot field, a transformer and a painter."""

from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.compact.field import CODE_WIDTH, Field
from slotpaint.model.families.compact.painter import Painter, mix, without_specks
from slotpaint.model.families.compact.settings import CompactSettings
from slotpaint.model.interface import Canvas, Completable, Decomposition, Slate
from slotpaint.model.nn.layers import FeedForward, Linear, from_patches, position_table, to_patches
from slotpaint.model.nn.resizing import Box
from slotpaint.model.nn.slot_attention import SlotEncoder
from slotpaint.model.nn.transformer import Condition, Layout, Transformer

TOKENIZER_WIDTH = 128


class Tokenizer(nn.Module):
    """Finite scalar quantisation of each patch alone, so that a local edit changes only local tokens."""

    def __init__(self, settings: CompactSettings) -> None:
        super().__init__()
        self.patch = settings.patch
        self.levels = settings.levels
        self.embed = Linear(3 * settings.patch**2, TOKENIZER_WIDTH)
        self.position = position_table(settings.tokens, TOKENIZER_WIDTH)
        self.mlp = FeedForward(TOKENIZER_WIDTH, TOKENIZER_WIDTH)
        self.head = nn.Sequential(nn.LayerNorm(TOKENIZER_WIDTH), Linear(TOKENIZER_WIDTH, settings.digits))

    def forward(self, images: Tensor) -> Tensor:
        """Map (batch, 3, side, side) to unrounded digits (batch, tokens, digits) in [0, levels - 1]."""
        return self.of_patches(to_patches(images * 2 - 1, self.patch))

    def of_patches(self, patches: Tensor) -> Tensor:
        """Do the same for patches (batch, tokens, 3 * patch²) in [-1, 1]."""
        hidden = F.relu(self.embed(patches) + self.position)
        code: Tensor = self.head(self.mlp(hidden))
        return (code.float().tanh() + 1) * (self.levels - 1) / 2


class CompactSlate(Slate, Completable):
    """SLATE for flat drawings, whose transformer is guided by a slot field.

    It has no `first_guess`: the tokens of the field's sketch are a better one than the edited picture's.
    """

    settings: CompactSettings
    expected_reach = 24.0
    part_weights: Tensor
    """(slots, vector_size): a linear classifier that tells which part a slot is."""
    blanks: Tensor
    """(slots, vector_size): what stands in for a part that a prompt lacks, or zeros where nothing does."""

    def __init__(self, settings: CompactSettings) -> None:
        super().__init__(settings)
        self.tokenizer = Tokenizer(settings)
        self.painter = Painter(settings)
        self.encoder = SlotEncoder(settings, settings.token_input)
        self.field = Field(settings)
        self.transformer = Transformer(settings, CODE_WIDTH, Layout())
        for name in ("part_weights", "blanks"):
            self.register_buffer(name, torch.zeros(settings.slots, settings.vector_size))

    def tokenize(self, images: Tensor) -> Tensor:
        digits: Tensor = self.tokenizer(images)
        return digits.round().long()

    def render(self, tokens: Tensor) -> list[Canvas]:
        def canvas(palette: Tensor, logits: Tensor, size: int, box: Box) -> Tensor:
            larger = size > self.settings.output_size
            return mix(palette, without_specks(palette, logits) if larger else logits, size, box)

        return [partial(canvas, *picture) for picture in zip(*self.painter(tokens.float()), strict=True)]

    def attend(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return slots (batch, slots, vector_size) and their attention (batch, slots, tokens)."""
        if self.settings.token_input:
            images = from_patches(self.tokenize(images) / (self.settings.levels - 1), 1)
        encoded: tuple[Tensor, Tensor] = self.encoder(images)
        return encoded

    def encode(self, images: Tensor) -> Decomposition:
        slots, _ = self.attend(images)
        layers = self.field(slots)
        misfit = (layers.sketch - to_patches(images - 0.5, self.settings.patch)).square().mean((1, 2))
        return Decomposition(slots, self._masks(layers.log_alpha), misfit)

    def masks(self, slots: Tensor, images: Tensor) -> Tensor:
        return self._masks(self.field.log_alpha(slots))

    def _masks(self, log_alpha: Tensor) -> Tensor:
        # The field has a value for each pixel, where attention has only one for each patch.
        return from_patches(log_alpha.clamp_min(-30).exp().transpose(1, 2).flatten(2), self.settings.patch)

    def _with_blanks(self, slots: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Append a blank slot for each part that a prompt lacks.

        Training seldom leaves out several parts at once, but it has seen each part's blank beside all kinds of slots.
        """
        parts = (slots @ self.part_weights.T).argmax(-1)
        lacking = ~(F.one_hot(parts, len(self.blanks)) * present[..., None]).any(1) & self.blanks.any(1)
        used = lacking.any(0)
        blanks = self.blanks[used].expand(len(slots), -1, -1)
        return torch.cat([slots, blanks], 1), torch.cat([present, lacking[:, used]], 1)

    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        slots, present = self._with_blanks(slots, present)
        layers = self.field(slots, present)
        return replace(self.transformer.condition(layers.code, present, layers.summary), sketch=layers.sketch)

    def guess(self, condition: Condition) -> Tensor:
        assert condition.sketch is not None
        return self.tokenizer.of_patches(2 * condition.sketch).round()
