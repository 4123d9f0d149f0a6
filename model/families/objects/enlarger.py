"""Paints a picture at several times the size that its tokens hold, with sharp edges."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.model.families.objects.settings import ObjectSettings
from slotpaint.model.nn.resizing import enlarged

MARGIN = 4


class Enlarger(nn.Module):
    def __init__(self, settings: ObjectSettings) -> None:
        super().__init__()
        width = settings.painter_width
        self.zoom = settings.output_size // settings.image_size
        self.stem = nn.Conv2d(3, width, 3)
        self.head = nn.Conv2d(width, 3 * self.zoom**2, 3)
        self.layers = nn.ModuleList(nn.Conv2d(width, width, 3) for _ in range(MARGIN - 2))
        for weight in self.head.parameters():
            nn.init.zeros_(weight)

    def forward(self, padded: Tensor) -> Tensor:
        """Squares (batch, 3, side, side), which lose `MARGIN` pixels all round and are then enlarged."""
        hidden = self.stem((4 * padded - 2).contiguous(memory_format=torch.channels_last))
        for layer in self.layers:
            hidden = hidden[..., 1:-1, 1:-1] + layer(F.relu(hidden))
        inside = slice(MARGIN * self.zoom, -MARGIN * self.zoom)
        smooth = enlarged(padded, self.zoom * padded.shape[-1], (inside, inside))
        return smooth + 0.1 * F.pixel_shuffle(self.head(F.relu(hidden)).contiguous(), self.zoom)


def padded(images: Tensor) -> Tensor:
    return F.pad(images, (MARGIN,) * 4, "replicate")
