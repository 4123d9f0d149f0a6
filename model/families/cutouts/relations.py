"""How a picture's objects stand to each other: which go with which, and which the picture is of."""

from collections.abc import Sequence

import numpy as np

from slotpaint.model.families.cutouts.candidates import Candidate
from slotpaint.model.families.cutouts.cues import Cues
from slotpaint.model.families.cutouts.detections import PERSON, WORN, Proposal
from slotpaint.model.families.cutouts.proposals import encloses
from slotpaint.model.filters import dilate, enclosed

WORN_OR_RIDDEN = WORN | {"frisbee", "skis", "snowboard", "sports ball", "kite", "baseball bat", "baseball glove"}
WORN_OR_RIDDEN |= {"skateboard", "surfboard", "tennis racket"}
"""COCO's accessories and sports gear, which go with a person whom they touch."""
REACH = 2
"""Masks that are no more than this many cells apart touch."""
LARGEST_GEAR = 3.0
LARGEST_HELD = 0.2
"""Gear, and any other thing that goes with an object, is at most this many times that object's area."""
ENCLOSED = 0.8
"""Such another thing lies this much within a person's convex hull, or within another object's outer outline."""
FELLOW = 0.5
"""An object that is this share as prominent as the most prominent one is part of the subject too."""
PEER = 0.35
"""So is one of the same sure category that stands out this share as much, wherever it is."""


def _is_shown_on(outer: Proposal, inner: Candidate) -> bool:
    """Return whether a mask lies within that of an object with no sure name, as a print does."""
    return not (outer.is_sure or outer.is_scenery) and encloses(outer.unshared or outer.candidate, inner)


def _grip(carrier: Proposal, thing: Proposal) -> int:
    """Return how many cells of contact tie a thing to its carrier. It is 0 if that does not carry it."""
    own, other = carrier.candidate, thing.candidate
    is_person = carrier.detection is not None and carrier.detection.category == PERSON
    category = thing.detection and thing.detection.category
    is_gear = is_person and category in WORN_OR_RIDDEN
    if _is_shown_on(carrier, other):
        return other.area
    is_too_large = other.area > (LARGEST_GEAR if is_gear else LARGEST_HELD) * own.area
    if is_too_large or carrier.is_scenery or (is_person and category == PERSON):
        return 0
    if not (contact := np.count_nonzero((dilate(other.mask, REACH) > 0) & own.mask)) or is_gear:
        return int(contact)
    outer = enclosed(own.mask) > 0 if is_person else own.filled
    return int(contact) if outer[other.mask].mean() > ENCLOSED else 0


def carriers(proposals: Sequence[Proposal]) -> list[int | None]:
    """Return the index of the object that wears, holds, stands on or contains each one, if any does."""
    grips = [[0 if carrier is thing else _grip(carrier, thing) for carrier in proposals] for thing in proposals]
    return [int(np.argmax(row)) if any(row) else None for row in grips]


def subjects(proposals: Sequence[Proposal], cues: Cues) -> list[int]:
    """Return the indices of the objects that the picture is of: the most prominent one, and then its fellows."""
    if not proposals:
        return []
    masks = [each.unshared or each.candidate for each in proposals]
    # The orange on a carton is not the subject, but makes the carton more so.
    shown = [
        any(_is_shown_on(outer, each.candidate) for outer in proposals) and each.category != PERSON
        for each in proposals
    ]
    emphases = np.where(shown, 0, [each.emphasis for each in proposals])
    weights, prominence = (
        emphases * [measure(each.mask) for each in masks] for measure in (cues.weight, cues.prominence)
    )
    main, *others = np.argsort(-prominence, stable=True).tolist()
    # The people at the ends of a row are as much its subject as the one in the middle.
    kinds = [each.category if each.is_sure or each.category == PERSON else None for each in proposals]
    peers = [index for index in others if kinds[index] == kinds[main]]
    return [main] + [
        index
        for index in others
        if prominence[index] > FELLOW * prominence[main] or (index in peers and weights[index] > PEER * weights[main])
        if weights[index] / masks[index].area > FELLOW * weights[main] / masks[main].area
    ]
