"""Landmarks with no labels.

The features that are steadiest across a collection align its pictures. The aligned colours show how large the face
is, and points spread over it are then followed from picture to picture by their features.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.errors import InputError
from slotpaint.events import track
from slotpaint.model.families.portraits.geometry import Window
from slotpaint.model.families.portraits.reader import centres
from slotpaint.model.families.portraits.reading import as_batch
from slotpaint.model.filters import blur, floats, touching
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.dinov2 import PATCH, Backbone
from slotpaint.model.transforms import Transform, apply, close_up, fit_similarity, inverse, similarity

GRID = 16
STEADIEST = 30
FACE_WINDOW = Window(4.0, 0.4)
# In head units: a face's width, and how far a landmark may stray from where the others put it.
FACE_WIDTH = 2.3
MOST_STRAY = 0.12
_CELLS = centres(GRID, GRID, torch.empty(0)).flatten(1).T - 0.5


def _finer(times: int) -> Transform:
    """Return the transform from pixels to cells of `times` pixels a side."""
    return similarity(1 / times, 0, *[0.5 / times - 0.5] * 2)


def describe(
    backbone: Backbone, pictures: Sequence[Pixels], views: Sequence[Transform], grid: int, step: str
) -> Tensor:
    """Return the backbone's features of one view of each picture, (pictures, width, grid, grid).

    Each view is a transform from its patches, whose centres are whole numbers, to its picture.
    """
    pairs = zip(track(pictures, step), views, strict=True)
    return torch.cat([backbone(as_batch(close_up(p, view @ _finer(PATCH), grid * PATCH))).cpu() for p, view in pairs])


def _centred(features: Tensor) -> Tensor:
    return F.normalize(features - features.mean((0, 2, 3), keepdim=True), dim=1)


def _sampled(features: Tensor, places: Tensor) -> Tensor:
    """Return the features (pictures, width, points) at `places` (pictures, points, 2)."""
    return F.grid_sample(features, (places[:, None] + 0.5) * 2 / GRID - 1, align_corners=False)[:, :, 0]


def _matched(features: Tensor, probes: Tensor, expected: Tensor, reach: float) -> Tensor:
    """Return where each picture is most like `probes` (width, points), near `expected` (pictures, points, 2)."""
    likeness = F.normalize(probes, dim=0).T @ features.flatten(2) / 0.03
    return (likeness - (torch.cdist(expected, _CELLS[None]) / reach) ** 2).softmax(2) @ _CELLS


def _moved(start: Tensor, places: Tensor, points: Tensor) -> Tensor:
    """Return `points` under the similarity from `start` to each picture's `places`, (pictures, points, 2)."""
    fits = (fit_similarity(start.numpy(), target, 0.5) for target in places.numpy())
    return torch.from_numpy(np.stack([apply(fit, points.numpy()) for fit in fits]))


def _aligned(features: Tensor) -> tuple[list[Transform], Floats]:
    """Return the transform from the collection's usual patches to each picture's, and the steadiest places."""
    # A plain wall is steady too, but it is like its neighbours, and seldom in the middle.
    central = (-(_CELLS / GRID - 0.47).square().sum(1) / 0.25).exp()
    cells = _CELLS.expand(len(features), -1, -1)
    for _ in range(4):
        mean = _sampled(features, cells).mean(0)
        steadiest = (mean.norm(dim=0) * central).topk(STEADIEST).indices
        places = _matched(features, mean[:, steadiest], cells[:, steadiest], GRID)
        cells = _moved(_CELLS[steadiest], places, _CELLS)
    return [fit_similarity(_CELLS.numpy(), moved) for moved in cells.numpy()], _CELLS[steadiest].numpy()


def _usual_head(pictures: Sequence[Pixels], views: Sequence[Transform], steadiest: Floats) -> Transform:
    """Return the transform from head coordinates to the aligned patches.

    The face is taken to be what usually has the colour of its middle.
    """
    times = 8
    side = times * GRID
    x, y = apply(inverse(_finer(times)), np.median(steadiest, 0)).round().astype(int)
    middle = np.zeros((side, side), bool)
    skin = np.zeros((side, side), np.float32)
    middle[max(y - times, 0) : y + times, max(x - times, 0) : x + times] = True
    for picture, view in zip(pictures, views, strict=True):
        lab = cv2.cvtColor(floats(close_up(picture, view @ _finer(times), side)), cv2.COLOR_RGB2LAB)
        skin += np.linalg.norm((lab - np.median(lab[middle], 0)) * (0.4, 1, 1), axis=-1) < 10
    face = touching(skin > 0.45 * len(pictures), middle)
    columns = np.flatnonzero(face[max(y - times, 0) : y + times].any(0))
    if len(columns) < times:
        raise InputError("source", "the pictures have no face in common; they must all show one kind of subject")
    unit = len(columns) / FACE_WIDTH
    x = columns.mean()
    # The eyes are the least like skin, of the rows a little below the hairline.
    beside_nose = abs(abs(np.arange(side) - x) / unit - 0.5) < 0.2
    below = (np.arange(side) - face[:, beside_nose].any(1).argmax()) / unit
    rows = blur(skin, 0.05 * unit)[:, beside_nose].mean(1)
    eyes = np.where((below > 0.5) & (below < 1.4), rows, np.inf).argmin()
    return _finer(times) @ similarity(unit, 0, x, float(eyes))


def _spread_over_face(count: int) -> Floats:
    """Return points (count, 2) in head coordinates.

    Nearly half are on the face's outline, and the rest are in mirrored pairs on its features.
    """
    inner = np.linspace(0, 1, count * 11 // 40)
    turns = np.linspace(0, 2 * np.pi, count - 2 * len(inner), endpoint=False)
    right = np.column_stack([(0.76 - 0.36 * inner) * (1 - 0.7 * (np.arange(len(inner)) % 2)), 1.45 * inner**1.7 - 0.25])
    outline = np.column_stack([1.15 * np.sin(turns), 0.42 + 1.3 * np.cos(turns)])
    return np.concatenate([outline, right, right * (-1, 1)]).astype(np.float32)


def find_landmarks(backbone: Backbone, pictures: Sequence[Pixels], count: int) -> list[Floats]:
    """Return each picture's landmarks, (count, 2), in its pixels."""
    views = []
    for height, width, _ in (picture.shape for picture in pictures):
        step = max(height, width) / GRID
        views.append(similarity(step, 0, *((side - step * (GRID - 1) - 1) / 2 for side in (width, height))))
    fits, steadiest = _aligned(_centred(describe(backbone, pictures, views, GRID, "Aligning the pictures")))
    views = [view @ fit for view, fit in zip(views, fits, strict=True)]
    to_head = FACE_WINDOW.to_head(GRID)
    to_patches = _usual_head(pictures, views, steadiest) @ to_head
    views = [view @ to_patches for view in views]

    features = _centred(describe(backbone, pictures, views, GRID, "Finding landmarks"))
    homes = torch.from_numpy(apply(inverse(to_head), _spread_over_face(count)))
    expected = homes.expand(len(pictures), -1, -1)
    for _ in range(3):
        places = _matched(features, _sampled(features, expected).mean(0), expected, 1.5)
        places = places + homes - places.mean(0)
        expected = _moved(homes, places, homes)
    most = MOST_STRAY * GRID / FACE_WINDOW.span
    return list(map(apply, views, (expected + (places - expected).clamp(-most, most)).numpy()))
