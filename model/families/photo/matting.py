"""From coarse masks to a matte that follows single locks of hair."""

import numpy as np

from slotpaint.model.families.photo.filters import blur, distance_to, fill, mix, ramp, scaled
from slotpaint.model.families.photo.geometry import resize
from slotpaint.model.portraits import Floats

# In head units: how far from the coarse outline colours may change the matte, inwards and outwards.
INWARDS = 0.07
OUTWARDS = 0.14
# Colours are estimated at this many pixels to a head unit.
COLOUR_SCALE = 40
_SUM = np.ones(3, np.float32)


def matte(picture: Floats, coarse: Floats, unit: float) -> tuple[Floats, Floats]:
    """A part's opacity (height, width) and its own colour (height, width, 3). `unit` is a head unit in pixels.

    Near the outline, a pixel is a mix of the colours just inside and just outside. Where those two differ by more
    than each varies, the mix gives the opacity. Elsewhere, as with dark hair on a dark wall, `coarse` stands.
    """
    shrink = min(COLOUR_SCALE / unit, 1)
    shape = [max(round(side * shrink), 1) for side in coarse.shape]
    small = resize(picture, tuple(shape))
    mask = resize(coarse, tuple(shape))
    step = unit * shrink
    depth = distance_to(mask < 0.5) / step
    distance = distance_to(mask >= 0.5) / step
    inside = ramp(depth, 0.5 * INWARDS, INWARDS)
    outside = ramp(distance, 0.5 * OUTWARDS, OUTWARDS) * (mask < 0.2)
    if not inside.any() or not outside.any():
        return coarse, picture
    squares = (small * small @ _SUM)[..., None]
    (front, front_square), (back, back_square) = (
        np.split(blur(fill(np.dstack([small, squares]), known), 0.04 * step), [3], -1) for known in (inside, outside)
    )
    contrast = (front - back) ** 2 @ _SUM
    # Streaks in the hair mislead less than a busy wall does.
    spread = 0.25 * (front_square[..., 0] - front**2 @ _SUM).clip(0)
    spread += 5 * (back_square[..., 0] - back**2 @ _SUM).clip(0)
    trust = ramp(contrast / (spread + 0.004), 1.0, 4.0) * (1 - ramp(depth, INWARDS, 2 * INWARDS))
    trust *= 1 - ramp(distance, OUTWARDS, 1.6 * OUTWARDS) * (1 - ramp(mask, 0.02, 0.2))
    axis = scaled(front - back, 1 / (contrast + 1e-4))

    front, back, axis, trust = (resize(np.ascontiguousarray(maps), coarse.shape) for maps in (front, back, axis, trust))
    # The coarse mask leans on the colours: highlights inside stay opaque, and stains outside stay clear.
    by_colour = ramp((picture - back) * axis @ _SUM + 0.3 * (coarse - 0.5), -0.02, 0.95)
    alpha = ramp(coarse, 0.15, 0.85) * (1 - trust) + by_colour * trust
    unmixed = back + scaled(picture - back, 1 / alpha.clip(0.3))
    # At the faint rim, unmixing would magnify whatever the estimate of the background missed.
    own = mix(front, unmixed, ramp(alpha, 0.25, 0.9) ** 2).clip(0, 1)
    # Near the outline the part takes the hue from further in, so that leaves or sky seen through it leave no stain.
    core = ramp(depth, min(2 * INWARDS, 0.4 * depth.max()), min(3 * INWARDS, 0.7 * depth.max()))
    hue = blur(fill(small, core), 0.1 * step) + np.float32(0.02)
    hue = resize(scaled(hue, 1 / (hue @ _SUM)), coarse.shape)
    return alpha, mix(scaled(hue, own @ _SUM), own, resize(core, coarse.shape)).clip(0, 1)


def with_matte(masks: Floats, part: int, alpha: Floats) -> Floats:
    """Masks (height, width, parts) in which `part` is `alpha`, and the others share what is left."""
    others = masks + np.float32(1e-4)
    others[..., part] = 0
    result = scaled(others, (1 - alpha) / (others @ np.ones(masks.shape[-1], np.float32)))
    result[..., part] = alpha
    return result
