"""Give a head other hair, or none.

Everything is planned on a small upright canvas: the hole that the old hair leaves, the layout, and what is painted or
borrowed there. Only the last step, `layers.composite`, touches the pictures at full size.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.families.portraits.alignment import Alignment, align, align_part, shape_of
from slotpaint.model.families.portraits.geometry import CANVAS, head_of
from slotpaint.model.families.portraits.layout import layout_prompt
from slotpaint.model.families.portraits.painter import (
    SHAPE,
    SIDE,
    UNIT,
    draft,
    part_colours,
    shares_beneath,
    smooth_layout,
)
from slotpaint.model.filters import (
    blur,
    dilate,
    distance_to,
    erode,
    floats,
    hull,
    ramp,
    scaled,
)
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, PartTransform, Subject
from slotpaint.model.transforms import Transform, apply, inverse, pixel_places, remap, warp

X, Y = CANVAS.places(SIDE)
ABOVE_JAW = np.broadcast_to(ramp(Y, 1.7, 1.2), SHAPE)
_CRANIUM = ramp(np.hypot(X / 1.45, (Y + 0.5) / 1.5), 1.05, 0.95) * (Y < 0)
GRID = pixel_places(SHAPE)
UNSEEN_SHADE = 0.22
"""Clothes that the old hair hid wholly are painted with this share of the brightness of the donor's."""


@dataclass(frozen=True, eq=False)
class OnCanvas:
    """A portrait's colours (SIDE, SIDE, 3) and masks (SIDE, SIDE, parts), resampled onto the canvas."""

    colours: Floats
    masks: Floats
    inside: Floats
    """(SIDE, SIDE): the part of the canvas that its picture covers."""


def bared(hair: Floats, background: Floats) -> Floats:
    """Return the hole that removing the hair leaves. Its wisps reach further over the background than its mask says."""
    return np.maximum(dilate(hair > 0.15, 1), dilate(hair > 0.2, 5) * (background > 0.3))


def face_hull(shape: Floats) -> Floats:
    """Return the mask (SIDE, SIDE) of the convex hull of landmarks that are in head coordinates."""
    return hull(apply(inverse(CANVAS.to_head(SIDE)), shape), SHAPE)


def _base_on_canvas(base: Subject, to_picture: Transform) -> OnCanvas:
    colours = warp(base.pixels, to_picture, SHAPE, None)
    masks = warp(base.masks, to_picture, SHAPE, None)
    inside = warp(np.full(base.pixels.shape[:2], 255, np.uint8), to_picture, SHAPE)
    return OnCanvas(floats(colours), floats(masks), floats(inside))


def _donor_on_canvas(donor: Subject, alignment: Alignment) -> OnCanvas:
    inside = alignment.inside(donor.pixels.shape)
    return OnCanvas(alignment.sample(donor.pixels), scaled(alignment.sample(donor.masks), inside), inside)


def _facial_features(shape: Floats, template: Floats) -> tuple[Floats, Floats, Floats]:
    """Return three masks on the canvas: the eyes with the nose and mouth, the area around the brows, and the eyes.

    `shape` has a face's landmarks. They have no names, so each is known by where it lies in `template`.
    """
    x, y = template.T
    features = dilate(face_hull(shape[(abs(x) < 0.8) & (y > -0.05) & (y < 1.4)]), 0.09 * UNIT)
    brows = dilate(face_hull(shape[(abs(x) < 0.89) & (y > -0.35) & (y < 0.8)]), 0.06 * UNIT)
    eyes = np.zeros(SHAPE, np.float32)
    for side in (x < -0.2, x > 0.2):
        if (eye := side & (abs(x) < 0.8) & (abs(y - 0.05) < 0.15)).any():
            eyes += dilate(face_hull(shape[eye]), 0.08 * UNIT)
    return features, brows, eyes


class Swap:
    """The plan of one swap of hair, as maps (SIDE, SIDE) on the canvas. With no donor, the hair is removed.

    `prompt` goes to the decoder, `apply_layout` takes the layout that it decodes, and the painter corrects the draft.
    """

    def __init__(
        self, base: Subject, donor: Subject | None, template: Floats, transform: PartTransform | None = None
    ) -> None:
        self.base = base
        self.donor = donor
        self.to_picture = head_of(base.subject_crop, base.pixels.shape) @ CANVAS.to_head(SIDE)
        self.ours = _base_on_canvas(base, self.to_picture)
        """The base, on the canvas."""
        self.alignment: Alignment | None = None
        self.theirs = OnCanvas(self.ours.colours, np.zeros_like(self.ours.masks), np.ones(SHAPE, np.float32))
        """The donor, aligned with the base. With no donor, its masks are empty."""
        if donor:
            self.alignment = align_part(base, donor, template, HAIR, transform)
            self.theirs = _donor_on_canvas(donor, self.alignment)
        self.hair = np.ascontiguousarray(self.theirs.masks[..., HAIR])
        """The new hair."""

        shape = shape_of(base)
        self.face = face_hull(shape)
        self.features, self.brows, eyes = _facial_features(shape, template)
        self.from_face = distance_to(self.face > 0.5) / UNIT
        self.skull = np.maximum(ramp(self.from_face, 0.5, 0.35), _CRANIUM)
        """Where the head may be. Skin beyond this is a hand."""
        self.their_head = self.theirs.masks[..., FACE] * ABOVE_JAW * self.skull

        old_hair = self._old_hair(eyes)
        # A moved donor's cheek would pass for an ear.
        unmoved = _donor_on_canvas(donor, align(base, donor, template, transform.flip)) if donor and transform else None
        self.ears = self._borrowed_ears(
            self.ours.masks[..., FACE] * (1 - old_hair), (unmoved or self.theirs).masks[..., FACE]
        )
        self.hole = np.maximum(old_hair, self._replaced_skin())
        """What is removed from the base, and must be painted or covered."""
        self.known = (1 - self.hole) * (self.ours.inside > 0.99)

    def _old_hair(self, eyes: Floats) -> Floats:
        """Return the hole that the base's hair leaves. It spares the facial features unless hair covers them."""
        old = self.ours.masks[..., HAIR]
        hole = bared(old, self.ours.masks[..., BACKGROUND])
        hole = np.maximum(hole * (1 - self.features) * (1 - self.brows * (old < 0.15)), dilate(old > 0.6, 1))
        # A fringe ends in wisps and shadow that no mask has. They go too, as far as the eyes themselves.
        fringe = dilate((old > 0.3) * self.brows * (abs(X) < 0.6) * (Y > -0.3), 0.17 * UNIT) * (Y < 0.2)
        return np.maximum(hole, (fringe > 0.5) & (eyes < 0.5))

    def _replaced_skin(self) -> Floats:
        """Return the base's skin that gives way to the donor's ears, or lies beyond the top of the donor's head."""
        # Above the ears the head takes the donor's outline, or a high skull would stand out of low hair.
        beyond = dilate(self.theirs.masks[..., BACKGROUND] > 0.3, 1) * (Y < -0.3) * (1 - self.face)
        replaced: Floats = np.maximum(beyond, (self.ears > 0.5) & (self.from_face > 0.03))
        return replaced * dilate(self.ours.masks[..., FACE] > 0.2, 2)

    def _borrowed_ears(self, our_skin: Floats, their_skin: Floats) -> Floats:
        """Return the sides of the head on which the donor shows much more of an ear than the base."""
        ears = np.zeros(SHAPE, np.float32)
        for side in (X < 0, X > 0):
            zone = side * ramp(Y, -0.5, -0.3) * ramp(Y, 1.3, 1.1) * ramp(self.from_face, 0.65, 0.55)
            ear = zone * (self.from_face > 0.06)
            hand = (side * (Y < 1.3) * (self.from_face > 0.7) * (Y > -0.3) * their_skin).sum() > 0.1 * UNIT**2
            if not hand and (ear * our_skin).sum() < 0.5 * (ear * their_skin).sum():
                ears += zone * ramp(distance_to(self.face < 0.5), 0.12 * UNIT, 0)
        return ears

    def prompt(self) -> Tensor:
        """Return the slots from which the transformer decodes the layout."""
        return layout_prompt(self.ours.masks, self.known, self.face, self.hair, self.their_head, 1 - self.theirs.inside)

    def apply_layout(self, cells: NDArray[np.integer]) -> None:
        """Take the decoded layout (CELLS, CELLS), and plan what fills the hole.

        This sets `shares`, the masks of the parts under the hair; `fills`, their colours; `drafted`, the canvas with
        its hole filled from those; and `gap`, where the donor's hair is extended.
        """
        ours = self.ours
        theirs = self.theirs
        layout = smooth_layout(cells, ours.masks.shape[-1])
        shares = shares_beneath(layout, ours.masks, self.known)
        # The donor's own outline is sharper than a painted one, so painted skin keeps within it.
        clear = blur(dilate(theirs.masks[..., BACKGROUND] > 0.5, 2), 0.7) * ABOVE_JAW * (1 - self.face)
        moved = shares[..., FACE] * clear * self.hole
        shares[..., FACE] -= moved
        shares[..., BACKGROUND] += moved
        fills = part_colours(ours.colours, ours.masks, erode(self.known, 1), self.face)
        for part, spread in enumerate(fills):
            # A part that the hair hid wholly takes the donor's colour. Clothes are made dark, which hides their blur.
            if spread is None and part != HAIR and (shown := theirs.masks[..., part] > 0.9).any():
                colour = np.median(theirs.colours[shown], 0) * (1 if part < HAIR else UNSEEN_SHADE)
                fills[part] = np.full_like(ours.colours, colour)
        self.fills = fills
        self.shares = shares
        self.drafted = draft(ours.colours, self.known, shares, fills)
        self.gap = self._gap(layout[..., HAIR])

    def _gap(self, decoded_hair: Floats) -> Floats:
        """Return where the layout has hair that the donor's picture could not show."""
        # Hair may go on where the donor's body or the edge of its picture hid it, but never over the base's body.
        seen = self.theirs.masks[..., BACKGROUND] + self.their_head
        hidden = ramp(distance_to(seen > 0.15), 1, 3.5)
        body = self.known * (1 - self.ours.masks[..., BACKGROUND])
        free = np.maximum(1 - body, 1 - self.theirs.inside) * (1 - self.face)
        more = ramp(blur(decoded_hair, 1.5), 0.4, 0.6) * ramp(distance_to(self.hair > 0.5), 0.7 * UNIT, 0.5 * UNIT)
        return np.asarray(blur(more * hidden * free, 0.6) * (self.hair.max() > 0.9))

    def strand_field(self, field: Floats) -> Floats:
        """Return the sampling `field` (SIDE, SIDE, 2), changed so that the gap mirrors the hair beside it."""
        sure = erode(self.hair > 0.8, 1) > 0
        added = self.gap * (1 - self.hair)
        if not sure.any() or added.max() < 0.2:
            return field
        _, nearest = cv2.distanceTransformWithLabels(
            (~sure).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        reflected = 2 * blur(GRID[sure][nearest.astype(int) - 1] - GRID, 1.5)
        inwards = scaled(reflected, ramp(blur(dilate(added, 1), 0.7), 0.2, 0.6))
        return remap(field, GRID + inwards)
