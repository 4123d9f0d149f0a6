"""Measure how a face was lit and photographed, and give a donor's hair the look of another picture."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from slotpaint.model.families.portraits.geometry import head_of
from slotpaint.model.filters import blur, floats, ramp, scaled
from slotpaint.model.portraits import FACE, Floats, Subject
from slotpaint.model.transforms import scale_of, similarity, warp


@dataclass(frozen=True)
class LightingSettings:
    cheeks: tuple[float, float, float, float] = (-0.8, -0.1, 1.6, 1.3)
    """The left, top, width and height of the box in which a face is measured, in head units."""
    cast_shares: tuple[float, float] = (0.3, 0.15)
    """The light is taken to have these shares of the skin's colour and of the whole picture's, as logarithms."""
    tails: float = 0.5
    """This percentage of a picture is darker than its black, and lighter than its white."""
    colourful: float = 0.1
    """A picture whose liveliest colours have less chroma than this is faded, or black and white."""
    trust: float = 0.7
    """The share of a measured difference that is corrected."""
    most_lift: float = 0.04
    most_cast: float = 0.15
    exposures: tuple[float, float] = (-0.3, 0.15)
    most_side_light: float = 0.15
    """With the two before it, a limit on the logarithm of a gain."""
    most_blur: float = 0.03
    """In head units."""
    most_sharpening: float = 0.8
    most_grain: float = 0.03


SETTINGS = LightingSettings()
FLOOR = 0.02
"""Added to colours before their logarithm."""
NOTED = 12
"""A `Light` has this many numbers."""
SAMPLES = 96
EDGE_SCALES = 1.0, 2.5
MAD_TO_SIGMA = 2.0
"""It allows for the noise that resampling and the blur take away."""


class Light(NamedTuple):
    cast: Floats
    """The logarithms of the light's red, green and blue."""
    black: Floats
    white: float
    saturation: float
    side: float
    """How much lighter the right of the face is than its left, as a logarithm."""
    blur: float
    """The standard deviation of the sharpest edges, in head units."""
    grain: float
    """The standard deviation of a pixel's noise."""
    unit: float


def _edge_blur(grey: Floats) -> float:
    """Return the blur of the strongest edges in pixels, from how much more blur lowers their slope."""
    slopes = (cv2.magnitude(*np.gradient(blur(grey, scale))) for scale in EDGE_SCALES)
    sharp, soft = (float(np.percentile(slope, 99)) ** 2 + 1e-9 for slope in slopes)
    ratio = max(sharp / soft, 1.01)
    return math.sqrt(max((EDGE_SCALES[1] ** 2 - ratio * EDGE_SCALES[0] ** 2) / (ratio - 1), 0))


def light_of(subject: Subject) -> Light | None:
    """Measure a portrait's light. A kept part has only what was noted with it, which may be nothing."""
    if subject.light is not None:
        return Light(subject.light[:3], subject.light[3:6], *subject.light[6:]) if len(subject.light) == NOTED else None
    head = head_of(subject.subject_crop, subject.pixels.shape)
    unit = scale_of(head)
    left, top, width, height = SETTINGS.cheeks
    to_picture = head @ similarity(1 / unit, 0, left, top)
    shape = max(round(height * unit), 4), max(round(width * unit), 4)
    face = floats(warp(subject.pixels, to_picture, shape, None))
    grey = np.asarray(cv2.cvtColor(face, cv2.COLOR_RGB2GRAY), np.float32)
    step = max(shape) // SAMPLES + 1
    skin = warp(subject.masks, to_picture @ similarity(step), face[::step, ::step].shape)[..., FACE] > 127
    logs, right = np.log(face[::step, ::step] + FLOOR), np.arange(skin.shape[1]) >= skin.shape[1] / 2
    halves = logs[skin & ~right], logs[skin & right]
    if not all(map(len, halves)):
        return None
    dark, lit = (np.median(half, 0) for half in halves)
    step = max(subject.pixels.shape) // SAMPLES + 1
    sample = floats(subject.pixels[::step, ::step]).reshape(-1, 3)
    cast = np.dot(SETTINGS.cast_shares, [(dark + lit) / 2, np.log(sample.mean(0) + FLOOR)])
    black, white = np.percentile(sample, SETTINGS.tails, 0), np.percentile(sample.max(1), 100 - SETTINGS.tails)
    saturation = min(np.percentile(np.ptp(sample, axis=1), 100 - SETTINGS.tails) / SETTINGS.colourful, 1)
    grain = MAD_TO_SIGMA * np.median(np.abs(grey - blur(grey, 1)))
    return Light(
        cast - cast.mean(), black, white, saturation, (lit - dark).mean(), _edge_blur(grey) / unit, grain, unit
    )


def relit(hair: Floats, across: Floats, theirs: Light, ours: Light, mirrored: bool) -> Floats:
    """Return hair that was photographed in `theirs` as it would be in `ours`. `across` has each pixel's head x."""
    trust = SETTINGS.trust
    cast = (ours.cast - theirs.cast).clip(-SETTINGS.most_cast, SETTINGS.most_cast)
    exposure = np.clip(trust * np.log((abs(ours.white) + FLOOR) / (abs(theirs.white) + FLOOR)), *SETTINGS.exposures)
    lift = np.clip(trust * (ours.black - theirs.black), -SETTINGS.most_lift, SETTINGS.most_lift)
    mixing = ours.saturation * np.eye(3) + (1 - ours.saturation) / 3
    grade = mixing @ np.column_stack([np.diag((1 - lift) * np.exp(cast + exposure)), lift])
    side = trust * (ours.side - (-theirs.side if mirrored else theirs.side)) / 2
    side = np.clip(side, -SETTINGS.most_side_light, SETTINGS.most_side_light)
    hair = scaled(np.asarray(cv2.transform(hair, grade)), 1 + np.float32(side) * (2 * ramp(across, -1, 1) - 1))

    if (excess := _softening(theirs, ours)) > 0:
        hair = blur(hair, excess)
    elif excess < 0:
        hair += min(-excess, SETTINGS.most_sharpening) * (hair - blur(hair, max(-excess, 1)))
    missing = ours.grain**2 - (theirs.grain * min(ours.unit / max(theirs.unit, 1), 1) / (1 + 2 * max(excess, 0))) ** 2
    if missing > 0:
        noise = np.random.default_rng(0).standard_normal(hair.shape[:2], np.float32)
        hair += cv2.merge([min(missing**0.5, SETTINGS.most_grain) * noise] * 3)
    return hair


def _softening(theirs: Light, ours: Light) -> float:
    """Return the blur, in our pixels, that makes their picture as soft as ours. It is negative if theirs is softer."""
    excess = ours.blur**2 - theirs.blur**2
    return float(np.sign(excess) * min(SETTINGS.trust * abs(excess) ** 0.5, SETTINGS.most_blur) * ours.unit)
