"""Find a picture's whole objects: those that the detector knows, and then those that it has no name for."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from slotpaint.coordinates import Point, cell_at
from slotpaint.model.cutouts import SINGLE_ANSWER, Clicks, on_grid
from slotpaint.model.families.cutouts.candidates import Candidate, bounds_of, covered_by
from slotpaint.model.families.cutouts.cues import CELLS, Cues
from slotpaint.model.families.cutouts.detections import PERSON, SCENERY, THRESHOLDS, Proposal
from slotpaint.model.families.cutouts.outliner import Outliner, completion
from slotpaint.model.filters import Mask, blur, distance_to

HUE_SPREAD = 0.08
"""A click also covers the cells of its mask whose chroma is about this near to its own."""
CLICK_SPREAD = 5
"""And those about this many cells from it."""
GROUND_DISCOUNT = 0.5
"""The ground's mask can swallow a small object, so what stands out in it may still be clicked."""
Y, X = np.indices((CELLS, CELLS), np.float32)


def _click_at(row: int, column: int) -> Point:
    return on_grid((column + 0.5) / CELLS), on_grid((row + 0.5) / CELLS)


def _by_clicks(outliner: Outliner, covered: Mask, report: Callable[[float], None]) -> list[Candidate]:
    """Click what stands out most and is not yet explained, a few places at a time."""
    cues = outliner.cues
    wanted = cues.interest * (distance_to(covered) > 2)
    found: list[Candidate] = []
    for done in range(THRESHOLDS.rounds):
        report(done / THRESHOLDS.rounds)
        # A click in the middle of an even patch is the least ambiguous.
        priority = np.minimum(wanted, blur(wanted, 1.5)) / (1 + blur(cues.edges, 1))
        clicks: list[Clicks] = []
        while len(clicks) < THRESHOLDS.clicks and priority.max() > THRESHOLDS.interest:
            row, column = divmod(int(priority.argmax()), CELLS)
            clicks.append(Clicks((_click_at(row, column),)))
            priority *= np.hypot(Y - row, X - column) > 3 * CLICK_SPREAD
        found += (new := outliner.ask(clicks))
        for click in clicks:
            row, column = cell_at(click.inside[0], wanted.shape)
            reached = np.exp(-((np.hypot(Y - row, X - column) / CLICK_SPREAD) ** 4))
            if own := [each for each in new if each.clicks.inside == click.inside]:
                surest = max(own, key=lambda each: each.quality)
                reached = np.maximum(reached, surest.mask)
                wanted *= 1 - GROUND_DISCOUNT * surest.is_ground * surest.mask
                if (best := max(own, key=lambda each: each.wholeness)).is_whole:
                    wanted *= 1 - best.wholeness * best.mask
            gaps = np.linalg.norm(cues.chroma - cues.chroma[row, column], axis=-1)
            wanted *= 1 - reached * np.exp(-((gaps / HUE_SPREAD) ** 4))
    return found


def _by_boxes(outliner: Outliner, found: Sequence[Candidate], covered: Mask) -> list[Candidate]:
    """Ask by boxes for what no click gave whole: what stands out, what the detector hints at, and pieces' wholes."""
    taken = covered | covered_by(each for each in found if each.is_whole)
    prompts = [Clicks(box=each.box) for each in outliner.hints[: THRESHOLDS.boxes]]
    count, blobs, statistics, _ = cv2.connectedComponentsWithStats((outliner.cues.salient & ~covered).view(np.uint8))
    if count > 1:
        prompts.append(Clicks(box=bounds_of(blobs == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax())))
    interest = outliner.cues.interest
    pieces = [each for each in found if not each.is_ground]
    for _ in range(THRESHOLDS.boxes):
        if pieces := [each for each in pieces if (each.mask & taken).sum() < THRESHOLDS.overlap * each.area]:
            best = max(pieces, key=lambda each: interest[each.mask].mean() * each.quality)
            prompts += [completion(outliner.cues, best)]
            taken = taken | best.mask
    return outliner.ask(list(dict.fromkeys(prompts)))


def _is_twin(new: Proposal, old: Proposal) -> bool:
    one, other = new.candidate, old.candidate
    is_of_a_kind = bool(new.detection and old.detection and new.detection.category == old.detection.category)
    return (one.shared(other) / min(one.area, other.area) if is_of_a_kind else one.iou(other)) > THRESHOLDS.same


def _is_dull(cues: Cues, candidate: Candidate) -> bool:
    return bool(cues.interest[candidate.mask].mean() < cues.interest.mean())


def _close_by(outliner: Outliner, boxed: Candidate) -> Candidate:
    """For a box that is nearly the picture, SAM may outline the wall, or everything. Ask again, with a click too."""
    is_clear = boxed.opinion > THRESHOLDS.very_clear and not _is_dull(outliner.cues, boxed)
    if boxed.border < THRESHOLDS.surrounding or is_clear:
        return boxed
    cell = divmod(int(blur(outliner.cues.interest, CELLS / 8).argmax()), CELLS)
    click, box = (_click_at(*cell),), boxed.clicks.box
    asked = (outliner.ask([clicks]) for clicks in (Clicks(box=box), Clicks(click, box=box), Clicks(click)))
    offered = [boxed, *(each for some in asked for each in some if each.clicks.choice != SINGLE_ANSWER)]
    fitting = (each for each in offered if each.mask[cell] and each.area > THRESHOLDS.close * CELLS**2)
    return max(fitting, key=lambda each: each.area * (1 - each.border) * each.quality, default=boxed)


def _detected(outliner: Outliner, most: int) -> list[Proposal]:
    by_clicks = {Clicks(box=each.box, choice=SINGLE_ANSWER): each for each in reversed(outliner.detections[:most])}
    kept: list[Proposal] = []
    for candidate in outliner.outline(list(by_clicks)[::-1]):
        detection = by_clicks[candidate.clicks]
        is_likely = detection.sureness > THRESHOLDS.sure and detection.category not in SCENERY
        candidate = _close_by(outliner, candidate) if is_likely else candidate
        new = Proposal(candidate, detection)
        # Shoulders alone hold a third of a portrait's border.
        is_portrait = is_likely and detection.category == PERSON and not _is_dull(outliner.cues, candidate)
        is_ground = candidate.is_ground and not (candidate.is_whole or new.is_sure or is_portrait)
        is_ground |= new.is_scenery and candidate.border > THRESHOLDS.surrounding
        is_guess = detection.sureness < THRESHOLDS.detected and not candidate.is_whole
        is_guess &= not _stands_out(outliner.cues, candidate)
        is_too_small = candidate.area < THRESHOLDS.fewest_cells
        if not (is_too_small or is_ground or is_guess or any(_is_twin(new, old) for old in kept)):
            kept.append(new)
    return kept


def _stands_out(cues: Cues, candidate: Candidate) -> bool:
    return bool(cues.interest[candidate.mask].mean() > THRESHOLDS.standing_out)


def _is_listable(cues: Cues, mask: Candidate) -> bool:
    is_surely_whole = mask.wholeness > THRESHOLDS.sure_whole and mask.area > THRESHOLDS.small
    return mask.is_whole and (is_surely_whole or _stands_out(cues, mask))


def encloses(outer: Candidate, inner: Candidate) -> bool:
    return 2 * inner.area < outer.area and outer.shared(inner) > THRESHOLDS.enclosed * inner.area


def _apart(candidates: Sequence[Candidate], detected: Sequence[Proposal]) -> list[Candidate]:
    """Return the masks that hardly overlap the earlier ones, or a detected object that they do not enclose."""
    chosen: list[Candidate] = []
    for new in candidates:
        rivals = [each.candidate for each in detected if each.category == PERSON or not encloses(new, each.candidate)]
        if sum(map(new.shared, [*rivals, *chosen])) < THRESHOLDS.overlap * new.area:
            chosen.append(new)
    return chosen


def _fellows(cues: Cues, found: Sequence[Candidate], wholes: Sequence[Candidate]) -> list[Candidate]:
    """Return the clear masks that touch some whole objects and stand out as they do, the wholest first.

    A block that its neighbours hide in part looks like a piece, but no whole object has claimed it.
    """
    known, interest = covered_by(wholes), cues.interest
    beside = distance_to(known) <= 2
    fellows = [
        each
        for each in found
        if each.opinion > THRESHOLDS.very_clear
        and beside[each.mask].any()
        and each.area > THRESHOLDS.small / 3
        and each.solidity > THRESHOLDS.convex
        and _stands_out(cues, each)
        and interest[each.mask].mean() > THRESHOLDS.fellow * interest[known].mean()
    ]
    return sorted(fellows, key=lambda each: -each.wholeness - each.opinion)


def _overlooked_subject(cues: Cues, found: Sequence[Candidate], listed: Sequence[Proposal]) -> list[Candidate]:
    """Return a clear mask that is far more prominent than any listed object beside it, and is not a group of them."""
    rivals = [(each, each.emphasis * cues.prominence(each.candidate.mask)) for each in listed]
    taken = covered_by(each.candidate for each in listed if each.detection is None)

    def is_subject(new: Candidate) -> bool:
        if new.opinion < THRESHOLDS.clear or cues.interest[new.mask].mean() < THRESHOLDS.subject_stands_out:
            return False
        is_like_a_product = not new.border and new.solidity > THRESHOLDS.boxy
        is_taken = taken[new.mask].mean() > THRESHOLDS.overlap
        if is_taken or not (new.wholeness > THRESHOLDS.hardly_whole or is_like_a_product):
            return False
        beside = (weight for each, weight in rivals if not (each.detection and encloses(new, each.candidate)))
        return cues.prominence(new.mask) > THRESHOLDS.outshines * max(beside, default=0)

    return sorted(filter(is_subject, found), key=lambda each: -cues.prominence(each.mask) * each.opinion)[:1]


def _is_ring(cues: Cues, candidate: Candidate) -> bool:
    """Return whether a mask has a large hole through which its surroundings show."""
    if candidate.opinion < THRESHOLDS.clear or candidate.solidity > 1 - THRESHOLDS.hollow:
        return False
    outer, distance = candidate.filled, distance_to(candidate.mask)
    hole, around = outer & (distance > 1), ~outer & (distance > 1) & (distance < 6)
    if hole.sum() < THRESHOLDS.hollow * outer.sum() or not around.any():
        return False
    looks = np.dstack([cues.brightness, cues.edges, 3 * cues.chroma])
    return bool(np.abs(looks[hole].mean(0) - looks[around].mean(0)).max() < THRESHOLDS.seen_through)


def _rings(cues: Cues, found: Sequence[Candidate]) -> list[Candidate]:
    """Return the rings among some masks. The wholeness network takes a ring's hole for the object."""
    rings = [replace(each, wholeness=1) for each in found if not each.is_ground and _is_ring(cues, each)]
    return sorted((each for each in rings if _stands_out(cues, each)), key=lambda each: -each.opinion)


def _is_detail(inner: Proposal, detected: Sequence[Proposal]) -> bool:
    if inner.candidate.area > THRESHOLDS.detail:
        return False
    is_person = inner.category == PERSON
    outers = (each.candidate for each in detected if not (each.is_scenery or (is_person and each.category == PERSON)))
    return any(encloses(outer, inner.candidate) for outer in outers) or not (is_person or inner.is_sure)


def _is_mistaken(detected: Proposal, wholes: Sequence[Candidate]) -> bool:
    """Return whether a detection is rather a piece of a whole object, or a heap of them."""
    own = detected.candidate
    if detected.is_certain:
        return False
    wholes = [each for each in wholes if each.wholeness > own.wholeness]
    if not (detected.is_sure or own.is_whole) and any(each.shared(own) > THRESHOLDS.same * own.area for each in wholes):
        return True
    within = [each for each in wholes if each.shared(own) > THRESHOLDS.same * each.area]
    least = THRESHOLDS.enclosed if detected.is_sure else THRESHOLDS.same
    return len(within) > 1 and sum(each.shared(own) for each in within) > least * own.area


def _shared_out(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Give what two masks both claim to the smaller."""
    claimed = np.full((CELLS, CELLS), -np.inf, np.float32)
    result = []
    for candidate, detection, _ in sorted(proposals, key=lambda each: each.candidate.area):
        left = replace(candidate, logits=np.minimum(candidate.logits, -claimed))
        if left.area >= max(THRESHOLDS.fewest_cells, THRESHOLDS.overlap * candidate.area):
            result.append(Proposal(left, detection, candidate))
            claimed = np.maximum(claimed, candidate.logits)
    return result


def propose(outliner: Outliner, most: int, report: Callable[[float], None]) -> list[Proposal]:
    """Return up to `most` whole objects that do not overlap."""
    cues, detected = outliner.cues, _detected(outliner, most)
    detected = [each for each in detected if not _is_detail(each, detected)]
    sure = [each for each in detected if each.is_certain]
    found = _by_clicks(outliner, covered := covered_by(each.candidate for each in sure), report)
    found += _by_boxes(outliner, found, covered)
    found = [each for each in found if each.area >= THRESHOLDS.fewest_cells and (each.is_whole or not each.is_ground)]
    for ring in (rings := _apart(_rings(cues, found), [])):
        hole = ring.filled & ~ring.mask
        found = [each for each in found if each.mask[hole].mean() < THRESHOLDS.same]
        detected = [each for each in detected if each.candidate.mask[hole].mean() < THRESHOLDS.same]
    wholes = sorted((each for each in [*rings, *found] if _is_listable(cues, each)), key=lambda each: -each.wholeness)
    detected = [each for each in detected if not _is_mistaken(each, _apart(wholes, sure))]
    wholes = [each for each in wholes if all(each.iou(other.candidate) < THRESHOLDS.same for other in detected)]
    things = [each for each in detected if not each.is_scenery]
    unnamed = _apart(wholes, things)
    unnamed = _apart([*_overlooked_subject(cues, found, [*detected, *map(Proposal, unnamed)]), *unnamed], things)
    containers = [each for each in unnamed if each.wholeness > THRESHOLDS.sure_whole]
    unnamed = _apart([*unnamed, *_fellows(cues, found, unnamed)], things)
    unnamed = [each for each in unnamed if not any(encloses(container, each) for container in containers)]
    return _shared_out([*detected, *map(Proposal, unnamed)][:most])
