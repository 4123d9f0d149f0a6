"""The model of line drawings: a finder and a reader make slots, and a field, a transformer and a painter draw them."""

from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.families.lines.encoder import Finder, Reader, main_colours
from slotpaint.model.families.lines.field import Field, Sketch
from slotpaint.model.families.lines.settings import LineSettings
from slotpaint.model.interface import Canvas, Completable, Decomposition, Slate
from slotpaint.model.nn.coefficients import STEP, Codec, ScalarTransformer
from slotpaint.model.nn.enlarger import Enlarger, padded, resized_box
from slotpaint.model.nn.layers import Linear
from slotpaint.model.nn.transformer import Condition, Layout

# In a slot's appearance, its colour and its shape each have a length of about 1, and its part has this.
PART_WEIGHT = 1.5


class LineSlate(Slate, Completable):
    """SLATE for line drawings, whose slots have a coarse map of details.

    A slot's vector is its part (one-hot), its main colour, a summary of its map to search by, and then that map.
    """

    settings: LineSettings
    transformer: ScalarTransformer
    expected_reach = 24.0
    conditioned_at_once = 1
    library_has_tokens = False
    projection: Tensor
    """From a map to its summary. It is random, and so keeps the angles between maps."""
    usual: Tensor
    """(parts, summary): each part's mean summary."""
    blanks: Tensor
    """(parts, vector_size): what stands in for a part that a prompt lacks. It is empty if pictures often lack it."""

    def __init__(self, settings: LineSettings) -> None:
        super().__init__(settings)
        self.finder = Finder(settings)
        self.reader = Reader(settings)
        self.field = Field(settings)
        self.codec = Codec(settings)
        self.summary = Linear(settings.digits + settings.field_width, settings.width)
        self.transformer = ScalarTransformer(settings, settings.slots + 3, Layout(mlp_ratio=2))
        self.painter = Enlarger(settings, settings.painter_width)
        summary = settings.slot_width - settings.slots - 3
        self.register_buffer("projection", torch.randn(settings.tokens * settings.details, summary).sign())
        self.register_buffer("usual", torch.zeros(settings.slots, summary))
        self.register_buffer("blanks", torch.zeros(settings.slots, settings.vector_size))

    def tokenize(self, images: Tensor) -> Tensor:
        return self.transformer.choose(self.codec(images))

    def render(self, tokens: Tensor) -> list[Canvas]:
        paintings = self.painter(padded(self.codec.pictures(tokens))).clamp(0, 1)
        return [partial(resized_box, painting) for painting in paintings]

    def read(self, images: Tensor, labels: Tensor | None = None) -> Tensor:
        """Return a slot for each part, (batch, parts, vector_size). `labels` stand in for the finder's."""
        labels = self.finder(images).max(1).indices if labels is None else labels
        parts = torch.eye(self.settings.slots, device=images.device)
        owned = labels[:, None] == torch.arange(len(parts), device=images.device)[:, None, None]
        colours = main_colours(images, owned)
        maps = self.reader(images, owned, colours).flatten(2)
        shapes = F.normalize(maps @ self.projection - self.usual, dim=-1)
        return torch.cat([PART_WEIGHT * parts.expand(len(images), -1, -1), 2 * colours - 1, shapes, maps], -1)

    def _parts(self, slots: Tensor) -> Tensor:
        return slots[..., : self.settings.slots].argmax(-1)

    def _chosen(self, slots: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Return the slot that draws each part, (batch, parts), and whether any does. Of several, it is the largest."""
        areas = slots[..., self.settings.slot_width :: self.settings.details].abs().sum(-1) + 1
        largest, chosen = (F.one_hot(self._parts(slots), self.settings.slots) * (areas * present)[..., None]).max(1)
        return chosen, largest > 0

    def sketch(self, slots: Tensor, present: Tensor | None = None) -> Sketch:
        """Draw prompts (batch, slots, vector_size). `present` is false for their padding."""
        settings = self.settings
        chosen, given = self._chosen(slots, torch.ones_like(slots[..., 0]) if present is None else present)
        parts = slots.take_along_dim(chosen[..., None], 1).where(given[..., None], self.blanks)
        maps = torch.unflatten(parts[..., settings.slot_width :], -1, (settings.tokens, -1))
        drawn: Sketch = self.field(maps.clamp(-1, 1), (parts[..., settings.slots :][..., :3].clamp(-1, 1) + 1) / 2)
        return drawn

    def _masks(self, slots: Tensor, drawn: Sketch) -> Tensor:
        parts = self._parts(slots)
        chosen, _ = self._chosen(slots, torch.ones_like(parts))
        unused = chosen.gather(1, parts) != torch.arange(slots.shape[1], device=slots.device)
        logits = drawn.logits.take_along_dim(parts[..., None, None], 1) - 1e4 * unused[..., None, None]
        return logits.log_softmax(1).clamp_min(-30).exp()

    def encode(self, images: Tensor) -> Decomposition:
        slots = self.read(images)
        drawn = self.sketch(slots)
        return Decomposition(slots, self._masks(slots, drawn), (drawn.image - images).square().mean((1, 2, 3)))

    def masks(self, slots: Tensor, images: Tensor) -> Tensor:
        return self._masks(slots, self.sketch(slots))

    def condition_on(self, slots: Tensor, present: Tensor, drawn: Sketch) -> Condition:
        """Return the condition under which the transformer corrects the sketch's own tokens."""
        digits = self.codec(drawn.image)
        features = F.layer_norm(drawn.features.float(), drawn.features.shape[-1:])
        field = self.summary(torch.cat([(digits - self.codec.middle) * STEP, features], -1))
        return replace(self.transformer.condition(slots[..., : self.settings.slots + 3], present, field), bias=digits)

    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        return self.condition_on(slots, present, self.sketch(slots, present))

    def parts_of(self, vectors: Tensor) -> list[str]:
        names = self.settings.names.split()
        return [names[part] for part in self._parts(vectors).tolist()]
