"""K-means, under any measure of similarity."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

ROUNDS = 20
RANDOM_STARTS = 4
MOST_POINTS = 40_000

Similarity = Callable[[Tensor, Tensor], Tensor]
"""Takes points and centres, and returns how alike each pair is, (points, centres)."""


def cosine(points: Tensor, centres: Tensor) -> Tensor:
    """The `Similarity` of points that are unit vectors."""
    return points @ F.normalize(centres).T


def means(points: Tensor, clusters: Tensor, where_empty: Tensor) -> Tensor:
    """Return the mean of each cluster's points. An empty cluster gets its row of `where_empty`."""
    sizes = clusters.bincount(minlength=len(where_empty))[:, None]
    return torch.where(sizes > 0, torch.zeros_like(where_empty).index_add_(0, clusters, points) / sizes, where_empty)


def kmeans(points: Tensor, centres: Tensor, similarity: Similarity, rounds: int = ROUNDS) -> Tensor:
    """Return the centres (count, width) that `centres` move to among `points` (points, width)."""
    for _ in range(rounds):
        centres = means(points, similarity(points, centres).argmax(1), centres)
    return centres


def spherical_kmeans(points: Tensor, count: int) -> Tensor:
    """Return at most `count` unit centres, from the best of a few seeded runs on unit vectors (points, width)."""
    generator = torch.Generator().manual_seed(0)
    points = points[torch.randperm(len(points), generator=generator)[:MOST_POINTS]]
    starts = (points[torch.randperm(len(points), generator=generator)[:count]] for _ in range(RANDOM_STARTS))
    runs = (kmeans(points, start, cosine) for start in starts)
    return F.normalize(max(runs, key=lambda centres: float(cosine(points, centres).amax(1).mean())))


def cluster(points: Tensor, count: int) -> Tensor:
    """Sort points (points, width) into at most `count` clusters by their cosines, and return each one's cluster."""
    directions = F.normalize(points.float().cpu())
    return cosine(directions, spherical_kmeans(directions, count)).argmax(1)
