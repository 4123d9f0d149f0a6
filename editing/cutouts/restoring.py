"""Give the objects of an exported picture the corrections that its recipe holds."""

from contextlib import suppress

import numpy as np

from slotpaint.editing.adjustments import Adjustment
from slotpaint.editing.cutouts.items import Item
from slotpaint.editing.recipes import Recipe
from slotpaint.errors import InputError
from slotpaint.imaging.framing import Bounds

# Two boxes that overlap by more than this are of the same object.
SAME_BOX = 0.6


def _overlap(a: Bounds, b: Bounds) -> float:
    """Return the intersection of two boxes over the box around both."""
    shared = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
    return float(shared.clip(0).prod() / (np.maximum(a[2:], b[2:]) - np.minimum(a[:2], b[:2])).prod())


def as_stored(items: list[Item], recipe: Recipe | None) -> list[Item]:
    """Make a recipe's corrections again, each to the object that it then turns into the one that was stored."""
    for stored in recipe.slots if recipe else ():
        if stored.fitting_strokes and stored.bounds:
            fits = {}
            for index, item in enumerate(items):
                with suppress(InputError):
                    if item.cutout and not item.strokes and _overlap(item.cutout.bounds, stored.bounds):
                        new = item.adjusted(Adjustment(strokes=stored.fitting_strokes))
                        fits[_overlap(new.bounds(new.picture), stored.bounds)] = index, new
            if max(fits, default=0) > SAME_BOX:
                index, items[index] = fits[max(fits)]
    return items
