"""Resolve what takes the place of an edit's target."""

from collections.abc import Sequence
from dataclasses import replace

from slotpaint.editing.cutouts.items import Item
from slotpaint.editing.cutouts.prompts import CutoutResolver
from slotpaint.editing.references import (
    Adjusted,
    Placed,
    Reference,
    innermost,
)
from slotpaint.errors import InputError


def _placing(reference: Reference | None) -> Placed | None:
    while isinstance(reference, Adjusted):
        reference = reference.reference
    return reference if isinstance(reference, Placed) else None


def goes_behind(reference: Reference | None) -> bool:
    return bool((placing := _placing(reference)) and placing.behind)


def replacing(resolver: CutoutResolver, targets: Sequence[Item], reference: Reference | None) -> list[Item]:
    """Resolve a replacement. By default, one object arrives at the size and footing of the one that it replaces."""
    if reference is None:
        return []
    new = resolver.resolve(reference)
    if innermost(reference) is None:
        if not targets and _placing(reference):
            raise InputError("place", "the picture has no such object to place; give a target that it has")
        return new
    if len(new) != 1 or len(targets) != 1 or not (new[0].cutout and targets[0].cutout) or new[0].fit:
        return new
    is_same = (new[0].outlined or new[0].cutout) is (targets[0].outlined or targets[0].cutout)
    return new if is_same else [replace(new[0], fit=targets[0].cutout.bounds)]
