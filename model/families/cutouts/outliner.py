"""Ask SAM for masks in one picture, and have them judged."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from slotpaint.model.cutouts import Clicks, Segmenters
from slotpaint.model.embedding import detect, embed
from slotpaint.model.families.cutouts.candidates import Candidate, ask, bounds_of, outline
from slotpaint.model.families.cutouts.cues import CELLS, SIDE, Cues, read_cues
from slotpaint.model.families.cutouts.detections import THRESHOLDS, detections_of
from slotpaint.model.families.cutouts.wholeness import WholenessNetwork
from slotpaint.model.filters import resize, touching
from slotpaint.model.portraits import Pixels

ALIKE = 0.55
"""Cells whose features have this cosine with a mask's may be more of its object."""


class Outliner:
    def __init__(self, networks: Segmenters, judge: WholenessNetwork, picture: Pixels) -> None:
        self._both, self._judge = networks.both, judge
        self.sam, self.picture = networks.sam, picture
        self._embedding, seen = networks.both(
            lambda: embed(networks.sam, picture, SIDE),
            lambda: (detections_of(detect(networks.detector, picture)), read_cues(networks.backbone, picture)),
        )
        found, self.cues = seen
        self.detections = [each for each in found if each.objectness > THRESHOLDS.detected]
        self.hints = [each for each in found if each not in self.detections]

    def _judged(self, find: Callable[..., list[Candidate]], prompts: Sequence[Clicks]) -> list[Candidate]:
        middle = (len(prompts) + 1) // 2
        first, second = self._both(
            lambda: self._judge.judged(find(prompts[:middle]), self.cues),
            lambda: self._judge.judged(find(prompts[middle:]), self.cues),
        )
        return first + second

    def ask(self, prompts: Sequence[Clicks]) -> list[Candidate]:
        """Return every mask that SAM offers for prompts with equal numbers of clicks, unless it is empty."""
        return self._judged(lambda some: ask(self.sam, self._embedding, some), prompts)

    def outline(self, prompts: Sequence[Clicks]) -> list[Candidate]:
        """Return the one mask that each prompt chooses, unless it is empty."""
        return self._judged(lambda some: [outline(self.sam, self._embedding, each) for each in some], prompts)


def completion(cues: Cues, part: Candidate) -> Clicks:
    """Return a box around a mask and all that is like it and touches it, which may be the whole object."""
    [likeness] = cues.likeness(torch.from_numpy(part.mask[None].astype(np.float32)))
    alike = resize(likeness.numpy(), (CELLS, CELLS)) > ALIKE
    return Clicks(box=bounds_of(touching(alike | part.mask, part.mask)))
