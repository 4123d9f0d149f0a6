"""All use of FAISS: nearest neighbours and K-means over slots, both by the cosine of their appearance."""

import faiss
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor


def appearance(vectors: Tensor) -> Tensor:
    """Unit vectors without the centre and the spread."""
    return F.normalize(vectors[..., :-4].float().cpu(), dim=-1)


def _rows(vectors: Tensor) -> NDArray[np.float32]:
    return np.ascontiguousarray(appearance(vectors).numpy())


class SlotIndex:
    """Never changed once built, so threads can search it with no lock."""

    def __init__(self, vectors: Tensor) -> None:
        rows = _rows(vectors)
        self._index = faiss.IndexFlatIP(rows.shape[1])
        self._index.add(rows)

    def search(self, vector: Tensor, count: int) -> list[tuple[int, float]]:
        """Up to `count` rows and their scores, best first."""
        scores, rows = self._index.search(_rows(vector[None]), count)
        return [(int(row), float(score)) for row, score in zip(rows[0], scores[0], strict=True) if row >= 0]


def cluster(vectors: Tensor, count: int) -> Tensor:
    """Each vector's cluster, of at most `count`."""
    rows = _rows(vectors)
    kmeans = faiss.Kmeans(
        rows.shape[1],
        min(count, len(rows)),
        niter=25,
        nredo=3,
        seed=0,
        spherical=True,
        min_points_per_centroid=1,
    )
    kmeans.train(rows)
    return torch.from_numpy(kmeans.index.search(rows, 1)[1][:, 0])
