"""Fit a `Grouping` to a collection's features, with no labels and no gradient."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.families.parts.grouping import Grouping, moments
from slotpaint.model.kmeans import spherical_kmeans
from slotpaint.model.portraits import Floats
from slotpaint.model.transforms import Transform, apply, inverse, pixel_places, scale_of, similarity

# The close-up takes in this share of a usual subject on each side, and then this margin.
COVERED = 0.99
MARGIN = 1.12
RIDGE = 1e-3


def fit_queries(grouping: Grouping, features: Sequence[Tensor]) -> None:
    """Cluster pictures' features (WIDTH, rows, columns)."""
    points = torch.cat([maps.flatten(1) for maps in features], 1).T.to(grouping.mean)
    grouping.mean.copy_(points.mean(0))
    grouping.queries.copy_(spherical_kmeans(F.normalize(points - points.mean(0), dim=1), len(grouping.queries)))


def fit_readout(grouping: Grouping, features: Sequence[Tensor], attentions: Sequence[Floats]) -> None:
    """Fit the readout to the attention, by ridge regression."""
    inputs = F.pad(torch.cat([grouping.centred(maps).flatten(1) for maps in features], 1), (0, 0, 0, 1), value=1)
    targets = torch.cat([torch.from_numpy(maps).flatten(1) for maps in attentions], 1).to(inputs)
    ridge = RIDGE * inputs.shape[1] * torch.eye(len(inputs)).to(inputs)
    grouping.readout.copy_(torch.linalg.solve(inputs @ inputs.T + ridge, inputs @ targets.T))


def rim_shares(attentions: Sequence[Floats]) -> Floats:
    """Return how much commoner each group is along the pictures' top and sides than elsewhere, from 0 to 1.

    The foot and the lowest quarter of the sides are left out, as many subjects stand there or are cut off there.
    """
    uppers = (maps[:, : maps.shape[1] - maps.shape[1] // 4] for maps in attentions)
    rim = np.mean([np.concatenate([maps[:, 0], maps[:, :, 0], maps[:, :, -1]], 1).mean(1) for maps in uppers], 0)
    whole = np.mean([maps.mean((1, 2)) for maps in attentions], 0)
    return np.asarray(rim / (rim + whole + 1e-9), np.float32)


def _set_template(
    grouping: Grouping, attentions: Sequence[Floats], subjects: Sequence[Transform], fore: Floats
) -> None:
    """Set where the groups lie when each picture is seen in its subject's coordinates."""
    areas, centres, variances = map(np.stack, zip(*map(moments, attentions), strict=True))
    scales = np.array([scale_of(subject) for subject in subjects])[:, None]
    centres = np.stack([apply(inverse(subject), points) for subject, points in zip(subjects, centres, strict=True)])
    sizes = areas / scales**2
    weights = np.minimum(sizes, np.quantile(sizes, 0.8, axis=0) + 1e-9)
    weights /= weights.sum(0)
    places = (weights[..., None] * centres).sum(0)
    spread = (weights * variances / scales**2).sum(0)
    wander = (weights * ((centres - places) ** 2).sum(-1)).sum(0)
    steadiness = fore / (wander + 0.25 * spread + 1e-6)
    for buffer, values in ((grouping.places, places), (grouping.variances, spread), (grouping.steadiness, steadiness)):
        buffer.copy_(torch.from_numpy(values))


def _window(attentions: Sequence[Floats], subjects: Sequence[Transform], fore: Floats) -> Transform:
    """Return the transform from the square that holds a usual subject to the present subject coordinates."""
    places = np.concatenate(
        [
            apply(inverse(s), pixel_places(maps.shape[1:])).reshape(-1, 2)
            for maps, s in zip(attentions, subjects, strict=True)
        ]
    )
    shown = [np.tensordot(fore, maps, 1).ravel() for maps in attentions]
    weights = np.concatenate([share / (share.sum() + 1) for share in shown]) + 1e-12
    low, high = (
        np.array([np.quantile(line, share, weights=weights, method="inverted_cdf") for line in places.T])
        for share in (1 - COVERED, COVERED)
    )
    return similarity(MARGIN * float((high - low).max()) + 1e-3, 0, *(low + high) / 2)


def fit_template(grouping: Grouping, attentions: Sequence[Floats], fore: Floats) -> None:
    """Align the pictures' subjects to their own mean, by generalised Procrustes analysis of the groups in `fore`."""
    shapes = [maps.shape[1:] for maps in attentions]
    subjects = [similarity(max(shape), 0, (shape[1] - 1) / 2, (shape[0] - 1) / 2) for shape in shapes]
    for _ in range(3):
        _set_template(grouping, attentions, subjects, fore)
        subjects = [grouping.locate(maps) for maps in attentions]
    window = _window(attentions, subjects, fore)
    _set_template(grouping, attentions, [subject @ window for subject in subjects], fore)
