"""Inpaint what a removed part hid: a draft is filled from each part's own colours, and a small network corrects it."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from slotpaint.model.families.portraits.blocks import UNet
from slotpaint.model.families.portraits.geometry import CANVAS
from slotpaint.model.families.portraits.settings import CELLS
from slotpaint.model.filters import band_sum, blur, fill, level_fill, mix, ramp, resize, scaled
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats

SIDE = 4 * CELLS
"""The side of the canvas, in pixels."""
SHAPE = (SIDE, SIDE)
_HALF = (SIDE // 2, SIDE // 2)
UNIT = SIDE / CANVAS.span
"""The length of a head unit, in pixels of the canvas."""
STRIDE = 4
# Fewer pixels of a part than this do not tell its colour.
LEAST_PIXELS = 40
# A neck that does not show is this much darker than its face.
NECK_SHADE = np.float32(0.85)
_BROW = ramp(CANVAS.places(SIDE)[1], 0.6, 0)


def smooth_layout(cells: NDArray[np.integer], parts: int) -> Floats:
    """Turn a layout's cells (CELLS, CELLS) into soft masks (SIDE, SIDE, parts) whose outlines have no steps."""
    return resize(blur(np.eye(parts, dtype=np.float32)[cells], 1.2), SHAPE)


def shares_beneath(layout: Floats, shown: Floats, known: Floats) -> Floats:
    """Return the masks (SIDE, SIDE, parts) of what lies under the hair. Outlines in `shown` run on into `layout`."""
    shares = layout + scaled(shown - layout, blur(known, 1.5) * known)
    shares[..., HAIR] = 0
    total = band_sum(shares)
    spread = fill(resize(scaled(shares, 1 / (total + 1e-6)), _HALF), resize((2 * total - 0.5).clip(0, 1), _HALF))
    return sharpened(resize(spread, SHAPE))


def sharpened(shares: Floats) -> Floats:
    """Make soft masks (height, width, parts) nearly one-hot, by normalising their eighth powers."""
    powers = np.square(np.square(np.square(shares))) + np.float32(1e-12)
    return scaled(powers, 1 / band_sum(powers))


def part_colours(colours: Floats, shown: Floats, known: Floats, face: Floats) -> list[Floats | None]:
    """Return each part's colours spread over the whole canvas, (SIDE, SIDE, 3), or None if it does not show.

    The skin within `face`, the hull of the landmarks, is spread apart from the neck's, so that a jaw stays sharp.
    """
    small = resize(colours, _HALF)
    sure = resize(scaled(shown, known), _HALF) > 0.9

    def spread(where: NDArray[np.bool_], level: bool = False) -> Floats | None:
        if 4 * where.sum() < LEAST_PIXELS:
            return None
        return resize((level_fill if level else fill)(small, where), SHAPE)

    within = resize(face, _HALF)
    head = spread(sure[..., FACE] & (within > 0.5))
    neck = spread(sure[..., FACE] & (within < 0.5))
    skin = neck if head is None else mix(NECK_SHADE * head if neck is None else neck, head, np.maximum(face, _BROW))
    return [
        skin if part == FACE else None if part == HAIR else spread(sure[..., part], part == BACKGROUND)
        for part in range(sure.shape[2])
    ]


def draft(colours: Floats, known: Floats, shares: Floats, fills: list[Floats | None]) -> Floats:
    """Return the canvas (SIDE, SIDE, 3) with each unknown pixel in its part's colour. `fills` are `part_colours`."""
    total = np.full_like(colours, 0.5e-6)
    weight = np.full_like(known, 1e-6)
    for part, spread in enumerate(fills):
        if spread is not None:
            share = shares[..., part] + np.float32(1e-4)
            total += scaled(spread, share)
            weight += share
    return mix(scaled(total, 1 / weight), colours, known)


def painter_inputs(drafted: Floats, known: Floats, shares: Floats, hair: Floats, face: Floats) -> Tensor:
    """Stack the painter's inputs, (7 + parts, SIDE, SIDE). The new hair is among them because it casts shadows."""
    x, y = np.broadcast_arrays(*CANVAS.places(SIDE))
    maps = np.dstack([drafted, known, shares, face, abs(x) / 4, (y + 3.2) / 9]).astype(np.float32)
    maps[..., 4 + HAIR] = hair
    return torch.from_numpy(maps).permute(2, 0, 1)


class Painter(nn.Module):
    """A U-Net that corrects the unknown pixels of a draft."""

    def __init__(self, parts: int) -> None:
        super().__init__()
        self.network = UNet((7 + parts) * STRIDE**2, 48, 64, 80, 80)
        self.change = nn.Conv2d(48, 3 * STRIDE**2, 1)
        nn.init.zeros_(self.change.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map a batch of `painter_inputs`, cropped to any multiple of STRIDE, to pictures (batch, 3, height, width)."""
        features = self.network(F.pixel_unshuffle(4 * inputs - 2, STRIDE))[0]
        change = F.pixel_shuffle(self.change(features), STRIDE).float()
        # The blur removes the grid that the shuffle leaves.
        change = F.avg_pool2d(F.avg_pool2d(F.pad(change, (2, 2, 2, 2), "replicate"), STRIDE, 1), 2, 1)
        return inputs[:, :3] + 0.2 * change * (1 - inputs[:, 3:4])
