"""K-means on unit vectors. It is not FAISS's, so that training runs where FAISS is not installed."""

import torch
import torch.nn.functional as F
from torch import Tensor

MOST_POINTS = 40_000


def spherical_kmeans(points: Tensor, count: int) -> Tensor:
    """Return the centres (count, width) from the best of a few seeded runs on `points` (points, width)."""
    generator = torch.Generator().manual_seed(0)
    points = points[torch.randperm(len(points), generator=generator)[:MOST_POINTS]]
    runs = []
    for _ in range(4):
        centres = points[torch.randperm(len(points), generator=generator)[:count]]
        for _ in range(20):
            likeness, owners = (points @ centres.T).max(1)
            centres = F.normalize((1e-3 * centres).index_add_(0, owners, points), dim=1)
        runs.append((float(likeness.mean()), centres))
    return max(runs, key=lambda run: run[0])[1]
