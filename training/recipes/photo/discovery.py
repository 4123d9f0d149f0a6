"""Label a collection with no teacher: landmarks from its steadiest features, and parts from slot attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from slotpaint.model.families.photo.filters import floats, levels
from slotpaint.model.families.photo.geometry import (
    CLOSE_UP,
    Transform,
    Window,
    apply,
    as_template,
    close_up,
    fit_similarity,
    inverse,
    similarity,
    warp,
)
from slotpaint.model.families.photo.portrait import Floats, Pixels
from slotpaint.model.families.photo.reader import SlotAttention, centres
from slotpaint.model.families.photo.reading import as_batch
from slotpaint.model.families.photo.settings import CLOTHES, PhotoSettings
from slotpaint.model.pretrained.dinov2 import PATCH, Backbone
from slotpaint.training.recipes.photo.clusters import fit_queries
from slotpaint.training.recipes.photo.labels import Labelled

GRID = 16
FACE_WINDOW = Window(4.0, 0.3)
PARTS_WINDOW, PARTS_GRID = CLOSE_UP, 20
SHARPENED_SIDE = 120


def _describe(
    backbone: Backbone, pictures: Sequence[Pixels], views: Sequence[Transform], grid: int, step: str
) -> Tensor:
    """(pictures, width, grid, grid). Each view leads from its patches, whose centres are whole, to its picture."""
    to_patches = similarity(1 / PATCH, 0, *[0.5 / PATCH - 0.5] * 2)
    each = zip(tqdm(pictures, step, mininterval=2), views, strict=True)
    return torch.cat([backbone(as_batch(close_up(p, view @ to_patches, grid * PATCH))).cpu() for p, view in each])


@dataclass(frozen=True)
class Steady:
    """The features that change least from one picture to the next, which on faces are the eyes, nose and mouth."""

    homes: Floats
    """(landmarks, 2): where they usually are, in patches."""
    places: list[Floats]
    """Where each picture has them."""

    @classmethod
    def of(cls, features: Tensor, count: int) -> "Steady":
        units = aligned = F.normalize(features - features.mean((0, 2, 3), keepdim=True), dim=1)
        cells = centres(GRID, GRID, units).flatten(1).T - 0.5
        # Flat padding and plain walls are steady too, but they do not stand out from their neighbours.
        for _ in range(4):
            mean = aligned.mean(0)
            steadiest = (mean.norm(dim=0) * _central(GRID)).flatten().topk(count).indices
            probes, homes = F.normalize(mean.flatten(1).T[steadiest], dim=1), cells[steadiest].numpy()
            places = list(((probes @ units.flatten(2) / 0.03).softmax(2) @ cells).numpy())
            fits = torch.tensor(np.stack([fit_similarity(homes, found, 0.5)[:2] for found in places])).float()
            sampled = (cells @ fits[:, :, :2].mT + fits[:, None, :, 2] + 0.5) * 2 / GRID - 1
            aligned = F.grid_sample(units, sampled.view(-1, GRID, GRID, 2), align_corners=False)
        return cls(homes, places)


def _central(grid: int) -> Tensor:
    return (-(centres(grid, grid, torch.empty(0)) / grid - 0.5).square().sum(0) / 0.25).exp()


def _landmarks(backbone: Backbone, pictures: Sequence[Pixels], count: int) -> list[Floats]:
    """Found twice: in the whole pictures, and then in the close-ups that the first ones frame."""
    views = []
    for height, width, _ in (picture.shape for picture in pictures):
        step = max(height, width) / GRID
        views.append(similarity(step, 0, *((side - step * (GRID - 1) - 1) / 2 for side in (width, height))))
    for step in ("Finding the subjects", "Finding landmarks"):
        steady = Steady.of(_describe(backbone, pictures, views, GRID, step), count)
        template, found = as_template(steady.homes), list(map(apply, views, steady.places))
        heads = [fit_similarity(template, places, 0.5 * view[0, 0]) for places, view in zip(found, views, strict=True)]
        views = [head @ FACE_WINDOW.to_head(GRID) for head in heads]
    # A landmark that has strayed is held near to where the others put it.
    strays = (apply(inverse(head), places) - template for head, places in zip(heads, found, strict=True))
    return [apply(head, template + stray.clip(-0.15, 0.15)) for head, stray in zip(heads, strays, strict=True)]


def _group_parts(attention: Tensor, centred: Tensor, inside: Tensor, queries: Tensor, parts: int) -> Tensor:
    """Each slot's part, by what is usual behind, on, above and below the landmarks.

    Parts past those four go to the largest slots that are least like their group.
    """
    x, y = (torch.from_numpy(places) for places in PARTS_WINDOW.places(PARTS_GRID))
    zones = [
        (x.abs() > 1.9) & (y < 1.2),
        ((x.abs() < 0.8) & (y > -0.4) & (y < 1.5)) | ((x.abs() < 0.3) & (y > 0) & (y < 2.0)),
        (x.abs() < 1.0) & (y > -1.6) & (y < -1.0),
        (x.abs() < 1.6) & (y > 2.3),
    ][: min(parts, CLOTHES + 1)]
    weights = torch.stack(zones) * inside[:, None]
    shares = torch.einsum("nqyx,nzyx->qz", attention, weights) / (weights.sum((0, 2, 3)) + 20)
    usual = F.normalize(torch.einsum("ncyx,nzyx->zc", centred, weights), dim=1)
    fit, groups = (shares / (shares.sum(1, keepdim=True) + 0.02) + queries @ usual.T).max(1)
    for part, slot in enumerate((fit / attention.sum((0, 2, 3))).argsort()[: parts - len(zones)], len(zones)):
        groups[slot] = part
    return groups


def _sharpened(logits: Tensor, picture: Pixels) -> Floats:
    """Nearby pixels of one colour vote on their part: five mean-field steps of a dense CRF."""
    side = SHARPENED_SIDE
    colours = torch.from_numpy(cv2.cvtColor(floats(picture), cv2.COLOR_RGB2YCrCb)).flatten(0, 1) / torch.tensor(
        [0.09, 0.025, 0.025]
    )
    looks = torch.cat([centres(side, side, colours).flatten(1).T / (0.1 * side), colours], 1)
    voters = torch.arange(side * side).view(side, side)[1::4, 1::4].flatten()
    kernel = (-0.5 * torch.cdist(looks, looks[voters]).square()).softmax(1)
    prior = F.interpolate(logits[None], side, mode="bilinear")[0].flatten(1).T
    # Colour alone would give dark eyes to dark hair.
    prior = prior - 20 * (prior < prior.amax(1, keepdim=True) - 5)
    belief = prior.softmax(1)
    for _ in range(5):
        belief = (prior + 8 * kernel @ belief[voters]).softmax(1)
    return belief.view(side, side, -1).numpy()


def discover(backbone: Backbone, pictures: Sequence[Pixels], settings: PhotoSettings) -> list[Labelled]:
    shapes = _landmarks(backbone, pictures, settings.landmarks)
    template = as_template(np.mean([as_template(shape) for shape in shapes], 0))
    heads = [fit_similarity(template, shape) for shape in shapes]
    views = [head @ PARTS_WINDOW.to_head(PARTS_GRID) for head in heads]
    features = _describe(backbone, pictures, views, PARTS_GRID, "Finding parts")
    reach = [
        warp(np.ones(p.shape[:2], np.float32), view, (PARTS_GRID,) * 2) for p, view in zip(pictures, views, strict=True)
    ]
    inside, slots = torch.from_numpy(np.stack(reach)) > 0.99, SlotAttention(settings.queries, settings.iterations)
    fit_queries(slots, features.movedim(1, -1)[inside][..., None, None])
    centred = slots.centred(features)
    attention = slots(centred)
    groups = _group_parts(attention, centred, inside, slots.queries, settings.slots)
    grouped = torch.zeros(len(pictures), settings.slots, PARTS_GRID, PARTS_GRID).index_add_(1, groups, attention)

    labelled = []
    for picture, shape, head, masks in zip(pictures, shapes, heads, grouped, strict=True):
        window = head @ PARTS_WINDOW.to_head(SHARPENED_SIDE)
        sharp = _sharpened((masks + 1e-3).log(), close_up(picture, window, SHARPENED_SIDE))
        bands = [
            warp(np.ascontiguousarray(band), inverse(window), picture.shape, None) for band in np.moveaxis(sharp, -1, 0)
        ]
        labelled.append(Labelled(picture, levels(np.dstack(bands)), shape))
    return labelled
