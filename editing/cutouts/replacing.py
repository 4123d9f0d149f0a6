"""Work out the prompt that an edit of a picture leaves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from slotpaint.editing.cutouts.items import Item
from slotpaint.editing.cutouts.prompts import CutoutResolver
from slotpaint.editing.references import Adjusted, Placed, Reference, innermost
from slotpaint.errors import InputError
from slotpaint.library.cutouts.file import OBJECT_CONCEPT, SUBJECT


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


def _listed(items: Sequence[Item]) -> str:
    counts = Counter(item.category or f"unnamed {OBJECT_CONCEPT}" for item in items)
    return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in counts.most_common())


def _on_new_background(resolver: CutoutResolver, key: str, targets: Sequence[Item]) -> list[Item]:
    """Return the objects that a picture keeps when its background goes: those selected, or else its subject."""
    selected = [target for target in targets if target.cutout]
    kept = selected or resolver.select(key, SUBJECT)
    dropped = [item for item in resolver.slots_of(key, kept)[1:] if item not in kept]
    if not kept:
        resolver.warn("No object stands out in this picture, so nothing of it is left. Select one with a target.")
    elif dropped:
        stays = "The target" if selected else f"The subject ({_listed(kept)})"
        resolver.warn(f"{stays} stays, and these went with the old background: {_listed(dropped)}.")
    resolver.warn_if_crowded(key)
    return kept


def edited(
    resolver: CutoutResolver,
    key: str,
    own: list[Item],
    targets: Sequence[Item],
    reference: Reference | None,
    new: list[Item],
) -> list[Item]:
    """Return a picture's `own` slots, its background first, once `new` ones have taken the place of the `targets`."""
    frame = own[0]
    targeted = {target.id if target.cutout else frame.id for target in targets}
    kept = [item for item in own if item.id not in targeted]
    if backgrounds := [item for item in new if item.cutout is None]:
        is_own = backgrounds[0].picture is frame.picture
        return [*new, *(own[1:] if is_own else _on_new_background(resolver, key, targets))]
    if frame.id in targeted and not new:
        return _on_new_background(resolver, key, targets)
    if frame.id in targeted:
        resolver.warn("The replacement is an object, so it was added, and the background stays.")
        return own + new
    if goes_behind(reference):
        return [*kept[:1], *new, *kept[1:]]
    if new and innermost(reference) is None and not any(item.is_placed or item.fit for item in new):
        changed = {item.id: item for item in new}
        return [changed.get(item.id, item) for item in own]
    return kept + new
