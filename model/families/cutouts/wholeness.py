"""A small network that tells a whole object from a piece of one, a group, a shadow or the ground.

It sees a mask and the cues around it, and never a feature or a hue itself. So it cannot learn kinds of object.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.cutouts.candidates import Candidate
from slotpaint.model.families.cutouts.cues import CELLS, Cues

SIDE = 32
"""Of the view around a mask."""
CONTEXT = 1.7
"""The view is this many times the mask's box, and MARGIN of the picture more."""
MARGIN = 0.04
MAPS = 10
FACTS = 10


def wholeness_inputs(candidates: Sequence[Candidate], cues: Cues) -> tuple[Tensor, Tensor]:
    """Return views (candidates, MAPS, SIDE, SIDE) and facts (candidates, FACTS) of masks that are not empty."""
    own = torch.from_numpy(np.stack([(each.logits, each.rivals) for each in candidates]))
    masks = (own[:, 0] > 0).float()
    shared = cues.stacked
    totals = masks.flatten(1) @ shared.flatten(1).T
    means = totals / masks.sum((1, 2))[:, None]

    first, last = torch.tensor([each.bounds for each in candidates]).chunk(2, 1)
    reach = CONTEXT * (last - first) + 2 * MARGIN
    transform = torch.cat([torch.diag_embed(reach), (first + last - 1)[..., None]], -1)
    grid = F.affine_grid(transform, [len(candidates), 1, SIDE, SIDE], align_corners=False)

    def viewed(maps: Tensor) -> Tensor:
        return F.grid_sample(maps.expand(len(grid), -1, -1, -1), grid, padding_mode="border", align_corners=False)

    logits, rivals = viewed(own).unbind(1)
    seen = viewed(shared[None])
    salience, attention, novelty, edges = seen[:, :4].unbind(1)
    differences = seen[:, 4:] - means[:, 4:, None, None]
    views = [
        (logits / 3).tanh(),
        2 * rivals - 1,
        2 * viewed(cues.likeness(masks)[:, None])[:, 0] - 1,
        3 * salience - 1.5,
        attention - 1,
        (6 * novelty).tanh(),
        (2 * edges).tanh(),
        differences[:, 0].tanh(),
        (6 * differences[:, 1:].square().sum(1).sqrt()).tanh(),
    ]
    in_picture = (grid.abs().amax(-1) < 1).float()
    facts = [
        torch.tensor([[4 * each.quality - 3, 4 * each.stability - 3, 3 * each.border] for each in candidates]),
        torch.tensor([[math.log(each.area / CELLS**2) / 2 + 2] for each in candidates]),
        (last - first).log() + 2,
        2 * means[:, :2] / cues.peaks - 1,
        (totals[:, :2] / shared[:2].sum((1, 2)).clamp(1e-3)).clamp(1e-4).log() / 2 + 2,
    ]
    return torch.stack([*views, torch.ones_like(logits)], 1) * in_picture[:, None], torch.cat(facts, 1).float()


class WholenessNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        shapes = [(MAPS, 24, 1), (24, 32, 2), (32, 48, 2), (48, 48, 1), (48, 64, 2)]
        layers = [(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.GELU()) for inputs, outputs, stride in shapes]
        self.look = nn.Sequential(*sum(layers, ()), nn.Flatten(), nn.Dropout(0.2), nn.Linear(SIDE**2, 64))
        self.know = nn.Linear(FACTS, 64)
        self.decide = nn.Sequential(nn.GELU(), nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 1))

    def forward(self, views: Tensor, facts: Tensor) -> Tensor:
        """Return the logit (candidates,) that each mask is one whole object."""
        hidden = self.look(views.contiguous(memory_format=torch.channels_last)) + self.know(facts)
        logits: Tensor = self.decide(hidden)[:, 0]
        return logits

    @torch.inference_mode()
    def judged(self, candidates: Sequence[Candidate], cues: Cues) -> list[Candidate]:
        """Return the candidates that are not empty, with their wholeness."""
        if not (candidates := [each for each in candidates if each.area]):
            return []
        views, facts = (inputs.to(self.know.weight.device) for inputs in wholeness_inputs(candidates, cues))
        chances = self(torch.cat([views, views.flip(-1)]), facts.repeat(2, 1)).view(2, -1).mean(0).sigmoid()
        return [replace(each, wholeness=chance) for each, chance in zip(candidates, chances.tolist(), strict=True)]
