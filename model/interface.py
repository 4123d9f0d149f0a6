"""What a model offers to the rest of Slotpaint.

Every model has three operations: `encode` turns a picture into slots, `generate` turns prompts of slots into codes, and
`render` turns codes into pictures. A `DrawingModel` does so from its slots' vectors alone, and a `KeepsPixels` model
from slots that carry their pixels. `Completable` and `Movable` are optional protocols of a drawing model.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.nn.resizing import WHOLE, Box, shrunk
from slotpaint.model.nn.transformer import Condition, Transformer
from slotpaint.model.settings import SceneLayout, Settings, TokenSettings

# A slot with less of the picture than this is empty, such as the hair of a bald head.
MIN_AREA = 0.001
Canvas = Callable[[int, Box], Tensor]
"""One picture that is ready to be painted. Given a size, it returns a box (3, rows, columns) of it at that size."""


class SlotModel(nn.Module, ABC):
    """The base of every family's model. Its methods must be safe to call from several threads."""

    settings: Settings
    stored_dtype = torch.float16

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class Autoregressive(SlotModel):
    """A model whose `generate` runs a transformer, which the cached decoder can batch with other requests."""

    settings: TokenSettings
    transformer: Transformer
    expected_reach = 2.8
    """How many guessed tokens in a row are expected to be right, until decoding has measured it."""
    conditioned_at_once = 4
    """How many prompts `condition` takes in one batch. With one, a batch cannot change a prompt's rounding errors."""

    @property
    def device(self) -> torch.device:
        return self.transformer.position.device

    @abstractmethod
    def condition(self, slots: Tensor, present: Tensor) -> Condition:
        """Prepare prompts (batch, slots, vector_size) for the transformer. `present` is false for their padding."""

    def guess(self, condition: Condition) -> Tensor | None:
        """Return the tokens (batch, tokens, digits) that decoding tries first. They change only its speed."""
        return None if condition.bias is None else self.transformer.choose(condition.bias)


@dataclass(frozen=True)
class Prompt:
    """The slots that one picture is drawn from, and how its tokens are sampled."""

    slots: Tensor
    """(slots, vector_size), in any order."""
    seed: int = 0
    temperature: float = 0.0
    guess: Tensor | None = None
    """(tokens, digits) of a similar picture. It changes only the speed."""

    def sorted_slots(self) -> Tensor:
        """Return the slots in a fixed order. The networks ignore order, and this makes their rounding ignore it too."""
        rows = self.slots.tolist()
        return self.slots[sorted(range(len(rows)), key=rows.__getitem__)].detach().to("cpu", torch.float32)


Decoder = Callable[[Autoregressive, Sequence[Prompt]], Tensor]
"""Decodes prompts into tokens (batch, tokens, digits): `model.decoding.decode`, or a server's queue in front of it."""


class Decomposition(NamedTuple):
    """A batch of pictures, split into slots."""

    slots: Tensor
    """(batch, slots, vector_size)"""
    masks: Tensor
    """(batch, slots, image_size, image_size), summing to 1 over the slots."""
    misfit: Tensor
    """(batch,): the mean squared error with which the slots explain each picture."""


def visible_slots(owners: Tensor, slots: int) -> Tensor:
    """Return which slots are not empty, (slots,), given the slot that shows at each pixel (side, side)."""
    return owners.flatten().bincount(minlength=slots) >= MIN_AREA * owners.numel()


class DrawingModel(SlotModel):
    """A model that draws every pixel from its slots' vectors. Images are (batch, 3, side, side) in [0, 1]."""

    least_change = 0.0015
    """Two drawings of similar prompts differ by chance in patches of up to this share of the picture."""
    quick_misfit = True
    """Whether a misfit costs little enough to be measured merely to see whether the model suits a picture."""
    smallest_crop = 0.6
    """A thumbnail enlarges a small part, but shows at least this share of its picture's side."""
    library_has_tokens = True
    """Whether a library stores its pictures' tokens. If they are too large, it draws the pictures from their slots."""

    @abstractmethod
    def encode(self, images: Tensor) -> Decomposition:
        """Split images of `image_size` into slots."""

    @abstractmethod
    def generate(self, prompts: Sequence[Prompt], decoder: Decoder) -> Tensor:
        """Return the code of each prompt's picture, (batch, ...). Only an autoregressive model needs `decoder`."""

    @abstractmethod
    def render(self, codes: Tensor) -> list[Canvas]:
        """Return each code's picture. `raster_canvas` makes a canvas of pixels that have a fixed size."""

    def segment(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return `encode`'s slots and masks. A model whose misfit is slow to measure leaves that work out."""
        return self.encode(images)[:2]

    def paint(self, codes: Tensor, size: int) -> Tensor:
        """Render whole pictures, (batch, 3, size, size)."""
        return torch.stack([canvas(size, WHOLE) for canvas in self.render(codes)])

    @property
    def native_size(self) -> int:
        """The side above which rendering adds no detail."""
        return self.settings.output_size

    def tokenize(self, images: Tensor) -> Tensor:
        """Return the images' own codes, (batch, tokens, digits) integers. With no tokenizer, there are 0 tokens."""
        return torch.zeros(len(images), 0, 0, dtype=torch.long)

    def first_guess(self, image: Tensor) -> Tensor | None:
        """Return tokens that make decoding an edit of `image` (3, side, side) faster, if any do."""
        return None

    def masks(self, slots: Tensor, images: Tensor) -> Tensor:
        """Return where prompts' slots show in the images drawn from them: (batch, slots, side, side), summing to 1.

        By default the images are encoded again, and each mask goes to the prompt's nearest slot.
        """
        encoded = self.encode(images)
        nearest = F.one_hot(torch.cdist(encoded.slots, slots).argmin(-1), slots.shape[1])
        return torch.einsum("bfs,bfyx->bsyx", nearest.float(), encoded.masks)

    def parts_of(self, vectors: Tensor) -> list[str] | None:
        """Return the name of each slot's part, if the model has a fixed set of parts. They are its concepts."""
        return None

    def centres(self, vectors: Tensor) -> Tensor:
        """Return the slots' x and y as fractions of the picture, (slots, 2). They are NaN unless it can be moved."""
        return torch.full((len(vectors), 2), torch.nan)

    def centre_of(self, vector: Tensor) -> tuple[float, float] | None:
        """Return one slot's x and y as fractions of the picture, or None if it cannot be moved."""
        x, y = self.centres(vector[None])[0].tolist()
        return None if math.isnan(x) else (x, y)


class Slate(Autoregressive, DrawingModel):
    """A drawing model whose code is the tokens that its transformer predicts."""

    def generate(self, prompts: Sequence[Prompt], decoder: Decoder) -> Tensor:
        return decoder(self, prompts)


class Completable(DrawingModel):
    """A model that a completer can be fitted to, so that it fills in partial prompts."""

    def groups_of(self, vectors: Tensor, concepts: Sequence[str]) -> list[str]:
        """Return the kind of each slot that the completer counts and draws. By default it is the slot's concept."""
        return list(concepts)


class Movable(DrawingModel):
    """A model whose slots are backgrounds, and objects that can be placed anywhere. It overrides `centres` too."""

    library_has_tokens = False

    @property
    def scene(self) -> SceneLayout:
        assert self.settings.scene is not None
        return self.settings.scene

    @abstractmethod
    def moved(self, vector: Tensor, place: tuple[float, float]) -> Tensor:
        """Return an object's vector with its centre at `place`, or as near to it as the model can draw."""

    @abstractmethod
    def backgrounds_of(self, vectors: Tensor) -> list[str | None]:
        """Return the name of each slot's background, or None for an object."""

    @abstractmethod
    def draw_alone(self, vector: Tensor) -> tuple[Tensor, Tensor]:
        """Draw one slot with nothing before it. Return the image (3, side, side) and its boolean mask (side, side)."""

    def reflections(self, slots: Tensor) -> Tensor | None:
        """Return where the objects of prompts show in a mirror, (batch, slots, side, side), if the scene has one."""
        return None

    def mirrored(self, place: tuple[float, float]) -> tuple[float, float]:
        """Return the centre of the reflection of an object at `place`."""
        return place


def raster_canvas(image: Tensor) -> Canvas:
    """Return the canvas of an image (3, side, side), which is enlarged bicubically."""

    def canvas(size: int, box: Box) -> Tensor:
        larger = size > image.shape[-1]
        resized = F.interpolate(image[None], size, mode="bicubic")[0].clamp(0, 1) if larger else shrunk(image, size)
        return resized[:, box[0], box[1]]

    return canvas
