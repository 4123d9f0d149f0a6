"""Supply the skin that the old hair hid: the forehead, the scalp, the brows and the ears.

The face's other side serves wherever it shows. Elsewhere the donor gives only its shading, and the colour is the face's
own, so any two skin tones go together. A donor's brows and eyes are never taken.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from slotpaint.model.families.portraits.anatomy import HALF, SURE, Y, brow_at
from slotpaint.model.families.portraits.painter import SHAPE, SIDE, UNIT
from slotpaint.model.families.portraits.patches import Patch, Region
from slotpaint.model.families.portraits.swapping import Swap
from slotpaint.model.filters import (
    band_sum,
    blur,
    dilate,
    distance_to,
    erode,
    fill,
    floats,
    levels,
    ramp,
    resize,
    scaled,
)
from slotpaint.model.portraits import FACE, HAIR, Floats
from slotpaint.model.transforms import apply, inverse, remap


@dataclass(frozen=True)
class SkinSettings:
    """Lengths are in head units. A pair is where something starts to hold, and where it holds."""

    floor: float = 0.12
    """Added to colours before their logarithm, so that dark skin does not have more contrast than light skin."""
    shading: tuple[float, float] = (-1.2, 0.15)
    """The most that shading may lower and raise the logarithm of the skin's brightness."""
    most_tint: float = 0.05
    """The most that it may change one band's logarithm against the others."""
    wrinkles: float = 0.014
    """The mean shading that a forehead keeps. A donor's deep wrinkles and shine are not the hair's doing."""
    forehead_light: tuple[float, float] = (0.9, 1.12)
    hair_shade: float = 0.25
    """Hair shades so much of the skin beside it."""
    hairline: tuple[float, float] = (0.25, 0.05)
    forehead: tuple[float, float] = (-0.2, -0.5)
    above_cheeks: tuple[float, float] = (0.45, 0.25)
    most_turn: float = 0.18
    feather: float = 0.08
    brow_shade: tuple[float, float] = (0.6, 0.5)
    """A brow has this share of the old hair's brightness, and at most this share of the skin's."""


SETTINGS = SkinSettings()
_MEAN = np.full((3, 3), 1 / 3, np.float32)


def _tone(colours: Floats, known: Floats) -> Floats:
    """Return the `known` colours, smoothed and spread over the canvas."""
    small = (SIDE // 3, SIDE // 3)
    smooth = blur(fill(resize(colours, small), resize(known.clip(max=1), small)), 1)
    return np.asarray(resize(smooth + SETTINGS.floor, SHAPE))


def _plain(swap: Swap, skin: Floats, hair: Floats) -> Floats:
    """Return how well each pixel tells the colour of some `skin`, beside some `hair`."""
    anatomy = swap.head.anatomy
    away = ramp(distance_to(hair > HALF), 0, SETTINGS.hair_shade * UNIT) ** 2
    bare = (1 - np.maximum(anatomy.eyes, anatomy.brows)) * (1 - SURE * anatomy.features) * (1 - SURE * anatomy.ears)
    return np.asarray(erode(skin > SURE, 1) * away * bare * anatomy.skull * np.maximum(anatomy.band, Y < 0))


def _shaded(ratios: Floats, strength: Floats) -> Floats:
    """Return the gains that give skin the light and shade of a donor's, whose pixels have `ratios` to their tone."""
    logs = np.log(ratios)
    light = np.asarray(cv2.transform(logs, _MEAN))
    tint = (logs - light).clip(-SETTINGS.most_tint, SETTINGS.most_tint)
    darkest, brightest = SETTINGS.shading
    light = np.minimum(light.clip(darkest), brightest * np.tanh(light.clip(0) / (2 * brightest)))
    return np.asarray(np.exp(scaled(light + tint, strength)))


def _from_donor(swap: Swap, our_plain: Floats, our_tone: Floats) -> Patch | None:
    """Return the donor's hairline, forehead and ears, in the face's own colour."""
    head, donor, alignment, theirs = swap.head, swap.donor, swap.alignment, swap.theirs
    if not (donor and alignment and (their_plain := _plain(swap, theirs.masks[..., FACE], swap.hair)).any()):
        return None
    anatomy = head.anatomy
    by_hair, by_edge, by_hole = (
        ramp(distance_to(mask > HALF) / UNIT, *SETTINGS.hairline)
        for mask in (swap.hair, 1 - head.view.masks[..., FACE] * swap.known, swap.hole)
    )
    wanted = np.maximum(
        np.maximum(by_hair, by_edge) * ramp(Y, *SETTINGS.forehead), by_hole * ramp(Y, *SETTINGS.above_cheeks)
    )
    wanted = blur(np.maximum(wanted * anatomy.skull * (1 - anatomy.ears * (Y > 0)), swap.borrowed_ears), 1)
    unwanted = (np.maximum(anatomy.features, dilate(anatomy.brows, 1)) > HALF) | (theirs.inside < 1)
    wanted *= ramp(distance_to(unwanted), 0, 2 * SETTINGS.feather * UNIT) * (1 - anatomy.past_cheek)
    if not (region := Region(head, wanted * dilate(theirs.masks[..., FACE], 1))):
        return None

    tone = _tone(theirs.colours, their_plain)
    # A hidden forehead is as much lighter than the skin that shows as the donor's is.
    compared = _tone(theirs.colours, their_plain * (our_plain + 1 / 255))
    lit = scaled(our_tone, (band_sum(tone) / band_sum(compared)).clip(*SETTINGS.forehead_light))
    forehead = (their_plain > HALF) & (SETTINGS.forehead[0] > Y)
    wrinkles = np.abs(np.log((theirs.colours[forehead] + SETTINGS.floor) / tone[forehead])).sum() / (
        3 * forehead.sum() + 1
    )
    strength = np.maximum(swap.borrowed_ears, by_hair).clip(SETTINGS.wrinkles / max(wrinkles, SETTINGS.wrinkles))

    field = region(alignment.field)
    masks, pixels = (alignment.sample(maps, field, region.unit) for maps in (donor.masks, donor.pixels))
    skin = ramp(masks[..., FACE] / (1 + 1 / 255 - masks[..., HAIR]), HALF, SURE) * region(wanted)
    gains = _shaded((pixels + SETTINGS.floor) / region(tone), region(blur(strength, 2)))
    return Patch(region, FACE, levels(region(lit) * gains - SETTINGS.floor), skin)


def _plain_brows(swap: Swap, tone: Floats) -> Patch | None:
    """Return a plain pair of brows where the face's own were hidden, in the colour of the old hair."""
    head = swap.head
    hair = head.view.colours[head.view.masks[..., HAIR] > HALF]
    if not (len(hair) and (region := Region(head, head.lost_brows))):
        return None
    colour, skin = np.median(hair, 0), tone[head.anatomy.brows > 0].mean() - SETTINGS.floor
    colour *= min(SETTINGS.brow_shade[0], SETTINGS.brow_shade[1] * skin / max(colour.mean(), 1 / 255))
    alpha = brow_at(region(head.anatomy.places)) * region(head.lost_brows * head.anatomy.face * blur(head.hole, 1))
    return Patch(region, FACE, np.tile(levels(colour), (*region.shape, 1)), alpha)


def _from_other_side(swap: Swap, tone: Floats) -> Patch | None:
    """Return the mirror image of the brow, the eye or the ear that shows, where the other was hidden."""
    head, anatomy = swap.head, swap.head.anatomy
    twins = apply(inverse(head.to_picture), head.mirror.field)
    feather = SETTINGS.feather * UNIT
    hidden = head.hole * (1 - head.kept)
    eyes = ramp(distance_to(np.maximum(anatomy.eyes, anatomy.brows) > HALF), 2 * feather, feather) * anatomy.face
    # The rim of the other side's skin is shaded by its hair.
    shown = remap(np.maximum(head.known, head.kept * anatomy.brows) * head.view.masks[..., FACE], twins)
    eyes *= ramp(distance_to(shown < HALF), 0, feather) * ramp(distance_to(hidden > HALF), feather, 0)
    # The far side of a turned face is too narrow to stand for the near one.
    eyes *= np.sign(anatomy.places[..., 0]) * anatomy.turn < SETTINGS.most_turn
    if not (region := Region(head, wanted := np.maximum(eyes, swap.mirrored_ears))):
        return None
    field = region(head.mirror.field)
    masks, pixels = (floats(remap(maps, field)) for maps in (head.subject.masks, head.subject.pixels))
    colours = (pixels + SETTINGS.floor) * region(tone / remap(tone, twins)) - SETTINGS.floor
    return Patch(region, FACE, levels(colours), ramp(masks[..., FACE], HALF, SURE) * region(wanted))


def skin_patches(swap: Swap) -> list[Patch]:
    """Return the skin that a swap needs, from back to front. It can be computed before the layout is decoded."""
    view = swap.head.view
    plain = _plain(swap, view.masks[..., FACE] * swap.known, swap.hole)
    if plain.sum() < 1:
        return []
    tone = _tone(view.colours, plain)
    return list(filter(None, [_from_donor(swap, plain, tone), _plain_brows(swap, tone), _from_other_side(swap, tone)]))
