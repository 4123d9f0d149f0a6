"""Score a studio's edits on the built-in worlds of objects."""

import random
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from slotpaint.editing.references import FromPicture, Placed, Selector
from slotpaint.editing.studio import Studio
from slotpaint.evaluation.judging import Attempt, EditScore, score
from slotpaint.evaluation.synthetic import object_cases as cases_of
from slotpaint.evaluation.synthetic.object_cases import Case, Shot, Unusable
from slotpaint.training.synthetic.worlds import WORLDS

Maker = Callable[[Any, random.Random], Case]
Drawn = TypeVar("Drawn")

SCATTERED: dict[str, Maker] = {
    "remove": cases_of.removal,
    "add": cases_of.addition,
    "replace in place": cases_of.replacement_in_place,
    "replace": cases_of.replacement,
    "move": cases_of.move,
}
SWAPS: dict[str, Maker] = {
    "swap the object": cases_of.replacement,
    "swap the wall": partial(cases_of.background_swap, 0),
    "swap the floor": partial(cases_of.background_swap, 1),
}
EDITS: dict[str, dict[str, Maker]] = {
    "scenes": SCATTERED,
    "textured-scenes": SCATTERED,
    "stacks": {"replace": cases_of.replacement},
    "shapes": SWAPS,
    "rooms": SWAPS,
    "scaled-rooms": SWAPS,
    "digits": {"swap the digit": cases_of.digit_swap},
}
# These carry an object to another place, which only a slot with a centre allows.
MOVING = ("replace", "move")


def usable(make: Callable[[random.Random], Drawn], seed: str) -> Iterator[Drawn]:
    """Yield the cases that `make` draws, skipping unusable ones. No training picture's seed begins as these do."""
    rng = random.Random(f"scored {seed}")
    while True:
        with suppress(Unusable):
            yield make(rng)


def _attempt(studio: Studio, case: Case, preserve: bool) -> Attempt:
    donor = FromPicture(case.donor[0], Selector(at=case.donor[1])) if case.donor else None
    target = Selector(at=case.target) if case.target else None
    result = studio.replace(case.source, target, Placed(donor, case.place) if case.place else donor, preserve=preserve)
    return Attempt([case.source, *(case.donor or ())[:1]], result.image, case.truth, case.misses)


def score_edits(
    studio: Studio, world_name: str, cases: int, seed: int, preserve: bool = False, only: Collection[str] = ()
) -> dict[str, EditScore]:
    """Score each edit that the model can make. Slots are picked by a point, so concepts' names do not matter."""
    world = WORLDS[world_name]
    scores = {}
    picture = Shot.of(world, world.scene(random.Random(seed), -1)).picture
    moves = any(slot.centre for slot in studio.open(picture).slots)
    for name, make in EDITS[world_name].items():
        if (moves or name not in MOVING) and (not only or name in only):
            drawn = islice(usable(partial(make, world), f"{name} {seed}"), cases)
            scores[name] = score(_attempt(studio, case, preserve) for case in drawn)
    return scores
