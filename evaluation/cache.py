"""A disk cache of arrays that are slow to make: real pictures, features and training curves."""

import hashlib
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from slotpaint.saving import whole_file

# Raise it when the same key would give other arrays.
VERSION = 1


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


class Cache:
    """Stores named tensors under a key. An entry that is damaged, or cannot be written, is simply made again."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "cache" / "evaluation"

    def get(self, key: str, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        """Return the stored arrays, or call `make` and store them. `key` must name everything that they depend on."""
        path = self._folder / f"{digest(f'{VERSION} {key}'.encode())}.npz"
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
