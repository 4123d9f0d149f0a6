"""What tells the compact family's slots which pixels are theirs: masks, or parts that were found without any."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.events import track
from slotpaint.saving import whole_file
from slotpaint.training.data.dataset import Dataset, mapped
from slotpaint.training.losses import part_masks
from slotpaint.training.recipes.compact.parts import find_parts, label, steadiness
from slotpaint.training.recipes.compact.regions import CELLS, find_regions

FOUND = "found-parts.bin"
FITTED_ON = 1000
FEWEST_PARTS = 3
MOST_PARTS = 8


@dataclass(frozen=True)
class Guide:
    """The labels that supervise a compact model's slots, and what is derived from them."""

    labels: Tensor
    """(pictures, side, side): each pixel's part, at any size."""
    palette: Tensor
    """(colours,): the part that each of the painter's colours is for."""
    nearness: Tensor
    """(parts,): where two parts meet, the greater is taken to be in front."""

    def small(self, rows: Tensor, size: int) -> Tensor:
        """Return the labels of some pictures, resized to (rows, size, size)."""
        return F.interpolate(self.labels[rows, None], size, mode="nearest-exact")[:, 0].long()


def write_found_parts(folder: Path, data: Dataset, count: int | None) -> int:
    """Label the training pictures with the parts that they have in common, and return how many there are."""
    regions = find_regions(data.images(data.unrelated_rows(FITTED_ON)))
    parts = find_parts(regions, count or FEWEST_PARTS, count or MOST_PARTS)

    def labelled(rows: Tensor) -> bytes:
        return label(find_regions(data.images(rows)), parts).numpy().tobytes()

    pieces = torch.split(torch.arange(data.trained_on), 50)
    # The steps are too small to share out between cores, so each core takes pictures of its own.
    pool = ThreadPoolExecutor(torch.get_num_threads(), initializer=torch.set_num_threads, initargs=(1,))
    try:
        with whole_file(folder / FOUND) as file:
            file.writelines(track(pool.map(labelled, pieces), "Finding parts", len(pieces)))
    finally:
        pool.shutdown(cancel_futures=True)
    return len(parts.places)


def _share_palette(images: Tensor, owned: Tensor, colours: int) -> Tensor:
    """Return the part that each colour is for, (colours,). A part with more edges, such as a face, gets more."""
    inside = owned[..., 2:] & owned[..., 1:-1] & owned[..., :-2]
    edges = (images[..., 2:] - images[..., :-2]).abs().amax(1, keepdim=True) > 0.06
    inside = -F.max_pool2d(-inside.float(), 3, 1, 1)
    detail = (inside * edges).sum((0, 2, 3)).sqrt() + 1e-3
    shares = torch.ones_like(detail)
    while shares.sum() < colours:
        shares[(detail / shares).argmax()] += 1
    return torch.repeat_interleave(shares.long())


def _nearness(owned: Tensor) -> Tensor:
    """Return how near the viewer each part is, (parts,).

    A part whose shape varies, such as hair, covers steadier ones. Whatever holds the border is behind all.
    """
    places = F.adaptive_avg_pool2d(owned.float().mean(0), CELLS)
    nearness = -steadiness(places.flatten(1))
    nearness[(places.sum((1, 2)) - places[:, 1:-1, 1:-1].sum((1, 2))).argmax()] = -2
    return nearness


def load_guide(folder: Path, data: Dataset, parts: int, colours: int, palette: Sequence[int] = ()) -> Guide:
    """Return the guide from the data's masks, or else from what `write_found_parts` left in `folder`."""
    labels = data.labels
    side = data.small.shape[1]
    rows = data.unrelated_rows(256)
    if labels is None:
        labels = mapped(folder / FOUND, data.trained_on, side, side)
    owned = part_masks(F.interpolate(labels[rows, None], side, mode="nearest-exact")[:, 0], parts)
    shared = torch.tensor(palette) if palette else _share_palette(data.images(rows), owned, colours)
    return Guide(labels, shared, _nearness(owned))
