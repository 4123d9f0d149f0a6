"""True and predicted sets, and how good the latter are. Every method is scored alike, whatever loss trained it."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.training.experiments.set_losses import chamfer

AT_ONCE = 32


class Examples(NamedTuple):
    """A batch of true sets, with their mask `present` (batch, largest size)."""

    elements: Tensor
    """The true sets, (batch, largest size, element size), padded at the end with zeros."""
    present: Tensor
    pictures: Tensor | None = None
    """What the sets are predicted from, (batch, 3, side, side) in uint8. Without them, the task is autoencoding."""

    @property
    def sizes(self) -> Tensor:
        return self.present.sum(-1)

    def rows(self, rows: Tensor | slice) -> "Examples":
        return Examples(self.elements[rows], self.present[rows], None if self.pictures is None else self.pictures[rows])

    def to(self, device: torch.device) -> "Examples":
        pictures = None if self.pictures is None else self.pictures.to(device)
        return Examples(self.elements.to(device), self.present.to(device), pictures)

    def trimmed(self) -> tuple[Tensor, Tensor]:
        """Return the sets and their mask, without the padding that all of them have."""
        length = int(self.sizes.max())
        return self.elements[:, :length], self.present[:, :length]


class Prediction(NamedTuple):
    elements: Tensor
    """(batch, length, element size)."""
    confidence: Tensor
    """(batch, length): DSPN's presence. The other methods give only 1, and 0 for padding."""

    @property
    def present(self) -> Tensor:
        return self.confidence > 0.5


def chamfer_loss(predicted: Prediction, true: Examples) -> float:
    """Return the mean Chamfer loss over the present elements, without DSPN's presence coordinate or padding."""
    # An empty set would cost nothing, so it keeps its likeliest element.
    present = predicted.present | F.one_hot(predicted.confidence.argmax(-1), predicted.confidence.shape[1]).bool()
    columns = (torch.split(column, AT_ONCE) for column in (predicted.elements, present, true.elements, true.present))
    return torch.cat([chamfer(*batch) for batch in zip(*columns, strict=True)]).mean().item()


def size_rmse(predicted: Prediction, true: Examples) -> float:
    return (predicted.present.sum(-1) - true.sizes).float().square().mean().sqrt().item()


def overlaps(a: Tensor, b: Tensor) -> Tensor:
    """Return the IoU, (batch, a's length, b's length), of boxes given as left, top, right and bottom."""
    a = a[:, :, None]
    b = b[:, None]

    def area(low: Tensor, high: Tensor) -> Tensor:
        return (high - low).clamp(min=0).prod(-1)

    shared = area(a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:]))
    return (shared / (area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - shared)).nan_to_num(0)


def average_precision(predicted: Prediction, true: Examples, threshold: float) -> float:
    """Return PASCAL VOC's average precision over all pictures, in percent. A second box on an object is false.

    Boxes of equal confidence count together, so their order cannot matter. For a method with no confidences, the
    result is its precision times its recall.
    """
    best, partners = (overlaps(predicted.elements, true.elements) * true.present[:, None]).max(-1)
    confidence = predicted.confidence.nan_to_num(0)
    # For each object, the confidence at which it is first found.
    found_at = torch.zeros(true.present.shape).scatter_reduce(1, partners, confidence * (best >= threshold), "amax")
    levels, gains = torch.unique(found_at[found_at > 0], return_counts=True)
    detections = confidence.numel() - torch.searchsorted(confidence.flatten().sort().values, levels)
    precision = gains.flip(0).cumsum(0).flip(0) / detections
    return float(100 * (precision.cummax(0).values * gains).sum() / true.present.sum())
