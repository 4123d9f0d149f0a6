"""The compact family."""

from torch import Tensor

from slotpaint.model.field import CODE_WIDTH, Field, Layers
from slotpaint.model.layers import from_patches, to_patches
from slotpaint.model.painter import Painter
from slotpaint.model.settings import CompactSettings
from slotpaint.model.slate import Decomposition, Slate
from slotpaint.model.slot_attention import SlotEncoder
from slotpaint.model.tokenizer import Tokenizer
from slotpaint.model.transformer import Condition, Layout, Transformer


class CompactSlate(Slate):
    """Small enough to train on one processor core."""

    settings: CompactSettings
    window = 48

    def __init__(self, settings: CompactSettings) -> None:
        super().__init__()
        self.settings = settings
        self.tokenizer, self.painter = Tokenizer(settings), Painter(settings)
        self.encoder, self.field = SlotEncoder(settings), Field(settings)
        self.transformer = Transformer(settings, CODE_WIDTH, Layout())

    def tokenize(self, images: Tensor) -> Tensor:
        digits: Tensor = self.tokenizer(images)
        return digits.round().long()

    def paint(self, tokens: Tensor, size: int) -> Tensor:
        return self.painter.paint(tokens, size)

    def decompose(self, images: Tensor) -> Decomposition:
        slots, _ = self.encoder(images)
        layers = self.field(slots)
        misfit = (layers.sketch - to_patches(images - 0.5, self.settings.patch)).square().mean((1, 2))
        return Decomposition(slots, self._masks(layers), misfit)

    def masks(self, slots: Tensor, images: Tensor) -> Tensor:
        return self._masks(self.field(slots))

    def _masks(self, layers: Layers) -> Tensor:
        # The field has a value for each pixel, where attention has only one for each patch.
        return from_patches(layers.log_alpha.exp().transpose(1, 2).flatten(2), self.settings.patch)

    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        layers = self.field(slots, present)
        return self.transformer.condition(layers.code, present, layers.summary)
