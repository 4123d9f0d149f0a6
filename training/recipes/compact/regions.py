"""Cut pictures into regions of one colour."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

COLOURS = 14
# Colours this near, in RGB from 0 to 1, count as one.
SAME_COLOUR = 0.035
MOST_REGIONS = 24
CELLS = 24


@dataclass(frozen=True)
class Regions:
    """Each picture's regions, largest first. Unused rows have no area."""

    owners: Tensor
    """(pictures, side, side): the region of each pixel."""
    cover: Tensor
    """(pictures, MOST_REGIONS, CELLS²): the share of each cell of a coarse grid that a region covers."""
    colours: Tensor
    """(pictures, MOST_REGIONS, 3)"""

    @property
    def areas(self) -> Tensor:
        return self.cover.mean(-1)


def _palettes(images: Tensor) -> Tensor:
    """Return each picture's commonest colour, then the commonest of the rest, and so on: (pictures, COLOURS, 3)."""
    pixels = F.interpolate(images, 20, mode="nearest-exact").flatten(2).mT
    near = (torch.cdist(pixels, pixels) < SAME_COLOUR).float()
    rows = torch.arange(len(images))
    left = torch.ones(*pixels.shape[:2], 1)
    chosen = []
    for _ in range(COLOURS):
        best = (near @ left)[..., 0].argmax(1)
        left = left * (1 - near[rows, best, :, None])
        chosen.append(pixels[rows, best])
    return torch.stack(chosen, 1)


def _connect(nearest: NDArray[np.int64], core: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Number the connected cores of each colour, and give every other pixel to the closest of them."""
    cores = ndimage.label(core)[0]  # Cores of different colours never touch.
    sizes = np.bincount(cores.ravel(), minlength=2)[1:]
    largest = np.argsort(-sizes, kind="stable")[:MOST_REGIONS]
    ranks = np.zeros(len(sizes) + 1, np.uint8)
    ranks[largest + 1] = np.arange(1, len(largest) + 1)
    owners = ranks[cores]
    if not owners.any():
        return owners
    # A region first takes back its own thin ends: strands of hair, and the rim that had no core.
    for _ in range(4):
        for to, source in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
            for grown, colour in ((owners, nearest), (owners.T, nearest.T)):
                np.copyto(grown[to], grown[source], where=(grown[to] == 0) & (colour[to] == colour[source]))
    closest = ndimage.distance_transform_edt(owners == 0, return_distances=False, return_indices=True)
    filled: NDArray[np.uint8] = owners[tuple(closest)] - 1
    return filled


def _cut(images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the fields of `Regions` for a few pictures."""
    pixels = images.flatten(2).mT
    side = images.shape[-1]
    palettes = _palettes(images)
    closeness = torch.baddbmm(palettes.square().sum(-1)[:, None] / -2, pixels, palettes.mT)
    nearest = torch.from_numpy(closeness.numpy().argmax(-1)).view(-1, side, side)
    padded = F.pad(nearest, (1, 1, 1, 1), value=-1)
    beside = (padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], padded[:, 1:-1, :-2], padded[:, 1:-1, 2:])
    core = torch.stack([(other == nearest) | (other < 0) for other in beside]).all(0)
    owners = torch.from_numpy(np.stack([_connect(*pair) for pair in zip(nearest.numpy(), core.numpy(), strict=True)]))

    flat = owners.flatten(1).long()
    axis = torch.arange(side) * CELLS // side
    cells = (axis[:, None] * CELLS + axis).flatten()
    cover = torch.zeros(len(images), MOST_REGIONS * CELLS**2)
    cover.scatter_add_(1, flat * CELLS**2 + cells, (1 / cells.bincount().clamp_min(1)[cells]).expand_as(flat))
    inner = torch.cat([pixels, torch.ones_like(pixels[..., :1])], -1) * core.flatten(1)[..., None]
    sums = torch.zeros(len(images), MOST_REGIONS, 4).scatter_add_(1, flat[..., None].expand_as(inner), inner)
    return owners, cover.view(len(cover), MOST_REGIONS, -1), sums[..., :3] / sums[..., 3:].clamp_min(1)


def find_regions(images: Tensor) -> Regions:
    """Cut images (pictures, 3, side, side) into regions. Outlines and specks join the regions beside them."""
    # A few at a time stay in the processor's cache.
    return Regions(*map(torch.cat, zip(*map(_cut, torch.split(images, 4)), strict=True)))
