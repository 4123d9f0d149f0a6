"""Score a studio's compositions of prompts that are shorter or longer than any training picture's."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from slotpaint.editing.references import FromPicture, Selector
from slotpaint.editing.studio import Studio
from slotpaint.evaluation.judging import Attempt, EditScore, score
from slotpaint.evaluation.synthetic.object_cases import BACKGROUND_POINTS, SIZE, Shot, among_others
from slotpaint.evaluation.synthetic.object_edits import usable
from slotpaint.training.synthetic.solids import Solid
from slotpaint.training.synthetic.worlds import WORLDS, Scene, Scenes, TracedWorld

Donors = list[tuple[Scene[Solid], int]]
"""Scenes like the training ones, and how many of the first objects of each are asked for."""
TOWERS_APART = 2.0


def _scattered(least: int, most: int, world: Scenes, rng: random.Random) -> Donors:
    solids = tuple(world.solid(rng) for _ in range(rng.randint(least, most)))
    placed = world.rearranged(Scene((), solids), rng).objects
    return [(among_others(world, half, rng), len(half)) for half in (placed[::2], placed[1::2])]


def _no_tower(world: TracedWorld, rng: random.Random) -> Donors:
    return [(world.scene(rng), 0)]


def _two_towers(world: TracedWorld, rng: random.Random) -> Donors:
    while True:
        towers = [world.scene(rng) for _ in range(2)]
        if abs(towers[0].objects[0].centre[0] - towers[1].objects[0].centre[0]) > TOWERS_APART:
            return [(tower, len(tower.objects)) for tower in towers]


PROMPTS: dict[str, dict[str, Callable[[Any, random.Random], Donors]]] = {
    "scenes": {
        "the empty scene": partial(_scattered, 0, 0),
        "1 to 2 objects": partial(_scattered, 1, 2),
        "7 to 8 objects": partial(_scattered, 7, 8),
    },
    "stacks": {"the empty scene": _no_tower, "two towers": _two_towers},
}


def _attempt(studio: Studio, world: TracedWorld, donors: Donors) -> Attempt:
    """Compose the donors' chosen objects on the first donor's background."""
    shots = [Shot.of(world, scene) for scene, _ in donors]
    slots = [FromPicture(shots[0].picture, Selector(at=BACKGROUND_POINTS[1]))]
    for shot, (_, count) in zip(shots, donors, strict=True):
        slots += [FromPicture(shot.picture, Selector(at=shot.point(index))) for index in range(count)]
    asked = [solid for scene, count in donors for solid in scene.objects[:count]]
    unasked = [solid for scene, count in donors for solid in scene.objects[count:]]

    def drawn(solids: Sequence[Solid]) -> Any:
        return world.render(replace(donors[0][0], objects=tuple(solids)), SIZE)[0]

    misses = {f"an object is missing #{n}": drawn(asked[:n] + asked[n + 1 :]) for n in range(len(asked))}
    misses |= {f"another object came along #{n}": drawn([*asked, solid]) for n, solid in enumerate(unasked)}
    reply = studio.compose(slots).image
    return Attempt([shot.picture for shot in shots], reply, drawn(asked), misses)


def score_unusual(studio: Studio, world_name: str, cases: int, seed: int) -> dict[str, EditScore]:
    """Score each kind of prompt. A picture is right when it has every object asked for, and no stray patch."""
    world = WORLDS[world_name]

    def attempt(make: Callable[[Any, random.Random], Donors], rng: random.Random) -> Attempt:
        assert isinstance(world, TracedWorld)
        return _attempt(studio, world, make(world, rng))

    return {
        name: score(islice(usable(partial(attempt, make), f"{name} {seed}"), cases), no_strays=True)
        for name, make in PROMPTS.get(world_name, {}).items()
    }
