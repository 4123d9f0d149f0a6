"""Split a picture into portraits. The reader runs twice: on the whole picture, and then on a close-up of one head."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.families.portraits.geometry import CLOSE_UP, LANDMARK_CENTRE, crop_of, head_of
from slotpaint.model.families.portraits.reader import DETAIL, Reader, ReaderOutput, centres, elect
from slotpaint.model.filters import (
    Box,
    blur,
    box_around,
    dilate,
    hull,
    ramp,
    resize,
    scaled,
    touching,
)
from slotpaint.model.matting import with_matte
from slotpaint.model.portraits import BACKGROUND, HAIR, Detection, Floats, Pixels, SubjectCrop
from slotpaint.model.pretrained.dinov2 import PATCH, Backbone
from slotpaint.model.transforms import (
    Transform,
    apply,
    close_up,
    fit_similarity,
    inverse,
    pixel_places,
    resizing,
    scale_of,
    scaled_shape,
    similarity,
    warp,
)

DETECTION_PATCHES = (400, 1600)
"""The whole picture is read as about this many patches. The second is for a head that the first misses."""
LONGEST_GRID = 96
LEAST_SCORE = 0.45
# A face this many patches to a head unit is too small to be sure of.
SMALLEST_UNIT = 0.4
# The close-up is read again if the landmarks move its corners by more than this many head units.
REFRAME = 0.8
# A pixel with less background than this may be part of a person.
SOMEBODY = 0.7


def as_batch(picture: Pixels) -> Tensor:
    """Convert bytes (height, width, 3) to a tensor (1, 3, height, width) in [0, 1]."""
    return torch.tensor(picture).permute(2, 0, 1)[None] / 255


def _run_reader(reader: Reader, backbone: Backbone, picture: Pixels) -> tuple[ReaderOutput, Tensor]:
    """Return the reader's output and the centred features of a picture whose sides are multiples of PATCH."""
    features = backbone(as_batch(picture))
    small = as_batch(resize(picture, tuple(DETAIL * side for side in features.shape[2:]))).to(features)
    return ReaderOutput(*(maps.cpu() for maps in reader(features, small))), reader.slot_attention.centred(
        features
    ).cpu()


def _masks(output: ReaderOutput) -> Floats:
    return np.ascontiguousarray(output.masks[0].softmax(0).permute(1, 2, 0).numpy())


def _heads(faces: Tensor) -> list[Transform]:
    """Return each head's transform from head coordinates to patches, given the face maps (6, rows, columns)."""
    scores = faces[0].sigmoid()
    places = centres(faces.shape[1], faces.shape[2], faces)
    heads = list[Transform]()
    votes = torch.cat([places + faces[1:3], faces[3:]])
    while scores.max() > LEAST_SCORE:
        peak = votes.flatten(1)[:, scores.argmax()]
        agree = (votes[:2] - peak[:2, None, None]).norm(dim=0) < max(1.2 * float(peak[2].exp()), 0.8)
        weights = agree * scores**4
        x, y, size, cos, sin = ((votes * weights).sum((1, 2)) / weights.sum()).tolist()
        heads.append(similarity(math.exp(size), math.atan2(sin, cos), x, y) @ similarity(1, 0, 0, -LANDMARK_CENTRE[1]))
        scores = scores * ~agree * ((places - peak[:2, None, None]).norm(dim=0) > 1.3 * math.exp(size))
    return heads


def detect(reader: Reader, backbone: Backbone, picture: Pixels) -> Detection:
    """Find the heads in a picture, and coarse masks of all of it."""
    for patches in DETECTION_PATCHES:
        density = min(math.sqrt(patches / (picture.size / 3)), LONGEST_GRID / max(picture.shape[:2]))
        grid = scaled_shape(picture.shape, density, least=2)
        output = _run_reader(reader, backbone, resize(picture, tuple(PATCH * side for side in grid)))[0]
        heads = sorted(_heads(output.faces[0]), key=scale_of, reverse=True)
        if heads and scale_of(heads[0]) > SMALLEST_UNIT:
            break
    to_pixels = resizing(grid, picture.shape) @ similarity(1, 0, -0.5, -0.5)
    return Detection([crop_of(to_pixels @ head, picture.shape) for head in heads], _masks(output))


@dataclass(frozen=True, eq=False)
class CloseUp:
    """What the reader found in the close-up of one head. Its landmarks and transforms are in the picture's pixels."""

    head: Transform
    landmarks: Floats
    masks: Floats
    to_picture: Transform
    """The transform from the pixels of `masks` to the picture's."""
    features: Tensor
    """(parts, width): each part's mean feature."""

    def moved(self, transform: Transform) -> "CloseUp":
        """Return the same close-up for the picture as `transform` maps it."""
        landmarks = apply(transform, self.landmarks)
        return replace(self, head=transform @ self.head, landmarks=landmarks, to_picture=transform @ self.to_picture)


def look_closely(
    reader: Reader, backbone: Backbone, picture: Pixels, subject_crop: SubjectCrop, template: Floats, side: int
) -> CloseUp:
    """Read a close-up of `side` pixels around one head, and again if the landmarks show that it was framed badly."""
    head = head_of(subject_crop, picture.shape)
    window = CLOSE_UP.to_head(side)
    corners = CLOSE_UP.span / 2 * np.array([(-1, -1), (1, 1)])
    expected = torch.from_numpy(apply(inverse(window), template) + 0.5)[None] / PATCH
    for _ in range(2):
        output, features = _run_reader(reader, backbone, close_up(picture, head @ window, side))
        in_patches = elect(output.votes, expected, torch.tensor([side / PATCH / CLOSE_UP.span]))[0].numpy()
        landmarks = apply(head @ window, in_patches * PATCH - 0.5)
        framed = head
        head = fit_similarity(template, landmarks)
        if np.abs(apply(inverse(framed) @ head, corners) - corners).max() < REFRAME:
            break
    masks = _masks(output)
    weights = F.avg_pool2d(output.masks.softmax(1), DETAIL)[0].flatten(1) ** 2
    means = F.normalize(weights @ features[0].flatten(1).T, dim=1)
    return CloseUp(head, landmarks, masks, framed @ CLOSE_UP.to_head(len(masks)), means)


def extent(shape: tuple[int, ...], close: CloseUp, whole: Floats) -> Box:
    """Return a box of a picture of `shape` that holds all of one person, with background around them.

    `whole` has the masks of the whole picture.
    """
    to_cells = resizing(shape, whole.shape) @ close.to_picture
    side = len(close.masks)
    seen = hull(apply(to_cells, np.array([(0, 0), (0, side), (side, 0), (side, side)])), whole.shape) > 0
    person = touching((whole[..., BACKGROUND] < SOMEBODY) | seen, seen)
    rows, columns = box_around(person, 2 + round(scale_of(to_cells) * side / CLOSE_UP.span)) or np.s_[0:1, 0:1]
    down, across = np.divide(shape[:2], whole.shape[:2])
    return np.s_[
        math.floor(rows.start * down) : math.ceil(rows.stop * down),
        math.floor(columns.start * across) : math.ceil(columns.stop * across),
    ]


def coarse_masks(close: CloseUp, masks: Floats, others: list[Transform]) -> Floats:
    """Return one person's masks (height, width, parts), from the small `masks` that the whole picture gave.

    Other people become background. `close` and the heads of the `others` are in the pixels of `masks`.
    """
    shape = masks.shape[:2]
    from_picture = inverse(close.to_picture)
    side = len(close.masks)
    weight = warp(blur(np.pad(np.ones((side - 12,) * 2, np.float32), 6), 2.5), from_picture, shape)
    masks = masks + scaled(warp(close.masks, from_picture, shape, None) - masks, weight)
    unit = scale_of(close.head)
    face = hull(close.landmarks, shape) > 0.5
    places = pixel_places(shape)

    def distance(head: Transform) -> Floats:
        """Return each pixel's distance from the line down through a person, in that person's head units."""
        x, y = cv2.split(np.asarray(cv2.transform(places, inverse(head)[:2])))
        return np.asarray(np.hypot(x, np.minimum(y, 0) + 0.3 * np.maximum(y - 2, 0)))

    person = np.ones(shape[:2], bool)
    for other in others:
        person &= distance(close.head) < distance(other)
    person = ramp(
        blur(dilate(touching((masks[..., BACKGROUND] < SOMEBODY) & person, face), 0.15 * unit) * person, 1), 0.2, 0.8
    )
    # Hair that does not reach the head is something else, such as a fur collar, a dark branch or an eyebrow.
    attached = dilate(touching(masks[..., HAIR] > 0.25, (dilate(face, 1.1 * unit) > 0) & ~face), 0.15 * unit)
    masks = scaled(with_matte(masks, HAIR, masks[..., HAIR] * attached), person)
    masks[..., BACKGROUND] += 1 - person
    return masks
