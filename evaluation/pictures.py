"""Sets of real pictures, in blocks so that any number fits in memory, and a disk cache of what is slow to make."""

import hashlib
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from slotpaint.saving import whole_file

# Raise it when the same key would give other arrays.
CACHE_VERSION = 3
BLOCK = 48
Labelled = tuple[Image.Image, NDArray[np.uint8] | None]
"""A square picture, and each pixel's true part if that is known. The background is 0."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


class Cache:
    """Stores named tensors under a key. An entry that is damaged, or cannot be written, is simply made again."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "cache" / "evaluation"

    def get(self, key: str, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        """Return the stored arrays, or call `make` and store them. `key` must name everything that they depend on."""
        path = self._folder / f"{digest(f'{CACHE_VERSION} {key}'.encode())}.npz"
        with suppress(OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error), path.open("rb") as stored:
            return {name: torch.from_numpy(array) for name, array in np.load(stored, allow_pickle=False).items()}
        arrays = make()
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with whole_file(path) as file:
                np.savez_compressed(
                    file, allow_pickle=False, **{name: tensor.numpy() for name, tensor in arrays.items()}
                )
        return arrays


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

    def blocks(self, side: int) -> Iterator[Tensor]:
        return (self.block(numbers, side).pictures for numbers in in_blocks(self.count))


Halves = tuple[Pictures, Pictures]
"""Two samples of one kind, of equal size. Distances are to the first, and the second gives the floor."""
