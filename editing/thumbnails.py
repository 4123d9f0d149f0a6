"""The picture of one part, as a library tile shows it."""

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from slotpaint.editing.pictures import to_image
from slotpaint.model.objects import ObjectSlate
from slotpaint.model.resizing import enlarged
from slotpaint.model.slate import Slate

SIZE = 128
# A small part is enlarged, but no further than to this share of its picture.
SMALLEST_CROP = 0.6


def cut_out(model: Slate, image: Tensor, mask: Tensor) -> Image.Image:
    """The square around the boolean `mask` in `image` (3, side, side), transparent outside the mask."""
    side = image.shape[-1]
    soft = F.avg_pool2d(mask.float()[None, None], 3, 1, 1, count_include_pad=False).lerp(mask.float(), 0.5)
    alpha = (F.interpolate(soft, side, mode="bicubic")[0] * 5 - 2.2).clamp(0, 1)
    part = to_image(torch.cat([image, alpha]))
    left, top, right, bottom = part.getbbox() or (0, 0, side, side)
    least = 0.7 * model.settings.span / model.settings.image_size if isinstance(model, ObjectSlate) else SMALLEST_CROP
    crop = round(min(side, max(1.08 * (right - left), 1.08 * (bottom - top), least * side)))
    x, y = (left + right - crop) // 2, (top + bottom - crop) // 2
    return part.crop((x, y, x + crop, y + crop)).resize((SIZE, SIZE), Image.Resampling.LANCZOS)


def portrait(model: ObjectSlate, vector: Tensor) -> Image.Image:
    """The slot drawn alone, and so whole: nothing hides an object, and a ground has no holes."""
    slots = vector[None, None].to(model.device)
    drawn = model.sketch(slots, torch.ones_like(slots[..., 0], dtype=torch.bool))
    [ground], size = model.grounds_of(vector[None]), model.settings.output_size
    zones = torch.unflatten(model.grounds.zones, 1, drawn.image.shape[2:])
    share = drawn.shares[0, 0] if ground is None else zones[model.settings.ground_names.index(ground)]
    return cut_out(model, model.enlarge(drawn.image)[0].cpu(), enlarged(share.cpu(), size) > 0.6)
