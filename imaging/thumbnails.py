"""The picture of one part, as a library tile shows it."""

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from slotpaint.imaging.pictures import to_image

SIZE = 128


def alpha_of(mask: Tensor, side: int) -> Tensor:
    """Enlarge a square boolean mask into a smooth opacity, (1, side, side)."""
    soft = F.avg_pool2d(mask.float()[None, None], 3, 1, 1, count_include_pad=False).lerp(mask.float(), 0.5)
    return (F.interpolate(soft, side, mode="bicubic")[0] * 5 - 2.2).clamp(0, 1)


def cut_out(image: Tensor, mask: Tensor, smallest_crop: float) -> Image.Image:
    """Return a thumbnail of the square around the boolean `mask` in `image` (3, side, side), transparent outside it."""
    return cropped(to_image(torch.cat([image, alpha_of(mask, image.shape[-1])])), smallest_crop)


def cropped(part: Image.Image, smallest_crop: float) -> Image.Image:
    """Return a thumbnail of the square around what is opaque in a square picture."""
    side = part.width
    left, top, right, bottom = part.getbbox() or (0, 0, side, side)
    crop = round(min(side, max(1.08 * (right - left), 1.08 * (bottom - top), smallest_crop * side)))
    x = (left + right - crop) // 2
    y = (top + bottom - crop) // 2
    return part.crop((x, y, x + crop, y + crop)).resize((SIZE, SIZE), Image.Resampling.LANCZOS)
