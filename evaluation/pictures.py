"""Sets of real pictures. They come in blocks, so that any number of them fits in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from slotpaint.evaluation.cache import Cache, digest

BLOCK = 48
Labelled = tuple[Image.Image, NDArray[np.uint8] | None]
"""A square picture, and each pixel's true part if that is known. The background is 0."""


def in_blocks(count: int) -> list[range]:
    """Divide `range(count)` into ranges of up to `BLOCK` numbers."""
    return [range(count)[start : start + BLOCK] for start in range(0, count, BLOCK)]


def at_side(pictures: Sequence[Image.Image], side: int) -> Tensor:
    """Resize pictures into (pictures, side, side, 3) bytes. Real and drawn pictures alike are resized here."""
    resized = [
        picture.resize((side, side), Image.Resampling.BOX if picture.width > side else Image.Resampling.BICUBIC)
        for picture in pictures
    ]
    return torch.from_numpy(np.array(resized))


@dataclass(frozen=True)
class Block:
    pictures: Tensor
    """(pictures, side, side, 3) bytes"""
    labels: Tensor | None = None
    """(pictures, side, side) bytes"""


@dataclass(frozen=True)
class Pictures:
    """A set of `count` pictures, each made on demand from its number, and cached in blocks."""

    count: int
    picture: Callable[[int], Labelled]
    cache: Cache | None = None
    name: str = ""
    """The name that tells this set from the others in the cache."""

    @cached_property
    def _key(self) -> str:
        """The set's cache key. It includes the first picture, so that a changed renderer is noticed."""
        return f"{self.name} {digest(self.picture(0)[0].tobytes())}"

    def _arrays(self, numbers: range, side: int) -> dict[str, Tensor]:
        pictures, labels = zip(*map(self.picture, numbers), strict=True)
        arrays = {"pictures": at_side(pictures, side)}
        if labels[0] is not None:
            resized = [Image.fromarray(mask).resize((side, side), Image.Resampling.NEAREST) for mask in labels]
            arrays["labels"] = torch.from_numpy(np.array(resized))
        return arrays

    def block(self, numbers: range, side: int) -> Block:
        make = partial(self._arrays, numbers, side)
        return Block(**(self.cache.get(f"{self._key} {numbers} {side}", make) if self.cache else make()))

    def blocks(self, side: int) -> Iterator[Block]:
        return (self.block(numbers, side) for numbers in in_blocks(self.count))


Halves = tuple[Pictures, Pictures]
"""Two samples of one kind, of equal size. Distances are to the first, and the second gives the floor."""
