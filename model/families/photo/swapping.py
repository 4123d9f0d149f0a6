"""Give a head other hair, or none.

Everything is settled on a small upright canvas: what the old hair leaves bare, the layout, and what is painted or
borrowed there. Only the last step, `layers.lay`, touches the pictures at their own size.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.families.photo.alignment import Alignment, align, remap, shape_of
from slotpaint.model.families.photo.filters import (
    blur,
    dilate,
    distance_to,
    erode,
    floats,
    hull,
    ramp,
    scaled,
)
from slotpaint.model.families.photo.geometry import CANVAS, apply, head_of, inverse, pixel_places, warp
from slotpaint.model.families.photo.layout import layout_prompt
from slotpaint.model.families.photo.painter import SIDE, UNIT, draft, part_colours, shares_beneath, smooth_layout
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, Portrait

SHAPE = (SIDE, SIDE)
X, Y = CANVAS.places(SIDE)
ABOVE_JAW = np.broadcast_to(ramp(Y, 1.7, 1.2), SHAPE)
GRID = pixel_places(SHAPE)
UNSEEN_SHADE = 0.22


@dataclass(frozen=True, eq=False)
class Drawn:
    """A portrait on the canvas."""

    colours: Floats
    masks: Floats
    inside: Floats
    """Where its picture reaches."""


def bared(hair: Floats, background: Floats) -> Floats:
    """What goes when hair is taken away. Its wisps reach further over the background than its mask says."""
    return np.maximum(dilate(hair > 0.15, 1), dilate(hair > 0.2, 5) * (background > 0.3))


def face_hull(shape: Floats) -> Floats:
    """Of landmarks in head coordinates, on the canvas."""
    return hull(apply(inverse(CANVAS.to_head(SIDE)), shape), SHAPE)


class Swap:
    """`prompt` goes to the decoder, `settle` takes its layout, and the painter then corrects the draft."""

    def __init__(self, base: Portrait, donor: Portrait | None, template: Floats) -> None:
        self.base = base
        self.donor = donor
        shape = shape_of(base)
        self.to_picture = head_of(base.head_crop, base.pixels.shape) @ CANVAS.to_head(SIDE)
        colours, masks = (floats(warp(maps, self.to_picture, SHAPE, None)) for maps in (base.pixels, base.masks))
        reach = warp(np.full(base.pixels.shape[:2], 255, np.uint8), self.to_picture, SHAPE)
        self.ours = Drawn(colours, masks, floats(reach))
        self.alignment: Alignment | None = None
        self.theirs = Drawn(colours, np.zeros_like(masks), np.ones(SHAPE, np.float32))
        if donor:
            fit = self.alignment = align(base, donor, template)
            inside = fit.inside(donor.pixels.shape)
            self.theirs = Drawn(fit.sample(donor.pixels), scaled(fit.sample(donor.masks), inside), inside)

        self.face = face_hull(shape)
        x = np.abs(template[:, 0])
        y = template[:, 1]
        self.features = dilate(face_hull(shape[(x < 0.8) & (y > -0.05) & (y < 1.4)]), 0.09 * UNIT)
        """The eyes, the nose and the mouth."""
        self.brows = dilate(face_hull(shape[(x < 0.89) & (y > -0.35) & (y < 0.8)]), 0.06 * UNIT)
        old = masks[..., HAIR]
        hole = bared(old, masks[..., BACKGROUND])
        hole = np.maximum(hole * (1 - self.features) * (1 - self.brows * (old < 0.15)), dilate(old > 0.6, 1))
        # A fringe ends in wisps and shadow that no mask has. They go too, as far as the eyes themselves.
        eyes = [(side * template[:, 0] > 0.2) & (x < 0.8) & (abs(y - 0.05) < 0.15) for side in (-1, 1)]
        spared = sum(dilate(face_hull(shape[eye]), 0.08 * UNIT) for eye in eyes if eye.any())
        fringe = dilate((old > 0.3) * self.brows * (abs(X) < 0.6) * (Y > -0.3), 0.17 * UNIT) * (Y < 0.2)
        hole = np.maximum(hole, (fringe > 0.5) & (spared < 0.5))
        # Above the ears the head takes the donor's outline, or a high skull would stand out of low hair.
        beyond = dilate(self.theirs.masks[..., BACKGROUND] > 0.3, 1) * (Y < -0.3) * (1 - self.face)
        self.from_face = from_face = distance_to(self.face > 0.5) / UNIT
        self.skull = np.maximum(
            ramp(from_face, 0.5, 0.35), ramp(np.hypot(X / 1.45, (Y + 0.5) / 1.5), 1.05, 0.95) * (Y < 0)
        )
        """Skin beyond this is a hand."""
        self.their_head = self.theirs.masks[..., FACE] * ABOVE_JAW * self.skull
        self.ears = self._borrowed_ears(from_face, masks[..., FACE] * (1 - hole))
        replaced = np.maximum(beyond, (self.ears > 0.5) & (from_face > 0.03))
        self.hole = np.maximum(hole, replaced * dilate(masks[..., FACE] > 0.2, 2))
        self.known = (1 - self.hole) * (self.ours.inside > 0.99)
        self.hair = np.ascontiguousarray(self.theirs.masks[..., HAIR])

    def _borrowed_ears(self, from_face: Floats, our_skin: Floats) -> Floats:
        """The sides of the head on which the donor shows much more of an ear."""
        ears = np.zeros(SHAPE, np.float32)
        their_skin = self.theirs.masks[..., FACE]
        for side in (X < 0, X > 0):
            zone = side * ramp(Y, -0.5, -0.3) * ramp(Y, 1.3, 1.1) * ramp(from_face, 0.65, 0.55)
            ear = zone * (from_face > 0.06)
            hand = (side * (Y < 1.3) * (from_face > 0.7) * (Y > -0.3) * their_skin).sum() > 0.1 * UNIT**2
            if not hand and (ear * our_skin).sum() < 0.5 * (ear * their_skin).sum():
                ears += zone * ramp(distance_to(self.face < 0.5), 0.12 * UNIT, 0)
        return ears

    def prompt(self) -> Tensor:
        return layout_prompt(self.ours.masks, self.known, self.face, self.hair, self.their_head, 1 - self.theirs.inside)

    def settle(self, cells: NDArray[np.integer]) -> None:
        """Sets the `shares` of the parts under the hair, the `gap` that more hair fills, and the `drafted` colours."""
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
        for part in (part for part, spread in enumerate(fills) if spread is None and part != HAIR):
            # A part that the hair hid wholly takes the donor's colour. Clothes are made dark, which hides their blur.
            if (shown := theirs.masks[..., part] > 0.9).any():
                colour = np.median(theirs.colours[shown], 0) * (1 if part < HAIR else UNSEEN_SHADE)
                fills[part] = np.full_like(ours.colours, colour)
        self.fills = fills
        self.shares = shares
        self.drafted = draft(ours.colours, self.known, shares, fills)

        # Hair may go on where the donor's body or the edge of its picture hid it, but never over the base's body.
        seen = theirs.masks[..., BACKGROUND] + self.their_head
        hidden = ramp(distance_to(seen > 0.15), 1, 3.5)
        free = np.maximum(1 - self.known * (1 - ours.masks[..., BACKGROUND]), 1 - theirs.inside) * (1 - self.face)
        more = ramp(blur(layout[..., HAIR], 1.5), 0.4, 0.6) * ramp(distance_to(self.hair > 0.5), 0.7 * UNIT, 0.5 * UNIT)
        self.gap = blur(more * hidden * free, 0.6) * (self.hair.max() > 0.9)

    def strand_field(self, field: Floats) -> Floats:
        """`field`, changed so that a gap shows the mirror image of the hair beside it."""
        sure = erode(self.hair > 0.8, 1) > 0
        added = self.gap * (1 - self.hair)
        if not sure.any() or added.max() < 0.2:
            return field
        _, nearest = cv2.distanceTransformWithLabels(
            (~sure).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        reflected = 2 * blur(GRID[sure][nearest.astype(int) - 1] - GRID, 1.5)
        inwards = scaled(reflected, ramp(blur(dilate(added, 1), 0.7), 0.2, 0.6))
        return np.asarray(remap(field, GRID + inwards))
