"""Teach the reader to copy the labels: masks, landmarks, and where the faces are."""

import math
import time
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.events import Meter
from slotpaint.model.families.portraits.geometry import LANDMARK_CENTRE
from slotpaint.model.families.portraits.reader import DETAIL, Reader, centres, elect
from slotpaint.model.families.portraits.reading import as_batch
from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.model.filters import levels, resize
from slotpaint.model.portraits import HAIR
from slotpaint.model.pretrained.dinov2 import PATCH, Backbone
from slotpaint.model.transforms import Transform, angle_of, apply, scale_of
from slotpaint.training.losses import Losses
from slotpaint.training.recipes.portraits.views import SIDE, Collection, random_view

GRID = SIDE // PATCH
FEWEST_VIEWS = 120
MOST_VIEWS = 6000


class Views(NamedTuple):
    """The reader's inputs and targets for one view, or for a batch. Places and lengths are in patches."""

    features: Tensor
    images: Tensor
    masks: Tensor
    faces: Tensor
    """The target of `Reading.faces`, with the face's probability in place of its logit."""
    landmarks: Tensor
    unit: Tensor
    """The head unit of a close-up, and 0 for any other view."""


def _face_targets(heads: list[Transform]) -> Tensor:
    """Return the targets (6, GRID, GRID): a face's probability, offset, log size, cosine and sine."""
    targets = torch.zeros(6, GRID, GRID)
    for head in heads:
        unit = scale_of(head) / PATCH
        angle = angle_of(head)
        centre = torch.from_numpy(apply(head, np.array(LANDMARK_CENTRE)) + 0.5) / PATCH
        offsets = centre[:, None, None] - centres(GRID, GRID, centre)
        heat = (-offsets.square().sum(0) / (2 * max(0.45 * unit, 0.7) ** 2)).exp()
        rest = torch.tensor([math.log(unit), math.cos(angle), math.sin(angle)])[:, None, None].expand(-1, GRID, GRID)
        targets = torch.where(heat > targets[0], torch.cat([heat[None], offsets, rest]), targets)
    return targets


def make_views(
    collection: Collection, backbone: Backbone, settings: PortraitSettings, seconds: float, seed: int
) -> list[Views]:
    """Make random views, with their features, for about `seconds`.

    The frozen network is the slowest step, so each view goes through it once and is trained on many times.
    """
    rng = np.random.default_rng(seed)
    until = time.monotonic() + seconds
    views = list[Views]()
    shape = (DETAIL * GRID,) * 2
    with Meter("Describing views", None) as meter:
        while len(views) < FEWEST_VIEWS or (time.monotonic() < until and len(views) < MOST_VIEWS):
            view = random_view(rng, collection, settings.image_size)
            close = view.landmarks is not None
            landmarks = np.zeros_like(collection.template) if view.landmarks is None else view.landmarks
            views.append(
                Views(
                    backbone(as_batch(view.picture))[0].bfloat16().cpu(),
                    torch.from_numpy(resize(view.picture, shape)).permute(2, 0, 1),
                    torch.from_numpy(levels(resize(view.masks, shape))).permute(2, 0, 1),
                    _face_targets(view.heads),
                    torch.from_numpy(landmarks + 0.5) / PATCH,
                    torch.tensor(scale_of(view.heads[0]) / PATCH if close else 0.0),
                )
            )
            meter.add()
    return views


def reader_losses(reader: Reader, batch: Views) -> Losses:
    """Return the reader's losses on masks, face detection and landmarks."""
    # The features are fixed, but the pixels' colours can still vary.
    gains = (0.1 * torch.randn(len(batch.images), 3, 1, 1, device=batch.images.device)).exp()
    reading = reader(batch.features.float(), (batch.images / 255 * gains).clamp(0, 1))
    masks = batch.masks / 255
    weights = torch.where(batch.unit > 0, 1.0, 0.4)[:, None, None, None]
    logs = reading.masks.log_softmax(1)
    hair = logs[:, HAIR].exp() * masks.sum(1)
    overlap = (hair - masks[:, HAIR]).square().sum((1, 2)) / ((hair + masks[:, HAIR]).sum((1, 2)) + 300)

    heat = batch.faces[:, :1]
    close = batch.unit > 0
    size = batch.faces[:, 3:4].exp().clamp_min(1)
    errors = (reading.faces - batch.faces)[:, 1:].abs()
    errors = errors[:, :2].sum(1, keepdim=True) / size + 2 * errors[:, 2:].sum(1, keepdim=True)
    near = heat * (heat > 0.3) / size**2
    losses = {
        "masks": 3 * -(weights * masks * logs).sum(1).mean() + 2 * overlap.mean(),
        "faces": 6 * F.binary_cross_entropy_with_logits(reading.faces[:, :1], heat)
        + 0.3 * (near * errors).sum() / (near.sum() + 1e-3),
    }
    unit = batch.unit.clamp_min(1)
    truth = batch.landmarks
    expected = truth + 0.15 * unit[:, None, None] * torch.randn_like(truth)
    missed = (elect(reading.votes, expected, unit) - truth).norm(dim=2).mean(1) / unit
    return losses | {"landmarks": 3 * (missed * close).sum() / close.sum().clamp_min(1)}
