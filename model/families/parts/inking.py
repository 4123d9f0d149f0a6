"""Finish a swap of hair in a drawing with outlines. Old hair shares its line with the jaw, and takes it along."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from slotpaint.model.families.parts.subjects import frame_of
from slotpaint.model.filters import (
    blur,
    despeckled,
    dilate,
    distance_to,
    erode,
    floats,
    levels,
    mix,
    ramp,
    whole_levels,
)
from slotpaint.model.inpainting.inpainter import Inpainter
from slotpaint.model.matting import with_matte
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Composite, Floats, PartsPrompt, Subject
from slotpaint.model.transforms import apply, inverse, pixel_places, scale_of


@dataclass(frozen=True)
class InkSettings:
    """Lengths are in sides of a head's close-up."""

    same_tone: int = 4
    flat: float = 0.3
    """In a drawing, this share of the skin is within that many levels of one tone."""
    widest: float = 0.012
    """A line is no more than twice this wide."""
    contrast: float = 0.15
    """It is this much darker than what lies on both sides, and at most half as bright."""
    outlined: float = 0.75
    """A head is drawn in ink if a line follows this share of the edge of its skin, where that meets no hair."""
    jaw: tuple[float, float] = (0.0, 0.06)
    """Between these depths below the close-up's middle, a borrowed cheek gives way to the head's own."""
    smoothing: float = 0.005


SETTINGS = InkSettings()
FAINT = 25
"""A mask with no more levels than this has nothing of its part."""


class Ink(NamedTuple):
    colour: Floats
    width: float
    """In sides of the close-up."""


def ink_of(head: Subject) -> Ink | None:
    """Return the ink in which a head is outlined, if it is."""
    side = scale_of(frame_of(head.subject_crop, head.pixels.shape))
    reach, grey = SETTINGS.widest * side, floats(cv2.cvtColor(head.pixels, cv2.COLOR_RGB2GRAY))
    around = erode(dilate(grey, reach), reach)
    lines = (around - grey > SETTINGS.contrast) & (2 * grey < around)
    skin, far_from_hair = head.masks[..., FACE] > 127, distance_to(head.masks[..., HAIR] > 127) > 2 * reach
    edge = skin & (erode(skin, 1) == 0) & far_from_hair
    if edge.sum() < 4 * reach or (distance_to(lines)[edge] < reach).mean() < SETTINGS.outlined:
        return None
    lines &= distance_to(edge) < 1.5 * reach
    depths = distance_to(~lines)
    middles = lines & (depths == dilate(depths, 1))
    return Ink(np.median(floats(head.pixels[middles]), 0), float(2 * depths[middles].mean() - 0.5) / side)


def _is_flat(head: Subject) -> bool:
    skin = head.pixels[head.masks[..., FACE] > 127]
    return bool((np.abs(skin - np.median(skin, 0)).max(1) <= SETTINGS.same_tone).mean() > SETTINGS.flat)


def _skin(picture: Subject | Composite, ink: Ink) -> Floats:
    """Return the skin within its outline."""
    face = picture.masks[..., FACE] > 127
    colours = floats(picture.pixels)
    tone = np.median(colours[face], 0)
    is_bare = face & (np.linalg.norm(colours - tone, axis=2) < np.linalg.norm(colours - ink.colour, axis=2))
    return np.asarray(scipy.ndimage.binary_fill_holes(despeckled(is_bare)), np.float32)


def inked(prompt: PartsPrompt, swapped: Composite, inpaint: Inpainter) -> Composite:
    """Return a swap whose jaw and neck have their own shape and line, on a clean ground. A photograph is left alone."""
    base, donor = prompt.base, prompt.donors[HAIR]
    if donor is base or not all((each.masks[..., FACE] > 127).any() for each in (base, swapped)):
        return swapped
    if not _is_flat(base) or (ink := ink_of(base) or ink_of(donor or base)) is None:
        return swapped
    frame = frame_of(base.subject_crop, shape := base.pixels.shape)
    side = scale_of(frame)
    below = ramp(apply(inverse(frame), pixel_places(shape))[..., 1], *SETTINGS.jaw)
    own = _skin(base, ink)
    skin = blur(mix(_skin(swapped, ink), own, below), SETTINGS.smoothing * side)
    inside, from_skin = ramp(skin, 0.4, 0.6), distance_to(skin > 0.5)

    margin = SETTINGS.widest * side
    hole = dilate(base.masks[..., HAIR] > FAINT, margin) > 0
    # Filling from the clothes too would smear their colour over the wall.
    wall = floats(inpaint(base.pixels, hole, erode(base.masks[..., BACKGROUND] > 255 - FAINT, margin) == 0, 0))
    ground = mix(wall, floats(base.pixels), blur(erode(base.masks[..., HAIR + 1 :].sum(-1) > 255 - FAINT, 1), 0.7))
    line = ramp(blur(from_skin, 1), ink.width * side + 1, ink.width * side)
    drawn = mix(ground, np.broadcast_to(ink.colour, shape).copy(), line)
    drawn = mix(drawn, mix(floats(swapped.pixels), floats(base.pixels), own * below), inside)

    hair = floats(swapped.masks[..., HAIR])
    changed = blur(hole, 1) * ramp(below, 0, 0.5) * ramp(dilate(hair, 1), 0.3, 0)
    masks = floats(swapped.masks)
    masks = with_matte(masks, FACE, masks[..., FACE] + (line - masks[..., FACE]) * changed)
    return Composite(mix(swapped.pixels, levels(drawn), changed), whole_levels(masks))
