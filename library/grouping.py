"""Sort slots into concepts, in the paper's three ways: by appearance, by region, or by cell of a grid."""

import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.errors import InputError
from slotpaint.library.index import cluster

KINDS = ("appearance", "region", "grid")
CELLS = 24
MOST_CONCEPTS = 144
GRID_SIDE = 3
STARTS = 4
# Below this fit, a picture's slots are many of a kind, such as objects, and only their places tell them apart.
LEAST_FIT = 0.75
# From this fit, two slots of one picture in one concept are a mistake of the clustering.
ONE_OF_EACH = 0.9


@dataclass(frozen=True)
class Found:
    """The slots that show in some pictures."""

    pictures: Tensor
    """(slots,): the picture that each is from."""
    directions: Tensor
    """(slots, slot_width): unit vectors."""
    covers: Tensor
    """(slots, CELLS²): the share of each cell of a grid that each covers."""


@dataclass(frozen=True)
class Grouping:
    kind: str
    count: int
    clusters: Tensor
    """(slots,)"""


def check_plan(kind: str | None, count: int | None) -> None:
    if kind not in (None, *KINDS):
        raise InputError("by", f"must be one of {', '.join(KINDS)}")
    if count is not None and not 1 <= count <= MOST_CONCEPTS:
        raise InputError("concepts", f"must be from 1 to {MOST_CONCEPTS}")
    if kind == "grid" and count is not None and math.isqrt(count) ** 2 != count:
        raise InputError("concepts", "a grid has a square number of cells, such as 4, 9 or 16")


def _overlaps(covers: Tensor, shapes: Tensor) -> Tensor:
    """(covers, shapes): intersection over union."""
    shared = covers @ shapes.T
    return shared / (covers.sum(1, keepdim=True) + shapes.sum(1) - shared + 1e-9)


def _means(rows: Tensor, clusters: Tensor, where_empty: Tensor) -> Tensor:
    return where_empty.scatter_reduce(0, clusters[:, None].expand_as(rows), rows, "mean", include_self=False)


def _by_region(covers: Tensor, start: Tensor) -> Tensor:
    shapes = covers[start]
    for _ in range(20):
        clusters = _overlaps(covers, shapes).argmax(1)
        shapes = _means(covers, clusters, shapes)
    return clusters


def _by_grid(found: Found, side: int) -> Grouping:
    cells = F.interpolate(torch.eye(side**2).view(1, -1, side, side), CELLS, mode="nearest-exact")
    return Grouping("grid", side**2, _overlaps(found.covers, cells[0].flatten(1)).argmax(1))


def _fit(found: Found, grouping: Grouping) -> float:
    """1 where every picture has exactly one slot of every concept."""
    table = torch.zeros(int(found.pictures.max()) + 1, grouping.count)
    table.index_put_((found.pictures, grouping.clusters), torch.tensor(1.0), accumulate=True)
    return float(((table > 0).sum(1) / table.sum(1).clamp_min(grouping.count)).mean())


def _one_of_each(found: Found, grouping: Grouping) -> Grouping:
    """Match each picture's slots to different concepts, or very wide hair would pass for a second background."""
    # Imported here, as it would slow the server's start.
    from scipy.optimize import linear_sum_assignment

    shapes, centres = (
        _means(rows, grouping.clusters, torch.zeros(grouping.count, rows.shape[1]))
        for rows in (found.covers, found.directions)
    )
    scores = _overlaps(found.covers, shapes) + found.directions @ F.normalize(centres).T
    clusters = grouping.clusters.clone()
    for picture in set(found.pictures.tolist()):
        rows = (found.pictures == picture).nonzero()[:, 0]
        if len(set(clusters[rows].tolist())) < len(rows) <= grouping.count:
            clusters[rows] = torch.from_numpy(linear_sum_assignment(scores[rows].numpy(), maximize=True)[1])
    return replace(grouping, clusters=clusters)


def _attempts(found: Found, kind: str, count: int) -> list[Grouping]:
    """K-means from a random start, and from the slots of single pictures, which are one of each concept."""
    whole = (found.pictures.bincount() >= count).nonzero()[:STARTS, 0]
    starts = [(found.pictures == picture).nonzero()[:count, 0] for picture in whole]
    if kind == "appearance":
        return [Grouping(kind, count, cluster(found.directions, count, start)) for start in (None, *starts)]
    anywhere = torch.randperm(len(found.pictures), generator=torch.Generator().manual_seed(0))[:count]
    return [Grouping(kind, count, _by_region(found.covers, start)) for start in (anywhere, *starts)]


def group(found: Found, kind: str | None = None, count: int | None = None) -> Grouping:
    """Whatever is not given is chosen so that a picture has, as nearly as can be, one slot of each concept."""
    if kind == "grid":
        return _by_grid(found, math.isqrt(count or GRID_SIDE**2))
    shown = found.pictures.bincount()
    counts = [count] if count else sorted({int(shown.median()), int(shown.max())})
    attempts = [each for way in ([kind] if kind else KINDS[:2]) for k in counts for each in _attempts(found, way, k)]
    best = max(attempts, key=lambda grouping: round(_fit(found, grouping), 2))
    if (fit := _fit(found, best)) >= ONE_OF_EACH:
        return _one_of_each(found, best)
    return best if kind or count or fit >= LEAST_FIT else _by_grid(found, GRID_SIDE)
