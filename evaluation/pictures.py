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
    return [range(count)[start : start + BLOCK] for start in range(0, count, BLOCK)]


def at_side(pictures: Sequence[Image.Image], side: int) -> Tensor:
    """(pictures, side, side, 3) bytes. Real and drawn pictures alike reach the compared size through here."""
    shrinking = Image.Resampling.BOX
    enlarging = Image.Resampling.BICUBIC
    resized = (each.resize((side, side), shrinking if each.width > side else enlarging) for each in pictures)
    return torch.from_numpy(np.stack([np.asarray(each) for each in resized]))


@dataclass(frozen=True)
class Block:
    pictures: Tensor
    """(pictures, side, side, 3) bytes"""
    labels: Tensor | None = None
    """(pictures, side, side) bytes"""


@dataclass(frozen=True)
class Pictures:
    count: int
    picture: Callable[[int], Labelled]
    cache: Cache | None = None
    name: str = ""
    """Tells this set from the others in the cache."""

    @cached_property
    def _key(self) -> str:
        """The first picture stands for the renderer, so that a changed one is noticed."""
        return f"{self.name} {digest(self.picture(0)[0].tobytes())}"

    def _arrays(self, numbers: range, side: int) -> dict[str, Tensor]:
        pictures, labels = zip(*map(self.picture, numbers), strict=True)
        arrays = {"pictures": at_side(pictures, side)}
        if labels[0] is not None:
            resized = (Image.fromarray(each).resize((side, side), Image.Resampling.NEAREST) for each in labels)
            arrays["labels"] = torch.from_numpy(np.stack([np.asarray(each) for each in resized]))
        return arrays

    def block(self, numbers: range, side: int) -> Block:
        make = partial(self._arrays, numbers, side)
        return Block(**(self.cache.get(f"{self._key} {numbers} {side}", make) if self.cache else make()))

    def blocks(self, side: int) -> Iterator[Block]:
        return (self.block(numbers, side) for numbers in in_blocks(self.count))


Halves = tuple[Pictures, Pictures]
"""Two samples of one kind, of equal size. Distances are to the first, and the second gives the floor."""
