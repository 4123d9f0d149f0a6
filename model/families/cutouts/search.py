"""Ask SAM for masks of what the detector has left unexplained, by clicks and then by boxes."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from slotpaint.coordinates import cell_at
from slotpaint.model.cutouts import Clicks, on_grid
from slotpaint.model.families.cutouts.candidates import Candidate, bounds_of
from slotpaint.model.families.cutouts.cues import CELLS
from slotpaint.model.families.cutouts.detections import THRESHOLDS, Detection, Proposal, covered_by
from slotpaint.model.families.cutouts.outliner import Outliner, completion
from slotpaint.model.filters import Mask, blur, distance_to

HUE_SPREAD = 0.08
"""A click also covers the cells of its mask whose chroma is about this near to its own."""
CLICK_SPREAD = 5
"""And those about this many cells from it."""
GROUND_DISCOUNT = 0.5
"""The ground's mask can swallow a small object, so what stands out in it may still be clicked."""
Y, X = np.indices((CELLS, CELLS), np.float32)


def by_clicks(outliner: Outliner, covered: Mask, report: Callable[[float], None]) -> list[Candidate]:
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


def by_boxes(
    outliner: Outliner, found: Sequence[Candidate], hints: Sequence[Detection], covered: Mask
) -> list[Candidate]:
    """Ask by boxes for what no click gave whole: what stands out, what the detector hints at, and pieces' wholes."""
    taken = covered | covered_by([Proposal(each) for each in found if each.is_whole])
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
