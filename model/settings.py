"""The sizes that define a model. They travel with its weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """What every family has."""

    family: str
    image_size: int
    """The side of the pictures that the model reads."""
    output_size: int
    """The side of the pictures that it was trained to paint."""
    patch: int
    digits: int
    """A token is this many digits, each one of `levels` values."""
    levels: int
    slots: int
    slot_width: int
    slot_heads: int
    width: int
    depth: int
    heads: int = 4
    iterations: int = 3
    max_slots: int = 16

    @property
    def side(self) -> int:
        """Tokens along one side of a picture."""
        return self.image_size // self.patch

    @property
    def tokens(self) -> int:
        return self.side**2

    @property
    def chunk(self) -> int:
        """How many pictures to read at once, to keep memory small and a processor busy."""
        return min(16, max(1, 2304 // self.tokens))

    @property
    def vector_size(self) -> int:
        """The first `slot_width` numbers of a slot's vector are its appearance."""
        return self.slot_width

    def problem(self) -> str | None:
        """Why no model can have these settings."""
        for name, value in vars(self).items():
            if type(value) is int and value < 1:
                return f"{name} must be at least 1"
        for whole, part in (("image_size", "patch"), ("width", "heads"), ("slot_width", "slot_heads")):
            if getattr(self, whole) % getattr(self, part):
                return f"{part} ({getattr(self, part)}) must divide {whole} ({getattr(self, whole)})"
        if self.slots > self.max_slots:
            return f"slots must be at most max_slots ({self.max_slots})"
        return None


@dataclass(frozen=True)
class CompactSettings(Settings):
    family: str = "compact"
    image_size: int = 96
    output_size: int = 288
    patch: int = 8
    digits: int = 8
    levels: int = 4
    slots: int = 4
    slot_width: int = 96
    slot_heads: int = 4
    width: int = 128
    depth: int = 2
    painter_width: int = 160
    painter_depth: int = 3
    painter_patch: int = 10
    """The side of the grid of colour weights that the painter gives each token."""
    colours: int = 14
    field_width: int = 96
    field_rank: int = 24
    token_input: bool = False
    """Slots read the tokens, as in the paper, and not a CNN on pixels."""

    @property
    def vector_size(self) -> int:
        """A slot's appearance, then its centre and its spread, each as (y, x)."""
        return self.slot_width + 4

    def problem(self) -> str | None:
        if self.patch % 4:
            return "patch must be a multiple of 4"
        if self.levels < 2:
            return "levels must be at least 2"
        if self.colours < self.slots:
            return f"colours must be at least slots ({self.slots})"
        return super().problem()


ARRANGEMENTS = ("scattered", "tower", "single")


@dataclass(frozen=True)
class ObjectSettings(Settings):
    """`slots` is the most that a picture is read into: its grounds, and then its objects."""

    family: str = "objects"
    image_size: int = 96
    output_size: int = 288
    patch: int = 8
    digits: int = 160
    levels: int = 511
    slots: int = 11
    slot_width: int = 48
    slot_heads: int = 1
    width: int = 64
    depth: int = 2
    iterations: int = 2
    arrangement: str = "scattered"
    """How a picture's objects stand. Random prompts follow it."""
    grounds: str = "background"
    """The names of what lies behind the objects, from the top of the picture down, with spaces between."""
    thing: str = "object"
    """The objects' concept."""
    textures: int = 14
    """A ground is a weighted sum of this many maps in each colour band."""
    span: int = 32
    """The side of a square that holds the largest object, in pixels of `image_size`."""
    sprite: int = 32
    """The side of the maps that draw an object."""
    shadows: bool = True
    mirror: bool = False
    painter_width: int = 32

    @property
    def ground_names(self) -> list[str]:
        return self.grounds.split()

    @property
    def vector_size(self) -> int:
        """A slot's appearance, its kind (-1 for empty, 0 for an object, n for the nth ground) and its (y, x)."""
        return self.slot_width + 3

    def problem(self) -> str | None:
        names = [*self.ground_names, self.thing]
        if self.arrangement not in ARRANGEMENTS:
            return f"arrangement must be one of {', '.join(ARRANGEMENTS)}"
        if len(set(names)) < max(len(names), 2) or not all(name.isidentifier() for name in names):
            return "grounds and thing must be different words"
        if self.slots < len(names) or (self.arrangement == "single" and self.slots > len(names)):
            return f"slots must be {'exactly' if self.arrangement == 'single' else 'at least'} {len(names)}"
        if 3 * self.textures > self.slot_width:
            return f"textures must be at most a third of slot_width ({self.slot_width})"
        if self.digits > 3 * self.patch**2:
            return f"digits must be at most {3 * self.patch**2}, the numbers in a patch"
        if self.image_size < 32 or self.image_size % 4 or self.output_size % self.image_size:
            return "image_size must be a multiple of 4 from 32, and output_size a multiple of it"
        return super().problem()


@dataclass(frozen=True)
class MixtureSettings(Settings):
    """`width` and `depth` are the broadcast decoder's."""

    family: str = "mixture"
    image_size: int = 96
    output_size: int = 288
    patch: int = 8
    digits: int = 192
    levels: int = 256
    slots: int = 4
    slot_width: int = 96
    slot_heads: int = 1
    width: int = 128
    depth: int = 2
    scattered: bool = False
    """A picture has any number of objects before a ground, and not one of each part."""

    @property
    def vector_size(self) -> int:
        """A slot's appearance, then its centre and its spread, each as (y, x)."""
        return self.slot_width + 4

    def problem(self) -> str | None:
        if self.patch % 4 or self.width % 4:
            return "patch and width must be multiples of 4"
        if (self.digits, self.levels) != (3 * self.patch**2, 256):
            return f"a token is a patch's pixels, so digits must be {3 * self.patch**2} and levels 256"
        return super().problem()


@dataclass(frozen=True)
class PaperSettings(Settings):
    """The defaults are the paper's. The last three are where its official code differs."""

    family: str = "paper"
    image_size: int = 128
    output_size: int = 128
    patch: int = 4
    digits: int = 1
    levels: int = 4096
    """The size of the vocabulary."""
    slots: int = 4
    slot_width: int = 192
    slot_heads: int = 1
    width: int = 192
    depth: int = 8
    heads: int = 8
    slot_mlp_width: int = 192
    token_cnn: bool = False
    """A CNN between the token embeddings and slot attention, for textures."""
    dropout: float = 0.1
    """Of the embeddings and the attention weights."""
    slot_output: bool = True
    """A matrix that mixes the slot heads' updates."""
    normalised_residual: bool = False
    """The first block adds its self-attention to its normalised input."""
    residual_dropout: float = 0.0
    """Of what each layer of the transformer adds."""

    def problem(self) -> str | None:
        if (self.patch, self.digits, self.output_size) != (4, 1, self.image_size):
            return "the paper's model has patch 4, digits 1, and output_size equal to image_size"
        if not (0 <= self.dropout < 1 and 0 <= self.residual_dropout < 1):
            return "dropout must be from 0 to below 1"
        return super().problem()
