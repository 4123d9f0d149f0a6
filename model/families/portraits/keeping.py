"""What a part needs in order to be drawn without the rest of its photograph."""

import numpy as np
from numpy.typing import NDArray

from slotpaint.model.families.portraits.alignment import bend, shape_of
from slotpaint.model.families.portraits.anatomy import Y, face_hull
from slotpaint.model.families.portraits.geometry import CANVAS, head_of
from slotpaint.model.families.portraits.painter import SHAPE, SIDE, UNIT
from slotpaint.model.filters import distance_to
from slotpaint.model.portraits import FACE, HAIR, Floats, Subject
from slotpaint.model.transforms import apply, inverse, warp

# No landmark is further than this from between the eyes, in head units.
FURTHEST = 4
# Other weights' landmarks pull on ours from this far, as ours may lie where they have none.
REACH = 1.5


def ears_and_hairline(portrait: Subject) -> NDArray[np.bool_]:
    """Return the skin that a swap of hair borrows. All of it lies outside the face's landmarks."""
    to_picture = head_of(portrait.subject_crop, portrait.pixels.shape) @ CANVAS.to_head(SIDE)
    from_face = distance_to(face_hull(shape_of(portrait)) > 0.5) / UNIT
    from_hair = distance_to(warp(portrait.masks, to_picture, SHAPE)[..., HAIR] > 127) / UNIT
    zone = (from_face > 0) & np.where(Y < -0.4, from_hair < 0.3, (from_face < 0.65) & (Y < 1.3))
    covered = warp(zone.astype(np.uint8), inverse(to_picture), portrait.pixels.shape)
    return np.asarray((covered > 0) & (portrait.masks[..., FACE] > 127))


def landmarks_by(template: Floats, portrait: Subject, theirs: Floats) -> Floats:
    """Return a portrait's landmarks as those of `template`. They were found by weights whose template is `theirs`."""
    shape = shape_of(portrait).clip(-FURTHEST, FURTHEST)
    if not np.array_equal(template, theirs):
        shape = bend(theirs.clip(-FURTHEST, FURTHEST), shape, template, REACH)
    return apply(head_of(portrait.subject_crop, portrait.pixels.shape), shape.reshape(template.shape))
