"""Where the parts of a face lie on the canvas, the small upright square on which a swap is planned."""

from dataclasses import dataclass
from importlib.resources import files

import cv2
import numpy as np

from slotpaint.model.families.portraits.alignment import bent_places, turn_of
from slotpaint.model.families.portraits.geometry import CANVAS
from slotpaint.model.families.portraits.painter import SHAPE, SIDE, UNIT
from slotpaint.model.filters import blur, dilate, distance_to, floats, hull, ramp
from slotpaint.model.portraits import Floats
from slotpaint.model.transforms import apply, inverse, pixel_places

Oval = tuple[float, float, float, float]
"""The x and y of an ellipse's centre, and its half width and half height. It is mirrored about the face's middle."""
FAINT, HALF, SURE = 0.15, 0.5, 0.9
"""The levels above which a mask has a trace of its part, mostly that part, and only that part."""


@dataclass(frozen=True)
class Proportions:
    """The measures of the mean face, in head units. A pair is where something starts to hold, and where it holds."""

    eye: Oval = (0.49, 0.08, 0.3, 0.145)
    nose_and_mouth: Oval = (0, 0.72, 0.62, 0.72)
    brow_corner: tuple[float, float] = (0.05, -0.48)
    brow_pixels: int = 120
    """`brow.npy` has the opacity of a CC0 portrait's brow, from that corner, with this many pixels to a unit."""
    brow: Oval = (0.58, -0.18, 0.5, 0.14)
    cheek: tuple[float, float] = (0.06, 0.2)
    """How far inside the face's outline its cheeks begin."""
    cranium: Oval = (0, -0.5, 1.45, 1.5)
    temple: tuple[float, float] = (0.5, 0.35)
    """How far the head reaches beyond the face. Skin that is further off is a hand."""
    ear_top: tuple[float, float] = (-0.6, -0.45)
    ear_bottom: tuple[float, float] = (1.35, 1.2)
    ear_rim: tuple[float, float] = (0.7, 0.6)
    ear_root: float = 0.06
    ear_side: float = 0.9
    profile: float = 0.18
    """The far ear is behind the head once the skull lies this far to the other side."""
    above_jaw: tuple[float, float] = (1.7, 1.2)
    reach: float = 0.5
    """How far a landmark pulls the mean face."""


FACE_PLAN = Proportions()
X, Y = CANVAS.places(SIDE)
GRID = pixel_places(SHAPE)
SIDES = X < 0, X > 0
ABOVE_JAW = np.broadcast_to(ramp(Y, *FACE_PLAN.above_jaw), SHAPE)
_BROW = floats(np.load(str(files(__package__) / "brow.npy")))


def face_hull(shape: Floats) -> Floats:
    """Return the mask (SIDE, SIDE) of the convex hull of landmarks that are in head coordinates."""
    return hull(apply(inverse(CANVAS.to_head(SIDE)), shape), SHAPE)


def _oval(x: Floats, y: Floats, oval: Oval) -> Floats:
    return ramp(np.hypot((abs(x) - oval[0]) / oval[2], (y - oval[1]) / oval[3]), 1 + 1 / (UNIT * oval[3]), 1)


def brow_at(places: Floats) -> Floats:
    """Return the opacity of a plain pair of brows at `places` (height, width, 2) of the mean face."""
    x, y = cv2.split(places)
    field = (np.dstack([abs(x), y]) - np.array(FACE_PLAN.brow_corner, np.float32)) * FACE_PLAN.brow_pixels
    return np.asarray(cv2.remap(_BROW, field, None, cv2.INTER_LINEAR))


class Anatomy:
    """The masks (SIDE, SIDE) of one face, whether or not hair hides them."""

    def __init__(self, shape: Floats, template: Floats) -> None:
        """`shape` has the face's landmarks in head coordinates, and `template` the mean face's."""
        self.places = bent_places(shape, template, FACE_PLAN.reach)
        """(SIDE, SIDE, 2): the place on the mean face that each pixel shows."""
        x, y = (np.ascontiguousarray(self.places[..., axis]) for axis in (0, 1))
        self.face = face_hull(shape)
        self.from_face = distance_to(self.face > HALF) / UNIT
        self.eyes = _oval(x, y, FACE_PLAN.eye) * self.face
        self.features = np.maximum(self.eyes, _oval(x, y, FACE_PLAN.nose_and_mouth) * self.face)
        """The eyes, the nose and the mouth."""
        self.cheeks = ramp(distance_to(self.face < HALF) / UNIT, *FACE_PLAN.cheek) * ramp(y, 0, FACE_PLAN.eye[2])
        self.brow_lines = (brow_at(self.places) > FAINT).astype(np.float32)
        self.brows = _oval(x, y, FACE_PLAN.brow)
        """The areas around the brows."""
        self.skull = np.maximum(ramp(self.from_face, *FACE_PLAN.temple), _oval(X, Y, FACE_PLAN.cranium) * (Y < 0))
        self.turn, nod = turn_of(shape, template).tolist()
        """How far to the right of the face the skull lies."""
        level = ramp(Y - nod, *FACE_PLAN.ear_top) * ramp(Y - nod, *FACE_PLAN.ear_bottom)
        self.band = level * ramp(self.from_face - abs(self.turn), *FACE_PLAN.ear_rim)
        """The head from ear to ear, which holds the brows, the eyes and any glasses."""
        self.ears = self.band * (self.from_face > FACE_PLAN.ear_root) * (abs(x) > FACE_PLAN.ear_side)
        """Where ears may be."""
        is_far = np.sign(X) * self.turn < -FACE_PLAN.profile
        self.ears *= ~is_far
        self.past_cheek = is_far * (1 - blur(dilate(self.face, 1), 1)) * ramp(y, 0, FACE_PLAN.eye[2]) * ABOVE_JAW
        """Beyond the far cheek of a turned face, there is no skin."""
