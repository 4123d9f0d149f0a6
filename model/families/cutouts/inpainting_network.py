"""A small network that guesses the colours in a hole, and carries edges across it.

From each unknown pixel, rays go out in all directions until they meet a known one. The network only weighs the colours
that they meet. That takes far less training than painting does, and it cannot invent a colour.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from slotpaint.model.families.cutouts.unet import UNet
from slotpaint.model.filters import band_sum, blur, fill
from slotpaint.model.portraits import Floats

SIDE = 64
"""Of the square view around a hole that the network reads."""
RAYS = 16
# A second sample is taken this many pixels further along a ray. If it is alike, the ray runs with the picture's lines.
BEYOND = 5
CUES = 3 * RAYS + RAYS // 2 + 3
_ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
_STEPS = np.rint(np.arange(1, SIDE + 1)[:, None] * np.stack([np.sin(_ANGLES), np.cos(_ANGLES)])[:, None]).astype(int)


class Rays(NamedTuple):
    """Where the rays from a view's unknown pixels end. Places are indices into the flattened view."""

    unknown: NDArray[np.bool_]
    """(SIDE, SIDE)."""
    hits: NDArray[np.intp]
    """(unknown pixels, RAYS): the first known pixel, or the ray's own start if it leaves the view."""
    beyond: NDArray[np.intp]
    nearness: Floats
    """(unknown pixels, RAYS): it falls with a ray's length, and is -1 for a ray that leaves the view."""

    @classmethod
    def cast(cls, unknown: NDArray[np.bool_]) -> "Rays":
        rows, columns = np.nonzero(unknown)
        stops = np.pad(~unknown, SIDE, constant_values=True).ravel()
        starts = (rows + SIDE) * 3 * SIDE + columns + SIDE
        lengths = stops[starts[:, None, None] + (_STEPS[0] * 3 * SIDE + _STEPS[1]).T].argmax(-1)

        def places(steps: NDArray[np.intp]) -> NDArray[np.intp]:
            return np.asarray(np.stack([rows, columns])[..., None] + _STEPS[:, steps.clip(max=SIDE - 1), range(RAYS)])

        ends = places(lengths)
        inside = ((ends >= 0) & (ends < SIDE)).all(0)
        hits, beyond = (
            np.where(inside, np.ravel_multi_index(tuple(at), (SIDE, SIDE), "clip"), (rows * SIDE + columns)[:, None])
            for at in (ends, places(lengths + BEYOND))
        )
        return cls(unknown, hits, beyond, np.where(inside, 2 - 0.6 * np.log1p(lengths), -1).astype(np.float32))


class Hole(NamedTuple):
    """The network's inputs. The pixels of several views' holes follow one another."""

    view: Tensor
    """(views, SIDE, SIDE, 3): the colours, smoothly filled, less their mean and over their spread."""
    unknown: Tensor
    """(views, SIDE, SIDE)."""
    cues: Tensor
    """(pixels, CUES)."""
    colours: Tensor
    """(pixels, RAYS + 1, 3): those that a pixel's rays meet, and that of the smooth fill."""

    @classmethod
    def of(cls, view: Floats, rays: Rays) -> "Hole":
        filled = fill(view, ~rays.unknown)
        flat = blur(filled, 0.5).reshape(-1, 3)
        own = filled[rays.unknown]
        met = flat.take(rays.hits, 0)
        mean = own.mean(0)
        gain = 1 / (float(np.abs(met - mean).mean()) + 0.02)
        cues = [
            band_sum(met - own[:, None]) * (gain / 3),
            np.log1p(gain * band_sum(np.abs(met - flat.take(rays.beyond, 0)))),
            np.log1p(gain * band_sum(np.abs(met[:, : RAYS // 2] - met[:, RAYS // 2 :]))),
            rays.nearness,
            (own - mean) * gain,
        ]
        colours = np.concatenate([met, own[:, None]], 1)
        fields = ((filled - mean)[None] * (0.7 * gain), rays.unknown[None], np.hstack(cues), colours)
        return cls(*map(torch.from_numpy, fields))


class InpaintingNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gather = nn.Linear(CUES, 8)
        self.context = UNet(12, 12)
        self.weigh = nn.Sequential(nn.Linear(CUES + 12, 64), nn.ReLU(), nn.Linear(64, RAYS + 1))

    def forward(self, hole: Hole) -> Tensor:
        """Return the colours (pixels, 3) of the unknown pixels."""
        maps = hole.view.new_zeros(*hole.unknown.shape, 8)
        maps[hole.unknown] = self.gather(hole.cues).float()
        context = self.context(torch.cat([hole.view, hole.unknown[..., None], maps], -1).permute(0, 3, 1, 2))
        logits: Tensor = self.weigh(torch.cat([hole.cues, context.permute(0, 2, 3, 1)[hole.unknown]], 1))
        return (logits.float().softmax(1)[..., None] * hole.colours).sum(1)

    @torch.inference_mode()
    def guess(self, view: Floats, unknown: NDArray[np.bool_]) -> Floats:
        """Return `view` (SIDE, SIDE, 3) with its `unknown` pixels filled."""
        hole = Hole(*(field.to(self.gather.weight.device) for field in Hole.of(view, Rays.cast(unknown))))
        filled = view.copy()
        filled[unknown] = self(hole).cpu().numpy()
        return filled
