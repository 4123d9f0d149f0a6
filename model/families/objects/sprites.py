"""The objects' field: each slot draws its object, its shadow and its reflection around its centre.

The maps move with the centre, so a slot can be placed anywhere, and any number of them can be layered.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.objects.attention import sampling
from slotpaint.model.families.objects.settings import ObjectSettings
from slotpaint.model.nn.layers import FeedForward, axis_centres, cell_centres, zeroed
from slotpaint.model.nn.resizing import enlarged

WIDTH = 160
RANK = 80
# The logit of an object or a shadow where its map does not reach.
NOTHING = -8.0
SHADOW_SPAN = 1.5
REFLECTION_SPAN = 0.8


class Sketch(NamedTuple):
    """A rough picture of a prompt, with the maps that it was composited from."""

    image: Tensor
    """(batch, 3, side, side)"""
    shares: Tensor
    """(batch, slots, side, side): how much of each pixel each object shows in."""
    shadow: Tensor
    """(batch, 1, side, side): the objects' shadows, also where objects hide them."""
    code: Tensor
    """(batch, slots, WIDTH): each slot, prepared for decoding."""
    reflections: Tensor | None = None
    """The same as `shares` for the objects' reflections, if there is a mirror."""


def mirror_terms(centres: Tensor) -> Tensor:
    """Return the polynomial terms (..., 5) of `centres` (..., 2), in which a reflection's centre is linear."""
    y, x = centres.unbind(-1)
    return torch.stack([torch.ones_like(y), y, x, y * y, x * y], -1)


class SpriteRenderer(nn.Module):
    """Draws objects with their shadows, as they are seen either directly or in the mirror."""

    pixels: Tensor
    ball: Tensor

    def __init__(self, settings: ObjectSettings, span: float) -> None:
        super().__init__()
        self.side = settings.sprite
        self.half_span = span / settings.image_size
        self.shadows = settings.shadows
        self.nearer = -1 if settings.arrangement == "tower" else 1
        self.weights = nn.Linear(WIDTH, RANK)
        self.maps = zeroed(nn.Linear(RANK, 4 * self.side**2))
        self.colours = nn.Linear(WIDTH, 6)
        self.poses = zeroed(nn.Linear(WIDTH, 6))
        radius = cell_centres(self.side).norm(dim=1).view(self.side, self.side)
        self.register_buffer("pixels", axis_centres(settings.image_size), persistent=False)
        self.register_buffer("ball", 8 * (0.4 - radius), persistent=False)

    def _sampling(self, centres: Tensor, pose: Tensor, half_span: float) -> tuple[Tensor, ...]:
        """Return the row and column weights (batch, slots, image_size, side) that resample a map into the picture."""
        middle = centres + half_span * pose[..., :2]
        half = half_span * pose[..., 2:].exp()
        return sampling((self.pixels - middle[..., None]) / half[..., None], self.side).unbind(2)

    def forward(self, code: Tensor, centres: Tensor, present: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Composite the objects from front to back.

        Return their premultiplied colour (batch, 3, side, side), their transparency and their shadow, both (batch, 1,
        side, side), and each slot's share of each pixel (batch, slots, side, side).
        """
        order = (self.nearer * centres[..., 0]).argsort(dim=1, descending=True, stable=True)
        batch = torch.arange(len(code), device=code.device)[:, None]
        code = code[batch, order]
        centres = centres[batch, order]
        drawn = present[batch, order, None, None]
        outline, first, second, cast = self.maps(self.weights(code)).unflatten(-1, (4, self.side, -1)).unbind(2)
        tints = 0.2 * self.colours(code)[..., None, None]
        poses = 0.05 * self.poses(code)
        # Shade scales a colour, so one shape serves every hue. The second colour is for glints and patterns.
        shades = (1 + 0.2 * first[:, :, None], 0.2 * second[:, :, None])
        colours = (0.5 + tints[:, :, :3]) * shades[0] + (1 + tints[:, :, 3:]) * shades[1]

        rows, columns = self._sampling(centres, poses[..., :3], self.half_span)
        logits = rows @ ((2 * outline + self.ball - NOTHING) * drawn) @ columns.mT
        colours = rows[:, :, None] @ (colours.flatten(2, 3) @ columns.mT).unflatten(2, (3, -1))
        clear = torch.ones_like(logits[:, :1])
        shares = []
        image = clear.new_zeros(())
        covers = (logits + NOTHING).clamp_(-20, 20).sigmoid() * drawn
        for cover, colour in zip(covers[:, :, None].unbind(1), colours.unbind(1), strict=True):
            shares.append(cover * clear)
            image = torch.addcmul(image, shares[-1], colour)
            clear = clear - shares[-1]

        shadow = torch.zeros_like(clear)
        if self.shadows:
            rows, columns = self._sampling(centres, poses[..., 3:], SHADOW_SPAN * self.half_span)
            cast = F.softplus(2 * cast + self.ball / 2 - 2 - NOTHING) * drawn
            summed = rows.transpose(1, 2).flatten(2) @ (cast @ columns.mT).flatten(1, 2)
            shadow = (summed[:, None] + NOTHING).sigmoid()
        return image, clear, shadow, torch.cat(shares, 1)[batch, order.argsort(1)]


class Sprites(nn.Module):
    """Draws the objects of a prompt, and their reflections if the scene has a mirror."""

    mirror: Tensor
    """(5, 2): maps the `mirror_terms` of an object's centre to its reflection's centre."""

    def __init__(self, settings: ObjectSettings) -> None:
        super().__init__()
        self.look = nn.Linear(settings.slot_width, WIDTH)
        self.where = nn.Linear(2, WIDTH)
        self.mlp = nn.Sequential(FeedForward(WIDTH, 256), FeedForward(WIDTH, 256), nn.LayerNorm(WIDTH))
        self.direct = SpriteRenderer(settings, settings.span)
        self.reflected = SpriteRenderer(settings, REFLECTION_SPAN * settings.span) if settings.mirror else None
        self.darkness = nn.Parameter(torch.zeros(24, 24))
        self.register_buffer("mirror", torch.zeros(5, 2))

    def forward(self, appearances: Tensor, centres: Tensor, present: Tensor, background: Tensor) -> Sketch:
        """Layer objects (batch, slots, ...) over `background` (batch, 3, side, side)."""
        code = self.mlp(self.look(appearances) + self.where(centres))
        darkness = 0.4 + 0.2 * enlarged(self.darkness, background.shape[-1])
        reflections = None
        if self.reflected is not None:
            image, clear, shadow, reflections = self.reflected(code, mirror_terms(centres) @ self.mirror, present)
            background = torch.addcmul(image, background, clear * (1 - darkness * shadow))
        image, clear, shadow, shares = self.direct(code, centres, present)
        image = torch.addcmul(image, background, clear * (1 - darkness * shadow))
        return Sketch(image, shares, shadow, code, None if reflections is None else reflections * clear.detach())
