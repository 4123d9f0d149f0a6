"""`library.npz`: a model's concept library as it is stored."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.saving import whole_file
from slotpaint.stored import reporting_damage, versioned

VERSION = 2
FILE = "library.npz"
# An id is a source picture's key and a point of the part, in hundredths: `3fa9c01b22-50-12`.
ID_GRID = 100


@contextmanager
def stored_arrays(path: Path, version: int) -> Iterator[tuple[dict[str, Any], Mapping[str, NDArray[Any]]]]:
    """Open a library file, and yield its JSON index and its arrays. An error in the block counts as damage too."""
    with reporting_damage("model", path), np.load(path, allow_pickle=False) as stored:
        yield versioned("model", path, stored["index"].tobytes(), version), stored


def write_arrays(path: Path, version: int, index: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
    text = np.frombuffer(json.dumps({"version": version} | index).encode(), np.uint8)
    with whole_file(path) as file:
        np.savez_compressed(file, allow_pickle=False, index=text, **arrays)


def slot_at(owners: Tensor, id: str) -> int:
    """Return the slot that shows at an id's point, given its picture's `owners` (side, side)."""
    x, y = (int((int(part) + 0.5) / ID_GRID * len(owners)) for part in id.split("-")[1:])
    return int(owners[y, x])


@dataclass(frozen=True)
class Entry:
    """What the library stores about one slot, besides its vector."""

    id: str
    concept: str
    colour: str
    picture: int
    """The row of its source picture."""
    slot: int
    """Its value in that picture's `owners`."""
    listed: bool
    """False for a near-duplicate. It is kept only so that every point of a source picture has a slot."""


@dataclass(frozen=True)
class LibraryFile:
    fingerprint: str
    concepts: list[str]
    keys: list[str]
    """The key of each source picture, with which its slots' ids begin."""
    entries: list[Entry]
    vectors: Tensor
    """(entries, vector_size)"""
    tokens: Tensor
    """(pictures, tokens, digits), for thumbnails. There are no tokens where a slot can be drawn alone."""
    owners: Tensor
    """(pictures, side, side): the slot that shows at each pixel."""
    images: Tensor | None = None
    """(pictures, side, side, 3) bytes. A rebuilt library keeps them, so that later weights can encode them again."""
    grid: int = 0
    """The side of the grid whose cells are the concepts, or 0. Version 1 does not record it."""

    def renamed(self, names: Mapping[str, str]) -> "LibraryFile":
        """Return it with concepts renamed, from old names to new. Those that get the same name merge."""
        return replace(
            self,
            concepts=list(dict.fromkeys(names.get(name, name) for name in self.concepts)),
            entries=[replace(entry, concept=names.get(entry.concept, entry.concept)) for entry in self.entries],
        )

    def save(self, folder: Path) -> None:
        index = {
            "fingerprint": self.fingerprint,
            "concepts": self.concepts,
            "keys": self.keys,
            "entries": [asdict(entry) for entry in self.entries],
            "grid": self.grid,
        }
        arrays = {
            "vectors": self.vectors.half().numpy(),
            "tokens": self.tokens.numpy().astype(np.min_scalar_type(self.tokens.numpy().max(initial=0))),
            "owners": self.owners.byte().numpy(),
        }
        if self.images is not None:
            arrays["images"] = self.images.numpy()
        write_arrays(folder / FILE, VERSION, index, arrays)

    @staticmethod
    def load(folder: Path) -> "LibraryFile":
        with stored_arrays(folder / FILE, VERSION) as (index, stored):
            index["entries"] = [Entry(**entry) for entry in index["entries"]]
            return LibraryFile(
                **index,
                vectors=torch.from_numpy(stored["vectors"]).float(),
                tokens=torch.from_numpy(stored["tokens"].astype(np.int32)),
                owners=torch.from_numpy(stored["owners"]),
                images=torch.from_numpy(stored["images"]) if "images" in stored else None,
            )
