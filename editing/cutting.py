"""Cut a part out of a picture by a model's soft mask, and lay a cut-out on a page."""

import numpy as np
from PIL import Image

from slotpaint.editing.adjustments import Stroke
from slotpaint.editing.brush import brushed
from slotpaint.editing.references import Fill
from slotpaint.errors import InputError
from slotpaint.imaging.pictures import check_size, inherit, on_white
from slotpaint.model.cutouts import Cutout
from slotpaint.model.filters import box_around, despeckled, dilate, enlarged_box, erode, floats, levels, ramp, resize
from slotpaint.model.matting import clean_edge
from slotpaint.model.portraits import Pixels
from slotpaint.model.sprites import as_array, transparent
from slotpaint.model.transforms import scaled_shape

MATTE_SIDE = 1536
"""The edge is matted at up to this size."""
STAIN = 0.2
"""A model's mask has faint stains up to this opacity, and is solid from 1 less this."""
WISPS = 0.02
"""Loose strands lie within this share of the picture's side from the rest of their part."""
PINHOLE = 0.002
"""A hole that is smaller than this share of its part is closed."""


def _cleaned(picture: Pixels, mask: Pixels, cell: float | None) -> Pixels:
    if mask[[0, -1]].mean() + mask[:, [0, -1]].mean() > 255:
        return 255 - _cleaned(picture, 255 - mask, cell) if mask.min() < 128 else np.full_like(mask, 255)
    if cell is not None:
        if box := box_around(mask > 127, round(4 * cell)):
            mask, rough = np.zeros_like(mask), mask[box]
            mask[box] = clean_edge(picture[box], rough, cell)
        return mask
    solid = despeckled(mask > 127, pinhole=PINHOLE)
    near = dilate(solid, WISPS * max(mask.shape))
    return levels(np.maximum(ramp(floats(mask), STAIN, 1 - STAIN) * near, solid * (erode(solid, 2) + (mask < 128))))


def cut_out(image: Image.Image, mask: Pixels, cell: float | None, strokes: tuple[Stroke, ...]) -> Image.Image:
    """Return a picture in which only a `mask`, of any size, is opaque. The rest is blank, so it gives nothing away.

    The mask's outline is right to within a `cell`, as a share of the longer side. With None, it is a matte already.
    """
    shape = scaled_shape(image.size[::-1], min(MATTE_SIDE / max(image.size), 1))
    picture = resize(as_array(on_white(image)), shape)
    opacity = _cleaned(picture, resize(mask, shape), cell and max(cell * max(shape), 1.5))
    opacity = brushed(opacity, strokes) if strokes else opacity
    result = Image.new("RGBA", image.size)
    if opacity.any():
        cutout = Cutout.of(picture, opacity)
        rows, columns = enlarged_box((cutout.rows, cutout.columns), shape, image.size[::-1])
        result.paste(Image.fromarray(transparent(cutout, image)), (columns.start, rows.start))
    inherit(result, image)
    return result


def on_page(cutout: Image.Image, size: tuple[int, int] | None, margin: float, colour: str | None) -> Image.Image:
    """Crop a cut-out, and centre it on a page of a `size` and a `colour`. The `margin` is a share of its shorter side.

    With no size it stays where it is, and with no colour the page is transparent.
    """
    if not 0 <= margin < 0.5:
        raise InputError("margin", "it is a share of the page's shorter side, from 0 up to 0.5")
    size_of_page = size or cutout.size
    check_size(*size_of_page)
    page = Image.new("RGBA", size_of_page, f"#{Fill(colour).id[-6:]}" if colour else (0, 0, 0, 0))
    if size:
        room = np.maximum(np.subtract(size, round(2 * margin * min(size))), 1)
        cropped = cutout.crop(cutout.getbbox())
        fitted = np.multiply(cropped.size, min(room / cropped.size)).round().clip(1).astype(int)
        corner = (np.subtract(size, fitted) // 2).tolist()
        page.alpha_composite(cropped.resize(fitted.tolist(), Image.Resampling.LANCZOS), tuple(corner))
    else:
        page.alpha_composite(cutout)
    page = page.convert("RGB") if colour else page
    inherit(page, None if size else cutout)
    return page
