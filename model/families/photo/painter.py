"""What lies beneath a part that has gone: a draft from each part's own colours, which a small network corrects."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from slotpaint.model.families.photo.blocks import UNet
from slotpaint.model.families.photo.filters import blur, fill, level_fill, mix, ramp, scaled
from slotpaint.model.families.photo.geometry import CANVAS, resize
from slotpaint.model.families.photo.settings import CELLS
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats

SIDE = 4 * CELLS
"""Of the canvas, in pixels."""
UNIT = SIDE / CANVAS.span
"""A head unit, in pixels of the canvas."""
STRIDE = 4
# Fewer pixels of a part than this do not tell its colour.
LEAST_PIXELS = 40
# A neck that does not show is this much darker than its face.
NECK_SHADE = np.float32(0.85)
_BROW = ramp(CANVAS.places(SIDE)[1], 0.6, 0)


def smooth_layout(cells: NDArray[np.integer], parts: int) -> Floats:
    """(SIDE, SIDE, parts): soft masks whose outlines have no steps."""
    return resize(blur(np.eye(parts, dtype=np.float32)[cells], 1.2), (SIDE, SIDE))


def shares_beneath(layout: Floats, shown: Floats, known: Floats) -> Floats:
    """Which part lies at each pixel, once the hair is left out. The outlines in `shown` run on into the layout's."""
    shares = layout + scaled(shown - layout, blur(known, 1.5) * known)
    shares[..., HAIR] = 0
    total = shares @ np.ones(shares.shape[-1], np.float32)
    half = (SIDE // 2, SIDE // 2)
    spread = fill(resize(scaled(shares, 1 / (total + 1e-6)), half), resize((2 * total - 0.5).clip(0, 1), half))
    return sharpened(resize(spread, (SIDE, SIDE)))


def sharpened(shares: Floats) -> Floats:
    powers = np.square(np.square(np.square(shares))) + np.float32(1e-12)
    return scaled(powers, 1 / (powers @ np.ones(shares.shape[-1], np.float32)))


def part_colours(colours: Floats, shown: Floats, known: Floats, face: Floats) -> list[Floats | None]:
    """Each part's colours, spread over the whole canvas. A part that does not show has none.

    The skin within `face`, the hull of the landmarks, is spread apart from the neck's, so that a jaw stays sharp.
    """
    half = (SIDE // 2, SIDE // 2)
    small = resize(colours, half)
    sure = resize(scaled(shown, known), half) > 0.9

    def spread(where: NDArray[np.bool_], level: bool = False) -> Floats | None:
        return (
            resize((level_fill if level else fill)(small, where), (SIDE, SIDE))
            if 4 * where.sum() >= LEAST_PIXELS
            else None
        )

    within = resize(face, half)
    head = spread(sure[..., FACE] & (within > 0.5))
    neck = spread(sure[..., FACE] & (within < 0.5))
    skin = neck if head is None else mix(NECK_SHADE * head if neck is None else neck, head, np.maximum(face, _BROW))
    return [
        skin if part == FACE else None if part == HAIR else spread(sure[..., part], part == BACKGROUND)
        for part in range(sure.shape[2])
    ]


def draft(colours: Floats, known: Floats, shares: Floats, fills: list[Floats | None]) -> Floats:
    """The canvas, with each unknown pixel in the colour of its part."""
    total = np.full_like(colours, 0.5e-6)
    weight = np.full_like(known, 1e-6)
    for part, spread in enumerate(fills):
        if spread is not None:
            share = shares[..., part] + np.float32(1e-4)
            total += scaled(spread, share)
            weight += share
    return mix(scaled(total, 1 / weight), colours, known)


def painter_inputs(drafted: Floats, known: Floats, shares: Floats, hair: Floats, face: Floats) -> Tensor:
    """(7 + parts, SIDE, SIDE). The new hair is given because it casts shadows."""
    x, y = np.broadcast_arrays(*CANVAS.places(SIDE))
    maps = np.dstack([drafted, known, shares, face, abs(x) / 4, (y + 3.2) / 9]).astype(np.float32)
    maps[..., 4 + HAIR] = hair
    return torch.from_numpy(maps).permute(2, 0, 1)


class Painter(nn.Module):
    def __init__(self, parts: int) -> None:
        super().__init__()
        self.network = UNet((7 + parts) * STRIDE**2, 48, 64, 80, 80)
        self.change = nn.Conv2d(48, 3 * STRIDE**2, 1)
        nn.init.zeros_(self.change.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        """A batch of `painter_inputs`, cropped to any multiple of STRIDE, to pictures (batch, 3, height, width)."""
        features = self.network(F.pixel_unshuffle(4 * inputs - 2, STRIDE))[0]
        change = F.pixel_shuffle(self.change(features), STRIDE).float()
        # The blur removes the grid that the shuffle leaves.
        change = F.avg_pool2d(F.avg_pool2d(F.pad(change, (2, 2, 2, 2), "replicate"), STRIDE, 1), 2, 1)
        return inputs[:, :3] + 0.2 * change * (1 - inputs[:, 3:4])
