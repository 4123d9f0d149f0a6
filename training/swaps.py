"""Prompts that mix pictures' slots, and what they should draw.

A slot that is trained only in its own company learns to describe its neighbours, and then old hair haunts a swap.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.training.data.dataset import Dataset

# A part with less of the picture than this is not there.
ABSENT_AREA = 0.001
LEFT_OUT = 0.6
FLAT = 0.04


@dataclass(frozen=True)
class Swaps:
    lenders: Tensor
    """(batch, slots): the picture of the batch that each slot is taken from."""
    present: Tensor
    """(batch, slots)"""
    images: Tensor
    known: Tensor
    """(batch, 1, side, side): 1 where `images` is to be trusted."""
    allowed: Tensor
    """(batch, slots, side, side): 1 where a slot may own a pixel."""
    exact: int
    """This many of the first prompts draw their own picture."""


def _owned(labels: Tensor, parts: int) -> Tensor:
    return labels[:, None] == torch.arange(parts)[:, None, None]


def _present(absent: Tensor) -> Tensor:
    left_out = absent & (torch.rand(absent.shape) < LEFT_OUT)
    return ~left_out | left_out.all(1, keepdim=True)


def among_relatives(data: Dataset, rows: Tensor, images: Tensor, labels: Tensor) -> Swaps:
    """Each picture borrows the very same parts from its relatives in the batch."""
    found, lenders = (data.relatives[rows, :, None] == rows).max(-1)
    lenders = lenders.where(found & (torch.rand(found.shape) < 0.85), torch.arange(len(rows))[:, None])
    allowed = _owned(labels, found.shape[1]).float()
    return Swaps(lenders, _present(data.absent[rows]), images, torch.ones_like(images[:, :1]), allowed, len(rows))


def _main_colours(images: Tensor, owned: Tensor) -> Tensor:
    """(batch, parts, 3): each part's median colour, and NaN for one that is not there."""
    inside = images[:, None, :, ::3, ::3].where(owned[:, :, None, ::3, ::3], torch.nan)
    return inside.flatten(3).nanmedian(-1).values


def as_collages(images: Tensor, labels: Tensor, nearness: Tensor) -> Swaps:
    """The second half of the batch each take one part from the first half, and should draw a collage of the two.

    What the old part uncovers is whatever the donor has there, in this picture's own colour for it.
    """
    half = len(images) // 2
    parts = len(nearness)
    owned = _owned(labels, parts)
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
    own_colour, their_colour = (
        some[torch.arange(half)[:, None, None], theirs].permute(0, 3, 1, 2) for some in (colours[half:], colours[:half])
    )
    collage = images[:half].where(given[:, None], own_colour.where(uncovered[:, None], images[half:]))
    flat = ((images[:half] - their_colour).abs().amax(1) < FLAT) & own_colour[:, 0].isfinite()

    # Either of two parts may be in front, and the donor's part may go on behind something that we lack.
    behind = nearness[ours] == nearness.min()
    contested = (theirs == swapped) & (ours != swapped) & ~behind & ~given
    hidden = (theirs != swapped) & (ours != theirs) & (nearness[theirs] > nearness[swapped])
    allowed = _owned(theirs.where(given | uncovered, ours), parts)
    allowed |= _owned(swapped.expand_as(ours), parts) & (contested | hidden)[:, None]
    allowed |= (uncovered & ~own_colour[:, 0].isfinite())[:, None]

    source = (given + 2.0 * uncovered)[:, None]
    on_seam = F.max_pool2d(source, 3, 1, 1) != -F.max_pool2d(-source, 3, 1, 1)
    known = ~on_seam & (~contested & ~hidden & (flat | ~uncovered))[:, None]

    lenders = torch.arange(len(images))[:, None].repeat(1, parts)
    lenders[torch.arange(half, len(images)), part] = torch.arange(half)
    return Swaps(
        lenders,
        _present(absent[lenders, torch.arange(parts)]),
        torch.cat([images[:half], collage.nan_to_num()]),
        torch.cat([torch.ones_like(known), known]).float(),
        torch.cat([owned[:half], allowed]).float(),
        half,
    )
