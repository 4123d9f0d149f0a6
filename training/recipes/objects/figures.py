"""Find objects with no masks: whatever the background does not explain, split where its hue changes."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from slotpaint.model.families.objects.sprites import mirror_terms
from slotpaint.model.nn.layers import cell_centres, neighbours

# Colours are from 0 to 1. A shadow leaves at least this much of the background's light.
DARKEST_SHADOW = 0.5
UNLIKE = 0.1
HUE_EDGE = 0.035
SAME_HUE = 0.05
FEWEST_PIXELS = 10
BORDER_COLOURS = 64


def _gap(dot: Tensor, own: Tensor, background: Tensor, shadows: bool) -> Tensor:
    """Return a colour's distance from a background's, lit or shaded, given their dot product and squared lengths."""
    light = (dot / (background + 1e-6)).clamp(DARKEST_SHADOW if shadows else 1, 1)
    return (own - 2 * light * dot + light**2 * background).clamp_min(0).sqrt()


def unlike_border(image: Tensor, shadows: bool) -> Tensor:
    """Return where a picture (3, side, side) has a colour that its border lacks, (side, side)."""
    border = torch.cat([image[:, 0], image[:, -1], image[:, :, 0], image[:, :, -1]], 1)
    colours = border[:, border.sum(0).argsort()[:: border.shape[1] // BORDER_COLOURS]].T
    pixels = image.flatten(1)
    gaps = _gap(colours @ pixels, pixels.square().sum(0), colours.square().sum(1, keepdim=True), shadows)
    return gaps.amin(0).view_as(image[0]) > UNLIKE


def unlike_background(images: Tensor, backgrounds: Tensor, shadows: bool) -> Tensor:
    """Return where images differ from their backgrounds, (batch, side, side).

    An edge pixel counts once it is a third as unlike the background as its neighbours are.
    """
    gaps = _gap((images * backgrounds).sum(1), images.square().sum(1), backgrounds.square().sum(1), shadows)
    return (gaps > UNLIKE) & (gaps > F.max_pool2d(gaps, 3, 1, 1) / 3)


def _hues(images: Tensor) -> Tensor:
    return images / (images.sum(-3, keepdim=True) + 0.02)


def split(image: Tensor, figure: Tensor, single: bool) -> Tensor:
    """Number the objects in the foreground mask `figure` (side, side) from 1. With `single`, all are one object."""
    if single:
        closed = ndimage.binary_closing(figure.numpy(), np.ones((2, 2), bool)) | figure.numpy()
        pieces, _ = ndimage.label(closed, np.ones((3, 3)))
        return torch.from_numpy((np.bincount(pieces.ravel()) >= FEWEST_PIXELS)[pieces] & closed).byte()
    hues = _hues(image)
    edges = torch.stack([(hues - other).abs().amax(0) for other in neighbours(hues)]).amax(0) > HUE_EDGE
    pieces, _ = ndimage.label((figure & ~edges).numpy())
    large = np.bincount(pieces.ravel()) >= FEWEST_PIXELS
    large[0] = False
    cores = (large.cumsum() * large)[pieces]
    distances, nearest = ndimage.distance_transform_edt(cores == 0, return_indices=True)
    return torch.from_numpy(cores[tuple(nearest)] * (distances < 4)).byte() * figure


@dataclass(frozen=True)
class Regions:
    """The numbered regions of some labels: `masks` (..., regions, pixels), their `areas` and their `centres`."""

    masks: Tensor
    areas: Tensor
    centres: Tensor

    @staticmethod
    def of(labels: Tensor, count: int | None = None) -> "Regions":
        numbers = torch.arange(1, (count or int(labels.max())) + 1, dtype=labels.dtype)[:, None]
        masks = (labels.flatten(-2)[..., None, :] == numbers).float()
        areas = masks.sum(-1)
        return Regions(masks, areas, masks @ cell_centres(labels.shape[-1]) / areas.clamp_min(1)[..., None])


def fit_mirror(images: Tensor, labels: Tensor) -> Tensor:
    """Fit `Sprites.mirror` to where regions' smaller twins of the same hue most often are."""
    pairs = [torch.zeros(0, 2, 2)]
    for image, numbered in zip(images, labels, strict=True):
        regions = Regions.of(numbered)
        hues = F.normalize(regions.masks, 1) @ _hues(image).flatten(1).T
        twins = (torch.cdist(hues, hues) < SAME_HUE) & (regions.areas[:, None] > 1.1 * regions.areas)
        pairs.append(regions.centres[twins.nonzero()])
    objects, reflections = torch.cat(pairs).unbind(1)
    terms = mirror_terms(objects)
    weights = torch.ones(len(objects), 1)
    for tolerance in torch.logspace(-0.5, -1.6, 30):
        mirror: Tensor = torch.linalg.solve(
            (weights * terms).T @ terms + 1e-4 * torch.eye(5), terms.T @ (weights * reflections)
        )
        weights = (1 + (terms @ mirror - reflections).square().sum(1, keepdim=True) / tolerance**2) ** -2
    return mirror


def without_reflections(labels: Tensor, mirror: Tensor) -> Tensor:
    """Drop the regions that are in the mirror, which is above the objects, and reflections that touch their object."""
    grid = cell_centres(len(labels))
    kept = torch.zeros_like(labels).flatten()
    before_mirror = (mirror_terms(grid) @ mirror)[:, 0] < grid[:, 0]
    for mask in Regions.of(labels).masks.bool():
        if (own := mask & before_mirror).sum() < max(0.3 * int(mask.sum()), 1):
            continue
        for _ in range(3):
            centre = grid[own].mean(0)
            own = mask & (0.6 * (grid - centre).norm(dim=1) <= (grid - mirror_terms(centre) @ mirror).norm(dim=1))
        kept[own] = kept.max() + 1
    return kept.view_as(labels)
