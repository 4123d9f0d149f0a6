"""Measure, from a few pictures at a small size, whether they show one kind of subject."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
import torch

from slotpaint.model.families.parts.looking import look
from slotpaint.model.families.parts.network import PartsModel
from slotpaint.model.families.parts.settings import PartsSettings
from slotpaint.model.portraits import Pixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.training.recipes.parts.learning import fit, thinned

SIDE = 196
GROUPS = 16


class SubjectStatistics(NamedTuple):
    kinship: float
    wholeness: float
    """The share of a usual picture's foreground that is in its largest piece."""
    area: float
    """The foreground's share of a usual picture."""
    spill: float
    """Its share of the sides just below the middle. It is high if what was taken for the foreground is a floor."""


@torch.no_grad()
def measure_subjects(backbone: Backbone, pictures: Sequence[Pixels]) -> SubjectStatistics:
    model = PartsModel(PartsSettings(groups=GROUPS))
    looks = [look(backbone, picture, SIDE) for picture in pictures]
    _, kinship = fit(model, [thinned(seen) for seen in looks])
    shown = [model.grouping.foreground(model.grouping(seen.features)) > 0.5 for seen in looks]
    pieces = [np.bincount(scipy.ndimage.label(mask)[0][mask], minlength=1) for mask in shown]
    wholeness = np.mean([sizes.max() / max(sizes.sum(), 1) for sizes in pieces])
    area = np.median([mask.mean() for mask in shown])
    spill = np.mean([mask[len(mask) // 2 : len(mask) * 4 // 5, [0, -1]].mean() for mask in shown])
    return SubjectStatistics(kinship, float(wholeness), float(area), float(spill))
