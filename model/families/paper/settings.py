"""The sizes of the paper's model."""

from typing import Annotated, Any

from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from slotpaint.model.settings import TokenSettings
from slotpaint.validation import STRICT

Rate = Annotated[float, Field(ge=0, lt=1)]


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PaperSettings(TokenSettings):
    """The defaults are the paper's. Its official code differs in `slot_output` and the two fields after it."""

    family: str = "paper"
    image_size: PositiveInt = 128
    output_size: PositiveInt = 128
    patch: PositiveInt = 4
    digits: PositiveInt = 1
    levels: PositiveInt = 4096
    """The size of the vocabulary."""
    slots: PositiveInt = 4
    slot_width: PositiveInt = 192
    slot_heads: PositiveInt = 1
    width: PositiveInt = 192
    depth: PositiveInt = 8
    heads: PositiveInt = 8
    slot_mlp_width: PositiveInt = 192
    token_cnn: bool = False
    """Whether a CNN lies between the token embeddings and slot attention, which helps with textures."""
    dropout: Rate = 0.1
    """The dropout rate of the embeddings and the attention weights."""
    slot_output: bool = True
    """Whether a matrix mixes the slot heads' updates."""
    normalised_residual: bool = False
    """Whether the first block adds its self-attention to its normalised input."""
    residual_dropout: Rate = 0.0
    """The dropout rate of what each layer of the transformer adds."""
    forced_misfit: bool = True
    """Whether the misfit is measured with teacher forcing, which hides much of it. New models draw from the slots
    alone. A stored model without this field has a `misfit_limit` that suits only teacher forcing."""

    def problem(self) -> str | None:
        if (self.patch, self.digits, self.output_size) != (4, 1, self.image_size):
            return "the paper's model has patch 4, digits 1, and output_size equal to image_size"
        return super().problem()


def _column(vocabulary: int, size: int, layers: int, slots: int, iterations: int, **others: Any) -> dict[str, Any]:
    sizes = {"levels": vocabulary, "image_size": size, "depth": layers, "heads": layers}
    return sizes | {"slots": slots, "iterations": iterations} | others


PRESETS = {
    "3dshapes": _column(1024, 64, 4, 3, 3, rate=1e-4),
    "clevr": _column(4096, 128, 8, 12, 7),
    "shapestacks": _column(4096, 96, 8, 12, 7),
    "bitmoji": _column(4096, 128, 8, 8, 3, slot_heads=4, rate=1e-4),
    "textured-mnist": _column(4096, 64, 4, 4, 3, token_cnn=True),
    "celeba": _column(4096, 128, 8, 4, 3, token_cnn=True),
    "clevrtex": _column(4096, 128, 8, 12, 3, token_cnn=True),
}
"""The columns of the paper's Tables 7 and 8. `rate` is the peak learning rate, where it is not the usual one."""

SMALL_PRESET = "slate"
SMALL = _column(512, 96, 2, 3, 7, width=64, slot_width=64, slot_mlp_width=64, dropout=0)
"""The column for 3D Shapes, shrunk until one core can train it. At 64 px, too many tokens straddle an edge."""
