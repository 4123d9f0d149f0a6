"""Give a part of a picture another colour, and keep its texture, its shading and its highlights.

The part's usual brightness is moved to that of the new colour, and every pixel keeps its distance from it. Darker
pixels become shades of the colour, and lighter ones run towards white, as a shine does.
"""

import cv2
import numpy as np
from PIL import Image

from slotpaint.editing.adjustments import rgb_of
from slotpaint.editing.lightening import fair_tones
from slotpaint.model.filters import band_sum, blur, erode, fill, floats, mix, ramp, resize, scaled
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.transforms import scaled_shape

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Tones are log-odds of brightness. This margin keeps the noise in deep shadow from being blown up.
MARGIN = 0.04
LIT = 0.85
"""The part has the new colour where it is well lit: at this quantile of its brightness, or lower if that is dark."""
MOST_SKEW = 2.5
RICHNESS = 0.6
"""How much saturation the deepest shadow gains."""
DEEPENING = 0.15
"""How much deeper shadows get for each tone by which the part is lightened."""
SHINE = 0.85
"""The share of their contrast that highlights keep."""
FULL_LIFT = 2.0
"""Hair that is lightened by this many tones is shaded wholly as fair hair is."""
TEXTURED = 0.15, 0.35
"""It starts to be, and is, if its own tones have this standard deviation. A flat drawing's do not."""
MOST_SPREAD = 0.7
"""The widest standard deviation that a part's broad shading keeps, in tones."""
WORKING_SIDE = 1536
"""The change is worked out at up to this size, and added to the picture's own pixels."""
CONTEXT_SIDE = 256
FLAT = 2e-5


def _tone(brightness: Floats) -> Floats:
    return np.asarray(np.log((brightness + MARGIN) / (1 + MARGIN - brightness)), np.float32)


def _shades(colour: Floats, tones: Floats) -> Floats:
    """Return the colour (tones, 3) at each of `tones`, which are relative to its own."""
    own = float(colour @ LUMA)
    brightness = ((1 + 2 * MARGIN) / (1 + np.exp(-tones - _tone(np.asarray(own)))) - MARGIN).clip(0, 1)[:, None]
    # Light that comes back from deep between fibres has been filtered more often, so shadows are richer.
    darkness = (1 - brightness / max(own, 1e-3)).clip(0)
    rich = (colour + 1e-3) ** (1 + darkness * RICHNESS / max(np.ptp(colour) / (colour.max() + 1e-3), RICHNESS / 2))
    lit = (rich * brightness / (rich @ LUMA)[:, None]).clip(0, 1)
    shine = 1 - (1 - colour) * (1 - brightness) / max(1 - own, 1e-3)
    light = lit + (shine - lit) * ramp(tones, -1, 2)[:, None]
    return np.asarray(np.where(brightness < own, lit, light).clip(0, 1), np.float32)


def separated(picture: Floats, mask: Floats, side: int) -> tuple[Floats, Floats]:
    """Return the part's opacity and its own colours, which at its rim are mixed with what lies behind."""
    shape = scaled_shape(mask.shape, min(CONTEXT_SIDE / side, 1))
    small, coarse = resize(picture, shape), resize(mask, shape)
    core = erode(coarse > 0.9 * coarse.max(), 1)
    clear = erode(coarse < 0.05, 1)
    if not (core.any() and clear.any()):
        return mask, picture
    front, back = (resize(blur(fill(small, known), 1), mask.shape) for known in (core, clear))
    # Where the part stands out, a pixel's colour tells how much of it there is better than a mask does.
    axis = front - back
    contrast = band_sum(axis * axis)
    share = (band_sum((picture - back) * axis) / (contrast + 1e-4)).clip(0, 1)
    rim = resize(blur(1 - np.maximum(core, clear), 0.7), mask.shape)
    # The shadow that the part casts has much the same colour, so the mask grows only a little.
    share = np.minimum(share, ramp(blur(mask, max(0.003 * side, 0.5)), 0.02, 0.4))
    # A flat drawing has no grain, so even a faint contrast tells its part from what is beside it.
    grain = float(np.median(band_sum(np.square(small - blur(small, 1.5)))[core > 0]))
    least = 0.001 if grain < FLAT else 0.02
    alpha = mask + (share - mask) * rim * ramp(contrast, least, 6 * least)
    return alpha, mix(front, picture, ramp(alpha, 0.5, 1) ** 2)


def _change(picture: Floats, mask: Floats, colour: Floats, side: int, hair: bool) -> Floats:
    """Return what to add to `picture`, whose whole has `side` pixels along its longer side."""
    alpha, own = separated(picture, mask, side)
    tones = _tone(own @ LUMA)
    inner = mask >= 0.8 * mask.max()
    shaded, usual, lit = np.quantile(tones[inner], (1 - LIT, 0.5, np.interp(colour @ LUMA, (0.15, 0.4), (0.6, LIT))))
    lift = float(_tone(colour @ LUMA) - usual)
    # Light comes with shade. A pale patch without it, such as a collar, must not make all the rest dark.
    tones -= min(lit, usual + MOST_SKEW * (usual - shaded))
    broad = blur(tones * alpha, 0.012 * side) / (blur(alpha, 0.012 * side) + 1e-4)
    tones *= min(MOST_SPREAD / (float(broad[inner].std()) + 1e-6), 1)
    # A camera crushes the contrast of what is dark, and the eye misses it once that is light.
    tones *= np.where(tones < 0, 1 + DEEPENING * np.clip(lift, 0, 2), np.float32(SHINE))
    if share := hair * np.clip(lift / FULL_LIFT, 0, 1) * np.interp(tones[inner].std(), TEXTURED, (0, 1)):
        tones += share * (fair_tones(tones, mask) - tones)
    table = _shades(colour, np.linspace(-4, 4, 1025, dtype=np.float32))
    return scaled(table[((tones + 4) * 128 + 0.5).clip(0, 1024).astype(np.intp)] - own, alpha)


def recoloured(image: Image.Image, mask: Pixels, colour: str, concept: str = "") -> Image.Image:
    """Return an RGB or RGBA image with the part that `mask`, of any size, covers in another colour."""
    pixels = np.array(image)
    mask = resize(np.ascontiguousarray(mask), pixels.shape)
    left, top, width, height = cv2.boundingRect((mask > 2).astype(np.uint8))
    if not width:
        return image
    side = max(image.size)
    reach = round(0.04 * side) + 1
    box = np.s_[max(top - reach, 0) : top + height + reach, max(left - reach, 0) : left + width + reach]
    area = np.ascontiguousarray(pixels[box][..., :3])
    zoom = min(WORKING_SIDE / side, 1)
    shape = scaled_shape(area.shape, zoom)
    target = floats(np.array(rgb_of(colour)))
    change = _change(
        floats(resize(area, shape)), floats(resize(mask[box], shape)), target, round(side * zoom), concept == "hair"
    )
    # Enlarged, the change takes twice the picture's memory, so it is not kept.
    cv2.add(area, resize((255 * change).round().astype(np.int16), area.shape), area, dtype=cv2.CV_8U)
    pixels[box][..., :3] = area
    return Image.fromarray(pixels)
