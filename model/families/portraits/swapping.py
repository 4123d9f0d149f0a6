"""Give a bare head other hair, or none.

Everything is planned on the canvas: the layout, and what is painted or borrowed where the old hair was. Only the last
step, `compositing.composite`, touches the pictures at full size.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.families.portraits.alignment import Alignment, align, align_part, shape_of, turn_of
from slotpaint.model.families.portraits.anatomy import ABOVE_JAW, FAINT, GRID, HALF, SIDES, SURE, Y
from slotpaint.model.families.portraits.baring import BareHead, OnCanvas
from slotpaint.model.families.portraits.layout import layout_prompt
from slotpaint.model.families.portraits.painter import SHAPE, UNIT, draft, shares_beneath, smooth_layout
from slotpaint.model.filters import blur, despeckled, dilate, distance_to, erode, ramp, scaled
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, PartTransform, Subject
from slotpaint.model.transforms import remap


@dataclass(frozen=True)
class SwapSettings:
    """Lengths are in head units."""

    ear_area: float = 0.07
    """An ear shows if there is this much skin beside the face."""
    frontal: float = 0.1
    """One ear can stand for the other if the skull lies within this of the face's middle."""
    most_turn: float = 0.2
    """A donor whose skull lies so much further to the side lends no ears."""
    hand_area: float = 0.1
    """So much skin beyond the ear is a hand."""
    ear_overlap: float = 0.12
    """A borrowed ear fades into the cheek over this length."""
    solid: float = 0.75
    """Hair is solid where it is this opaque, or lies over the body."""
    thinnest: float = 0.08
    """A piece of the donor that is not this thick on each side is a scrap."""
    wisps: tuple[float, float] = (0.2, 0.06)
    """How far wisps reach beyond what is solid."""
    crown: float = -0.5
    """Above this height the head takes the donor's outline, or a high skull would stand out of low hair."""
    longest_gap: tuple[float, float] = (0.7, 0.5)
    """How far hair is continued where the donor's picture could not show it."""
    unseen_shade: float = 0.22
    """Clothes that the old hair hid wholly have this share of the brightness of the donor's, which hides their blur."""


SETTINGS = SwapSettings()


def _outline(donor: OnCanvas) -> Floats:
    """Return the solid shape of a donor, with room for wisps. What the reader half took for hair lies outside it."""
    hair, wall = donor.masks[..., HAIR], donor.masks[..., BACKGROUND]
    solid = (hair > SETTINGS.solid) | (wall < HALF * (1 - hair))
    solid = despeckled(erode(solid & (donor.inside > 0), SETTINGS.thinnest * UNIT) > 0, speck=HALF)
    # An earring is often taken for a speck of hair.
    from_hair = distance_to(despeckled(hair > HALF))
    return ramp(blur(np.maximum(distance_to(solid) - SETTINGS.thinnest * UNIT, from_hair), 2) / UNIT, *SETTINGS.wisps)


class Swap:
    """The plan of one swap of hair, as maps (SIDE, SIDE) on the canvas. With no donor, the hair is removed.

    `prompt` goes to the decoder, `apply_layout` takes the layout that it decodes, and the painter corrects the draft.
    """

    def __init__(self, head: BareHead, donor: Subject | None, transform: PartTransform | None = None) -> None:
        self.head = head
        self.donor = donor
        base, anatomy = head.subject, head.anatomy
        self.alignment: Alignment | None = None
        self.theirs = OnCanvas(head.view.colours, np.zeros_like(head.view.masks), np.ones(SHAPE, np.float32))
        """The donor, aligned with the base. With no donor, its masks are empty."""
        if donor:
            self.alignment = align_part(base, donor, head.template, HAIR, transform)
            self.theirs = OnCanvas.of(donor, self.alignment)
        self.outline = _outline(self.theirs)
        """Where the donor's hair is hair, and not a scrap of their wall."""
        self.hair = self.theirs.masks[..., HAIR] * self.outline
        """The new hair."""
        skin = self.theirs.masks[..., FACE] * (1 - anatomy.past_cheek)
        # The nose and the cheek of a donor who is turned further lie where the ears would.
        if donor and abs(turn_of(shape_of(donor), head.template)[0]) - abs(anatomy.turn) > SETTINGS.most_turn:
            skin = skin * (1 - anatomy.ears)
        self.their_head = skin * ABOVE_JAW * anatomy.skull

        # A moved donor's cheek would pass for an ear.
        moved = donor and transform and OnCanvas.of(donor, align(base, donor, head.template, transform.flip))
        self.bare_ears, self.mirrored_ears, self.borrowed_ears = self._ears(moved.masks[..., FACE] if moved else skin)
        beyond = dilate(self.theirs.masks[..., BACKGROUND] > HALF, 1) * (SETTINGS.crown > Y) * (1 - anatomy.face)
        self.hole = np.maximum(head.hole, beyond * dilate(head.view.masks[..., FACE] > FAINT, 2))
        """What is removed from the base, and must be painted or covered."""
        self.known = head.known * (1 - self.hole)

    def _ears(self, their_skin: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the ears that the new hair bares: those that show, those that take the other, and the donor's."""
        anatomy = self.head.anatomy
        bare, mirrored, borrowed = np.zeros((3, *SHAPE), np.float32)
        least = SETTINGS.ear_area * UNIT**2
        beyond = (anatomy.band == 0) * (SETTINGS.crown < Y) * ABOVE_JAW

        def ear(skin: Floats, side: NDArray[np.bool_]) -> float:
            hand = (side * beyond * skin).sum() > SETTINGS.hand_area * UNIT**2
            return 0.0 if hand else float((side * anatomy.ears * skin).sum())

        ours = self.head.view.masks[..., FACE]
        zone = anatomy.band * ramp(distance_to(anatomy.face < HALF), SETTINGS.ear_overlap * UNIT, 0)
        for side, other in (SIDES, SIDES[::-1]):
            if (side * self.head.ears).sum() < min(least, HALF * ear(their_skin, side)):
                twin = ear(ours, other) > max(least, HALF * ear(their_skin, side))
                source = mirrored if twin and abs(anatomy.turn) < SETTINGS.frontal else borrowed
                source += zone * side
            elif ear(their_skin, side) > least / 2:
                bare += dilate(self.head.ears * side, 1)
        return bare, mirrored, borrowed

    def prompt(self) -> Tensor:
        """Return the slots from which the transformer decodes the layout."""
        masks, face = self.head.view.masks, self.head.anatomy.face
        return layout_prompt(masks, self.known, face, self.hair, self.their_head, 1 - self.theirs.inside)

    def apply_layout(self, cells: NDArray[np.integer]) -> None:
        """Take the decoded layout (CELLS, CELLS), and plan what fills the hole.

        This sets `shares`, the masks of the parts under the hair; `fills`, their colours; `drafted`, the canvas with
        its hole filled from those; and `gap`, where the donor's hair is extended.
        """
        ours, theirs = self.head.view, self.theirs
        layout = smooth_layout(cells, ours.masks.shape[-1])
        self.shares = shares_beneath(layout, ours.masks, self.known)
        # The donor's own outline is sharper than a painted one, so painted skin keeps within it.
        clear = blur(dilate(theirs.masks[..., BACKGROUND] > HALF, 2), 1) * ABOVE_JAW * (1 - self.head.anatomy.face)
        moved = (
            self.shares[..., FACE] * np.maximum(clear, self.head.anatomy.past_cheek) * self.hole * (1 - self.head.kept)
        )
        self.shares[..., FACE] -= moved
        self.shares[..., BACKGROUND] += moved
        # A sideburn leaves skin between the ear and the cheek, and never a view of the wall.
        self.shares += scaled(np.eye(ours.masks.shape[-1], dtype=np.float32)[FACE] - self.shares, self.head.solid)
        self.fills = list(self.head.fills)
        for part, spread in enumerate(self.fills):
            # A part that the hair hid wholly takes the donor's colour.
            if spread is None and part != HAIR and (shown := theirs.masks[..., part] > SURE).any():
                colour = np.median(theirs.colours[shown], 0) * (1 if part < HAIR else SETTINGS.unseen_shade)
                self.fills[part] = np.full_like(ours.colours, colour)
        self.drafted = draft(ours.colours, self.known, self.shares, self.fills)
        self.gap = np.maximum(self._gap(layout[..., HAIR]), self._slit())

    def _gap(self, decoded_hair: Floats) -> Floats:
        """Return where the layout has hair that the donor's picture could not show."""
        # Hair may go on where the donor's body or the edge of its picture hid it, but never over the base's body.
        hidden = ramp(distance_to(self.theirs.masks[..., BACKGROUND] + self.their_head > FAINT), 1, 3)
        body = self.known * (1 - self.head.view.masks[..., BACKGROUND])
        free = np.maximum(1 - body, 1 - self.theirs.inside) * (1 - self.head.anatomy.face)
        near = ramp(distance_to(self.hair > HALF) / UNIT, *SETTINGS.longest_gap)
        return blur((blur(decoded_hair, 2) > HALF) * near * hidden * free * (self.hair.max() > SURE), 1)

    def _slit(self) -> Floats:
        """Return any narrow view of the wall between the far cheek and the new hair, which that hair should close."""
        anatomy, reach = self.head.anatomy, SETTINGS.ear_overlap * UNIT
        closed = erode(dilate(self.hair + anatomy.face > HALF, reach), reach)
        return blur(dilate(closed * anatomy.past_cheek * self.hole, 1) * (1 - anatomy.face), 1)

    def strand_field(self, field: Floats) -> Floats:
        """Return the sampling `field` (SIDE, SIDE, 2), changed so that the gap mirrors the hair beside it."""
        sure = erode(self.hair > SURE, 1) > 0
        added = self.gap * (1 - self.hair)
        if not sure.any() or added.max() < FAINT:
            return field
        _, nearest = cv2.distanceTransformWithLabels(
            (~sure).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        reflected = 2 * blur(GRID[sure][nearest.astype(int) - 1] - GRID, 2)
        return remap(field, GRID + scaled(reflected, ramp(blur(dilate(added, 1), 1), FAINT, HALF)))
