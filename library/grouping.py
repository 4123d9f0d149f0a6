"""Sort slots into concepts, in the paper's three ways: by appearance, by region, or by cell of a grid."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.errors import InputError, NotFound
from slotpaint.model.kmeans import cosine, kmeans, means, spherical_kmeans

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
class VisibleSlots:
    """The non-empty slots of a set of pictures."""

    pictures: Tensor
    """(slots,): the picture that each is from."""
    directions: Tensor
    """(slots, slot_width): unit vectors."""
    covers: Tensor
    """(slots, CELLS²): each slot's mask, averaged over the cells of a grid."""


@dataclass(frozen=True)
class Grouping:
    """An assignment of slots to `count` clusters, made in one of `KINDS`."""

    kind: str
    count: int
    clusters: Tensor
    """(slots,): the cluster of each slot."""


def check_plan(kind: str | None, count: int | None) -> None:
    if kind not in (None, *KINDS):
        raise InputError("by", f"must be one of {', '.join(KINDS)}")
    if count is not None and not 1 <= count <= MOST_CONCEPTS:
        raise InputError("concepts", f"must be from 1 to {MOST_CONCEPTS}")
    if kind == "grid" and count is not None and math.isqrt(count) ** 2 != count:
        raise InputError("concepts", "a grid has a square number of cells, such as 4, 9 or 16")


def _overlaps(covers: Tensor, shapes: Tensor) -> Tensor:
    """Return the intersection over union of each mask with each shape, (covers, shapes)."""
    shared = covers @ shapes.T
    return shared / (covers.sum(1, keepdim=True) + shapes.sum(1) - shared + 1e-9)


def _by_grid(slots: VisibleSlots, side: int) -> Grouping:
    cells = F.interpolate(torch.eye(side**2).view(1, -1, side, side), CELLS, mode="nearest-exact")
    return Grouping("grid", side**2, _overlaps(slots.covers, cells[0].flatten(1)).argmax(1))


def _fit(slots: VisibleSlots, grouping: Grouping) -> float:
    """Score a grouping from 0 to 1. It is 1 if every picture has exactly one slot of every concept."""
    table = torch.zeros(int(slots.pictures.max()) + 1, grouping.count)
    table.index_put_((slots.pictures, grouping.clusters), torch.tensor(1.0), accumulate=True)
    return float(((table > 0).sum(1) / table.sum(1).clamp_min(grouping.count)).mean())


def _one_of_each(slots: VisibleSlots, grouping: Grouping) -> Grouping:
    """Match each picture's slots to different concepts, or very wide hair would pass for a second background."""
    # Imported here, as it would slow the server's start.
    from scipy.optimize import linear_sum_assignment

    shapes = means(slots.covers, grouping.clusters, torch.zeros(grouping.count, CELLS**2))
    centres = means(slots.directions, grouping.clusters, torch.zeros(grouping.count, slots.directions.shape[1]))
    scores = _overlaps(slots.covers, shapes) + slots.directions @ F.normalize(centres).T
    clusters = grouping.clusters.clone()
    for picture in set(slots.pictures.tolist()):
        rows = (slots.pictures == picture).nonzero()[:, 0]
        if len(set(clusters[rows].tolist())) < len(rows) <= grouping.count:
            clusters[rows] = torch.from_numpy(linear_sum_assignment(scores[rows].numpy(), maximize=True)[1])
    return replace(grouping, clusters=clusters)


def _attempts(slots: VisibleSlots, kind: str, count: int) -> list[Grouping]:
    """Run K-means from a random start, and from the slots of single pictures, which are one of each concept."""
    whole = (slots.pictures.bincount() >= count).nonzero()[:STARTS, 0]
    starts = [(slots.pictures == picture).nonzero()[:count, 0] for picture in whole]
    points, similarity = (slots.directions, cosine) if kind == "appearance" else (slots.covers, _overlaps)
    found = [kmeans(points, points[start], similarity) for start in starts]
    if kind == "appearance":
        anywhere = spherical_kmeans(points, count)
    else:
        rows = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[:count]
        anywhere = kmeans(points, points[rows], similarity)
    return [Grouping(kind, count, similarity(points, centres).argmax(1)) for centres in (anywhere, *found)]


def group(slots: VisibleSlots, kind: str | None = None, count: int | None = None) -> Grouping:
    """Cluster slots into concepts. A missing `kind` or `count` is chosen to give each picture one slot of each."""
    if kind == "grid":
        return _by_grid(slots, math.isqrt(count or GRID_SIDE**2))
    shown = slots.pictures.bincount()
    counts = [count] if count else sorted({int(shown.median()), int(shown.max())})
    kinds = [kind] if kind else KINDS[:2]
    attempts = [attempt for way in kinds for k in counts for attempt in _attempts(slots, way, k)]
    best = max(attempts, key=lambda grouping: round(_fit(slots, grouping), 2))
    if (fit := _fit(slots, best)) >= ONE_OF_EACH:
        return _one_of_each(slots, best)
    return best if kind or count or fit >= LEAST_FIT else _by_grid(slots, GRID_SIDE)


def check_renames(names: Mapping[str, str], concepts: Sequence[str]) -> Mapping[str, str]:
    """Return `names`, from old to new, if each renames one of `concepts` to a name that requests can use."""
    for old, new in names.items():
        if old not in concepts:
            raise NotFound("rename", f"there is no concept {old!r}; this library has {', '.join(concepts)}")
        if not re.fullmatch(r"\w[\w-]{0,63}", new) or new.isdecimal():
            raise InputError("rename", f"{new!r} must be up to 64 letters, digits, - and _, and not a number")
    return names
