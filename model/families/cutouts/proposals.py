"""Find every object of a picture, by clicking where something stands out and keeping the masks that hold together."""

from collections.abc import Callable, Sequence

import numpy as np

from slotpaint.model.cutouts import Clicks, Point, on_grid
from slotpaint.model.families.cutouts.candidates import (
    ALIKE,
    CELLS,
    HUE_GAP,
    SURE_SCORE,
    Ask,
    Candidate,
    View,
    box_around,
    boxed,
    preference,
)
from slotpaint.model.filters import blur, distance_to, touching
from slotpaint.model.portraits import Floats
from slotpaint.model.pretrained.sam2 import Outlines

MOST_CLICKS = 96
MOST_BOXES = 6
AT_ONCE = 4
# In cells: the smallest object, and how far apart two clicks are at least.
FEWEST_CELLS = 14
CLICK_GAP = 4
# In cells: the smallest object that lies wholly among others, and the smallest whose shape is evidence.
LEAST_ENCLOSED = 35
LEAST_SOLID = 100
# No place that stands out less than this is clicked, and no mask that does on average is an object.
LEAST_CLICKED = 0.25
LEAST_SALIENCE = 0.3
# Beside the clearest object, whose salience counts as 1, another needs this much evidence and this sharp an outline.
LEAST_EVIDENCE = 0.7
LEAST_EDGE = 0.17
LEAST_SCORE = 0.55
Y, X = np.indices((CELLS, CELLS))


def _point(row: int, column: int) -> Point:
    return on_grid((column + 0.5) / CELLS), on_grid((row + 0.5) / CELLS)


def search(
    outline: Callable[[Sequence[Point]], Outlines], view: View, report: Callable[[float], None]
) -> list[Candidate]:
    """Click the places that stand out most, skipping those that a sure mask of the same colour already covers."""
    found: list[Candidate] = []
    hues = view.hues
    edges = blur(np.abs(hues - blur(hues, 1.5)).sum(-1), 1)
    wanted = view.salience.copy()
    for done in range(0, MOST_CLICKS, AT_ONCE):
        report(done / MOST_CLICKS)
        cells = []
        # A click in the middle of what is left is the least ambiguous.
        priority = blur(wanted, 1.5) * distance_to(wanted < LEAST_CLICKED).clip(max=3) / 3 - edges
        for _ in range(AT_ONCE):
            row, column = divmod(int(priority.argmax()), CELLS)
            if priority[row, column] > 0.6 * LEAST_CLICKED:
                cells.append((row, column))
                priority[np.hypot(Y - row, X - column) < 3 * CLICK_GAP] = 0
        if not cells:
            break
        points = [_point(*cell) for cell in cells]
        for point, (row, column), logits, quality in zip(points, cells, *outline(points), strict=True):
            three = [Candidate.of(Clicks((point,), choice=n), logits[n].numpy(), float(quality[n])) for n in range(3)]
            found += three
            distances = np.hypot(Y - row, X - column)
            alike = np.linalg.norm(hues - hues[row, column], axis=-1) < HUE_GAP
            wanted[(distances < CLICK_GAP) & alike] = 0
            best = max(three, key=lambda candidate: candidate.score)
            if best.score > SURE_SCORE:
                # A background's mask can swallow a small object, so what stands out in it may still be clicked.
                wanted[best.mask & alike] *= 0.6 if best.is_background else 0
    return found


def _is_group(whole: Candidate, others: Sequence[Candidate], hues: Floats) -> bool:
    """Return whether a mask is several objects that touch: smaller masks of different hues fill it."""
    parts: list[Candidate] = []
    left = whole.mask.copy()
    for other in others:
        if 0.04 * whole.area < other.area < 0.9 * whole.area and (other.mask & left).sum() > 0.7 * other.area:
            parts.append(other)
            left &= ~other.mask
    if len(parts) < 2 or left.sum() > 0.4 * whole.area:
        return False
    colours = np.stack([np.median(hues[part.mask], 0) for part in parts])
    return bool(np.linalg.norm(colours[:, None] - colours, axis=-1).max() > HUE_GAP)


def _is_object(candidate: Candidate, chosen: Sequence[Candidate], view: View, clearest: Candidate) -> bool:
    """Tell an object from a shadow, a patch of floor or a chip of its neighbour, which SAM outlines just as well."""
    salience = view.salience[candidate.mask].mean() / view.salience[clearest.mask].mean()
    hue = view.hue(candidate.mask)
    distance = distance_to(candidate.mask)
    others = np.zeros_like(candidate.mask)
    for other in chosen:
        if other is not candidate:
            others |= other.mask
            is_chip = candidate.area < 0.5 * other.area and candidate.score < 0.85 and distance[other.mask].min() < 2
            if is_chip and np.linalg.norm(view.hue(other.mask) - hue) < HUE_GAP:
                return False
    clear = distance_to(others) > 2
    around = (distance > 1.5) & (distance < 7) & clear
    outline = (distance < 1.5) & (distance_to(~candidate.mask) < 1.5) & clear
    if not (around.any() and outline.any()):
        return bool(salience > LEAST_EVIDENCE and candidate.area > LEAST_ENCLOSED)
    if salience > 0.95:
        return True
    contrast = min(np.quantile(np.linalg.norm(view.hues[around] - hue, axis=-1), 0.3), 0.25)
    likeness = view.likeness(candidate.mask)
    # A floor's tile is unlike the objects that stand on it.
    kinship = 0.6 * max(likeness[clearest.mask].mean() - ALIKE, -0.3)
    # A shadow is seldom both large and as compact as a solid.
    is_solid = candidate.solidity > 0.97 and candidate.area > LEAST_SOLID and salience > 0.68
    is_sharp = np.median(view.edges[outline]) > LEAST_EDGE
    evidence = salience + contrast + kinship + 0.2 * is_solid + candidate.score - 0.9
    return bool(evidence > LEAST_EVIDENCE and (is_solid or is_sharp))


def _completed(chosen: Sequence[Candidate], view: View, ask: Ask) -> list[Candidate]:
    """Grow each mask that is only some faces of its object to the whole, which may take in other masks."""
    done: list[Candidate] = []
    for candidate in sorted(chosen, key=lambda candidate: -candidate.area):
        if any((candidate.mask & other.mask).sum() > 0.7 * candidate.area for other in done):
            continue
        hue = view.hue(candidate.mask)
        strangers = [other.mask for other in chosen if np.linalg.norm(view.hue(other.mask) - hue) > HUE_GAP]
        taken = np.any([np.zeros_like(candidate.mask), *strangers, *(other.mask for other in done)], 0)
        stands_out = view.salience > 0.8 * view.salience[candidate.mask].mean()
        region = stands_out & (view.hue_gaps(hue) < 2 * HUE_GAP) & ~taken & (view.likeness(candidate.mask) > ALIKE)
        wholes = [
            whole
            for whole in boxed(candidate, region, ask)
            if whole.score > SURE_SCORE
            and whole.solidity > max(candidate.solidity - 0.03, 0.9)
            and (whole.mask & candidate.mask).sum() > 0.9 * candidate.area
            and whole.area > 1.1 * candidate.area
            and (whole.mask & taken).sum() < 0.05 * whole.area
        ]
        done.append(max(wholes, key=preference, default=candidate))
    return done


def _overlooked(chosen: Sequence[Candidate], view: View, ask: Ask, clearest: Candidate) -> list[Candidate]:
    """Find objects that no click outlined, by a box around each patch of one hue that stands out and is uncovered."""
    taken = np.any([candidate.mask for candidate in [clearest, *chosen]], 0)
    left = (view.salience > 0.66 * view.salience[clearest.mask].mean()) & (distance_to(taken) > 1.5)
    found = []
    for _ in range(MOST_BOXES):
        depth = distance_to(~left)
        row, column = divmod(int(depth.argmax()), CELLS)
        if depth[row, column] < 3:
            break
        middle = np.hypot(Y - row, X - column) < 3
        patch = touching(left & (view.hue_gaps(view.hue(middle)) < 2 * HUE_GAP), middle) | middle
        left &= distance_to(patch) > 1.5
        fitting = [
            candidate
            for candidate in ask(Clicks((_point(row, column),), box=box_around(patch)))
            if (candidate.mask & patch).sum() > 0.6 * max((candidate.mask | patch).sum(), LEAST_ENCLOSED)
            and (candidate.mask & taken).sum() < 0.2 * candidate.area
            and candidate.score > 0.75
        ]
        if fitting and _is_object(best := max(fitting, key=preference), chosen, view, clearest):
            found.append(best)
            taken |= best.mask
            left &= ~best.mask
    return found


def choose(candidates: Sequence[Candidate], view: View, ask: Ask, most: int) -> list[Candidate]:
    """Return up to `most` masks that do not overlap, from the back of the scene to its front."""
    usable = [
        candidate
        for candidate in candidates
        if candidate.area >= FEWEST_CELLS
        and candidate.score > LEAST_SCORE
        and not candidate.is_background
        and view.salience[candidate.mask].mean() > LEAST_SALIENCE
    ]
    distinct: list[Candidate] = []
    for candidate in sorted(usable, key=lambda candidate: -candidate.score):
        if all((candidate.mask & other.mask).sum() < 0.85 * (candidate.mask | other.mask).sum() for other in distinct):
            distinct.append(candidate)
    single = [candidate for candidate in distinct if not _is_group(candidate, distinct, view.hues)]
    taken = np.zeros((CELLS, CELLS), bool)
    chosen: list[Candidate] = []
    for candidate in sorted(single, key=preference, reverse=True):
        if (candidate.mask & taken).sum() < 0.3 * candidate.area and len(chosen) < most:
            chosen.append(candidate)
            taken |= candidate.mask
    if not chosen:
        return []
    clearest = max(chosen, key=lambda candidate: view.salience[candidate.mask].mean())
    chosen = [candidate for candidate in chosen if _is_object(candidate, chosen, view, clearest)]
    chosen = _completed(chosen, view, ask)
    chosen += _overlooked(chosen, view, ask, clearest)[: most - len(chosen)]
    return sorted(chosen, key=lambda candidate: Y[candidate.mask].max())
