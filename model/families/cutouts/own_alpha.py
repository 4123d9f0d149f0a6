"""The objects of a picture whose file is transparent around them."""

from collections.abc import Sequence

import cv2
import numpy as np

from slotpaint.model.cutouts import SINGLE_ANSWER, Clicks, Cutout, on_grid
from slotpaint.model.families.cutouts.candidates import Candidate
from slotpaint.model.families.cutouts.cues import CELLS
from slotpaint.model.families.cutouts.detections import THRESHOLDS, Proposal
from slotpaint.model.families.cutouts.edges import SUREST, cutout_of
from slotpaint.model.filters import distance_to, floats, resize
from slotpaint.model.portraits import Pixels

LEAST_CLEAR = 0.1
"""With less of it clear than this, a picture has only a trim, such as round corners, and no outline."""


def is_outline(alpha: Pixels) -> bool:
    return bool(LEAST_CLEAR <= np.mean(alpha == 0) < 1)


def outlined_by_alpha(
    picture: Pixels, alpha: Pixels, proposals: Sequence[Proposal], most: int
) -> list[tuple[Proposal, Cutout]]:
    """Return each piece of the alpha band as an object. One that holds several with names is shared out among them."""
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats((alpha > 0).view(np.uint8))
    largest = 1 + np.argsort(-statistics[1:, cv2.CC_STAT_AREA], stable=True)[:most]
    found: list[tuple[Proposal, Cutout]] = []
    for number in largest:
        mask = alpha * (pieces == number)
        cells = floats(resize(mask, (CELLS, CELLS))) / (mask.max() / 255)
        if cells.sum() < THRESHOLDS.fewest_cells and found:
            continue
        within = [each for each in proposals if each.category and cells[each.candidate.mask].mean() > THRESHOLDS.same]
        outlines = [(each, cutout) for each in within if (cutout := cutout_of(picture, each.candidate.logits))]
        if len(outlines) > 1:
            nearest = np.argmin([distance_to(cutout.whole_mask() > 0) for _, cutout in outlines], 0)
            shares = ((each, mask * (nearest == index)) for index, (each, _) in enumerate(outlines))
            found += [(each, Cutout.of(picture, share)) for each, share in shares if share.any()]
            continue
        cutout = Cutout.of(picture, mask)
        left, top, right, bottom = map(on_grid, cutout.bounds)
        logits = 2 * SUREST * (cells - 0.5)
        candidate = Candidate(Clicks(box=(left, top, right, bottom), choice=SINGLE_ANSWER), logits, 1, 1, cells, 1)
        fits = [each.detection for each in within if each.candidate.iou(candidate) > THRESHOLDS.same]
        found.append((Proposal(candidate, next(iter(fits), None)), cutout))
    return found[:most]
