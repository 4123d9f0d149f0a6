"""Prompts that mix pictures' slots, and what they should draw.

A slot that is trained only in its own company learns to describe its neighbours, and then old hair haunts a swap.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.training.data.dataset import Dataset
from slotpaint.training.losses import part_masks

# A part with less of the picture than this is not there.
ABSENT_AREA = 0.001
LEFT_OUT = 0.6
FLAT = 0.04


@dataclass(frozen=True)
class Swaps:
    """A batch of mixed prompts, and the `images` (batch, 3, side, side) that they should draw."""

    donors: Tensor
    """(batch, slots): the picture of the batch that each slot is taken from."""
    present: Tensor
    """(batch, slots): false for a slot that is left out of its prompt."""
    images: Tensor
    known: Tensor
    """(batch, 1, side, side): 1 where `images` is to be trusted."""
    allowed: Tensor
    """(batch, slots, side, side): 1 where a slot may own a pixel."""
    exact: int
    """This many of the first prompts draw their own picture."""


def _present(absent: Tensor) -> Tensor:
    """Randomly leave out slots that are `absent` (batch, slots), but never all of a prompt's."""
    left_out = absent & (torch.rand(absent.shape) < LEFT_OUT)
    return ~left_out | left_out.all(1, keepdim=True)


def among_relatives(data: Dataset, rows: Tensor, images: Tensor, labels: Tensor) -> Swaps:
    """Return swaps in which each picture borrows the very same parts from its relatives in the batch."""
    in_batch, donors = (data.relatives[rows, :, None] == rows).max(-1)
    donors = donors.where(in_batch & (torch.rand(in_batch.shape) < 0.85), torch.arange(len(rows))[:, None])
    allowed = part_masks(labels, in_batch.shape[1]).float()
    return Swaps(donors, _present(data.absent[rows]), images, torch.ones_like(images[:, :1]), allowed, len(rows))


def _main_colours(images: Tensor, owned: Tensor) -> Tensor:
    """Return each part's median colour, (batch, parts, 3), and NaN for one that is not there."""
    inside = images[:, None, :, ::3, ::3].where(owned[:, :, None, ::3, ::3], torch.nan)
    return inside.flatten(3).nanmedian(-1).values


def as_collages(images: Tensor, labels: Tensor, nearness: Tensor) -> Swaps:
    """Return swaps in which the batch's second half each take one part from the first, and should draw a collage.

    What the old part uncovers is whatever the donor has there, in this picture's own colour for it.
    """
    half = len(images) // 2
    parts = len(nearness)
    owned = part_masks(labels, parts)
    colours = _main_colours(images, owned)
    absent = owned.float().mean((2, 3)) < ABSENT_AREA
    # The nearest part hides the most, so it has the most to teach.
    odds = torch.ones(parts).index_fill(0, nearness.argmax(), parts - 1)
    part = odds.multinomial(half, True)
    ours = labels[half:]
    theirs = labels[:half]
    swapped = part[:, None, None]

    given = (theirs == swapped) & ((ours == swapped) | (nearness[swapped] > nearness[ours]))
    uncovered = (ours == swapped) & ~given
    pairs = torch.arange(half)[:, None, None]
    own_colour = colours[half + pairs, theirs].permute(0, 3, 1, 2)
    their_colour = colours[pairs, theirs].permute(0, 3, 1, 2)
    collage = images[:half].where(given[:, None], own_colour.where(uncovered[:, None], images[half:]))
    flat = ((images[:half] - their_colour).abs().amax(1) < FLAT) & own_colour[:, 0].isfinite()

    # Either of two parts may be in front, and the donor's part may go on behind something that we lack.
    behind = nearness[ours] == nearness.min()
    contested = (theirs == swapped) & (ours != swapped) & ~behind & ~given
    hidden = (theirs != swapped) & (ours != theirs) & (nearness[theirs] > nearness[swapped])
    allowed = part_masks(theirs.where(given | uncovered, ours), parts)
    allowed |= part_masks(swapped.expand_as(ours), parts) & (contested | hidden)[:, None]
    allowed |= (uncovered & ~own_colour[:, 0].isfinite())[:, None]

    source = (given + 2.0 * uncovered)[:, None]
    on_seam = F.max_pool2d(source, 3, 1, 1) != -F.max_pool2d(-source, 3, 1, 1)
    known = ~on_seam & (~contested & ~hidden & (flat | ~uncovered))[:, None]

    donors = torch.arange(len(images))[:, None].repeat(1, parts)
    donors[torch.arange(half, len(images)), part] = torch.arange(half)
    return Swaps(
        donors,
        _present(absent[donors, torch.arange(parts)]),
        torch.cat([images[:half], collage.nan_to_num()]),
        torch.cat([torch.ones_like(known), known]).float(),
        torch.cat([owned[:half], allowed]).float(),
        half,
    )
