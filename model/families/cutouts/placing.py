"""Draw an object into a picture: at its new size, in that picture's light, and with a shadow."""

import math

import cv2
import numpy as np

from slotpaint.model.cutouts import Bounds, Cutout, Layer, ScenePrompt
from slotpaint.model.families.cutouts.matting import own_colours
from slotpaint.model.families.cutouts.shadow_network import ShadowNetwork
from slotpaint.model.families.cutouts.shadows import CONTEXT, contact_shadow, find_shadow
from slotpaint.model.filters import blur, floats, levels, light_of, scaled
from slotpaint.model.portraits import Floats, Pixels

# An object takes this power of the ratio between its new surroundings and its old, in brightness and in tint.
BRIGHTNESS_POWER = 0.22
TINT_POWER = 0.12


def _stretched(maps: Floats, source: Bounds, target: Bounds, flip: bool, shape: tuple[int, ...]) -> Floats:
    """Return `maps` on a canvas of `shape`, such that its box `source` lands on `target`. Both are in pixels."""
    across = (target[2] - target[0]) / (source[2] - source[0])
    down = (target[3] - target[1]) / (source[3] - source[1])
    left = target[2] + across * source[0] if flip else target[0] - across * source[0]
    across *= -1 if flip else 1
    transform = np.array(
        [[across, 0, left + across / 2 - 0.5], [0, down, target[1] - down * source[1] + down / 2 - 0.5]]
    )
    smoothed = blur(maps, 0.4 / down) if down < 0.7 else maps
    return np.asarray(cv2.warpAffine(smoothed, transform, (shape[1], shape[0]), flags=cv2.INTER_LINEAR))


def _gain(cutout: Cutout, picture: Pixels) -> Floats:
    ratio = (light_of(picture) + 0.05) / (light_of(cutout.picture) + 0.05)
    gain = ratio.mean() ** BRIGHTNESS_POWER * (ratio / ratio.mean()).clip(0.6, 1.5) ** TINT_POWER
    return np.asarray(gain.clip(0.7, 1.2), np.float32)


def _shadow_donor(layer: Layer, prompt: ScenePrompt) -> Cutout:
    """Return the object whose shadow this one gets: best, one that was lit by the picture's own light."""
    if layer.cutout.picture is prompt.picture or layer.bounds is None:
        return layer.cutout
    bounds = np.array(layer.bounds)
    return min(prompt.objects, key=lambda other: float(np.abs(other.bounds - bounds).sum()), default=layer.cutout)


def place(network: ShadowNetwork, canvas: Pixels, occupied: Pixels, layer: Layer, prompt: ScenePrompt) -> Cutout | None:
    """Draw a layer into `canvas`, and return where it now is. `occupied` is the opacity of the other objects."""
    assert layer.bounds is not None
    height, width, _ = canvas.shape
    bounds = np.array(layer.bounds) * (width, height, width, height)
    size = math.sqrt((bounds[2] - bounds[0]) * (bounds[3] - bounds[1]))
    margin = CONTEXT * max(bounds[2:] - bounds[:2])
    left, top = (bounds[:2] - margin).clip(0, (width - 1, height - 1)).astype(int)
    right, bottom = np.ceil(bounds[2:] + margin).clip((left + 1, top + 1), (width, height)).astype(int)
    area = canvas[top:bottom, left:right]
    target = tuple(bounds - (left, top, left, top))

    cutout = layer.cutout
    opacity = floats(cutout.mask)
    colours = own_colours(cutout) * (_gain(cutout, prompt.picture) if layer.relit else np.float32(1))
    source = (0, 0, opacity.shape[1], opacity.shape[0])
    drawn = _stretched(np.dstack([scaled(colours, opacity), opacity]), source, target, layer.flip, area.shape)
    cover = np.ascontiguousarray(drawn[..., 3])
    if not levels(cover).any():
        return None

    light = 1 - cover
    if prompt.shadows:
        light *= 1 - contact_shadow(cover, size)
        beneath = occupied[top:bottom, left:right]
        footing = beneath[max(round(target[3] - 0.1 * size), 0) : round(target[3] + 0.1 * size) + 1]
        # An object that stands on another casts no shadow on the floor beside its foot.
        if footing[:, max(round(target[0]), 0) : round(target[2])].sum() < 255 * 0.03 * size**2:
            donor = _shadow_donor(layer, prompt)
            shadow = find_shadow(network, donor)
            across = len(shadow.blocked) / (shadow.columns.stop - shadow.columns.start)
            down = len(shadow.blocked) / (shadow.rows.stop - shadow.rows.start)
            edges = donor.columns.start, donor.rows.start, donor.columns.stop, donor.rows.stop
            own = (np.array(edges) - (shadow.columns.start, shadow.rows.start) * 2) * (across, down, across, down)
            light *= 1 - _stretched(shadow.blocked, tuple(own), target, False, area.shape) * (1 - floats(beneath))
    area[:] = levels(scaled(floats(area), light) + drawn[..., :3])
    mask = np.zeros((height, width), np.uint8)
    mask[top:bottom, left:right] = levels(cover)
    return Cutout.of(canvas, mask)
