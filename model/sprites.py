"""Cut an object out as RGBA, and draw it for a new place: at its new size, in that light, and with a shadow."""

import math
from functools import reduce

import cv2
import numpy as np
from PIL import Image, ImageOps

from slotpaint.memory import strips
from slotpaint.model import filters
from slotpaint.model.cutouts import Cutout, PlacedCutout, Sprite
from slotpaint.model.filters import blur, enlarged_box, floats, levels, light_of, ramp, resize
from slotpaint.model.matting import own_colours
from slotpaint.model.portraits import Floats, Pixels

# An object takes this power of the ratio between its new surroundings and its old, in brightness and in tint.
BRIGHTNESS_POWER = 0.22
TINT_POWER = 0.12
SHADOW_SIDE = 96
"""A shadow is worked out for an object of this many pixels, and enlarged."""
FOOT = 0.25
"""What is no higher above an object's lowest point than this share of its width or height darkens the ground."""
SHADOWS = ((0.35, 0.025), (0.22, 0.1))
"""The strength of the contact shadow and of the wider one around it, and the blur of each as a share of the object."""
CACHED_PIXELS = 2**18
CLEAR_CHANGE = 6
"""Where a reduced copy changed by this many levels, and a pixel further, it hides the full-size picture."""
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
GROUND_SHAPE = (64, 64)
BLUE, CLOUD, SMOOTH = 0.06, 0.72, 0.12
"""A sky has BLUE more blue than red, or is as bright as CLOUD, and changes by less than SMOOTH from cell to cell."""


def as_array(image: Image.Image) -> Pixels:
    """Return a copy of an RGB or RGBA picture's pixels. In strips that fit a core's cache, it is thrice as fast."""
    pixels = np.empty((image.height, image.width, len(image.mode)), np.uint8)
    for rows in strips(pixels.shape, CACHED_PIXELS):
        pixels[rows] = np.asarray(image.crop((0, rows.start, image.width, min(rows.stop, image.height))))
    return pixels


def with_changes(picture: Image.Image, before: Pixels, after: Pixels) -> Image.Image:
    """Return a copy of an RGB or RGBA picture with the changes, from `before` to `after`, of a reduced copy."""
    if picture.size == before.shape[1::-1]:
        return Image.fromarray(after)
    result, difference = picture.copy(), cv2.absdiff(before, after)
    if near := filters.box_around(difference, 3):
        change = cv2.dilate(reduce(cv2.max, cv2.split(difference[near])), CROSS)
        rows, columns = enlarged_box(near, before.shape, picture.size[::-1])
        size = columns.stop - columns.start, rows.stop - rows.start
        # Pillow copies an array of three bands, but not one of four.
        colours = after[near] if picture.mode == "RGBA" else cv2.cvtColor(after[near], cv2.COLOR_RGB2RGBA)
        large = cv2.resize(colours, size, interpolation=cv2.INTER_CUBIC)
        opacity = cv2.resize(cv2.convertScaleAbs(change, alpha=255 / CLEAR_CHANGE), size)
        result.paste(Image.fromarray(large), (columns.start, rows.start), Image.fromarray(opacity))
    return result


def transparent(cutout: Cutout, original: Image.Image | None = None) -> Pixels:
    """Return an object's box as RGBA, at the resolution of its `original` picture if that is given."""
    small = cutout.picture[cutout.rows, cutout.columns]
    cleaned = own_colours(small, cutout.mask, max(cutout.picture.shape))
    if original is None:
        return np.dstack([cleaned, cutout.mask])
    rows, columns = enlarged_box((cutout.rows, cutout.columns), cutout.picture.shape, original.size[::-1])
    crop = original.crop((columns.start, rows.start, columns.stop, rows.stop))
    if crop.mode == "RGBA" and crop.getchannel("A").getextrema() != (255, 255):
        own_alpha = (pixels := as_array(crop))[..., 3]
        # Where the mask is the file's own alpha, the file's pixels are right as they are.
        reduced = resize(np.ascontiguousarray(own_alpha), cutout.mask.shape)
        share = levels(ramp((cutout.mask + np.float32(1)) / (reduced + np.float32(1)), 0.05, 0.8))
        own_alpha[:] = cv2.multiply(own_alpha, resize(share, pixels.shape), scale=1 / 255)
        is_mixed = resize(cv2.absdiff(small, cleaned).max(-1) * (share < 255), pixels.shape) > 0
        pixels[..., :3][is_mixed] = resize(cleaned, pixels.shape)[is_mixed]
    else:
        crop = with_changes(crop.convert("RGB") if crop.mode == "RGBA" else crop, small, cleaned)
        crop.putalpha(Image.fromarray(resize(cutout.mask, crop.size[::-1])))
        pixels = as_array(crop)
    # What is clear is blank, so that it gives nothing away.
    pixels.view(np.uint32)[..., 0] *= pixels[..., 3] > 0
    return pixels


def _relit(image: Image.Image, cutout: Cutout, light: Floats) -> Image.Image:
    ratio = (light + 0.05) / (light_of(cutout.picture) + 0.05)
    gain = (ratio.mean() ** BRIGHTNESS_POWER * (ratio / ratio.mean()).clip(0.6, 1.5) ** TINT_POWER).clip(0.7, 1.2)
    return image.point(np.outer([*gain, 1], np.arange(256)).round().clip(0, 255).astype(int).ravel().tolist())


def _stretched(image: Image.Image, box: list[int], size: tuple[int, int]) -> Sprite | None:
    """Return what shows of an image that is stretched over a box, in pixels of a picture of that `size`."""
    left, top, right, bottom = np.clip(box, 0, size * 2).tolist()
    if left >= right or top >= bottom:
        return None
    zoom = np.divide(image.size, np.subtract(box[2:], box[:2]))
    part = (np.subtract([left, top, right, bottom], box[:2] * 2) * np.tile(zoom, 2)).clip(0, image.size * 2)
    if (zoom == 1).all():
        # Pillow 13.1 cannot crop at NumPy's integers.
        return Sprite(image.crop(tuple(part.astype(int).tolist())), (left, top))
    return Sprite(image.resize((right - left, bottom - top), Image.Resampling.BICUBIC, tuple(part)), (left, top))


def ground_of(picture: Pixels, floor: Floats | None) -> Floats:
    """Return a small map from 0 to 1. `floor` is a model's own, which cannot tell a picture that is all sky."""
    small = floats(resize(picture, GROUND_SHAPE))
    is_smooth = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((2, 2))).max(-1) < SMOOTH
    may_be_sky = is_smooth & ((small[..., 2] > small[..., 0] + BLUE) | (small.min(-1) > CLOUD))
    sky = filters.touching(may_be_sky, np.indices(GROUND_SHAPE)[0] == 0)
    ground = 1 - blur(filters.dilate(sky, 1), 1)
    return ground if floor is None else np.asarray(ground * resize(floor, GROUND_SHAPE))


def _shadow(alpha: Image.Image, box: list[int], ground: Floats, size: tuple[int, int]) -> Sprite | None:
    """Return the soft shade under an object's foot, as far as that lies on the ground."""
    width, height = np.subtract(box[2:], box[:2])
    zoom = SHADOW_SIDE / math.sqrt(width * height)
    margin = SHADOW_SIDE // 3
    shape = max(round(height * zoom), 1), max(round(width * zoom), 1)
    opacity = np.pad(floats(resize(np.asarray(alpha), shape)), margin)
    foot = margin + shape[0]
    opacity *= ramp(np.arange(len(opacity))[:, None], foot - 2 * FOOT * min(shape), foot - FOOT * min(shape) / 2)
    light = np.ones_like(opacity)
    for strength, softness in SHADOWS:
        spread = softness * min(*shape, SHADOW_SIDE) + 0.5
        light *= 1 - strength * blur(np.roll(opacity, math.ceil(spread / 2), 0), spread)
    reach = round(margin / zoom)
    around = [box[0] - reach, box[1] - reach, box[2] + reach, box[3] + reach]
    places = (
        (np.linspace(around[axis], around[axis + 2], light.shape[1 - axis]) / size[axis] * ground.shape[1 - axis])
        .clip(0, ground.shape[1 - axis] - 1)
        .astype(int)
        for axis in (1, 0)
    )
    if not (shade := levels((1 - light) * blur(ground[np.ix_(*places)], 1.5))).any():
        return None
    if (sprite := _stretched(Image.fromarray(shade), around, size)) is None:
        return None
    black = Image.new("RGBA", sprite.image.size)
    black.putalpha(sprite.image)
    return Sprite(black, sprite.corner)


def placed(layer: PlacedCutout, size: tuple[int, int]) -> tuple[Sprite | None, Sprite | None]:
    """Return a layer's shadow and the layer itself, as far as they show in a picture of this width and height."""
    image = Image.fromarray(transparent(layer.cutout, layer.original))
    if layer.light is not None:
        image = _relit(image, layer.cutout, layer.light)
    if layer.flip:
        image = ImageOps.mirror(image)
    corners = np.multiply(layer.bounds, size * 2)
    extent = corners[2:] - corners[:2]
    # An object that keeps its size keeps its pixels, though its box was measured in a reduced copy.
    extent = np.where(np.abs(extent - image.size) <= 1, image.size, extent.round().clip(1))
    box = np.concatenate([corners[:2].round(), corners[:2].round() + extent]).astype(int).tolist()
    shadow = None if layer.ground is None else _shadow(image.getchannel("A"), box, layer.ground, size)
    return shadow, _stretched(image, box, size)
