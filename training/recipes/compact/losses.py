"""The compact family's losses, and the noise that it trains with."""

from functools import reduce
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.families.compact.field import Layers
from slotpaint.model.families.compact.network import CompactSlate
from slotpaint.model.nn.layers import to_patches
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.losses import Losses, divergence
from slotpaint.training.recipes.compact.guide import Guide

POINTS = 3072
# Noise before rounding, in levels. It stands in for the transformer's errors, so the painter forgives them.
DIGIT_NOISE = 0.2


def _edge_weighted_points(images: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Sample rows and columns (batch, POINTS) in a picture of `size`, mostly where `images` has edges."""
    batch, _, side, _ = images.shape
    down = images.diff(dim=2).abs().amax(1)
    across = images.diff(dim=3).abs().amax(1)
    edges = F.pad(down, (0, 0, 1, 0)) + F.pad(down, (0, 0, 0, 1)) + F.pad(across, (1, 0)) + F.pad(across, (0, 1))
    cumulative = (edges.clamp_max(0.2) + 0.02).flatten(1).cumsum(1)
    strata = (torch.arange(POINTS) + torch.rand(batch, POINTS)) / POINTS
    cells = torch.searchsorted(cumulative, strata * cumulative[:, -1:]).clamp_max(side**2 - 1)
    rows, columns = (
        ((cell + torch.rand(batch, POINTS)) * size / side).long().clamp_max(size - 1)
        for cell in (cells // side, cells % side)
    )
    return rows, columns


def noisy_tokens(digits: Tensor, levels: int) -> Tensor:
    """Round after adding noise, and let the gradient pass straight through."""
    rounded = (digits + DIGIT_NOISE * torch.randn_like(digits)).round().clamp(0, levels - 1)
    return rounded.detach() + (digits - digits.detach())


def _parts_near(labels: Tensor, y: Tensor, x: Tensor, size: int) -> Tensor:
    """Return a bit for each part that may be at each point (batch, points) of a picture of `size`.

    Coarser labels leave more doubt.
    """
    side = labels.shape[-1]
    pictures = torch.arange(len(labels))[:, None]
    reach = 0 if side == size else size // side
    corners = ([((at + step) * side // size).clamp(0, side - 1) for step in {-reach, reach}] for at in (y, x))
    return reduce(torch.bitwise_or, (1 << labels[pictures, row, column].long() for row, column in product(*corners)))


def paint_losses(
    model: CompactSlate, data: Dataset, rows: Tensor, tokens: Tensor, guide: Guide
) -> tuple[Losses, Tensor]:
    """Return the painter's losses on a sample of the large pictures' pixels, and each picture's squared error."""
    size = data.large.shape[1]
    y, x = _edge_weighted_points(data.images(rows), size)
    truth = data.large[rows[:, None], y, x].to(model.device) / 255
    points = (torch.stack([x, y], -1).to(model.device) + 0.5) / size * 2 - 1
    colours, weights = model.painter.paint_points(tokens, points)
    error = (colours - truth.mT).square().mean(1)
    # The root term keeps working on the faint tints and halos that a squared error ignores.
    losses = {"pixels": 20 * error.mean() + 4 * (error + 3e-5).sqrt().mean()}
    own = (_parts_near(guide.labels[rows], y, x, size)[:, None] >> guide.palette[:, None] & 1).to(model.device)
    return losses | {"palette": -0.5 * ((weights * own).sum(1) + 0.02).log().mean()}, error.mean(1)


def mask_loss(layers: Layers, allowed: Tensor, present: Tensor, patch: int) -> Tensor:
    """Return a loss that gives each pixel to a slot that is `allowed` (batch, slots, side, side) to own it."""
    # A slot that was left out cannot own its pixels: the white background, or the mannequin.
    allowed = allowed * present[..., None, None]
    by_patch = torch.unflatten(to_patches(allowed, patch), -1, (allowed.shape[1], -1)).transpose(1, 2)
    best = (layers.log_alpha - 1e4 * (1 - by_patch)).amax(1)
    return -(best * by_patch.amax(1)).mean()


def detail_weights(patches: Tensor) -> Tensor:
    """Return weights (batch, tokens, 1) that average 1. An eye's patch counts for more than an empty one."""
    weights = torch.unflatten(patches, -1, (3, -1)).std(-1).mean(-1, keepdim=True).clamp_max(0.08) + 0.015
    return weights / weights.mean()


def token_loss(logits: Tensor, digits: Tensor, weights: Tensor) -> Tensor:
    """Return the cross-entropy against unrounded digits, each shared between the two levels beside it."""
    levels = torch.arange(logits.shape[-1], device=logits.device)
    shares = (1 - (digits[..., None] - levels).abs()).clamp_min(0)
    return (weights * divergence(shares, logits.log_softmax(-1), -1)).mean()


def hide_some(digits: Tensor, levels: int) -> Tensor:
    """Return the transformer's training input: noisy tokens, mostly hidden, so that it must read the slots."""
    share = torch.rand_like(digits[:, :1, :1]).sqrt()
    return noisy_tokens(digits, levels).long().masked_fill(torch.rand_like(digits[..., :1]) < share, levels)
