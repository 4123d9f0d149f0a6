"""Build a concept library from pictures."""

import itertools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.events import track
from slotpaint.imaging.colours import main_colour
from slotpaint.imaging.masks import inmost_point
from slotpaint.library.file import ID_GRID, Entry, LibraryFile
from slotpaint.library.grouping import CELLS, Found, Grouping, group
from slotpaint.library.index import appearance, cluster
from slotpaint.library.objects import GRID_SIDE, cell_at, cell_name
from slotpaint.model.interface import DrawingModel, Movable, visible_slots

CLUSTERS_PER_PART = 100
DUPLICATE_COSINE = 0.975
# A cluster inherits an earlier concept's name when each has this share of its slots in the other.
SAME_CONCEPT = 0.8


@dataclass(frozen=True)
class EncodedPictures:
    """Pictures as a model reads them."""

    images: Tensor
    """(pictures, side, side, 3) bytes"""
    tokens: Tensor
    slots: Tensor
    owners: Tensor
    """(pictures, side, side): the slot that shows at each pixel."""


@dataclass(frozen=True)
class LibraryPlan:
    """How to make concepts. What is left out is chosen from the data."""

    by: str | None = None
    concepts: int | None = None
    labels: Tensor | None = None
    """(pictures, side, side), indexing `parts`. They name the clusters, and do not shape them."""
    parts: Sequence[str] = ()
    earlier: Callable[[Tensor], str] | None = None
    """A slot's concept in the library that this one replaces."""
    model: DrawingModel | None = None
    """A model of objects knows which slots are grounds, and where the others stand."""


@torch.inference_mode()
def encode_pictures(model: DrawingModel, images: Tensor, seconds: float = math.inf) -> EncodedPictures:
    """Read as many of `images` as `seconds` allow, and at least a few."""
    until = time.monotonic() + seconds
    read = []
    for chunk in track(torch.split(images, model.settings.chunk), "Encoding the library"):
        pixels = chunk.to(model.device).permute(0, 3, 1, 2) / 255
        found = model.encode(pixels)
        tokens = model.tokenize(pixels)[:, : 0 if isinstance(model, Movable) else None]
        read.append((chunk, tokens.cpu(), found.slots.cpu(), found.masks.argmax(1).byte().cpu()))
        if time.monotonic() > until:
            break
    return EncodedPictures(*(torch.cat(column) for column in zip(*read, strict=True)))


def _name_by_parts(directions: Tensor, overlaps: Tensor, parts: Sequence[str]) -> list[str]:
    """Make many small clusters, and name each after the labelled part that its slots mostly cover."""
    clusters = cluster(directions, CLUSTERS_PER_PART * len(parts))
    votes = torch.zeros(int(clusters.max()) + 1, len(parts)).index_add_(0, clusters, overlaps)
    return [parts[part] for part in votes.argmax(1)[clusters]]


def _name_clusters(grouping: Grouping, areas: Tensor, before: Sequence[str]) -> dict[int, str]:
    """In the order that the library lists them: cells by row, and others by the area that they cover."""
    clusters = grouping.clusters.tolist()
    if grouping.kind == "grid":
        side = math.isqrt(grouping.count)
        return {cell: cell_name(*divmod(cell, side)) for cell in sorted(set(clusters))}
    sizes = Counter(clusters)
    sizes_before = Counter(before)
    inherited = {
        number: name
        for (number, name), shared in Counter(zip(clusters, before, strict=False)).items()
        if shared >= SAME_CONCEPT * max(sizes[number], sizes_before[name])
    }
    unused = (name for n in itertools.count(1) if (name := f"part-{n}") not in sizes_before)
    by_area = torch.bincount(grouping.clusters, areas).argsort(descending=True).tolist()
    return {number: inherited.get(number) or next(unused) for number in by_area if sizes[number]}


@dataclass(frozen=True)
class _Assignment:
    concepts: list[str]
    """Each slot's."""
    names: list[str]
    """In the order that the library lists them."""
    method: str
    grid: int = 0


def _assigned(grouping: Grouping, areas: Tensor, before: Sequence[str] = ()) -> _Assignment:
    named = _name_clusters(grouping, areas, before)
    grid = math.isqrt(grouping.count) * (grouping.kind == "grid")
    concepts = [named[number] for number in grouping.clusters.tolist()]
    return _Assignment(concepts, list(named.values()), f"grouped by {grouping.kind}", grid)


def _by_grouping(pictures: Tensor, vectors: Tensor, masks: Tensor, width: int, plan: LibraryPlan) -> _Assignment:
    covers = torch.cat([F.adaptive_avg_pool2d(some.float(), CELLS) for some in torch.split(masks, 256)]).flatten(1)
    grouping = group(Found(pictures, appearance(vectors, width), covers), plan.by, plan.concepts)
    return _assigned(grouping, covers.mean(1), list(map(plan.earlier, vectors)) if plan.earlier else [])


def _of_objects(model: Movable, pictures: Tensor, vectors: Tensor, masks: Tensor, plan: LibraryPlan) -> _Assignment:
    """Each ground is a concept. The plan groups the objects, by default by the cell that their centre is in."""
    scene = model.scene
    backgrounds = model.backgrounds_of(vectors)
    rows = [row for row, background in enumerate(backgrounds) if background is None]
    named = {
        background: plan.earlier(vectors[backgrounds.index(background)]) if plan.earlier else background
        for background in scene.backgrounds
        if background in backgrounds
    }
    if not rows or (scene.arrangement == "single" and not (plan.by or plan.concepts)):
        before = {plan.earlier(vectors[row]) for row in rows} if plan.earlier else set()
        name = before.pop() if len(before) == 1 else scene.object_concept
        assignment = _Assignment([name] * len(rows), [name] * bool(rows), "by the kind of slot")
    elif plan.by == "grid" or not (plan.by or plan.concepts):
        side = math.isqrt(plan.concepts or GRID_SIDE**2)
        cells = torch.tensor([cell_at(model.centre_of(vectors[row]) or (0, 0), side) for row in rows])
        assignment = _assigned(Grouping("grid", side**2, cells[:, 0] * side + cells[:, 1]), torch.ones(len(rows)))
    else:
        assignment = _by_grouping(pictures[rows], vectors[rows], masks[rows], model.settings.slot_width, plan)
    objects = iter(assignment.concepts)
    names = list(dict.fromkeys([*assignment.names, *named.values()]))
    return replace(
        assignment,
        concepts=[named[background] if background else next(objects) for background in backgrounds],
        names=names,
    )


def _first_of_their_kind(directions: Tensor, kinds: Sequence[object]) -> list[bool]:
    listed: dict[object, list[int]] = defaultdict(list)
    for row, kind in enumerate(kinds):
        if not (directions[listed[kind]] @ directions[row] > DUPLICATE_COSINE).any():
            listed[kind].append(row)
    chosen = set(itertools.chain(*listed.values()))
    return [row in chosen for row in range(len(kinds))]


def build_library(
    read: EncodedPictures, keys: Sequence[str], width: int, fingerprint: str, plan: LibraryPlan
) -> tuple[LibraryFile, str]:
    """The library, and a sentence on how its concepts were made. `width` is the model's `slot_width`."""
    shown = read.owners[:, None] == torch.arange(read.slots.shape[1])[:, None, None]
    pictures, numbers = torch.stack([visible_slots(owners, read.slots.shape[1]) for owners in read.owners]).nonzero().T
    vectors = read.slots[pictures, numbers]
    masks = shown[pictures, numbers]
    directions = appearance(vectors, width)
    if isinstance(plan.model, Movable):
        assignment = _of_objects(plan.model, pictures, vectors, masks, plan)
    elif plan.labels is None:
        assignment = _by_grouping(pictures, vectors, masks, width, plan)
    else:
        inside = (plan.labels[p][mask] for p, mask in zip(pictures, masks, strict=True))
        counts = torch.stack([labels.bincount(minlength=len(plan.parts)) for labels in inside])
        concepts = _name_by_parts(directions, F.normalize(counts.float(), 1), plan.parts)
        names = [part for part in plan.parts if part in concepts]
        assignment = _Assignment(concepts, names, "clustered by appearance and named by the masks")
    concepts = assignment.concepts
    names = assignment.names

    colours = [main_colour(read.images[p].permute(2, 0, 1) / 255, m) for p, m in zip(pictures, masks, strict=True)]
    listed = _first_of_their_kind(directions, list(zip(concepts, colours, strict=True)))
    entries = []
    for row, (picture, number) in enumerate(zip(pictures.tolist(), numbers.tolist(), strict=True)):
        x, y = (int(fraction * ID_GRID) for fraction in inmost_point(masks[row]))
        entries.append(Entry(f"{keys[picture]}-{x}-{y}", concepts[row], colours[row], picture, number, listed[row]))
    library = LibraryFile(fingerprint, names, list(keys[: len(shown)]), entries, vectors, read.tokens, read.owners)
    summary = f"The library lists {sum(listed):,} slots in {len(names)} concepts, {assignment.method}."
    return replace(library, grid=assignment.grid), summary
