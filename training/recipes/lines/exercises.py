"""Prompts whose slots do not fit each other, and what the field should draw from them.

There are three kinds. A part is partly hidden, or has another hair's colour in its beard, and the real picture is still
to be drawn. Or one part comes from another picture, and a collage is to be drawn wherever that can be trusted.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from slotpaint.model.families.lines.encoder import main_colours
from slotpaint.model.nn.layers import neighbours
from slotpaint.training.losses import part_masks

# Colours that differ by less than this count as one.
FLAT = 0.06
# A colour is a mixture of two others if it is about this near to the line between them.
MIXED = 0.13
# A part may go on for this share of the picture behind another, as an ear does behind hair.
GOES_ON = 0.04


@dataclass(frozen=True)
class Habits:
    """What a collection's parts usually do."""

    places: Tensor
    """(parts, side, side): how often each part has each pixel."""
    leader: int
    """The part whose shape varies most, such as hair. It covers the others, and they echo its colour."""

    @classmethod
    def of(cls, labels: Tensor, parts: int) -> "Habits":
        places = part_masks(labels, parts).float().mean(0)
        return cls(places, 1 + int((places * (1 - places)).sum((1, 2))[1:].argmax()))

    @property
    def nearness(self) -> Tensor:
        """(parts,): where two parts meet, the greater is in front. After the leader, a smaller part is."""
        nearness = -self.places.mean((1, 2))
        nearness[0], nearness[self.leader] = -2, 1
        return nearness

    def some_parts(self, count: int) -> Tensor:
        """Draw parts of the subject, (count, 1, 1). The leader is two in three, as it has the most to teach."""
        odds = torch.ones(len(self.places))
        odds[0], odds[self.leader] = 0, max(2 * (len(odds) - 2), 1)
        return odds.multinomial(count, True)[:, None, None]


@dataclass(frozen=True)
class Targets:
    images: Tensor
    """(batch, 3, side, side)"""
    labels: Tensor
    """(batch, side, side)"""
    known: Tensor
    """(batch, side, side): true where the two above are to be trusted."""


def _grown(mask: Tensor, reach: int) -> Tensor:
    """Dilate masks (batch, side, side) by a square."""
    for dim in (1, 2):
        grown = mask.clone()
        for step in range(1, reach + 1):
            length = mask.shape[dim] - step
            grown.narrow(dim, step, length).logical_or_(mask.narrow(dim, 0, length))
            grown.narrow(dim, 0, length).logical_or_(mask.narrow(dim, step, length))
        mask = grown
    return mask


def _at_pixels(colours: Tensor, labels: Tensor) -> Tensor:
    """Paint each pixel with its part's colour, (batch, 3, side, side)."""
    return colours.mT.gather(2, labels.flatten(1)[:, None].expand(-1, 3, -1)).view(-1, 3, *labels.shape[1:])


class Pictures:
    """A batch of real pictures, and the exercises that are made from them."""

    def __init__(self, images: Tensor, labels: Tensor, habits: Habits) -> None:
        self.images = images
        self.labels = labels
        self.habits = habits
        self.colours = main_colours(images, part_masks(labels, len(habits.places)))
        own = _at_pixels(self.colours, labels)
        towards = self.colours[:, habits.leader, :, None, None] - own
        offset = images - own
        share = ((offset * towards).sum(1) / (towards.square().sum(1) + 0.01)).clamp(0, 1.2)
        stray = (offset - share[:, None] * towards).square().sum(1)
        leading = labels == habits.leader
        has_leader = leading.float().mean((1, 2), keepdim=True) > 0.1 * habits.places[habits.leader].mean()
        self.echo = share.clamp_max(1) * (-((stray / (2 * MIXED**2)) ** 2)).clamp_min(-20).exp()
        """(batch, side, side): how much of the leader's colour each pixel of another part has, as a beard does."""
        self.echo *= (labels > 0) & ~leading & has_leader
        self.flat = offset.abs().amax(1) < FLAT

    def spoiled(self) -> tuple[Tensor, Tensor]:
        """Return the images and labels for the reader. The label of a hidden pixel is -1."""
        count = len(self.images)
        habits = self.habits
        leading = self.colours[:, habits.leader, :, None, None]
        tinted = torch.rand(count, 1, 1, 1) < 0.5
        images = (self.images + tinted * self.echo[:, None] * (leading.roll(1, 0) - leading)).clamp(0, 1)

        cover = habits.some_parts(count)
        covered = (self.labels.roll(2, 0) == cover) & (self.labels != cover) & (self.labels > 0)
        # A gap is to be filled by the part that is usually there, so a fringe is never hidden by a face.
        usual = habits.places.gather(0, self.labels) > habits.places[cover[:, 0, 0]]
        hidden = covered & (usual | (cover == habits.leader)) & (torch.rand(count, 1, 1) < 0.5)
        return images, self.labels.masked_fill(hidden, -1)

    def collages(self, count: int) -> tuple[Tensor, Targets]:
        """Give the first pictures a part of the last. Return each slot's picture (count, parts), and the targets."""
        habits = self.habits
        own, other = slice(count), slice(-count, None)
        ours, theirs = self.labels[own], self.labels[other]
        part = habits.some_parts(count)
        nearness = habits.nearness
        given = (theirs == part) & ((ours == part) | (nearness[part] > nearness[ours]))
        uncovered = (ours == part) & ~given
        kept = (ours != part) & ~given
        labels = ours.where(kept, theirs)
        behind = _at_pixels(self.colours[own], theirs)
        images = self.images[own].where(kept[:, None], self.images[other].where(given[:, None], behind))

        # Near a part's edge, nobody knows whether it ends there or went on behind its neighbour.
        reach = round(GOES_ON * ours.shape[-1])
        may_go_on = _grown((ours != part) & (ours > 0), reach) & uncovered & (theirs == 0)
        may_go_on |= _grown(theirs == part, reach) & (theirs > 0) & ~given & kept & (ours == 0)
        # The donor's other parts say what is uncovered only where they are flat, and well inside their outlines.
        inner = torch.stack([near == theirs for near in neighbours(theirs.float())]).all(0) & self.flat[other]
        seam = _grown(given, 1) & _grown(kept & (ours > 0), 1) & ~(given & (part == habits.leader))
        from_leader = part == habits.leader
        echo = self.echo[own] * kept * from_leader + self.echo[other] * given
        known = ~(may_go_on | uncovered & _grown(~inner & (theirs > 0), 1) | seam | (echo > 0.1))

        rows = torch.arange(len(self.labels))[:, None]
        return rows[other].where(torch.arange(len(nearness)) == part[:, 0], rows[own]), Targets(images, labels, known)
