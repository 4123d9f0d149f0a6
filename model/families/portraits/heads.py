"""Find the heads in a picture, and notice when there may be more people than heads."""

from dataclasses import dataclass, replace
from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray

from slotpaint.model.families.portraits.geometry import LANDMARK_CENTRE, crop_of, head_of
from slotpaint.model.families.portraits.reading import CHECKING_SIDE, View, Viewer
from slotpaint.model.filters import box_around, enlarged_box, hull, resize
from slotpaint.model.portraits import HAIR, Detection, Pixels
from slotpaint.model.pretrained.dinov2 import PATCH
from slotpaint.model.transforms import (
    Transform,
    apply,
    inverse,
    resizing,
    scale_of,
    similarity,
    warp,
)


@dataclass(frozen=True)
class HeadSettings:
    """Lengths are in head units, and areas in their squares."""

    patches: tuple[int, ...] = (400, 1600)
    """The whole picture is read as about this many patches. The second is for a head that the first misses."""
    smallest_unit: float = 0.4
    """A face with fewer patches to a unit is too small to be sure of."""
    face: float = 0.45
    """A place with this score is a face."""
    hint: float = 0.3
    """One with this score may be. It is worth a close-up if there is no other, and a sign of company if there is."""
    confirmed: float = 0.6
    """A hint is a face if its close-up has this score."""
    least_pixels: float = 5
    """Nobody is given a head that has fewer pixels to a unit."""
    person_margin: float = 0.12
    """A person is searched with this share of their size around them."""
    scalp: float = 1.7
    """Hair that is this near to the line down through a head is its own."""
    far: float = 2.6
    chin: float = 1.5
    far_hair: float = 1.5
    """This much hair above the chin and `far` from that line may be somebody else's."""
    alike: float = 0.4
    unlike_hair: float = 0.5
    """So may this much that is off the scalp, and whose features have less than the cosine `alike` with the scalp's."""


SETTINGS = HeadSettings()


def _has_company(view: View, head: Transform) -> bool:
    """Return whether a view shows a hint of a second face, or hair that may not be this head's."""
    x, y = view.places(head)
    away = np.hypot(x, np.minimum(y, 0))
    hair = (resize(view.masks, away.shape)[..., HAIR] > 0.6) & (y < SETTINGS.chin)
    features, on_scalp = view.features.numpy(), away < SETTINGS.scalp
    own = features[:, hair & on_scalp].sum(1)
    unlike = np.tensordot(own, features, 1) < SETTINGS.alike * np.linalg.norm(own)
    patch_area = scale_of(inverse(head) @ view.to_picture) ** 2
    return bool(
        (view.scores.numpy()[np.hypot(x, y - LANDMARK_CENTRE[1]) > SETTINGS.far] > SETTINGS.hint).any()
        or patch_area * (hair & (away > SETTINGS.far)).sum() > SETTINGS.far_hair
        or patch_area * (hair & unlike & ~on_scalp).sum() > SETTINGS.unlike_hair
    )


def detect(viewer: Viewer) -> Detection:
    """Find the heads in a picture, and coarse masks of all of it."""
    views = []
    for patches in SETTINGS.patches:
        views.append(view := viewer.whole(patches))
        faces = takewhile(lambda found: found[0] > SETTINGS.face, view.heads())
        heads = sorted((head for _, head in faces), key=scale_of, reverse=True)
        if heads and scale_of(inverse(view.to_picture) @ heads[0]) > SETTINGS.smallest_unit:
            break
    if not heads:
        view = max(views, key=lambda each: float(each.scores.max()))
        hints = (viewer.close_up(head).nearby(head) for score, head in islice(view.heads(), 1) if score > SETTINGS.hint)
        heads = [head for score, head in hints if score > SETTINGS.confirmed]
    crowded = len(heads) > 1 or any(_has_company(view, head) for head in heads)
    return Detection([crop_of(head, viewer.picture.shape) for head in heads], view.masks, crowded=crowded)


def owner_of(people: Pixels, head: Transform) -> int:
    """Return the number of the person who has most of a face, or 0. `head` is in the pixels of their map."""
    face = hull(apply(head, LANDMARK_CENTRE + 0.6 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])), people.shape)
    return int(np.bincount(people[face > 0], minlength=1).argmax())


def _head_within(viewer: Viewer, person: NDArray[np.bool_]) -> Transform | None:
    """Return the head of the person in a mask, unless their face does not show."""
    to_mask = resizing(viewer.picture.shape, person.shape)
    if (box := box_around(person)) is None:
        return None
    box = box_around(person, round(SETTINGS.person_margin * max(person[box].shape))) or box
    box = enlarged_box(box, person.shape, viewer.picture.shape)
    if min(viewer.picture[box].shape[:2]) < 4 * SETTINGS.least_pixels:
        return None
    view, score, head = viewer.whole((CHECKING_SIDE // PATCH) ** 2, box), 0.0, None
    # The first view gives a place to look at, and the close-ups tell whether a face is there.
    for _ in range(3):
        view = view if head is None else viewer.close_up(head)
        from_patches = to_mask @ view.to_picture @ similarity(1, 0, 0.5, 0.5)
        score, head = next(
            view.heads(warp(person.astype(np.float32), from_patches, view.scores.shape) > 0.3), (0, None)
        )
        if head is None or scale_of(head) < SETTINGS.least_pixels:
            return None
    return head if score > SETTINGS.face else None


def among(viewer: Viewer, detection: Detection, people: Pixels, most: int) -> Detection:
    """Return a detection with a map of people, and then a head for each of the `most` largest who had none."""
    shape, crops = viewer.picture.shape, list(detection.subject_crops)
    to_map = resizing(shape, people.shape)
    owners = [owner_of(people, to_map @ head_of(crop, shape)) for crop in crops]
    for person in range(1, min(most, int(people.max())) + 1):
        head = None if person in owners else _head_within(viewer, people == person)
        if head is not None and owner_of(people, to_map @ head) == person:
            crops.append(crop_of(head, shape))
            owners.append(person)
    return replace(detection, subject_crops=crops, people=people, owners=owners)
