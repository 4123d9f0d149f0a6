"""The sizes that define a model. They travel with its weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    family: str = "compact"
    image_size: int = 96
    """The side of the pictures that the model reads."""
    output_size: int = 288
    """The side of the pictures that it was trained to paint."""
    patch: int = 8
    digits: int = 8
    """A token is this many digits, each one of `levels` values."""
    levels: int = 4
    painter_width: int = 160
    painter_depth: int = 3
    painter_patch: int = 10
    """The side of the grid of colour weights that the painter gives each token."""
    colours: int = 14
    slots: int = 4
    slot_width: int = 96
    slot_heads: int = 4
    iterations: int = 3
    field_width: int = 96
    field_rank: int = 24
    width: int = 128
    depth: int = 2
    heads: int = 4
    max_slots: int = 16

    @property
    def side(self) -> int:
        """Tokens along one side of a picture."""
        return self.image_size // self.patch

    @property
    def tokens(self) -> int:
        return self.side**2

    @property
    def vector_size(self) -> int:
        """A slot's appearance, then its centre and its spread, each as (y, x)."""
        return self.slot_width + 4
