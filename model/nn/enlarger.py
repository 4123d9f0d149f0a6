"""Super-resolution: paint a picture at several times the size that its tokens hold, with sharp edges."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.nn.layers import zeroed
from slotpaint.model.nn.resizing import Box, enlarged, shrunk
from slotpaint.model.settings import Settings

MARGIN = 4


class Enlarger(nn.Module):
    """A small CNN that corrects a bilinear enlargement."""

    def __init__(self, settings: Settings, width: int) -> None:
        super().__init__()
        self.zoom = settings.output_size // settings.image_size
        self.stem = nn.Conv2d(3, width, 3)
        self.head = zeroed(nn.Conv2d(width, 3 * self.zoom**2, 3))
        self.layers = nn.ModuleList(nn.Conv2d(width, width, 3) for _ in range(MARGIN - 2))

    def forward(self, padded: Tensor) -> Tensor:
        """Enlarge images (batch, 3, side, side) by `zoom`, after they lose `MARGIN` pixels all round."""
        hidden = self.stem((4 * padded - 2).contiguous(memory_format=torch.channels_last))
        for layer in self.layers:
            hidden = hidden[..., 1:-1, 1:-1] + layer(F.relu(hidden))
        inside = slice(MARGIN * self.zoom, -MARGIN * self.zoom)
        smooth = enlarged(padded, self.zoom * padded.shape[-1], (inside, inside))
        return smooth + 0.1 * F.pixel_shuffle(self.head(F.relu(hidden)).contiguous(), self.zoom)


def padded(images: Tensor) -> Tensor:
    """Add the margin that the enlarger takes off, by repeating the images' edges."""
    return F.pad(images, (MARGIN,) * 4, "replicate")


def resized_box(painting: Tensor, size: int, box: Box) -> Tensor:
    """Return a box of a painting (3, side, side) at `size`."""
    return enlarged(painting, size, box) if size > painting.shape[-1] else shrunk(painting, size)[:, box[0], box[1]]
