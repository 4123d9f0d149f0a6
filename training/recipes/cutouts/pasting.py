"""Training views: shapes pasted onto pictures, so that their shadows are known."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import default_collate

from slotpaint.model.families.cutouts.shadow_network import SIDE, ShadowNetwork, shadow_inputs
from slotpaint.model.filters import blur, dilate, floats, hull, mix, resize, scaled
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.training.losses import Losses

BATCH = 12
SHAPE = (SIDE, SIDE)
Y, X = np.indices(SHAPE, np.float32)
TURN = np.linspace(0, 2 * math.pi, 20, endpoint=False)
CIRCLE = np.column_stack([np.cos(TURN), np.sin(TURN)])


class PastedScenes:
    """Each view has one object in question, and others whose shadows the network must leave alone."""

    def __init__(self, pictures: Sequence[Pixels], seed: int) -> None:
        self._pictures = pictures
        self._rng = np.random.default_rng(seed)

    def _crop(self, least: float = 0.15, most: float = 0.8) -> Floats:
        picture = self._pictures[int(self._rng.integers(len(self._pictures)))]
        side = max(round(min(picture.shape[:2]) * self._rng.uniform(least, most)), 1)
        top, left = self._rng.integers(np.array(picture.shape[:2]) - side + 1)
        return floats(resize(picture[top : top + side, left : left + side], SHAPE))

    def _gradient(self, saturation: float, steepness: float) -> Floats:
        rng = self._rng
        colour = rng.uniform(0.15, 0.95) * (1 - saturation * rng.random(3))
        slope = rng.normal(0, steepness, 2) / SIDE
        light = 1 + slope[0] * (X - SIDE / 2) + slope[1] * (Y - SIDE / 2)
        return np.asarray((light[..., None] * colour).clip(0, 1), np.float32)

    def _surface(self) -> Floats:
        plain = self._gradient(self._rng.choice([0.08, 0.6]), 0.25)
        kind = self._rng.random()
        if kind < 0.35:
            return plain
        if kind < 0.55:
            grain = self._rng.normal(1, 0.3 * self._rng.random(), self._rng.integers(12, SIDE, 2))
            return scaled(plain, resize(grain.astype(np.float32), SHAPE))
        return self._crop()

    def _background(self) -> Floats:
        """Return a surface, or a floor before a wall."""
        floor = self._surface()
        if self._rng.random() < 0.65:
            return floor
        horizon = self._rng.uniform(0, 0.55 * SIDE) + self._rng.normal(0, 0.2) * (X - SIDE / 2)
        return mix(floor, self._surface(), (horizon - Y).clip(0, 1))

    def _pile(self, tilt: float) -> list[list[tuple[NDArray[Any], float]]]:
        """Return balls, boxes and cylinders that stand on one another, or just one of them.

        Each is a list of level slices: an outline (points, 2) on the floor, and a height.
        """
        rng = self._rng
        solids = []
        height = 0.0
        for _ in range(rng.choice([1, 1, 1, 1, 2, 3, 4, 6])):
            kind = rng.choice(["box", "ball", "cylinder"])
            turn = rng.uniform(0, math.pi) + np.arange(4) * math.pi / 2
            outline = rng.uniform(0.6, 1.2) * (
                1.2 * np.column_stack([np.cos(turn), np.sin(turn)]) if kind == "box" else CIRCLE
            )
            tall = 2 * math.sqrt(1 - tilt**2) * (outline.max() if kind == "ball" else rng.uniform(0.5, 1.1))
            levels = np.linspace(0, 1, 7 if kind == "ball" else 2)
            widths = 2 * np.sqrt(levels * (1 - levels)) if kind == "ball" else np.ones(2)
            offset = rng.normal(0, 0.35, 2)
            slices = zip(widths, height + levels * tall, strict=True)
            solids.append([((offset + width * outline) * (1, tilt), level) for width, level in slices])
            height += tall
        return solids

    def _standing(self, centre: NDArray[Any], size: float, tilt: float, lights: Floats) -> tuple[Floats, list[Floats]]:
        """Return the mask of a pile on a floor, and its shadow from each light."""
        solids = self._pile(tilt)

        def projected(direction: NDArray[Any]) -> list[NDArray[Any]]:
            return [np.concatenate([outline + height * direction for outline, height in solid]) for solid in solids]

        upright = projected(np.array([0, -1]))
        seen = np.concatenate(upright)
        zoom = size / np.ptp(seen, axis=0).max()
        shift = centre - zoom * (seen.max(0) + seen.min(0)) / 2

        def filled(shapes: list[NDArray[Any]]) -> Floats:
            return np.asarray(np.maximum.reduce([hull(shift + zoom * points, SHAPE) for points in shapes]))

        return filled(upright), [filled(projected(light * (1, tilt))) for light in lights]

    def _lying(self, centre: NDArray[Any], size: float, lights: Floats) -> tuple[Floats, list[Floats]]:
        """Return the mask of an irregular shape, and its shadows: cast along the floor, or dropped just behind it."""
        rng = self._rng
        waves = [0.15 * rng.random() * np.sin(lobes * TURN + rng.uniform(0, 7)) for lobes in (2, 3, 4, 5)]
        outline = CIRCLE * rng.uniform(0.4, 1, 2) * (1 + np.sum(waves, 0))[:, None]
        outline *= size / np.ptp(outline, axis=0).max()
        heights = (outline[:, 1].max() - outline[:, 1])[:, None]
        upright = rng.random() < 0.5

        def filled(points: Floats) -> Floats:
            corners = ((centre + points) * 16).round().astype(np.int32)
            return floats(cv2.fillPoly(np.zeros(SHAPE, np.uint8), [corners], (255,), cv2.LINE_AA, 4))

        casts = [heights * (light * (1, 0.5) + (0, 1)) if upright else 0.08 * size * light for light in lights]
        return filled(outline), [filled(outline + cast) for cast in casts]

    def view(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the network's inputs, the share of light that the object blocks, and where that shows."""
        rng = self._rng
        count = rng.choice([1, 1, 2, 3])
        lights = rng.normal(0, rng.uniform(0.3, 1.1), (count, 2)).astype(np.float32)
        strengths = rng.dirichlet(np.full(count, 2)) * rng.uniform(0.15, 0.8) * (rng.random() > 0.12)
        softness = np.exp(rng.uniform(-1, 1.3, count))
        occlusion = rng.uniform(0, 0.5) * (rng.random() < 0.6) * strengths.any()
        tilt = rng.uniform(0.2, 0.75)
        standing = rng.random() < 0.65
        size = SIDE * (rng.uniform(0.26, 0.45) if rng.random() < 0.8 else rng.uniform(0.45, 0.9))
        centres = [SIDE / 2 + rng.normal(0, 6, 2), *rng.uniform(0, SIDE, (rng.choice([0, 0, 1, 2, 4]), 2))]
        masks, shades = [], []
        for number, centre in enumerate(centres):
            extent = size * (rng.uniform(0.5, 1.6) if number and size < 0.45 * SIDE else 0.3 if number else 1)
            mask, shadows = (
                self._standing(centre, extent, tilt, lights) if standing else self._lying(centre, extent, lights)
            )
            # A shadow is sharpest and darkest beside its object.
            near = (2.5 * blur(mask, 0.25 * extent)).clip(0, 1)
            cast = sum(
                strength * (near * blur(shadow, 0.4 * soft) + (1 - near) * blur(shadow, soft))
                for shadow, strength, soft in zip(shadows, strengths, softness, strict=True)
            )
            contact = 1.5 * occlusion * blur(np.minimum.reduce(shadows) * dilate(mask, 1), 0.1 * extent)
            masks.append(mask)
            shades.append((1 - (1 - cast) * (1 - contact)).clip(0, 0.95))

        # Light from a blue sky, or that bounces off an object, tints a shadow.
        light = np.prod([1 - shade for shade in shades], 0)[..., None]
        picture = (self._background() * light ** rng.normal(1, 0.1, 3)).astype(np.float32)
        shown = np.zeros(SHAPE, np.float32)
        for number in np.argsort([centre[1] for centre in centres]):
            paint = self._crop() if rng.random() < 0.3 else self._gradient(rng.choice([0.1, 0.9]), 1.2)
            picture = mix(picture, paint, masks[number])
            shown = masks[0] if number == 0 else shown * (1 - masks[number])
        picture = (picture + rng.normal(0, 0.012 * rng.random(), (*SHAPE, 1))).clip(0, 1).astype(np.float32)
        bare = np.prod([1 - mask for mask in masks], 0)
        # Another object is never part of the shadow.
        blocked = torch.from_numpy((shades[0] * bare).clip(0, 1).astype(np.float32))
        return shadow_inputs(picture, shown), blocked, torch.from_numpy(shown < 0.1)

    def losses(self, network: ShadowNetwork) -> Losses:
        """Return the network's loss on a batch of new views."""
        batch = default_collate([self.view() for _ in range(BATCH)])
        inputs, blocked, outside = (maps.to(network.head.weight.device) for maps in batch)
        logits = network(inputs).float()
        # The absolute error keeps the output at 0 where a shadow is unlikely, so that other pixels stay as they are.
        errors = F.binary_cross_entropy_with_logits(logits, blocked, reduction="none")
        return {"shadow": 10 * ((errors + (logits.sigmoid() - blocked).abs()) * outside).mean()}
