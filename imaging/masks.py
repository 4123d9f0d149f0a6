"""Masks of a picture's parts."""

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageStat
from torch import Tensor

from slotpaint.imaging.framing import Frame
from slotpaint.imaging.pictures import inherit, to_image, to_tensor
from slotpaint.imaging.windows import Window

LARGEST_MASK = 1024


def summing_to_one(masks: Tensor) -> Tensor:
    """Normalise masks (slots, height, width) to sum to 1. Where all are zero, they share the pixel equally."""
    return (masks + 1e-6) / (masks + 1e-6).sum(0)


def backdrop_of(masks: Tensor) -> int:
    """Return which of the masks (slots, side, side) has the most of their border."""
    return int(torch.cat([masks[:, 0], masks[:, -1], masks[:, :, 0], masks[:, :, -1]], 1).sum(1).argmax())


def mask_images(masks: Tensor, frame: Frame, longest: int, window: Window | None = None) -> list[Image.Image]:
    """Turn masks (slots, side, side) into grey images of the picture's shape, which sum to exactly 255.

    All that is outside the frame, or outside its window, belongs to the backdrop.
    """
    # A small frame in a large picture keeps its masks' detail.
    longest = max(longest, min(masks.shape[-1] * max(frame.width, frame.height) // frame.side, LARGEST_MASK))
    shares = torch.cat([to_tensor(frame.restore(to_image(mask[None]), longest)) for mask in masks])
    if window or not frame.covers_picture:
        size = shares.shape[2], shares.shape[1]
        left, top, right, bottom = frame.rectangle(size)
        inside = torch.zeros_like(shares[0])
        inside[top:bottom, left:right] = 1
        if window:
            depth = window.scaled(size[0] / frame.width, size[1] / frame.height).depth(size)
            inside *= torch.from_numpy(depth + 0.5).clamp(0, 1)
        shares *= inside
        shares[backdrop_of(masks)] += 1 - inside
    running = (summing_to_one(shares).cumsum(0) * 255).round()
    return [to_image(mask[None] / 255) for mask in running.diff(dim=0, prepend=torch.zeros_like(running[:1]))]


def innermost_point(mask: Tensor) -> tuple[float, float]:
    """Return the x and y, as fractions, of the pixel of a square boolean mask that is furthest from its edge."""
    depth = scipy.ndimage.distance_transform_edt(np.pad(mask.numpy(), 1))[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), len(mask))
    return (column + 0.5) / len(mask), (row + 0.5) / len(mask)


def mask_area(mask: Image.Image) -> float:
    """Return the share of the picture that a grey mask covers."""
    return ImageStat.Stat(mask).sum[0] / 255 / mask.width / mask.height


def only_where(picture: Image.Image, opacity: NDArray[np.uint8]) -> Image.Image:
    """Return an RGBA copy with an opacity (height, width). What is transparent is blank, so it gives nothing away."""
    alpha = Image.fromarray(opacity)
    result = Image.new("RGBA", picture.size)
    result.paste(picture, mask=Image.fromarray(opacity > 0))
    result.putalpha(ImageChops.multiply(alpha, result.getchannel("A")))
    inherit(result, picture)
    return result
