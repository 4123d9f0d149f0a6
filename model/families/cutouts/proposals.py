"""Find a picture's whole objects: those that the detector knows, and then those that it has no name for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from slotpaint.model.cutouts import SINGLE_ANSWER, Bounds, Clicks, on_grid
from slotpaint.model.families.cutouts.candidates import Candidate, bounds_of, cell_at
from slotpaint.model.families.cutouts.cues import CELLS, Cues
from slotpaint.model.families.cutouts.outliner import ALIKE, Outliner, completion, likeness_to
from slotpaint.model.filters import Mask, blur, distance_to
from slotpaint.model.pretrained.detr import CATEGORIES, Detections

PERSON = "person"
SCENERY = frozenset({"bed", "bench", "couch", "dining table", "oven", "refrigerator", "sink"})
"""What other things lie on or in. The detector also says these of a floor, a cloth or a shelf."""


@dataclass(frozen=True)
class Thresholds:
    """What counts as an object."""

    detected: float = 0.7
    """A query that is this sure of some object gets a slot."""
    hinted: float = 0.2
    """The box of one that is this sure is still worth asking SAM about."""
    named: float = 0.9
    named_large: float = 0.98
    large: float = 0.1
    """A category is shown if it is this sure. The detector is surer of a large object, unless it is guessing."""
    same: float = 0.6
    """Two masks with this IoU are one object, and a mask that lies this much within another is a piece of it."""
    overlap: float = 0.3
    """An object with no name may have this share of its mask in common with others."""
    interest: float = 0.15
    """A place is clicked if it stands out this share as much as the place that does most."""
    standing_out: float = 0.5
    small: int = 140
    """A mask that stands out less must be surely whole, and have more cells than this."""
    rounds: int = 7
    clicks: int = 4
    """In each round."""
    boxes: int = 4
    """Of each kind: the detector's hints, and boxes around the masks that may be pieces."""
    enclosed: float = 0.9
    """A mask that lies this much within another, and is no more than half of it, is printed on it or inside it."""
    sure_whole: float = 0.9
    """What has no name, and is enclosed by a mask of this wholeness, is a piece of that."""
    clear: float = 0.6
    """SAM's opinion of a mask that is listed though it does not seem whole."""
    fellow: float = 0.7
    """Such a mask stands out this share as much as the whole ones."""
    outshines: float = 2.0
    hardly_whole: float = 0.05
    """Or it is this many times as prominent as any other, and has this wholeness."""
    surrounding: float = 0.45
    """Scenery that holds this share of the picture's border is its background."""
    solid: float = 0.9
    """A simple solid fills this share of its convex hull."""
    fewest_cells: int = 16


THRESHOLDS = Thresholds()
NAME_WEIGHT = 3.0
HUE_SPREAD = 0.08
"""A click also covers the cells of its mask whose chroma is about this near to its own."""
CLICK_SPREAD = 5
"""And those about this many cells from it."""
GROUND_DISCOUNT = 0.5
"""The ground's mask can swallow a small object, so what stands out in it may still be clicked."""
Y, X = np.indices((CELLS, CELLS), np.float32)


class Detection(NamedTuple):
    box: Bounds
    objectness: float
    category: str
    sureness: float
    """The probability of its category."""


class Proposal(NamedTuple):
    candidate: Candidate
    detection: Detection | None = None
    unshared: Candidate | None = None
    """Its mask before smaller objects took their share of it."""

    @property
    def category(self) -> str | None:
        is_large = self.candidate.area > THRESHOLDS.large * CELLS**2 and not self.is_scenery
        least = THRESHOLDS.named_large if is_large else THRESHOLDS.named
        return self.detection.category if self.detection and self.detection.sureness > least else None

    @property
    def emphasis(self) -> float:
        """How much more it counts as a subject. A person before a mountain is one, and a hand or a table is not."""
        if self.is_scenery:
            return 1 / NAME_WEIGHT
        return NAME_WEIGHT if self.category and self.candidate.bounds[0] > 0 and self.candidate.bounds[2] < 1 else 1

    @property
    def is_backdrop(self) -> bool:
        """Whether a hole in it is best filled with more of it. That would deform a creature or a simple solid."""
        return self.is_scenery or (self.detection is None and self.candidate.solidity < THRESHOLDS.solid)

    @property
    def is_scenery(self) -> bool:
        return bool(self.detection and self.detection.category in SCENERY) and not self.candidate.is_whole


def detections_of(found: Detections) -> list[Detection]:
    """Return the queries that are at least a hint, the surest first."""
    sureness, labels = found.probabilities.max(1)
    rows = zip(
        found.boxes.tolist(), found.probabilities.sum(1).tolist(), labels.tolist(), sureness.tolist(), strict=True
    )
    detections = [
        Detection((on_grid(left), on_grid(top), on_grid(right), on_grid(bottom)), objectness, category, sure)
        for (left, top, right, bottom), objectness, label, sure in rows
        if objectness > THRESHOLDS.hinted and (category := CATEGORIES[label])
    ]
    return sorted(detections, key=lambda each: -each.sureness)


def _covered(proposals: Sequence[Proposal]) -> Mask:
    return np.asarray(np.any([np.zeros((CELLS, CELLS), bool), *(each.candidate.mask for each in proposals)], 0))


def _is_twin(new: Proposal, old: Proposal) -> bool:
    one, other = new.candidate, old.candidate
    is_of_a_kind = bool(new.detection and old.detection and new.detection.category == old.detection.category)
    return (one.shared(other) / min(one.area, other.area) if is_of_a_kind else one.iou(other)) > THRESHOLDS.same


def _detected(outliner: Outliner, detections: Sequence[Detection], most: int) -> list[Proposal]:
    sure = [each for each in detections if each.objectness > THRESHOLDS.detected][:most]
    by_clicks = {Clicks(box=each.box, choice=SINGLE_ANSWER): each for each in reversed(sure)}
    kept: list[Proposal] = []
    for candidate in outliner.outline(list(by_clicks)[::-1]):
        new = Proposal(candidate, by_clicks[candidate.clicks])
        is_ground = candidate.is_ground and not candidate.is_whole and not new.category
        is_ground |= new.is_scenery and candidate.border > THRESHOLDS.surrounding
        is_guess = by_clicks[candidate.clicks].sureness < THRESHOLDS.detected and not candidate.is_whole
        is_guess &= not _stands_out(outliner.cues, candidate)
        if (
            candidate.area >= THRESHOLDS.fewest_cells
            and not (is_ground or is_guess)
            and not any(_is_twin(new, old) for old in kept)
        ):
            kept.append(new)
    return kept


def _stands_out(cues: Cues, candidate: Candidate) -> bool:
    return bool(cues.interest[candidate.mask].mean() > THRESHOLDS.standing_out)


def _search(outliner: Outliner, covered: Mask, report: Callable[[float], None]) -> list[Candidate]:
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
            clicks.append(Clicks(((on_grid((column + 0.5) / CELLS), on_grid((row + 0.5) / CELLS)),)))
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


def _boxed(
    outliner: Outliner, found: Sequence[Candidate], hints: Sequence[Detection], covered: Mask
) -> list[Candidate]:
    """Ask by boxes for what no click gave whole: what stands out, what the detector hints at, and pieces' wholes."""
    taken = covered | _covered([Proposal(each) for each in found if each.is_whole])
    prompts = [Clicks(box=each.box) for each in hints if each.objectness <= THRESHOLDS.detected][: THRESHOLDS.boxes]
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


def _fellows(outliner: Outliner, found: Sequence[Candidate], wholes: Sequence[Candidate]) -> list[Candidate]:
    """Return the clear masks that touch some whole objects, stand out as they do and are like them, the wholest first.

    A block that its neighbours hide in part looks like a piece, but no whole object has claimed it.
    """
    if not wholes:
        return []
    known = _covered(list(map(Proposal, wholes)))
    interest, likeness = outliner.cues.interest, likeness_to(outliner.cues, known)
    beside = distance_to(known) <= 2
    fellows = [
        each
        for each in found
        if each.opinion > THRESHOLDS.clear
        and beside[each.mask].any()
        and interest[each.mask].mean() > THRESHOLDS.fellow * interest[known].mean()
        and likeness[each.mask].mean() > ALIKE
    ]
    return sorted(fellows, key=lambda each: -each.wholeness - each.opinion)


def _overlooked_subject(outliner: Outliner, found: Sequence[Candidate], listed: Sequence[Proposal]) -> list[Candidate]:
    """Return a clear mask that is far more prominent than any listed object, and is not a group of them."""
    cues = outliner.cues
    least = THRESHOLDS.outshines * max(
        (each.emphasis * cues.prominence(each.candidate.mask) for each in listed), default=0
    )
    taken = _covered([each for each in listed if each.detection is None])
    clear = [
        each
        for each in found
        if each.opinion > THRESHOLDS.clear
        and each.wholeness > THRESHOLDS.hardly_whole
        and taken[each.mask].mean() < THRESHOLDS.overlap
        and _stands_out(cues, each)
    ]
    prominent = {each: prominence for each in clear if (prominence := cues.prominence(each.mask)) > least}
    return sorted(prominent, key=lambda each: -prominent[each] * each.opinion)[:1]


def _is_mistaken(detected: Proposal, wholes: Sequence[Candidate]) -> bool:
    """Return whether a detection is rather a piece of a whole object, or a heap of them."""
    own = detected.candidate
    if detected.category == PERSON or (detected.category and own.is_whole):
        return False
    wholes = [each for each in wholes if each.wholeness > own.wholeness]
    if not (detected.category or own.is_whole) and any(
        each.shared(own) > THRESHOLDS.same * own.area for each in wholes
    ):
        return True
    within = [each for each in wholes if each.shared(own) > THRESHOLDS.same * each.area]
    least = THRESHOLDS.enclosed if detected.category else THRESHOLDS.same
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


def propose(
    outliner: Outliner, detections: Sequence[Detection], most: int, report: Callable[[float], None]
) -> list[Proposal]:
    """Return up to `most` whole objects that do not overlap."""
    detected = _detected(outliner, detections, most)
    sure = [each for each in detected if each.category == PERSON or (each.category and each.candidate.is_whole)]
    found = _search(outliner, _covered(sure), report)
    found += _boxed(outliner, found, detections, _covered(sure))
    found = [each for each in found if each.area >= THRESHOLDS.fewest_cells and (each.is_whole or not each.is_ground)]
    wholes = sorted((each for each in found if each.is_whole), key=lambda each: -each.wholeness)
    wholes = [
        each
        for each in wholes
        if _stands_out(outliner.cues, each) or (each.wholeness > THRESHOLDS.sure_whole and each.area > THRESHOLDS.small)
    ]
    detected = [each for each in detected if not _is_mistaken(each, _apart(wholes, sure))]
    wholes = [each for each in wholes if all(each.iou(other.candidate) < THRESHOLDS.same for other in detected)]
    things = [each for each in detected if not each.is_scenery]
    unnamed = _apart(wholes, things)
    unnamed = _apart([*_overlooked_subject(outliner, found, [*detected, *map(Proposal, unnamed)]), *unnamed], things)
    containers = [each for each in unnamed if each.wholeness > THRESHOLDS.sure_whole]
    unnamed = _apart([*unnamed, *_fellows(outliner, found, containers)], things)
    unnamed = [each for each in unnamed if not any(encloses(container, each) for container in containers)]
    return _shared_out([*detected, *map(Proposal, unnamed)][:most])
