"""What lies behind the objects. Each colour band of a background is a weighted sum of a few fixed maps."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.families.objects.settings import ObjectSettings

# Each round of a fit trusts only the pixels that the last explained to about this, so shadows and objects drop out.
TOLERANCES = (0.2, 0.12, 0.08, 0.03)
RIDGE = 1e-5


def trust(errors: Tensor, tolerance: float) -> Tensor:
    """Return a robust fit's weights (batch, pixels), which are small where `errors` (batch, 3, pixels) are large."""
    return (1 + errors.square().sum(1) / tolerance**2) ** -2


def weighted_fit(maps: Tensor, pixels: Tensor, weights: Tensor) -> Tensor:
    """Fit `pixels` (batch, 3, pixels) with `maps` (maps, pixels) by weighted least squares, as (batch, 3, maps)."""
    weighted = maps * (weights / weights.sum(1, keepdim=True).clamp_min(1e-20))[:, None]
    gram = weighted @ maps.T + RIDGE * torch.eye(len(maps), device=maps.device)
    solved: Tensor = torch.linalg.solve(gram, weighted @ pixels.mT)
    return solved.mT


class Backgrounds(nn.Module):
    """A linear model of the backgrounds. It is fitted in closed form before training, and no gradient changes it."""

    maps: Tensor
    """(backgrounds, textures, pixels)"""
    zones: Tensor
    """(backgrounds, pixels): 1 where each background is."""
    bare: Tensor
    """(pixels,): how seldom an object covers each pixel."""
    mean: Tensor
    """(backgrounds, 3 * textures): the mean of the maps' weights."""
    scale: Tensor
    """(backgrounds, 3 * textures): their standard deviation. An appearance is the weights, standardised."""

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
        """Return each background's appearance, (batch, backgrounds, slot_width), by a fit that ignores the objects."""
        pixels = images.flatten(2)
        fitted = []
        for maps, zone in zip(self.maps, self.zones, strict=True):
            prior = (zone * self.bare).expand(len(images), -1)
            weights = weighted_fit(maps, pixels, prior)
            for tolerance in TOLERANCES:
                weights = weighted_fit(maps, pixels, prior.sqrt() * trust(pixels - weights @ maps, tolerance))
            fitted.append(weights.flatten(1))
        standard = (torch.stack(fitted, 1) - self.mean) / self.scale
        return F.pad(standard, (0, self.slot_width - standard.shape[-1]))

    def forward(self, appearances: Tensor) -> Tensor:
        """Draw appearances (batch, backgrounds, slot_width) as pictures. Zeros give the average background."""
        weights = appearances[..., : self.mean.shape[1]] * self.scale + self.mean
        by_band = rearrange(weights, "b background (band map) -> b band (background map)", band=3)
        return (by_band @ self.maps.flatten(0, 1)).view(-1, 3, self.side, self.side)
