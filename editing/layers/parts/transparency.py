"""Give a composite of parts the size and the transparency of the picture that it was drawn into."""

import numpy as np
import scipy
from PIL import Image

from slotpaint.imaging.pictures import on_white, shrink
from slotpaint.memory import strips
from slotpaint.model.portraits import BACKGROUND, Composite, Pixels, Subject
from slotpaint.model.sprites import as_array, with_changes

SURELY = 0.95
# Hidden transparency is estimated at this size, from background at least `MARGIN` pixels from the person's outline.
GUESS_SIDE = 256
MARGIN = 4


def _background(masks: Pixels, size: tuple[int, int]) -> np.ndarray:
    """Return the background's mask at a picture's size, (height, width) in bytes."""
    return np.asarray(Image.fromarray(masks[..., BACKGROUND]).resize(size, Image.Resampling.BILINEAR))


def _alpha_behind(picture: Image.Image, masks: Pixels) -> np.ndarray:
    """Estimate the alpha behind the person, (height, width) in bytes, from the nearest background.

    It is transparent in a cut-out, and opaque in a picture with a round frame.
    """
    alpha = shrink(picture.getchannel("A"), GUESS_SIDE, Image.Resampling.BOX)
    sure = scipy.ndimage.minimum_filter(_background(masks, alpha.size), 2 * MARGIN + 1) > 255 * SURELY
    if not sure.any():
        return np.full(picture.size[::-1], 255, np.uint8)
    nearest = scipy.ndimage.distance_transform_edt(~sure, return_distances=False, return_indices=True)
    # Where a frame comes close to the head, a wall a little further off still shows that this is no cut-out.
    around = scipy.ndimage.maximum_filter(np.asarray(alpha) * sure, max(alpha.size) // 3 + 1)
    behind = np.maximum(np.asarray(alpha)[tuple(nearest)], around)
    return np.asarray(Image.fromarray(behind).resize(picture.size, Image.Resampling.BILINEAR))


def finished(composite: Composite, picture: Image.Image, base: Subject, same_background: bool) -> Image.Image:
    """Return a composite at its picture's size. It was made on white, so restore any transparency that still shows."""
    unedited = base.pixels if composite.before is None else composite.before
    drawn = with_changes(on_white(picture), unedited, composite.pixels)
    if picture.mode != "RGBA":
        return drawn
    result = as_array(picture)
    befores, afters = (_background(masks, picture.size) for masks in (base.masks, composite.masks))
    behind = _alpha_behind(picture, base.masks)
    for rows in strips(result.shape):
        strip = result[rows]
        pixels = np.asarray(drawn.crop((0, rows.start, drawn.width, rows.start + len(strip))))
        changed = (pixels != np.asarray(on_white(Image.fromarray(strip)))).any(-1)
        alpha, before, after, walled = (
            levels / np.float32(255) for levels in (strip[..., 3], befores[rows], afters[rows], behind[rows])
        )
        if same_background:
            # Other people count as background, and keep their own alpha.
            cut_out = 1 - after * (1 - alpha * (before > SURELY))
            # A picture with a wall of its own keeps its frame.
            opacity = (walled * alpha + (1 - walled) * cut_out)[changed]
        else:
            # White on white looks unchanged, yet a new background hides the old one's transparency.
            changed |= alpha < 1
            opacity = np.ones(changed.sum(), np.float32)
        colours = 255 - (255 - pixels[changed]) / opacity.clip(1 / 255)[:, None]
        strip[changed] = np.column_stack([colours, 255 * opacity]).round().clip(0, 255)
    return Image.fromarray(result)
