"""Take the hair off a head: find the hole that it leaves, and what of the face must stay as it is."""

import threading
from copy import copy
from dataclasses import dataclass
from weakref import ref

import cv2
import numpy as np
from cachetools import LRUCache, cached

from slotpaint.model.families.portraits.alignment import Alignment, align, shape_of
from slotpaint.model.families.portraits.anatomy import FAINT, HALF, SURE, Anatomy, X, Y
from slotpaint.model.families.portraits.geometry import CANVAS, head_of
from slotpaint.model.families.portraits.lighting import light_of
from slotpaint.model.families.portraits.painter import SHAPE, SIDE, UNIT, part_colours
from slotpaint.model.filters import (
    Mask,
    band_sum,
    blur,
    dilate,
    distance_to,
    erode,
    fill,
    floats,
    levels,
    ramp,
    scaled,
    touching,
)
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, Subject
from slotpaint.model.transforms import warp


@dataclass(frozen=True)
class BaringSettings:
    """Lengths are in head units."""

    wisps: float = 0.16
    """Hair reaches this much further over the background than its mask says."""
    flyaways: tuple[float, float] = (0.6, 0.85)
    """Strands are looked for this far from the hair, and the wall's colour is read beyond them, up to here."""
    plain_wall: float = 0.03
    """A wall is plain where its bands together vary by less than this. A strand differs from it by more."""
    lock: float = 0.3
    shoulders: float = 2.6
    """A lock of hair that is thinner than twice the first is looked for above this height."""
    cheek_radius: float = 0.7
    ear_width: float = 0.07
    """An ear stands this far out from an outline that is as round as a cheek."""
    ear_root: float = 0.15
    ear_rim: float = 0.07
    sliver: float = 0.25
    """Less of a brow than this counts for nothing."""
    dark_hair: float = 0.7
    """Hair that is darker than the skin by this logarithm does not pass for it."""
    thickest_brow: float = 0.28
    brow_contrast: float = 0.21
    """A brow is darker than the skin above and below it by this logarithm."""
    fringe: float = 0.17
    """A fringe ends in this much of wisps and shadow, which no mask has."""
    fringe_box: tuple[float, float, float] = (0.7, -0.4, 0.2)
    """Hair is a fringe within this distance of the face's middle, and between these heights."""


SETTINGS = BaringSettings()
REMEMBERED_HEADS = 3


@dataclass(frozen=True, eq=False)
class OnCanvas:
    """A portrait's colours (SIDE, SIDE, 3) and masks (SIDE, SIDE, parts), resampled onto the canvas."""

    colours: Floats
    masks: Floats
    inside: Floats
    """(SIDE, SIDE): the part of the canvas that its picture covers."""

    @staticmethod
    def of(subject: Subject, alignment: Alignment) -> "OnCanvas":
        inside = alignment.inside(subject.pixels.shape)
        return OnCanvas(alignment.sample(subject.pixels), scaled(alignment.sample(subject.masks), inside), inside)


def bared(hair: Floats, background: Floats) -> Floats:
    """Return the hole that hair leaves, with its wisps."""
    return np.maximum(dilate(hair > FAINT, 1), dilate(hair > FAINT, SETTINGS.wisps * UNIT) * (background > FAINT))


def _flyaways(colours: Floats, hair: Floats, wall: Floats) -> Floats:
    """Return whatever marks a plain wall near the hair. On a busy wall, a loose strand does not show."""
    distance = distance_to(hair > HALF) / UNIT
    near, far = SETTINGS.flyaways
    ring = erode(wall > SURE, 2) * (distance > near / 2) * (distance < far)
    if not (ring.any() and (hair > HALF).any()):
        return 0 * ring
    unmarked = floats(cv2.medianBlur(levels(colours), 5))
    plate = blur(fill(unmarked, ring), SETTINGS.wisps * UNIT)
    marks = band_sum(np.abs(colours - plate))
    # A strand is a mix of the wall and the hair, and an earring or a hand is not.
    to_hair = np.mean(colours[hair > HALF], 0) - plate
    along = band_sum((colours - plate) * to_hair).clip(0)
    hair_like = along**2 > SURE * band_sum((colours - plate) ** 2) * band_sum(to_hair**2)
    plain = blur(band_sum(fill(np.abs(unmarked - plate), ring)), 2) < SETTINGS.plain_wall
    return dilate((marks > SETTINGS.plain_wall) & plain & (distance < near) & (wall > HALF) & hair_like, 2) * (
        wall > FAINT
    )


def _loose_ends(colours: Floats, masks: Floats) -> Floats:
    """Return the ends of locks and braids that were taken for clothes: they are thin, and of the hair's colour."""
    hair, clothes = masks[..., HAIR] > HALF, band_sum(masks[..., HAIR + 1 :]) > HALF
    thin = clothes & ~_opened(clothes | (masks[..., FACE] > HALF), SETTINGS.lock)
    ends = touching(thin, dilate(hair, 2) > 0) & (SETTINGS.shoulders > Y)
    if not (ends.any() and hair.any()):
        return np.zeros(SHAPE, np.float32)
    darkest, lightest = np.quantile(colours[hair], (FAINT / 3, SURE), 0)
    return dilate(ends & (blur(ends & ((colours >= darkest / 2) & (colours <= lightest)).all(-1), 2) > FAINT), 1)


def _opened(mask: Mask, radius: float) -> Mask:
    """Return what a disc of `radius` head units covers as it moves inside a mask."""
    return distance_to(distance_to(~mask) > radius * UNIT) <= radius * UNIT


def _ears(skin: Floats, anatomy: Anatomy) -> Floats:
    """Return the skin that stands out from the sides of the face. The rim of a cheek does not."""
    cheeks = _opened(skin + anatomy.face > HALF, SETTINGS.cheek_radius)
    beside = (skin > HALF) & (anatomy.ears > 0)
    ears = touching(beside & ~cheeks, distance_to(cheeks) > SETTINGS.ear_width * UNIT)
    return np.asarray(dilate(ears, SETTINGS.ear_root * UNIT) * beside)


def _shows(brow: Floats, grey: Floats, hair: Floats) -> bool:
    """Whether some of a brow shows. A fair fringe may pass for skin, but it has no dark line along the brow."""
    bare = brow * (hair < HALF)
    if bare.sum() <= SETTINGS.sliver * brow.sum():
        return False
    clear = np.median(distance_to(hair > FAINT)[bare > 0]) > SETTINGS.fringe * UNIT
    is_dark = np.median(grey[hair >= min(HALF, hair.max())]) < np.median(grey[bare > 0]) - SETTINGS.dark_hair
    thickest = np.ones((round(SETTINGS.thickest_brow * UNIT), 1))
    lines = np.asarray(cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, thickest))
    strongest = (lines * (hair < HALF) * dilate(brow, 2)).max(0)[bare.any(0)]
    return bool(clear or (is_dark and bare.sum() > HALF * brow.sum()) or np.median(strongest) > SETTINGS.brow_contrast)


class BareHead:
    """A head without its hair, as maps (SIDE, SIDE) on the canvas. Any number of swaps can start from it."""

    def __init__(self, subject: Subject, template: Floats) -> None:
        self.subject = subject
        self.template = template
        self.to_picture = head_of(subject.subject_crop, subject.pixels.shape) @ CANVAS.to_head(SIDE)
        self.anatomy = anatomy = Anatomy(shape_of(subject), template)
        self.light = light_of(subject)
        colours, masks = (floats(warp(maps, self.to_picture, SHAPE, None)) for maps in (subject.pixels, subject.masks))
        inside = floats(warp(np.full(subject.pixels.shape[:2], 255, np.uint8), self.to_picture, SHAPE))
        self.view = OnCanvas(colours, masks, inside)
        others = np.zeros(SHAPE) if subject.others is None else warp(subject.others, self.to_picture, SHAPE)
        free = (inside > SURE) & (dilate(others > 255 * FAINT, 1) == 0)
        hair = np.maximum(masks[..., HAIR], _loose_ends(colours, masks))

        wide, top, bottom = SETTINGS.fringe_box
        fringe = dilate((hair > HALF) & (abs(X) < wide) & (top < Y) & (bottom > Y), SETTINGS.fringe * UNIT)
        fringe *= anatomy.face * (bottom > Y)
        self.ears = _ears(masks[..., FACE] * inside, anatomy)
        """What shows of the ears."""
        head = self.ears + anatomy.face > HALF
        between = np.maximum.accumulate(head, 1) & np.maximum.accumulate(head[:, ::-1], 1)[:, ::-1]
        self.solid = blur(erode(between, SETTINGS.ear_width * UNIT), 1)
        """The head from ear to ear."""
        halves = anatomy.places[..., 0] < 0, anatomy.places[..., 0] > 0
        grey = np.log(band_sum(colours) + FAINT)
        hidden, self.lost_brows = np.zeros((2, *SHAPE), np.float32)
        """The brows that are too much hidden to do without a new one."""
        for half in halves:
            shows = _shows(brow := anatomy.brow_lines * half, grey, hair)
            hidden += anatomy.brows * half * (not shows)
            self.lost_brows += anatomy.brows * half * (not shows or (brow * hair).sum() > SETTINGS.sliver * brow.sum())
        # What lies above a brow, near hair, is that hair's wisps and shadow.
        above = np.maximum.accumulate(dilate(anatomy.brow_lines, 1)) == 0
        brows = anatomy.brows * (1 - above * dilate(hair > FAINT, SETTINGS.fringe * UNIT)) * (1 - hidden)
        self.own = np.maximum.reduce([dilate(self.ears, 2), brows, anatomy.features])
        """Where skin that shows is never repainted."""
        self.kept = self.own * ramp(masks[..., FACE], HALF, SURE)
        # The rim of an ear, and an earring, are often taken for the wall.
        rim = dilate(self.ears, SETTINGS.ear_rim * UNIT) * (hair < FAINT)
        wall = masks[..., BACKGROUND] * free * (1 - rim)
        hole = np.maximum.reduce([bared(hair, wall), fringe, hidden * anatomy.face, _flyaways(colours, hair, wall)])
        self.hole = hole * (1 - anatomy.features * (hair < HALF))
        """What must be painted or covered."""
        self.known = (1 - self.hole) * free
        """What the painting can start from."""
        self.fills = part_colours(colours, masks, erode(self.known, 1), anatomy.face)
        self.mirror = align(subject, subject, template, flip=True)
        """Lays each side of the face over the other."""


@cached(LRUCache(REMEMBERED_HEADS), lambda subject, _: ref(subject), threading.Lock())
def _maps(subject: Subject, template: Floats) -> BareHead:
    """Return a bare head that lets go of its subject, which may be very large."""
    head = BareHead(subject, template)
    del head.subject
    return head


def bare_head(subject: Subject, template: Floats) -> BareHead:
    """One style after another is tried on a head, so the latest are not bared again."""
    head = copy(_maps(subject, template))
    head.subject = subject
    return head
