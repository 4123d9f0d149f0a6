"""What lies behind the objects: each ground's colour bands are weighted sums of a few fixed maps."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.families.objects.settings import ObjectSettings

# Each round of a fit trusts only the pixels that the last explained to about this, so shadows and objects drop out.
TOLERANCES = (0.2, 0.12, 0.08, 0.03)
RIDGE = 1e-5


def trust(errors: Tensor, tolerance: float) -> Tensor:
    """(batch, pixels) from `errors` (batch, 3, pixels)."""
    return (1 + errors.square().sum(1) / tolerance**2) ** -2


def weighted_fit(maps: Tensor, pixels: Tensor, weights: Tensor) -> Tensor:
    """The least-squares weights (batch, 3, maps) of `maps` (maps, pixels) for `pixels` (batch, 3, pixels)."""
    weighted = maps * (weights / weights.sum(1, keepdim=True).clamp_min(1e-20))[:, None]
    gram = weighted @ maps.T + RIDGE * torch.eye(len(maps), device=maps.device)
    solved: Tensor = torch.linalg.solve(gram, weighted @ pixels.mT)
    return solved.mT


class Backgrounds(nn.Module):
    """It is fitted in closed form before training, and no gradient changes it."""

    maps: Tensor
    """(grounds, textures, pixels)"""
    zones: Tensor
    """(grounds, pixels): 1 where each ground is."""
    bare: Tensor
    """(pixels,): how seldom an object covers each pixel."""
    mean: Tensor
    scale: Tensor
    """(grounds, 3 * textures): those of the maps' weights. An appearance is the weights, standardised."""

    def __init__(self, settings: ObjectSettings) -> None:
        super().__init__()
        count = len(settings.background_names)
        pixels = settings.image_size**2
        self.side = settings.image_size
        self.slot_width = settings.slot_width
        self.register_buffer("maps", torch.zeros(count, settings.textures, pixels))
        self.register_buffer("zones", torch.ones(count, pixels) / count)
        self.register_buffer("bare", torch.ones(pixels))
        self.register_buffer("mean", torch.zeros(count, 3 * settings.textures))
        self.register_buffer("scale", torch.ones(count, 3 * settings.textures))

    def read(self, images: Tensor) -> Tensor:
        """Each ground's appearance: (batch, grounds, slot_width)."""
        pixels = images.flatten(2)
        found = []
        for maps, zone in zip(self.maps, self.zones, strict=True):
            prior = (zone * self.bare).expand(len(images), -1)
            weights = weighted_fit(maps, pixels, prior)
            for tolerance in TOLERANCES:
                weights = weighted_fit(maps, pixels, prior.sqrt() * trust(pixels - weights @ maps, tolerance))
            found.append(weights.flatten(1))
        standard = (torch.stack(found, 1) - self.mean) / self.scale
        return F.pad(standard, (0, self.slot_width - standard.shape[-1]))

    def forward(self, appearances: Tensor) -> Tensor:
        """(batch, grounds, slot_width) to pictures. An appearance of zeros is the average ground."""
        weights = appearances[..., : self.mean.shape[1]] * self.scale + self.mean
        by_band = rearrange(weights, "b background (band map) -> b band (background map)", band=3)
        return (by_band @ self.maps.flatten(0, 1)).view(-1, 3, self.side, self.side)
