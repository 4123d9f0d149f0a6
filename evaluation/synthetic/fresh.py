"""Pictures that no training saw, from the built-in data sets' renderers: of the usual kind, and of unusual ones."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from slotpaint.evaluation.pictures import Cache, Halves, Labelled, Pictures
from slotpaint.training.synthetic.solids import Solid
from slotpaint.training.synthetic.worlds import WORLDS, Digits, Scene, Scenes, Stacks, World

AVATARS = "avatars"
SIDE = 288
# Between the feet of two towers. It is the share of the picture that a prompt's towers keep apart.
TOWERS_APART = 1.6

Render = Callable[[random.Random, int, int], Labelled]
"""Renders a picture, given its own random generator, its half (0 or 1), and its number in that half."""
STICKER_SIDE = 768


@dataclass(frozen=True)
class Unusual:
    """A kind of picture that training never had."""

    name: str
    title: str
    render: Render
    objects: tuple[int, int] | None = None
    """The fewest and the most objects in a prompt."""
    towers: int = 1


def _rendered(world: World[Any], scene: Scene[Any]) -> Labelled:
    return world.render(scene, world.settings.get("output_size", SIDE))


def _usual(world: World[Any], rng: random.Random, half: int, number: int) -> Labelled:
    """Render a picture like the training ones. Its number is negative, for a scene that is reserved for scoring."""
    return _rendered(world, world.scene(rng, -1 - (2 * number + half) % Digits.RESERVED))


def _counted(world: Scenes, counts: tuple[int, int], rng: random.Random, *_: int) -> Labelled:
    """Render a scene whose number of objects is within `counts`."""
    return _rendered(world, world.scene_with(counts, rng))


def _two_towers(world: Stacks, rng: random.Random, *_: int) -> Labelled:
    def foot(scene: Scene[Solid]) -> float:
        return min(scene.objects, key=lambda solid: solid.centre[2]).centre[0]

    while True:
        one = world.scene(rng)
        other = world.scene(rng)
        if abs(foot(one) - foot(other)) >= TOWERS_APART:
            return _rendered(world, replace(one, objects=one.objects + other.objects))


class Fresh:
    """Renders new pictures of the built-in data set `name`, from seeds that no training set uses."""

    def __init__(self, name: str, seed: int, cache: Cache) -> None:
        self.name = name
        self.seed = seed
        self.cache = cache

    def halves(self, kind: str, render: Render, count: int) -> Halves:
        """Return two samples of `count` pictures. `kind` is part of their seeds and of their cache keys."""

        def pictures(half: int) -> Pictures:
            name = f"slotpaint evaluation {self.name} {kind} {self.seed} {half}"
            return Pictures(count, lambda n: render(random.Random(f"{name} {n}"), half, n), self.cache, name)

        return pictures(0), pictures(1)

    def usual(self, count: int) -> Halves:
        """Return two samples of pictures like the training ones."""
        if self.name != AVATARS:
            return self.halves("usual", partial(_usual, WORLDS[self.name]), count)
        # The avatars' renderer is an extra.
        from slotpaint.evaluation.synthetic import fresh_avatars

        return self.halves("usual", fresh_avatars.usual, count)

    def unusual(self) -> list[Unusual]:
        """Return the kinds of out-of-distribution picture that this data set has."""
        if self.name == AVATARS:
            from slotpaint.evaluation.synthetic import fresh_avatars

            return [Unusual("withheld_pairings", "Withheld pairings of hair and beard", fresh_avatars.withheld)]
        if isinstance(world := WORLDS[self.name], Stacks):
            return [Unusual("two_towers", "Two towers", partial(_two_towers, world), towers=2)]
        if not isinstance(world, Scenes):
            return []
        fewest, most = world.counts
        kinds = {"fewer_objects": (1, fewest - 1), "more_objects": (most + 1, most + 2)}
        return [
            Unusual(name, "{} or {} objects".format(*counts), partial(_counted, world, counts), counts)
            for name, counts in kinds.items()
        ]


def random_solid(rng: random.Random) -> Image.Image:
    """Return a plain or patterned cube, sphere or cylinder as RGBA, to paste into a photograph."""
    world = WORLDS[rng.choice(["shapes", "textured-scenes"])]
    scene = world.scene(rng)
    picture, labels = world.render(replace(scene, objects=scene.objects[:1]), STICKER_SIDE)
    picture.putalpha(Image.fromarray((labels > 0) * np.uint8(255)))
    return picture
