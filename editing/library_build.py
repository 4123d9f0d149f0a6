"""Build a concept library from training pictures."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.editing.colours import main_colour
from slotpaint.editing.index import appearance, cluster
from slotpaint.editing.library_file import ID_GRID, Entry, LibraryFile
from slotpaint.editing.reading import MIN_AREA, inmost_point
from slotpaint.model.slate import Slate

CLUSTERS_PER_PART = 100
DUPLICATE_COSINE = 0.975


def _name_by_parts(vectors: Tensor, overlaps: Tensor, parts: Sequence[str]) -> list[str]:
    """Make many small clusters, and name each after the labelled part that its slots mostly cover."""
    clusters = cluster(vectors, CLUSTERS_PER_PART * len(parts))
    votes = torch.zeros(int(clusters.max()) + 1, len(parts)).index_add_(0, clusters, overlaps)
    return [parts[part] for part in votes.argmax(1)[clusters]]


def _name_by_size(vectors: Tensor, areas: Tensor, count: int) -> list[str]:
    """Without labels, `part-1` is the cluster that covers the most."""
    clusters = cluster(vectors, count)
    ranks = torch.bincount(clusters, areas).argsort(descending=True).argsort()
    return [f"part-{rank + 1}" for rank in ranks[clusters].tolist()]


def _first_of_their_kind(vectors: Tensor, colours: Sequence[str]) -> list[bool]:
    directions, names = appearance(vectors), np.array(colours)
    alike = (directions @ directions.T > DUPLICATE_COSINE).numpy() & (names[:, None] == names)
    listed = np.zeros(len(vectors), bool)
    for row in range(len(vectors)):
        listed[row] = not (alike[row] & listed).any()
    return [bool(flag) for flag in listed]


@torch.inference_mode()
def build_library(
    model: Slate,
    fingerprint: str,
    keys: Sequence[str],
    images: Tensor,
    labels: Tensor | None = None,
    parts: Sequence[str] = (),
) -> LibraryFile:
    """`labels` (pictures, side, side) index `parts`. They name the clusters, and do not shape them."""
    chunks = [chunk.to(model.device) for chunk in torch.split(images, 32)]
    tokens = torch.cat([model.tokenize(chunk).cpu() for chunk in chunks])
    read = [(found.slots.cpu(), found.masks.argmax(1).byte().cpu()) for found in map(model.decompose, chunks)]
    slots, owners = (torch.cat(column) for column in zip(*read, strict=True))

    shown = owners[:, None] == torch.arange(slots.shape[1])[:, None, None]
    pictures, numbers = (shown.sum((2, 3)) >= MIN_AREA * owners[0].numel()).nonzero().T
    vectors, masks = slots[pictures, numbers], shown[pictures, numbers]
    if labels is None:
        concepts = _name_by_size(vectors, masks.float().mean((1, 2)), slots.shape[1])
    else:
        counts = [labels[p][mask].bincount(minlength=len(parts)) for p, mask in zip(pictures, masks, strict=True)]
        concepts = _name_by_parts(vectors, F.normalize(torch.stack(counts).float(), 1), parts)

    colours = [main_colour(images[p], mask) for p, mask in zip(pictures, masks, strict=True)]
    listed = _first_of_their_kind(vectors, [f"{a} {b}" for a, b in zip(concepts, colours, strict=True)])
    entries = []
    for row, (picture, number) in enumerate(zip(pictures.tolist(), numbers.tolist(), strict=True)):
        x, y = (int(fraction * ID_GRID) for fraction in inmost_point(masks[row]))
        entries.append(Entry(f"{keys[picture]}-{x}-{y}", concepts[row], colours[row], picture, number, listed[row]))
    names = [part for part in parts if part in concepts] or sorted(set(concepts), key=lambda name: (len(name), name))
    return LibraryFile(fingerprint, names, list(keys), entries, vectors, tokens, owners)
