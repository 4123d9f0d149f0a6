"""An object's opacity in the picture's own pixels, from SAM's coarse logits or from the file's alpha band."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from slotpaint.model.cutouts import SINGLE_ANSWER, Clicks, Cutout, box_on_grid, union
from slotpaint.model.embedding import embed
from slotpaint.model.families.cutouts.candidates import INSIDE, Candidate, ask, bounds_of
from slotpaint.model.families.cutouts.cues import CELLS
from slotpaint.model.families.cutouts.detections import THRESHOLDS, Proposal
from slotpaint.model.filters import blur, box_around, despeckled, distance_to, floats, levels, resize, touching
from slotpaint.model.matting import clean_edge
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.sam2 import Sam

SUREST = 8.0
"""Logits are clipped to this before they are enlarged."""
DOUBT = 2.5
HALO_CELLS = 8
"""A cell may be more of an object if its logit is no lower than -DOUBT, and it is this near."""
CLOSE_SIDE = 512
CLOSE_MARGIN = 0.15
LEAST_GAIN = 1.4
"""An object is read again from close by if that makes SAM's cells this many times smaller."""
FINEST_CELL = 2.0
"""In pixels. Smaller cells add nothing that matting does not."""
LEEWAY = 1.5
"""The close outline may stray this many of the first reading's cells from that one."""
AGREEMENT = 0.8
"""And it must have this IoU with it."""
SEAM = 1.0
"""A gap between two objects is closed if it is no wider than twice this many cells."""
LEAST_CLEAR = 0.1
"""With less of it clear than this, a picture has only a trim, such as round corners, and no outline."""


def _cell_size(picture: Pixels) -> float:
    """Return the mean side of SAM's cells, in the picture's pixels."""
    return math.sqrt(picture.size / 3) / CELLS


def cutout_of(picture: Pixels, logits: Floats) -> Cutout | None:
    """Return the object of logits (cells, cells), with its halo. It is None if no pixel of the picture is inside it."""
    if (cutout := _enlarged(picture, logits)) is None:
        return None
    is_near = touching(logits > -DOUBT, logits > 0) & (distance_to(logits > 0) < HALO_CELLS)
    return replace(cutout, halo=_enlarged(picture, np.where(is_near, logits + DOUBT, np.minimum(logits + DOUBT, -1))))


def _enlarged(picture: Pixels, logits: Floats) -> Cutout | None:
    if (cells := box_around(logits > 0, 2)) is None:
        return None
    down, across = np.divide(picture.shape[:2], logits.shape)
    top, left = int(cells[0].start * down), int(cells[1].start * across)
    bottom = min(math.ceil(cells[0].stop * down), len(picture))
    right = min(math.ceil(cells[1].stop * across), picture.shape[1])
    to_cells = np.array([[1 / across, 0, (left + 0.5) / across - 0.5], [0, 1 / down, (top + 0.5) / down - 0.5]])
    smooth = blur(logits.clip(-SUREST, SUREST), 0.5)
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (right - left, bottom - top)
    inside = (cv2.warpAffine(smooth, to_cells, size, flags=flags, borderMode=cv2.BORDER_REPLICATE) > 0) * np.uint8(255)
    return Cutout.of(picture, inside, top, left) if inside.any() else None


def _close_up(sam: Sam, picture: Pixels, rough: Floats, cell: float) -> Floats | None:
    """Outline the `rough` mask of a crop again, in a reading of that crop alone."""
    earlier = resize(2 * SUREST * (rough - 0.5), (CLOSE_SIDE // 4,) * 2)
    clicks = Clicks(box=bounds_of(rough > 0.5))
    found = ask(sam, embed(sam, picture, CLOSE_SIDE), [clicks], earlier)[SINGLE_ANSWER]
    close = resize(blur((found.logits + INSIDE).clip(-SUREST, SUREST), 0.5), rough.shape) > 0
    inside = rough > 0.5
    if (close & inside).sum() < AGREEMENT * (close | inside).sum():
        return None
    is_near = np.maximum(distance_to(inside), distance_to(~inside)) < LEEWAY * cell
    return np.where(is_near, close, inside).astype(np.float32)


def refined(sam: Sam | None, cutout: Cutout) -> Cutout:
    """Return an object with an edge that follows the picture's own. With `sam`, a small one is first outlined again."""
    cell = _cell_size(cutout.picture)
    box = cutout.surroundings(CLOSE_MARGIN * cutout.size + 4 * cell)
    picture, rough = cutout.picture[box], floats(cutout.whole_mask()[box])
    close_cell = max(math.sqrt(rough.size) / (CLOSE_SIDE // 4), FINEST_CELL)
    if sam and cell > LEAST_GAIN * close_cell and (close := _close_up(sam, picture, rough, cell)) is not None:
        rough, cell = close, close_cell
    opacity = clean_edge(picture, levels(rough), max(cell, FINEST_CELL))
    return Cutout.of(cutout.picture, opacity, box[0].start, box[1].start) if opacity.max() > 127 else cutout


def joined(members: Sequence[Cutout]) -> Cutout:
    """Return several objects as one, with no seam where two of them meet."""
    picture = members[0].picture
    reach = SEAM * _cell_size(picture)
    opacity = union(picture, members)
    beside = np.zeros_like(opacity)
    for member in members:
        box = member.surroundings(2 * reach)
        beside[box] += distance_to(member.whole_mask()[box] > 127) <= 2 * reach
    closed = distance_to(distance_to(opacity > 127) > reach) > reach
    solid = despeckled((opacity > 127) | (closed & (beside > 1)), speck=0)
    return Cutout.of(picture, np.where(distance_to(~solid) > 1, np.uint8(255), opacity))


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
        logits = 2 * SUREST * (cells - 0.5)
        candidate = Candidate(Clicks(box=box_on_grid(cutout.bounds), choice=SINGLE_ANSWER), logits, 1, 1, cells, 1)
        fits = [each.detection for each in within if each.candidate.iou(candidate) > THRESHOLDS.same]
        found.append((Proposal(candidate, next(iter(fits), None)), cutout))
    return found[:most]
