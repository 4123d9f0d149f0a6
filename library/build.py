"""Build a concept library from pictures."""

import itertools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.coordinates import cell_at
from slotpaint.events import track
from slotpaint.imaging.colours import main_colour
from slotpaint.imaging.masks import innermost_point
from slotpaint.library.file import ID_GRID, Entry, LibraryFile
from slotpaint.library.grouping import CELLS, Grouping, VisibleSlots, group
from slotpaint.library.index import appearance
from slotpaint.library.objects import GRID_SIDE, cell_name
from slotpaint.model.interface import DrawingModel, Movable, visible_slots
from slotpaint.model.kmeans import cluster

CLUSTERS_PER_PART = 100
DUPLICATE_COSINE = 0.975
# A cluster inherits an earlier concept's name when each has this share of its slots in the other.
SAME_CONCEPT = 0.8


class EncodedPictures(NamedTuple):
    """Pictures and what a model encoded from them."""

    images: Tensor
    """(pictures, side, side, 3) bytes"""
    tokens: Tensor
    """(pictures, tokens, digits)"""
    slots: Tensor
    """(pictures, slots, vector_size)"""
    owners: Tensor
    """(pictures, side, side): the slot that shows at each pixel."""


@dataclass(frozen=True)
class LibraryPlan:
    """How to group slots into concepts. Whatever is None is chosen from the data."""

    by: str | None = None
    concepts: int | None = None
    labels: Tensor | None = None
    """(pictures, side, side), indexing `parts`. They name the clusters, and do not shape them."""
    parts: Sequence[str] = ()
    earlier: Callable[[Tensor], str] | None = None
    """Returns a slot's concept in the library that this one replaces."""
    seconds: float = math.inf
    """The most time to spend on encoding pictures."""


@torch.inference_mode()
def encode_pictures(model: DrawingModel, images: Tensor, seconds: float = math.inf) -> EncodedPictures:
    """Encode as many of `images` (pictures, side, side, 3) as `seconds` allow, and at least one batch."""
    until = time.monotonic() + seconds
    batches = []
    for chunk in track(torch.split(images, model.settings.chunk), "Encoding the library"):
        pixels = chunk.to(model.device).permute(0, 3, 1, 2) / 255
        slots, masks = model.segment(pixels)
        tokens = model.tokenize(pixels)[:, : None if model.library_has_tokens else 0]
        batches.append((chunk, tokens.cpu(), slots.cpu(), masks.argmax(1).byte().cpu()))
        if time.monotonic() > until:
            break
    return EncodedPictures(*(torch.cat(column) for column in zip(*batches, strict=True)))


def _name_by_parts(directions: Tensor, overlaps: Tensor, parts: Sequence[str]) -> list[str]:
    """Make many small clusters, and name each after the labelled part that its slots mostly cover."""
    clusters = cluster(directions, CLUSTERS_PER_PART * len(parts))
    votes = torch.zeros(int(clusters.max()) + 1, len(parts)).index_add_(0, clusters, overlaps)
    return [parts[part] for part in votes.argmax(1)[clusters]]


def _name_clusters(grouping: Grouping, areas: Tensor, before: Sequence[str]) -> dict[int, str]:
    """Name the clusters in the order that the library lists them: cells by row, and others by their area."""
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


class _Assignment(NamedTuple):
    """The concept that each slot is assigned to."""

    concepts: list[str]
    """The concept of each slot."""
    names: list[str]
    """The distinct concepts, in the order that the library lists them."""
    method: str
    grid: int = 0


def _assigned(grouping: Grouping, areas: Tensor, before: Sequence[str] = ()) -> _Assignment:
    named = _name_clusters(grouping, areas, before)
    grid = math.isqrt(grouping.count) * (grouping.kind == "grid")
    concepts = [named[number] for number in grouping.clusters.tolist()]
    return _Assignment(concepts, list(named.values()), f"grouped by {grouping.kind}", grid)


def _by_grouping(pictures: Tensor, vectors: Tensor, masks: Tensor, width: int, plan: LibraryPlan) -> _Assignment:
    """Cluster slots into concepts, given their pictures' rows, their vectors and masks (slots, side, side)."""
    covers = torch.cat([F.adaptive_avg_pool2d(batch.float(), CELLS) for batch in torch.split(masks, 256)]).flatten(1)
    grouping = group(VisibleSlots(pictures, appearance(vectors, width), covers), plan.by, plan.concepts)
    return _assigned(grouping, covers.mean(1), list(map(plan.earlier, vectors)) if plan.earlier else [])


def _of_objects(model: Movable, pictures: Tensor, vectors: Tensor, masks: Tensor, plan: LibraryPlan) -> _Assignment:
    """Make each background a concept, and group the objects by the plan: by default, by the cell of their centre."""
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
        cells = torch.tensor([cell_at(model.centre_of(vectors[row]) or (0, 0), (side, side)) for row in rows])
        assignment = _assigned(Grouping("grid", side**2, cells[:, 0] * side + cells[:, 1]), torch.ones(len(rows)))
    else:
        assignment = _by_grouping(pictures[rows], vectors[rows], masks[rows], model.settings.slot_width, plan)
    objects = iter(assignment.concepts)
    concepts = [named[background] if background else next(objects) for background in backgrounds]
    return assignment._replace(concepts=concepts, names=list(dict.fromkeys([*assignment.names, *named.values()])))


def _first_of_their_kind(directions: Tensor, kinds: Sequence[object]) -> list[bool]:
    """Return whether to list each slot, which is false for a near-duplicate of an earlier one of the same kind."""
    listed: dict[object, list[int]] = defaultdict(list)
    for row, kind in enumerate(kinds):
        if not (directions[listed[kind]] @ directions[row] > DUPLICATE_COSINE).any():
            listed[kind].append(row)
    chosen = set(itertools.chain(*listed.values()))
    return [row in chosen for row in range(len(kinds))]


def build_library(
    model: DrawingModel, fingerprint: str, keys: Sequence[str], images: Tensor, plan: LibraryPlan
) -> tuple[LibraryFile, str]:
    """Return the library of as many `images` as time allows, and a sentence on how its concepts were made."""
    images, tokens, slots, owners = encode_pictures(model, images, plan.seconds)
    width = model.settings.slot_width
    pictures, numbers = torch.stack([visible_slots(each, slots.shape[1]) for each in owners]).nonzero().T
    vectors = slots[pictures, numbers]
    masks = owners[pictures] == numbers[:, None, None]
    directions = appearance(vectors, width)
    if isinstance(model, Movable):
        assignment = _of_objects(model, pictures, vectors, masks, plan)
    elif not (plan.by or plan.concepts or plan.earlier) and (parts := model.parts_of(vectors)):
        assignment = _Assignment(parts, list(dict.fromkeys(parts)), "which are the model's own parts")
    elif plan.labels is None:
        assignment = _by_grouping(pictures, vectors, masks, width, plan)
    else:
        inside = (plan.labels[picture][mask] for picture, mask in zip(pictures, masks, strict=True))
        counts = torch.stack([labels.bincount(minlength=len(plan.parts)) for labels in inside])
        concepts = _name_by_parts(directions, F.normalize(counts.float(), 1), plan.parts)
        names = [part for part in plan.parts if part in concepts]
        assignment = _Assignment(concepts, names, "clustered by appearance and named by the masks")
    concepts, names, method, grid = assignment

    colours = list(map(main_colour, (images[picture].permute(2, 0, 1) / 255 for picture in pictures), masks))
    listed = _first_of_their_kind(directions, list(zip(concepts, colours, strict=True)))
    entries = []
    for row, (picture, number) in enumerate(zip(pictures.tolist(), numbers.tolist(), strict=True)):
        x, y = innermost_point(masks[row])
        id = f"{keys[picture]}-{int(x * ID_GRID)}-{int(y * ID_GRID)}"
        entries.append(Entry(id, concepts[row], colours[row], picture, number, listed[row]))
    keys = list(keys[: len(owners)])
    library = LibraryFile(fingerprint, names, keys, entries, vectors, tokens, owners, images, grid)
    return library, f"The library lists {sum(listed):,} slots in {len(names)} concepts, {method}."
