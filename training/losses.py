"""Losses and augmentations that several families train with."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.nn.layers import neighbours

Losses = dict[str, Tensor]


def roughen(images: Tensor) -> Tensor:
    """Blur or sharpen brightness and colour apart, and add noise: what resizing and JPEG do to an upload."""

    def uniform(low: float, high: float) -> Tensor:
        return images.new_empty(len(images), 1, 1, 1).uniform_(low, high)

    blur = reduce(torch.add, neighbours(images)) / 4 - images
    grey = blur.mean(1, keepdim=True)
    change = uniform(-0.3, 0.5) * grey + uniform(-0.2, 0.9) * (blur - grey) + uniform(0, 0.025) * torch.randn_like(grey)
    return images + uniform(-0.5, 1.5).clamp(0, 1) * change


def divergence(shares: Tensor, log_predicted: Tensor, dim: int) -> Tensor:
    """Return the KL divergence from the distribution `shares` to the predicted one, summed over `dim`."""
    return (torch.xlogy(shares, shares) - shares * log_predicted).sum(dim)


def part_masks(labels: Tensor, parts: int) -> Tensor:
    """Turn labels (batch, side, side) into one boolean mask for each part, (batch, parts, side, side)."""
    return labels[:, None] == torch.arange(parts, device=labels.device)[:, None, None]


def attention_loss(attention: Tensor, labels: Tensor, patch: int) -> Tensor:
    """Return a loss that makes slot k attend to the pixels whose `labels` (batch, side, side) are k.

    `attention` is (batch, slots, patches).
    """
    owned = part_masks(labels, attention.shape[1])
    return divergence(F.avg_pool2d(owned.float(), patch).flatten(2), (attention + 1e-6).log(), 1).mean()


def pixel_loss(drawn: Tensor, truth: Tensor) -> Tensor:
    """Return the reconstruction loss of images (batch, 3, ...).

    Its root term keeps working on faint shadows and halos, which a squared error ignores.
    """
    error = (drawn - truth).square().mean(1)
    return 40 * error.mean() + 4 * (error + 1e-4).sqrt().mean()
