"""Work out what a click or a box means, where that is not simply one of the picture's listed objects."""

import math
from collections.abc import Sequence

import numpy as np

from slotpaint.coordinates import Bounds, Point, cell_at
from slotpaint.model.cutouts import Clicks, box_iou
from slotpaint.model.families.cutouts.candidates import Candidate
from slotpaint.model.families.cutouts.cues import CELLS
from slotpaint.model.families.cutouts.detections import THRESHOLDS, Proposal
from slotpaint.model.families.cutouts.outliner import Outliner, completion
from slotpaint.model.filters import Mask

HINTS = 2
"""A click is also tried with this many of the detector's boxes around it."""
POINTED_AT = 0.35
"""Any mask that the user points at counts as this whole, times SAM's own opinion of it."""
CLEAR_MASK = 0.8
"""A click on the ground still means a smaller mask, if SAM's opinion of that is this high."""
SMALLER = 0.8
"""A piece has at most this share of the area of the next larger one."""
IN_BOX = 0.7
"""A box means only an object that lies this much within it."""


def _holding(point: Point, candidates: Sequence[Candidate]) -> list[Candidate]:
    return [each for each in candidates if each.mask[cell_at(point, each.mask.shape)]]


def _is_within(point: Point, box: Bounds) -> bool:
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]


def at_point(outliner: Outliner, point: Point, taken: Mask) -> Candidate | None:
    """Return the unlisted object at a point, or None where that is the ground. Listed objects have `taken` cells."""
    offered = _holding(point, outliner.ask([Clicks((point,))]))
    if not (things := [each for each in offered if not each.is_ground]):
        return None
    hints = [each for each in outliner.hints if _is_within(point, each.box)]
    objectness = {each.box: each.objectness for each in hints[:HINTS]}
    clearest = max(things, key=lambda each: each.opinion)
    prompts = [*(Clicks(box=box) for box in objectness), completion(outliner.cues, clearest)]
    things += [each for each in _holding(point, outliner.ask(prompts)) if not each.is_ground]

    def value(each: Candidate) -> float:
        hinted = objectness.get(each.clicks.box, 0) if each.clicks.box else 0
        return (each.wholeness + (POINTED_AT + hinted) * each.opinion) * float(1 - taken[each.mask].mean())

    best = max(things, key=value)
    is_unclear = not best.is_whole and best.opinion < CLEAR_MASK
    return None if is_unclear and max(offered, key=lambda each: each.opinion).is_ground else best


def pieces_at(outliner: Outliner, point: Point, whole: Mask, others: Sequence[Point] = ()) -> list[Candidate]:
    """Return ever smaller pieces of an object, each of which holds the point and none of the `others`."""
    pieces: list[Candidate] = []
    area = int(whole.sum())
    for each in sorted(_holding(point, outliner.ask([Clicks((point,), tuple(others))])), key=lambda each: -each.area):
        is_piece = each.area < SMALLER * area and whole[each.mask].mean() > THRESHOLDS.same
        if is_piece and not any(_holding(other, [each]) for other in others):
            pieces.append(each)
            area = each.area
    return pieces


def in_box(outliner: Outliner, listed: Sequence[Proposal], clicks: Clicks) -> Candidate | None:
    """Return the object that best fits a box, which may be a little short or far too loose."""
    box = clicks.box
    assert box is not None
    (top, left), (bottom, right) = (cell_at(corner, (CELLS, CELLS)) for corner in (box[:2], box[2:]))
    offered = outliner.ask([Clicks(clicks.inside[:1], box=box)])

    def value(each: Candidate, wholeness: float) -> float:
        within = each.mask[top : bottom + 1, left : right + 1]
        if not within.size or np.count_nonzero(within) < IN_BOX * each.area:
            return 0
        # The ground around an object fits a loose box too, but runs along all of its sides.
        along = np.mean([side.mean() for side in (within[0], within[-1], within[:, 0], within[:, -1])])
        fit = box_iou(each.bounds, box)
        return math.sqrt(fit) * wholeness + fit**2 * float(1 - along) * each.opinion * (not each.is_ground)

    values = {each.candidate: value(each.candidate, 1) for each in listed}
    values |= {each: value(each, each.wholeness) for each in offered}
    meant = _holding(clicks.inside[0], list(values)) if clicks.inside else list(values)
    return max(meant or offered, key=lambda each: (values[each], each in offered and each.quality), default=None)
