"""Label a collection with no teacher: slot attention groups the features around its landmarks into parts."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.families.portraits.geometry import CLOSE_UP
from slotpaint.model.families.portraits.reader import SlotAttention, centres
from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.model.filters import floats, hull, levels, resize
from slotpaint.model.portraits import BACKGROUND, FACE, Floats, Pixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.transforms import Transform, apply, fit_similarity, inverse, warp
from slotpaint.training.recipes.portraits.clusters import fit_queries
from slotpaint.training.recipes.portraits.labels import Labelled, mean_shape
from slotpaint.training.recipes.portraits.landmarks import describe, find_landmarks

PARTS_WINDOW = CLOSE_UP
PARTS_GRID = 20
SHARPENED_SIDE = 160
# Slots for each of the settings' queries. With fewer, the forehead shares one with the hair.
FINER = 2
_COLOUR_UNITS = torch.tensor([0.09, 0.025, 0.025])


def _looks(picture: Pixels) -> Tensor:
    """Return a picture's colours (pixels, 3), in units of about the difference between two parts."""
    return torch.from_numpy(cv2.cvtColor(floats(picture), cv2.COLOR_RGB2YCrCb)).flatten(0, 1) / _COLOUR_UNITS


def _zones(side: int, parts: int) -> Tensor:
    """Return where the background, face, hair and clothes usually are, (parts, side, side), for up to four parts."""
    x, y = (torch.from_numpy(places) for places in PARTS_WINDOW.places(side))
    zones = [
        (x.abs() > 2.1) & (y < 1.0),
        ((x.abs() < 0.7) & (y > -0.4) & (y < 1.4)) | ((x.abs() < 0.3) & (y > 0) & (y < 2.0)),
        (x.abs() < 0.9) & (y > -1.75) & (y < -1.25),
        (x.abs() < 1.6) & (y > 2.5),
    ]
    return torch.stack(zones[:parts])


def _alike(close_ups: Sequence[Pixels], weights: Tensor) -> Tensor:
    """Return how near each patch is to each zone's usual colour in its picture, (pictures, zones, rows, columns)."""
    looks = torch.stack([_looks(resize(picture, (PARTS_GRID,) * 2)) for picture in close_ups])
    usual = torch.where(weights.flatten(2)[..., None] > 0, looks[:, None], torch.nan).nanmedian(2).values
    return (-0.25 * torch.cdist(usual, looks).square()).exp().nan_to_num().view_as(weights)


def _group_parts(attention: Tensor, centred: Tensor, close_ups: Sequence[Pixels], inside: Tensor, parts: int) -> Tensor:
    """Return each slot's share in each part, (slots, parts), by its place, its features and its colour.

    Parts past the fourth go to the largest slots that are least like their group.
    """
    weights = (_zones(PARTS_GRID, parts) * inside[:, None]).float()
    attention = attention * inside[:, None]
    sizes = attention.sum((0, 2, 3)) + 1
    shares = torch.einsum("nqyx,nzyx->qz", attention, weights) / (weights.sum((0, 2, 3)) + 20)
    slots, zones = (F.normalize(torch.einsum("ncyx,nzyx->zc", centred, maps), dim=1) for maps in (attention, weights))
    colours = torch.einsum("nqyx,nzyx->qz", attention, _alike(close_ups, weights)) / sizes[:, None]
    fits = 0.5 * shares / (shares.sum(1, keepdim=True) + 0.05) + 0.5 * slots @ zones.T + 2 * colours
    groups = F.pad((fits / 0.12).softmax(1), (0, parts - len(zones)))
    for part, slot in enumerate((fits.amax(1) / sizes).argsort()[: parts - len(zones)], len(zones)):
        groups[slot] = torch.eye(parts)[part]
    return groups


def _sharpened(logits: Tensor, picture: Pixels) -> Floats:
    """Return masks (side, side, parts) after five mean-field steps of a dense CRF.

    In each, nearby pixels of one colour vote on their part.
    """
    side = SHARPENED_SIDE
    looks = torch.cat([centres(side, side, logits).flatten(1).T / (0.12 * side), _looks(picture)], 1)
    voters = torch.arange(side * side).view(side, side)[2::5, 2::5].flatten()
    kernel = (-0.5 * torch.cdist(looks, looks[voters]).square()).softmax(1)
    prior = F.interpolate(logits[None], side, mode="bilinear")[0].flatten(1).T
    # Colour alone would give dark eyes to dark hair.
    prior = prior - 20 * (prior < prior.amax(1, keepdim=True) - 6)
    belief = prior.softmax(1)
    for _ in range(5):
        belief = (prior + 10 * kernel @ belief[voters]).softmax(1)
    return belief.view(side, side, -1).numpy()


def _in_picture(masks: Floats, window: Transform, shape: tuple[int, ...]) -> Pixels:
    """Warp masks from a window into its picture. Beyond it the background goes on, and other parts are unknown."""
    bands = enumerate(cv2.split(masks))
    return levels(
        np.dstack([warp(band, inverse(window), shape, None if part == BACKGROUND else (0,)) for part, band in bands])
    )


def discover(backbone: Backbone, pictures: Sequence[Pixels], settings: PortraitSettings) -> list[Labelled]:
    """Return each picture with the landmarks and masks that were found for it."""
    shapes = find_landmarks(backbone, pictures, settings.landmarks)
    template = mean_shape(shapes)
    heads = [fit_similarity(template, shape) for shape in shapes]
    views = [head @ PARTS_WINDOW.to_head(PARTS_GRID) for head in heads]
    windows = [head @ PARTS_WINDOW.to_head(SHARPENED_SIDE) for head in heads]
    features = describe(backbone, pictures, views, PARTS_GRID, "Finding parts")
    reach = [warp(np.ones(p.shape[:2], np.float32), v, (PARTS_GRID,) * 2) for p, v in zip(pictures, views, strict=True)]
    inside = torch.from_numpy(np.stack(reach)) > 0.99
    slots = SlotAttention(FINER * settings.queries, settings.iterations)
    fit_queries(slots, features.movedim(1, -1)[inside][..., None, None])
    centred = slots.centred(features)
    attention = slots(centred)
    close_ups = [warp(p, window, (SHARPENED_SIDE,) * 2, None) for p, window in zip(pictures, windows, strict=True)]
    grouped = torch.einsum(
        "nqyx,qp->npyx", attention, _group_parts(attention, centred, close_ups, inside, settings.slots)
    )
    # Within the landmarks there may always be skin, and the colours then tell a forehead from a fringe.
    within = hull(apply(inverse(PARTS_WINDOW.to_head(SHARPENED_SIDE)), template), (SHARPENED_SIDE,) * 2)
    grouped[:, FACE] += torch.from_numpy(resize(within, (PARTS_GRID,) * 2))
    return [
        Labelled(picture, _in_picture(_sharpened((masks + 1e-3).log(), near), window, picture.shape), shape)
        for picture, shape, window, near, masks in zip(pictures, shapes, windows, close_ups, grouped, strict=True)
    ]
