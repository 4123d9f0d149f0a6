"""Ask SAM for masks in one picture, and have them judged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch

from slotpaint.model.cutouts import Clicks, Segmenters
from slotpaint.model.families.cutouts.candidates import Candidate, ask, bounds_of, outline
from slotpaint.model.families.cutouts.cues import CELLS, Cues
from slotpaint.model.families.cutouts.wholeness import WholenessNetwork
from slotpaint.model.filters import Mask, resize, touching
from slotpaint.model.portraits import Floats
from slotpaint.model.pretrained.sam2 import Embedding

Prompt = TypeVar("Prompt")
ALIKE = 0.55
"""Cells whose features have this cosine with a mask's may be more of its object."""


@dataclass(frozen=True)
class Outliner:
    networks: Segmenters
    embedding: Embedding
    cues: Cues
    judge: WholenessNetwork

    def _in_halves(
        self, work: Callable[[Sequence[Prompt]], list[Candidate]], prompts: Sequence[Prompt]
    ) -> list[Candidate]:
        middle = (len(prompts) + 1) // 2
        first, second = self.networks.both(lambda: work(prompts[:middle]), lambda: work(prompts[middle:]))
        return first + second

    def ask(self, prompts: Sequence[Clicks]) -> list[Candidate]:
        """Return every mask that SAM offers for prompts with equal numbers of clicks, unless it is empty."""
        sam = self.networks.sam
        return self._in_halves(lambda some: self.judge.judged(ask(sam, self.embedding, some), self.cues), prompts)

    def outline(self, prompts: Sequence[Clicks]) -> list[Candidate]:
        """Return the one mask that each prompt chooses, unless it is empty."""
        sam = self.networks.sam
        return self._in_halves(
            lambda some: self.judge.judged([outline(sam, self.embedding, each) for each in some], self.cues), prompts
        )


def likeness_to(cues: Cues, mask: Mask) -> Floats:
    """Return the cosine of each cell's features with their mean within a mask."""
    [likeness] = cues.likeness(torch.from_numpy(mask[None].astype(np.float32)))
    return resize(likeness.numpy(), (CELLS, CELLS))


def completion(cues: Cues, part: Candidate) -> Clicks:
    """Return a box around a mask and all that is like it and touches it, which may be the whole object."""
    alike = likeness_to(cues, part.mask) > ALIKE
    return Clicks(box=bounds_of(touching(alike | part.mask, part.mask)))
