"""Find the parts that a collection's pictures have in common, with no labels.

A part is a usual place. Within one picture it tends to have one colour, and that colour changes from picture
to picture. Regions of one colour are shared out between the parts by expectation-maximisation, so a face comes
to own the eyes that lie in its place, and hair owns the strands that have its colour.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.training.recipes.compact.regions import CELLS, MOST_REGIONS, SAME_COLOUR, Regions

# A further part must explain this share of the average picture.
SMALLEST_PART = 0.035
# The odds that having a part's main colour adds, and how near it must be: for the very colour, and for a shade.
MATCHES = ((60.0, 0.015), (4.0, 0.09))
# Smaller regions, such as eyes, follow the places and do not shape them.
LEADING_AREA = 0.012
# Two parts whose places have this cosine are one part in two guises.
SAME_PLACE = 0.55
ROUNDS = 6


@dataclass(frozen=True)
class Parts:
    """The parts that a collection has in common, largest first."""

    places: Tensor
    """(parts, CELLS²): how often a part is in each cell of a grid."""
    variety: Tensor
    """(parts,): the odds of a further colour within one picture. They are low for a plain background."""


def steadiness(places: Tensor) -> Tensor:
    """Return how steady each part's place is, (parts,). It is 1 for a part that always covers the same cells."""
    return places.square().sum(1) / places.sum(1).clamp_min(1e-6)


def _first_places(regions: Regions, fewest: int, most: int) -> Tensor:
    """Guess the parts' places, (parts, CELLS²).

    Greedily pick the cell whose colour explains the most of the pictures, then the next, while that pays.
    """
    alike = (torch.cdist(regions.colours, regions.colours) < 0.07).float()
    at_cell = regions.cover.argmax(1)
    left = torch.ones_like(regions.areas)
    places: list[Tensor] = []
    while len(places) < most:
        gains = (alike @ (left * regions.areas)[..., None])[..., 0].gather(1, at_cell).mean(0)
        if gains.max() < SMALLEST_PART and len(places) >= fewest:
            break
        taken = left * alike[torch.arange(len(left)), at_cell[:, gains.argmax()]]
        places.append(torch.einsum("nr,nrc->c", taken, regions.cover) / len(left))
        left = left - taken
    return torch.stack(places)


def _log_density(places: Tensor) -> Tensor:
    """Return the log probability of each part's cells, (parts, CELLS²).

    A steady part, such as a shirt, is doubted where it is rare. One that varies, such as hair, may be anywhere.
    """
    blurred = F.avg_pool2d(places.view(-1, CELLS, CELLS), 3, 1, 1, count_include_pad=False).flatten(1)
    steady = steadiness(places)[:, None]
    doubt = 0.3 * (steady - 0.55).clamp_min(0)
    anywhere = 0.15 * (0.6 - steady).clamp_min(0) + 2e-5
    return F.normalize((blurred - doubt).clamp_min(0) + anywhere, 1, -1).log()


def _main_regions(regions: Regions, owners: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
    """Compare each region with each part's main region, the one that covers the most of its surest cells.

    Both results are (pictures, regions, parts): whether that region's colour bears on this one, and how far
    it is. A main region is drawn only to a steadier part, so a bald scalp joins the face and not the reverse.
    """
    own = F.one_hot(owners, len(places)) * (regions.cover @ places.T**4)
    # Pieces of one colour back each other up, as wide hair can cut a background in two.
    alike = (torch.cdist(regions.colours, regions.colours) < SAME_COLOUR).float()
    claims, main = (own + (own > 0) * 10 * (alike @ own)).max(1)
    is_main = (main[:, None] == torch.arange(MOST_REGIONS)[:, None]) & (claims[:, None] > 0)
    steadier = steadiness(places) > steadiness(places)[owners, None]
    bears = (claims[:, None] > 0) & (steadier | ~is_main.any(-1, keepdim=True))
    return bears, torch.cdist(regions.colours, regions.colours.gather(1, main[..., None].expand(-1, -1, 3)))


def _share_out(regions: Regions, parts: Parts) -> Tensor:
    """Return each region's part, (pictures, MOST_REGIONS). This is the expectation step."""
    by_place = F.normalize(regions.cover, 1, -1) @ _log_density(parts.places).T
    owners = by_place.argmax(-1)
    for _ in range(3):
        bears, distances = _main_regions(regions, owners, parts.places)
        odds = parts.variety + sum(weight * (-0.5 * (distances / spread).square()).exp() for weight, spread in MATCHES)
        owners = (by_place + odds.log() * bears).argmax(-1)
    return owners


def _refit(regions: Regions, parts: Parts) -> Parts:
    """Return the parts after one round of expectation-maximisation."""
    owners = _share_out(regions, parts)
    shares = F.one_hot(owners, len(parts.places)) * (regions.areas > LEADING_AREA).float()[..., None]
    places = torch.einsum("nrk,nrc->kc", shares, regions.cover) / len(shares)
    off_colour = _main_regions(regions, owners, places)[1] > MATCHES[-1][1]
    areas = F.one_hot(owners, len(places)) * regions.areas[..., None]
    variety = (areas * off_colour).sum((0, 1)) / areas.sum((0, 1)).clamp_min(1e-6)
    order = places.sum(1).argsort(descending=True)
    return Parts(places[order], (5 * variety[order]).clamp(0.003, 1))


def find_parts(regions: Regions, fewest: int, most: int) -> Parts:
    """Fit from `fewest` to `most` parts, merging those that have the same place."""
    places = _first_places(regions, fewest, most)
    while True:
        parts = Parts(places, torch.ones(len(places)))
        for _ in range(ROUNDS):
            parts = _refit(regions, parts)
        places = parts.places
        overlaps = F.cosine_similarity(places[:, None], places, -1).triu(1)
        if len(places) <= fewest or overlaps.max() < SAME_PLACE:
            return parts
        kept, merged = divmod(int(overlaps.argmax()), len(places))
        places[kept] += places[merged]
        places = torch.cat([places[:merged], places[merged + 1 :]])


def label(regions: Regions, parts: Parts) -> Tensor:
    """Return each pixel's part, (pictures, side, side)."""
    owners = regions.owners
    return _share_out(regions, parts).byte().gather(1, owners.flatten(1).long()).view_as(owners)
