"""A picture as a model sees it: framed, and split into slots."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor

from slotpaint.editing.framing import Frame
from slotpaint.editing.pictures import on_white, to_image, to_tensor
from slotpaint.model.resizing import shrunk
from slotpaint.model.slate import Slate

# A slot with less of the picture than this is empty, such as the hair of a bald head.
MIN_AREA = 0.001
# Another framing must explain the picture this much better than even padding to be chosen.
REFRAME_GAIN = 0.5


@dataclass(frozen=True)
class Reading:
    picture: Image.Image
    frame: Frame
    view: Tensor
    """(3, output_size, output_size): the framed picture, on white."""
    vectors: Tensor
    """(slots, vector_size), without the empty slots."""
    masks: Tensor
    """(slots, image_size, image_size)"""
    misfit: float

    def index_at(self, x: float, y: float) -> int:
        row, column = self.frame.cell(x, y, self.masks.shape[-1])
        return int(self.masks[:, row, column].argmax())


def _summing_to_one(masks: Tensor) -> Tensor:
    return (masks + 1e-6) / (masks + 1e-6).sum(0)


@torch.inference_mode()
def read(model: Slate, picture: Image.Image) -> Reading:
    """Read a standardised picture, through the square that the model explains best."""
    settings, flat = model.settings, on_white(picture)
    frames = Frame.candidates(*picture.size)
    views = torch.stack([to_tensor(frame.view(flat, settings.output_size)) for frame in frames])
    found = model.decompose(shrunk(views, settings.image_size).to(model.device))
    best = int(found.misfit.argmin())
    if found.misfit[best] > REFRAME_GAIN * found.misfit[0]:
        best = 0
    vectors, masks = found.slots[best].cpu(), found.masks[best].cpu()
    shown = masks.argmax(0).flatten().bincount(minlength=len(masks)) >= MIN_AREA * masks[0].numel()
    masks = _summing_to_one(masks[shown])
    return Reading(picture, frames[best], views[best], vectors[shown], masks, float(found.misfit[best]))


def mask_images(masks: Tensor, frame: Frame, longest: int) -> list[Image.Image]:
    """Grey masks in the picture's frame, which sum to exactly 255 at every pixel."""
    shares = torch.cat([to_tensor(frame.restore(to_image(mask[None]), longest)) for mask in masks])
    running = (_summing_to_one(shares).cumsum(0) * 255).round()
    return [to_image(mask[None] / 255) for mask in running.diff(dim=0, prepend=torch.zeros_like(running[:1]))]


def inmost_point(mask: Tensor) -> tuple[float, float]:
    """The x and y, as fractions, of the pixel of a square boolean mask that is furthest from its edge."""
    depth = ndimage.distance_transform_edt(np.pad(mask.numpy(), 1))[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), len(mask))
    return (column + 0.5) / len(mask), (row + 0.5) / len(mask)
