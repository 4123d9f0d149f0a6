"""Run the reader on a picture, or on the close-up of one head, whichever way up that is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.families.portraits.geometry import CLOSE_UP, LANDMARK_CENTRE, NEARER, Window, head_of
from slotpaint.model.families.portraits.reader import DETAIL, Reader, ReaderOutput, centres, elect
from slotpaint.model.filters import (
    Box,
    Mask,
    blur,
    box_around,
    hull,
    resize,
    scaled,
    touching,
)
from slotpaint.model.portraits import BACKGROUND, Floats, Pixels, SubjectCrop
from slotpaint.model.pretrained.dinov2 import PATCH, Backbone
from slotpaint.model.transforms import (
    MIRROR,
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

LONGEST_GRID = 96
CHECKING_SIDE = 224
"""The side in pixels of a view that only looks for a face."""
SAME_FACE = 1.7
"""A face that is found again lies within this many head units of where it was."""
DOUBTFUL = 0.6
"""A head with less merit than this may be on its side or upside down."""
BETTER_TURNED = 0.1
"""It is, if turning it adds this much, and it then has at least LEAST_MERIT."""
LEAST_MERIT = 0.5
REFRAME = 0.8
"""The close-up is read again if the landmarks move its corners by more than this many head units."""
NEARER_SHARE = 0.65
"""How much the second, nearer look counts."""
FADE = 6
"""A close-up's masks fade out over this many of their pixels."""
SOMEBODY = 0.7
"""A pixel with less background than this may be part of a person."""


def as_batch(picture: Pixels) -> Tensor:
    """Convert bytes (height, width, 3) to a tensor (1, 3, height, width) in [0, 1]."""
    return torch.tensor(picture).permute(2, 0, 1)[None] / 255


def turned(head: Transform, angle: float) -> Transform:
    """Return a head that is turned about the middle of its face."""
    return head @ similarity(1, 0, *LANDMARK_CENTRE) @ similarity(1, angle) @ similarity(1, 0, 0, -LANDMARK_CENTRE[1])


@dataclass(frozen=True, eq=False)
class View:
    """What the reader makes of a picture, or of a window on it. Heads and landmarks are in the picture's pixels."""

    output: ReaderOutput
    features: Tensor
    """(width, rows, columns), centred."""
    to_picture: Transform
    """The transform from places in patches, which are counted from the view's corner."""

    @cached_property
    def scores(self) -> Tensor:
        """(rows, columns): each patch's chance of being the middle of a face."""
        return self.output.faces[0, 0].sigmoid()

    @cached_property
    def masks(self) -> Floats:
        return np.ascontiguousarray(self.output.masks[0].softmax(0).permute(1, 2, 0).numpy())

    def heads(self, allowed: Mask | None = None) -> Iterator[tuple[float, Transform]]:
        """Yield the likeliest heads in turn, with their scores. Only the patches that are `allowed` count."""
        scores = self.scores if allowed is None else self.scores * torch.from_numpy(allowed)
        faces = self.output.faces[0]
        places = centres(faces.shape[1], faces.shape[2], faces)
        votes = torch.cat([places + faces[1:3], faces[3:]])
        while (score := float(scores.max())) > 0:
            peak = votes.flatten(1)[:, scores.argmax()]
            agree = (votes[:2] - peak[:2, None, None]).norm(dim=0) < max(1.2 * float(peak[2].exp()), 0.8)
            weights = agree * (scores / score) ** 4
            x, y, size, cos, sin = ((votes * weights).sum((1, 2)) / weights.sum()).tolist()
            face = similarity(math.exp(size), math.atan2(sin, cos), x, y)
            yield score, self.to_picture @ face @ similarity(1, 0, 0, -LANDMARK_CENTRE[1])
            scores = scores * ~agree * ((places - peak[:2, None, None]).norm(dim=0) > 1.3 * math.exp(size))

    def places(self, head: Transform) -> tuple[Floats, Floats]:
        """Return each patch's x and y in a head's coordinates."""
        x, y = np.moveaxis(apply(inverse(head) @ self.to_picture, pixel_places(self.scores.shape) + 0.5), 2, 0)
        return x, y

    def landmarks(self, head: Transform, template: Floats, reach: float = 1) -> Floats:
        """Return a head's landmarks, by the votes from within about `reach` units of their usual places."""
        to_patches = inverse(self.to_picture) @ head
        expected = torch.from_numpy(apply(to_patches, template))[None]
        elected = elect(self.output.votes, expected, torch.tensor([reach * scale_of(to_patches)]))
        return apply(self.to_picture, elected[0].numpy())

    def nearby(self, head: Transform) -> tuple[float, Transform]:
        """Return the score and the place of the likeliest face that is about where `head` is."""
        x, y = self.places(head)
        return next(self.heads(np.hypot(x, y - LANDMARK_CENTRE[1]) < SAME_FACE), (0, head))

    def merit(self, head: Transform, template: Floats) -> float:
        """Return a head's score, less its landmarks' distance from their usual places. Turned over, they bunch up."""
        shape = apply(inverse(head), self.landmarks(head, template, reach=3))
        misfit = np.sqrt(np.square(shape - shape.mean(0) - template + template.mean(0)).sum(1).mean())
        return self.nearby(head)[0] - float(misfit)


class Viewer(NamedTuple):
    """Runs the reader on one picture."""

    reader: Reader
    backbone: Backbone
    picture: Pixels

    def _read(self, pixels: Pixels, to_picture: Transform) -> View:
        features = self.backbone(as_batch(pixels))
        small = as_batch(resize(pixels, tuple(DETAIL * side for side in features.shape[2:]))).to(features)
        output = ReaderOutput(*(maps.cpu() for maps in self.reader(features, small)))
        centred = self.reader.slot_attention.centred(features)[0].cpu()
        return View(output, centred, to_picture @ similarity(PATCH, 0, -0.5, -0.5))

    def whole(self, patches: int, box: Box = np.s_[0:, 0:]) -> View:
        """Read the picture, or a box of it, as about this many patches."""
        shown = self.picture[box]
        density = min(math.sqrt(patches / (shown.size / 3)), LONGEST_GRID / max(shown.shape[:2]))
        shape = tuple(PATCH * side for side in scaled_shape(shown.shape, density, least=2))
        corner = similarity(1, 0, box[1].start, box[0].start)
        return self._read(resize(shown, shape), corner @ resizing(shape, shown.shape))

    def close_up(self, head: Transform, side: int = CHECKING_SIDE, crop: Window = CLOSE_UP) -> View:
        window = head @ crop.to_head(side)
        return self._read(close_up(self.picture, window, side), window)

    def masks_upright(self, quarters: int, patches: int) -> Floats:
        """Return the whole picture's masks, read with it turned anticlockwise by some quarters."""
        upright = self._replace(picture=np.ascontiguousarray(np.rot90(self.picture, quarters)))
        return np.ascontiguousarray(np.rot90(upright.whole(patches).masks, -quarters))

    def turned_over(self, head: Transform, template: Floats) -> Transform | None:
        """Return a head turned by some quarters, if it is then clearly more like a face."""
        turns = [turned(head, quarter * math.pi / 2) for quarter in range(4)]
        found = [(view := self.close_up(each), view.nearby(each)[1]) for each in turns]
        merits = [view.merit(each, template) for view, each in found]
        merits[0] = max(merits[0] + BETTER_TURNED, LEAST_MERIT)
        return found[best][1] if (best := int(np.argmax(merits))) else None


@dataclass(frozen=True, eq=False)
class CloseUp:
    """What the reader found in the close-up of one head. Its landmarks and transforms are in the picture's pixels."""

    head: Transform
    landmarks: Floats
    masks: Floats
    to_picture: Transform
    """The transform from the pixels of `masks` to the picture's."""
    patches: Tensor
    """(width, rows, columns): the features."""

    def moved(self, transform: Transform) -> "CloseUp":
        """Return the same close-up for the picture as `transform` maps it."""
        landmarks = apply(transform, self.landmarks)
        return replace(self, head=transform @ self.head, landmarks=landmarks, to_picture=transform @ self.to_picture)

    def without(self, foreign: Mask) -> "CloseUp":
        """Return the close-up with no part in the picture's pixels that are `foreign`."""
        own = 1 - warp(foreign.astype(np.float32), self.to_picture, self.masks.shape)
        return replace(self, masks=scaled(self.masks, own))

    @property
    def features(self) -> Tensor:
        """(parts, width): each part's mean feature."""
        weights = torch.from_numpy(resize(self.masks, self.patches.shape[1:])).flatten(0, 1).T ** 2
        return F.normalize(weights @ self.patches.flatten(1).T, dim=1)


def inset(masks: Floats, square: Floats, to_square: Transform, share: float = 1) -> Floats:
    """Return masks with a `share` of those of a `square` laid into them, which fade out towards its edges."""
    weight = share * blur(np.pad(np.ones((len(square) - 2 * FADE,) * 2, np.float32), FADE), FADE / 2.5)
    return masks + scaled(warp(square, to_square, masks.shape, None) - masks, warp(weight, to_square, masks.shape))


def look_closely(
    reader: Reader, backbone: Backbone, picture: Pixels, subject_crop: SubjectCrop, template: Floats, side: int
) -> CloseUp:
    """Read a close-up of `side` pixels around one head, and again if the landmarks show that it was framed badly."""
    viewer, framed = Viewer(reader, backbone, picture), head_of(subject_crop, picture.shape)
    view = viewer.close_up(framed, side)
    if view.merit(framed, template) < DOUBTFUL and (head := viewer.turned_over(framed, template)) is not None:
        view = viewer.close_up(framed := head, side)
    head = fit_similarity(template, landmarks := view.landmarks(framed, template))
    corners = CLOSE_UP.span / 2 * np.array([(-1, -1), (1, 1)])
    if np.abs(apply(inverse(framed) @ head, corners) - corners).max() > REFRAME:
        view = viewer.close_up(framed := head, side)
        head = fit_similarity(template, landmarks := view.landmarks(framed, template))
    # The hairline and the ears are read again, larger. The mirror image has other errors, so the two are averaged.
    nearer = viewer.close_up(head @ MIRROR, side, NEARER).masks
    masks = resize(view.masks, scaled_shape(nearer.shape, CLOSE_UP.span / NEARER.span))
    to_picture = framed @ CLOSE_UP.to_head(len(masks))
    masks = inset(masks, nearer, inverse(head @ MIRROR @ NEARER.to_head(len(nearer))) @ to_picture, NEARER_SHARE)
    return CloseUp(head, landmarks, masks, to_picture, view.features)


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
