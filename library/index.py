"""Nearest neighbours by the cosine of slots' appearance, and search by head pose, both done by FAISS."""

import itertools
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.errors import Unavailable
from slotpaint.library.faiss_process import SHARED, FaissProcess

# Up to here an exact search takes a few milliseconds. Past it, only the nearest cells of a partition are searched.
LARGEST_EXACT = 50_000
ATTEMPTS = 3
_keys = itertools.count()


def appearance(vectors: Tensor, width: int) -> Tensor:
    """Return unit vectors (..., width) of the first `width` numbers, which omit a compact slot's centre and spread."""
    return F.normalize(vectors[..., :width].float().cpu(), dim=-1)


def _rows(vectors: Tensor, width: int) -> NDArray[np.float32]:
    return np.ascontiguousarray(appearance(vectors, width).numpy())


class SlotIndex:
    """An index of slots by appearance. It never changes once built, and any thread can search it."""

    def __init__(self, vectors: Tensor, width: int) -> None:
        self._rows = _rows(vectors, width)
        self._width = width
        self._key = next(_keys)
        self._partitioned = len(self._rows) > LARGEST_EXACT
        # A partition takes many seconds to build, which must not hold up the searches of other libraries.
        self._faiss = FaissProcess() if self._partitioned else SHARED
        weakref.finalize(self, self._faiss.drop, self._key)
        self._build()

    def _call(self, method: str, *arguments: object) -> Any:
        return self._faiss.call(method, self._key, *arguments, threads=torch.get_num_threads())

    def _build(self) -> None:
        self._call("build", self._rows, self._partitioned)

    def search(self, vector: Tensor, count: int, among: Sequence[bool] | None = None) -> list[tuple[int, float]]:
        """Return up to `count` rows and their cosines with `vector`, best first. `among` marks the rows to search."""
        query = _rows(vector[None], self._width), count, None if among is None else np.flatnonzero(among)
        for _ in range(ATTEMPTS):
            try:
                return list(self._call("search", *query))
            except KeyError:
                # The process is a new one.
                self._build()
        raise Unavailable("library", "FAISS's process ended during each search, perhaps for want of memory")


def nearest_poses(poses: NDArray[np.float32], queries: NDArray[np.float32]) -> list[tuple[int, float]]:
    """Return every row of `poses` and its Euclidean distance from the nearest of `queries`, nearest first."""
    distances = SHARED.call("distances", poses, queries)
    return [(int(row), float(distances[row])) for row in distances.argsort(stable=True)]
