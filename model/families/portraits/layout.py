"""The layout: which part owns each cell of the composed picture. The transformer draws it, a token at a time."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.portraits.blocks import UNet
from slotpaint.model.families.portraits.geometry import CANVAS
from slotpaint.model.families.portraits.settings import CELLS, HINTS, TOKEN_CELLS, PortraitSettings
from slotpaint.model.filters import resize
from slotpaint.model.nn.layers import from_patches, position_table, to_patches
from slotpaint.model.nn.transformer import Condition, Transformer
from slotpaint.model.portraits import HAIR, Floats

SUMMARY = 12
"""The side to which a slot's map is pooled, for the transformer to attend to."""


def layout_prompt(shown: Floats, known: Floats, face: Floats, hair: Floats, skin: Floats, cut: Floats) -> Tensor:
    """Return the decoder's slots as rows (parts + HINTS, 1 + CELLS²): an index, and then a flattened map.

    All the maps are on the canvas. `shown` has the masks of the edited picture, which are valid where `known` is 1, and
    `face` is the hull of its landmarks. The others are the donor's: its `hair`, the `skin` of its head, and `cut`,
    which is 1 beyond its picture's edge.
    """
    shown, known, face, hair, skin, cut = (resize(m, (CELLS, CELLS)) for m in (shown, known, face, hair, skin, cut))
    # What lies under the new hair is never seen in training, so it is not shown here either.
    known = known * (hair < 0.5)
    parts = [hair if part == HAIR else shown[..., part] * known for part in range(shown.shape[-1])]
    maps = torch.from_numpy(np.stack([*parts, known, face, skin, cut]).astype(np.float32)).flatten(1)
    return torch.cat([torch.arange(len(maps))[:, None], maps], 1)


def to_tokens(cells: Tensor) -> Tensor:
    """Group a layout's cells (batch, CELLS, CELLS) into tokens (batch, tokens, digits)."""
    return to_patches(cells[:, None], TOKEN_CELLS)


def to_cells(tokens: Tensor) -> Tensor:
    """Ungroup tokens (batch, tokens, digits) into a layout's cells (batch, CELLS, CELLS)."""
    return from_patches(tokens, TOKEN_CELLS)[:, 0]


class Sketcher(nn.Module):
    """Predicts every cell from the slots' maps. The transformer adds what the cells already drawn imply."""

    places: Tensor

    def __init__(self, settings: PortraitSettings) -> None:
        super().__init__()
        self.parts = settings.slots
        kinds = settings.slots + HINTS
        self.network = UNet(4 * (kinds + 2), 32, 64, 80)
        self.logits = nn.Conv2d(32, 4 * settings.slots, 1)
        self.offsets = nn.Conv2d(80, settings.width, 1)
        self.kinds = position_table(kinds, settings.width)
        self.summary = nn.Linear(SUMMARY**2, settings.width)
        x, y = np.broadcast_arrays(*CANVAS.places(CELLS))
        self.register_buffer("places", torch.from_numpy(np.stack([abs(x), y])) / 2, persistent=False)

    def forward(self, transformer: Transformer, slots: Tensor, present: Tensor) -> Condition:
        """Return the transformer's condition for `slots`, a batch of `layout_prompt` whose rows are in order."""
        maps = slots[..., 1:].view(len(slots), -1, CELLS, CELLS)
        inputs = torch.cat([2 * maps - 1, self.places.expand(len(maps), -1, -1, -1)], 1)
        fine, deep = self.network(F.pixel_unshuffle(inputs, 2))
        sketch = F.pixel_shuffle(self.logits(fine), 2).float() + 6 * maps[:, : self.parts]
        prompt = self.summary(F.adaptive_avg_pool2d(maps, SUMMARY).flatten(2)) + self.kinds
        condition = transformer.condition(prompt, present, self.offsets(deep).flatten(2).mT)
        bias = to_patches(sketch, TOKEN_CELLS).view(*condition.offsets.shape[:2], self.parts, -1).mT
        return replace(condition, bias=bias)
