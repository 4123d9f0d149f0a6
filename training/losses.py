"""What the compact family learns from a batch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.compact import CompactSlate
from slotpaint.model.field import Layers
from slotpaint.model.layers import to_patches
from slotpaint.training.datasets.store import Dataset

Losses = dict[str, Tensor]

POINTS = 3072
# Noise before rounding, in levels. It stands in for the transformer's errors, so the painter forgives them.
DIGIT_NOISE = 0.2


def _edge_weighted_points(images: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Rows and columns (batch, POINTS) in a picture of `size`, drawn mostly where `images` has edges."""
    batch, _, side, _ = images.shape
    down, across = (images.diff(dim=axis).abs().amax(1) for axis in (2, 3))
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


def paint_losses(
    model: CompactSlate, data: Dataset, rows: Tensor, tokens: Tensor, palette: Tensor
) -> tuple[Losses, Tensor]:
    """The painter's losses on a sample of the large pictures' pixels, and each picture's squared error.

    Where the data has masks, `palette` (colours,) names the part that each colour is for.
    """
    size = data.large.shape[1]
    y, x = _edge_weighted_points(data.images(rows), size)
    truth = data.large[rows[:, None], y, x].to(model.device) / 255
    points = (torch.stack([x, y], -1).to(model.device) + 0.5) / size * 2 - 1
    colours, weights = model.painter.paint_points(tokens, points)
    error = (colours - truth.mT).square().mean(1)
    # The root term keeps working on the faint tints and halos that a squared error ignores.
    losses = {"pixels": 20 * error.mean() + 4 * (error + 3e-5).sqrt().mean()}
    if data.labels is not None:
        own = (data.labels[rows[:, None], y, x][:, None] == palette[:, None]).to(model.device)
        losses["palette"] = -0.5 * ((weights * own).sum(1) + 0.02).log().mean()
    return losses, error.mean(1)


def roughen(images: Tensor) -> Tensor:
    """Blur or sharpen brightness and colour apart, and add noise: what resizing and JPEG do to an upload."""

    def each(low: float, high: float) -> Tensor:
        return images.new_empty(len(images), 1, 1, 1).uniform_(low, high)

    padded = F.pad(images, (1, 1, 1, 1), mode="replicate")
    around = padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1] + padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:]
    blur = around / 4 - images
    grey = blur.mean(1, keepdim=True)
    change = each(-0.3, 0.5) * grey + each(-0.2, 0.9) * (blur - grey) + each(0, 0.025) * torch.randn_like(grey)
    return images + each(-0.5, 1.5).clamp(0, 1) * change


def borrow_from_kin(slots: Tensor, data: Dataset, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Prompts for `rows` that take slots from relatives in the batch, and leave some absent parts out.

    A borrowed slot has seen the same part in other company, so it gains nothing by describing its
    neighbours. That is what keeps old hair from haunting a swap.
    """
    found, lenders = (data.kin[rows, :, None] == rows).max(-1)
    lenders = lenders.where(found & (torch.rand(found.shape) < 0.85), torch.arange(len(rows))[:, None])
    left_out = data.absent[rows] & (torch.rand(found.shape) < 0.6)
    present = ~left_out | left_out.all(1, keepdim=True)
    return slots[lenders, torch.arange(slots.shape[1])], present.to(slots.device)


def _divergence(shares: Tensor, log_predicted: Tensor, dim: int) -> Tensor:
    return (torch.xlogy(shares, shares) - shares * log_predicted).sum(dim)


def guide_losses(layers: Layers, attention: Tensor, present: Tensor, labels: Tensor) -> Losses:
    """Make slot k attend to, and own, the pixels whose `labels` (batch, tokens, patch²) are k."""
    truth = torch.zeros_like(layers.log_alpha).scatter_(1, labels[:, None], 1.0)
    return {
        "attention": 0.3 * _divergence(truth.mean(-1), (attention + 1e-6).log(), 1).mean(),
        # A slot that was left out cannot own its pixels: the white ground, or the mannequin.
        "masks": -(truth * layers.log_alpha * present[..., None, None]).sum(1).mean(),
    }


def flat_colour_loss(layers: Layers, attention: Tensor, patches: Tensor) -> Tensor:
    """Painting each slot in one colour is what makes slots divide a picture when there are no masks."""
    by_colour = torch.unflatten(patches, -1, (3, -1))
    through_alpha = torch.einsum("bkc,bknp->bncp", layers.colour, layers.log_alpha.clamp_min(-30).exp())
    return F.mse_loss(through_alpha, by_colour) + F.mse_loss(attention.mT @ layers.colour, by_colour.mean(-1))


def detail_weights(patches: Tensor) -> Tensor:
    """(batch, tokens, 1), averaging 1: an eye's patch counts for more than an empty one."""
    weights = torch.unflatten(patches, -1, (3, -1)).std(-1).mean(-1, keepdim=True).clamp_max(0.08) + 0.015
    return weights / weights.mean()


def token_loss(logits: Tensor, digits: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy against unrounded digits, each shared between the two levels beside it."""
    levels = torch.arange(logits.shape[-1], device=logits.device)
    shares = (1 - (digits[..., None] - levels).abs()).clamp_min(0)
    return (weights * _divergence(shares, logits.log_softmax(-1), -1)).mean()


def hide_some(digits: Tensor, levels: int) -> Tensor:
    """Tokens as the transformer sees them in training: noisy and mostly hidden, so it must read the slots."""
    share = torch.rand_like(digits[:, :1, :1]).sqrt()
    return noisy_tokens(digits, levels).long().masked_fill(torch.rand_like(digits[..., :1]) < share, levels)


def small_labels(model: CompactSlate, labels: Tensor) -> Tensor:
    """(batch, large side, large side) to (batch, tokens, patch²)."""
    small = F.interpolate(labels[:, None], model.settings.image_size, mode="nearest-exact")
    return to_patches(small, model.settings.patch).long().to(model.device)
