"""Train the inpainting network."""

import random
from collections import deque

import torch

from slotpaint.model.devices import mixed_precision
from slotpaint.model.families.cutouts.inpainting_network import SIDE, Hole, InpaintingNetwork, Rays
from slotpaint.model.filters import resize
from slotpaint.training.learner import Learner, SoapTrainer
from slotpaint.training.recipes.cutouts.pasting import PastedScenes

PEAK_RATE = 3e-3
BATCH = 16
# Casting rays is slow, so each step adds one hole to this many and uses the others again.
KEPT_HOLES = 200


class InpaintingTrainer(SoapTrainer):
    model: InpaintingNetwork

    def __init__(self, network: InpaintingNetwork, scenes: PastedScenes) -> None:
        self.model = network
        self.learners = [Learner(PEAK_RATE, network)]
        self._scenes = scenes
        self._rays = deque[Rays](maxlen=KEPT_HOLES)

    def step(self, progress: float, until: float) -> None:
        self._rays.append(Rays.cast(resize(self._scenes.hole(), (SIDE, SIDE)) > 0))
        views = [resize(self._scenes.ground(), (SIDE, SIDE)) for _ in range(BATCH)]
        holes = [Hole.of(view, random.choice(self._rays)) for view in views]
        device = self.model.gather.weight.device
        batch = Hole(*(torch.cat(fields).to(device) for fields in zip(*holes, strict=True)))
        truth = torch.stack(list(map(torch.from_numpy, views))).to(device)[batch.unknown]
        with mixed_precision(device):
            colours = self.model(batch)
        errors = (colours - truth).split([len(hole.cues) for hole in holes])
        # Logarithms make a plain view count as much as a busy one, and the absolute error keeps edges sharp.
        losses = [(error.square().mean() + 2e-4).log() / 2 + (error.abs().mean() + 0.01).log() for error in errors]
        self.learners[0].learn({"fill": torch.stack(losses).mean()}, min(1.6 * (1 - progress), 1))
