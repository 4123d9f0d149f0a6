"""Name the colour of a part, by which the library sorts its slots."""

import colorsys
import math

import torch
from torch import Tensor

SWATCHES = {
    "black": "#26262b",
    "grey": "#929598",
    "white": "#f5f5f5",
    "brown": "#7d4a2b",
    "beige": "#e3c79b",
    "red": "#dc3c2b",
    "orange": "#f7933d",
    "yellow": "#f6dd5c",
    "green": "#7fd49a",
    "blue": "#5199e4",
    "purple": "#a78bda",
    "pink": "#f79bb4",
}
COLOURS = SWATCHES | {"blond": "#ddb687", "ginger": "#b45f2b"}
"""Every colour that a library lists slots under. Only the hair of photographs has the last two."""
# The hue, in degrees, at which each of these colours gives way to the next.
_HUE_ENDS = {"yellow": 70, "green": 170, "blue": 250, "purple": 295, "pink": 360}


def main_colour(image: Tensor, mask: Tensor) -> str:
    """Name the commonest colour of `image` (3, side, side) where the boolean `mask` is set."""
    pixels = image[:, mask if mask.any() else ~mask]
    bins = ((pixels * 5).round() * torch.tensor([[36], [6], [1]])).sum(0)
    return colour_name(*pixels[:, bins == bins.mode().values].median(1).values.tolist())


def nearest_colour(rgb: tuple[int, int, int]) -> str:
    """Return the key of `COLOURS` whose swatch is nearest to a colour in bytes."""
    return min(COLOURS, key=lambda name: math.dist(bytes.fromhex(COLOURS[name][1:]), rgb))


def colour_name(red: float, green: float, blue: float) -> str:
    """Return the key of `SWATCHES` that describes a colour whose bands are in [0, 1]."""
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    degrees = hue * 360
    if value < 0.24:
        return "black"
    if saturation < 0.1:
        return "white" if value > 0.85 else "grey"
    if degrees < 46 or degrees > 345:
        if value < 0.73:
            return "brown"
        if not 18 < degrees < 46:
            return "red" if saturation > 0.55 else "pink"
        return "orange" if saturation > 0.53 else "beige"
    return next(name for name, end in _HUE_ENDS.items() if degrees < end)
