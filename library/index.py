"""All use of FAISS: nearest neighbours and K-means by the cosine of slots' appearance, and search by head pose."""

import math
from collections.abc import Sequence

import faiss
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

# Up to here an exact search takes a few milliseconds. Past it, only the nearest cells of a partition are searched.
LARGEST_EXACT = 50_000
PROBED_CELLS = 12


def appearance(vectors: Tensor, width: int) -> Tensor:
    """Return unit vectors (..., width) of the first `width` numbers, which omit a compact slot's centre and spread."""
    return F.normalize(vectors[..., :width].float().cpu(), dim=-1)


def _rows(vectors: Tensor, width: int) -> NDArray[np.float32]:
    return np.ascontiguousarray(appearance(vectors, width).numpy())


class SlotIndex:
    """An index of slots by appearance. It never changes once built, so threads can search it with no lock."""

    def __init__(self, vectors: Tensor, width: int) -> None:
        rows = _rows(vectors, width)
        self._width = width
        self._index: faiss.Index
        if len(rows) <= LARGEST_EXACT:
            self._index = faiss.IndexFlatIP(width)
        else:
            cells = faiss.IndexIVFFlat(
                faiss.IndexFlatIP(width), width, math.isqrt(len(rows)), faiss.METRIC_INNER_PRODUCT
            )
            cells.cp.max_points_per_centroid = 64
            cells.nprobe = PROBED_CELLS
            cells.train(rows)
            self._index = cells
        self._index.add(rows)

    def search(self, vector: Tensor, count: int, among: Sequence[bool] | None = None) -> list[tuple[int, float]]:
        """Return up to `count` rows and their cosines with `vector`, best first. `among` marks the rows to search."""
        options = None
        if among is not None:
            options = faiss.SearchParameters()
            if isinstance(self._index, faiss.IndexIVFFlat):
                # The wanted rows may lie in any cell of the partition, so all are probed.
                options = faiss.SearchParametersIVF()
                options.nprobe = self._index.nlist
            # The options do not own the selector, which its name keeps alive during the search.
            options.sel = _selector = faiss.IDSelectorBatch(np.flatnonzero(among))
        scores, rows = self._index.search(_rows(vector[None], self._width), count, params=options)
        return [(int(row), float(score)) for row, score in zip(rows[0], scores[0], strict=True) if row >= 0]


def nearest_poses(poses: NDArray[np.float32], queries: NDArray[np.float32]) -> list[tuple[int, float]]:
    """Return every row of `poses` and its Euclidean distance from the nearest of `queries`, nearest first."""
    index = faiss.IndexFlatL2(poses.shape[1])
    index.add(queries)
    distances = np.sqrt(index.search(poses, 1)[0][:, 0].clip(0))
    return [(int(row), float(distances[row])) for row in distances.argsort(stable=True)]


def cluster(directions: Tensor, count: int, start: Tensor | None = None) -> Tensor:
    """Cluster unit vectors (slots, width) into at most `count` clusters, and return each one's cluster, (slots,).

    `start` gives the rows that are the first centres.
    """
    rows = _rows(directions, directions.shape[1])
    kmeans = faiss.Kmeans(
        rows.shape[1],
        min(count, len(rows)),
        niter=25,
        nredo=3 if start is None else 1,
        seed=0,
        spherical=True,
        min_points_per_centroid=1,
    )
    kmeans.train(rows, init_centroids=None if start is None else rows[start.numpy()])
    return torch.from_numpy(kmeans.index.search(rows, 1)[1][:, 0])
