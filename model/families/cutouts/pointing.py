"""Work out which object some clicks mean. One click may mean a part, the whole, or the background."""

import math
from collections.abc import Iterable

import numpy as np

from slotpaint.model.cutouts import Clicks
from slotpaint.model.families.cutouts.candidates import (
    ALIKE,
    CELLS,
    SURE_SCORE,
    Ask,
    Candidate,
    View,
    boxed,
    preference,
)
from slotpaint.model.filters import distance_to


def _wholeness(candidate: Candidate, first: Candidate, view: View) -> float:
    """Score a mask as a whole object. `first` is the mask that SAM's own scores favour."""
    likeness = view.likeness(candidate.mask)
    distance = distance_to(candidate.mask)
    around = (distance > 3) & (distance < 8)
    # A part is like what lies around it, and a whole object is not.
    leak = np.quantile(likeness[around], 0.75) if around.any() else 1
    # Two objects that touch are alike too, but mostly differ in hue, and together are not convex.
    added = candidate.mask & ~first.mask
    gap = np.median(view.hue_gaps(view.hue(first.mask))[added]) if added.sum() > 0.3 * first.area else 0
    sureness = 0.2 * candidate.quality + 0.6 * candidate.stability + 0.05 * math.log(candidate.area)
    coherence = 0.5 * np.quantile(likeness[candidate.mask], 0.15) + 0.8 * candidate.solidity
    return float(sureness + coherence - 1.5 * leak - 1.5 * max(gap - 0.1, 0))


def meant(clicks: Clicks, view: View, ask: Ask) -> Candidate | None:
    """Return the mask that the clicks most likely mean, or None where one click means the background."""
    three = ask(clicks)
    if clicks.choice is not None:
        return three[clicks.choice]
    if clicks.box or clicks.outside or len(clicks.inside) > 1:
        return max(three, key=lambda candidate: candidate.quality + _obedience(candidate))
    objects = [candidate for candidate in three if candidate.area and not candidate.is_background]
    best = max(three, key=lambda candidate: candidate.score)
    if not objects or (best.is_background and max(candidate.score for candidate in objects) < SURE_SCORE):
        return None
    first = max(objects, key=preference)
    objects += [each for each in boxed(first, view.likeness(first.mask) > ALIKE, ask) if not each.is_background]
    return max(objects, key=lambda candidate: _wholeness(candidate, first, view))


def _obedience(candidate: Candidate) -> int:
    """Count the clicks that a mask agrees with."""

    def holds(points: Iterable[tuple[float, float]]) -> int:
        return sum(
            int(candidate.mask[min(int(y * CELLS), CELLS - 1), min(int(x * CELLS), CELLS - 1)]) for x, y in points
        )

    return holds(candidate.clicks.inside) - holds(candidate.clicks.outside)
