"""Edits of the built-in worlds of objects, each with its true result and its near misses."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from slotpaint.training.synthetic.solids import SHAPES, Solid
from slotpaint.training.synthetic.worlds import Digits, Scene, Scenes, TracedWorld, World

Point = tuple[float, float]
SIZE = 192
# An object is edited only if this share of the picture shows it. The smallest, unhidden, has about 1%.
LEAST_SHOWN = 0.003
# Points of the wall and of the floor that no object reaches.
BACKGROUND_POINTS = ((0.04, 0.04), (0.04, 0.96))


class Unusable(Exception):
    """The object is hidden, there is no room, or training may have seen the result. Another case is drawn."""


@dataclass(frozen=True)
class Shot:
    """A rendered scene and its labels (SIZE, SIZE): 0 for the background, and k for the kth object."""

    picture: Image.Image
    labels: np.ndarray

    @staticmethod
    def of(world: World[Any], scene: Scene[Any]) -> "Shot":
        return Shot(*world.render(scene, SIZE))

    def point(self, index: int) -> Point:
        """Return the point that lies deepest inside an object, as fractions of the picture."""
        mask = self.labels == index + 1
        if mask.mean() < LEAST_SHOWN:
            raise Unusable
        row, column = divmod(int(ndimage.distance_transform_edt(mask).argmax()), SIZE)
        return (column + 0.5) / SIZE, (row + 0.5) / SIZE


@dataclass(frozen=True)
class Case:
    """One edit: its source, its true result, its near misses, and the points that ask for it."""

    source: Image.Image
    truth: Image.Image
    misses: dict[str, Image.Image]
    target: Point | None = None
    donor: tuple[Image.Image, Point] | None = None
    place: Point | None = None


def _with(scene: Scene[Any], index: int, *objects: Any) -> Scene[Any]:
    """Return the scene with `objects` in place of the object at `index`."""
    return replace(scene, objects=(*scene.objects[:index], *objects, *scene.objects[index + 1 :]))


def _case(
    world: World[Any], source: Scene[Any], truth: Scene[Any], misses: dict[str, Scene[Any]], **asked: Any
) -> Case:
    """Render an edit, and add the near misses that all edits have."""
    if not world.is_unseen(truth):
        raise Unusable
    pictures = {name: world.render(scene, SIZE)[0] for name, scene in ({"nothing changed": source} | misses).items()}
    if isinstance(world, TracedWorld):
        wall, floor = truth.backgrounds
        render = world.tracer.render
        pictures["the shadow stayed"] = render(wall, floor, truth.objects, SIZE, casting=source.objects)[0]
        if world.tracer.mirror:
            pictures["the reflection stayed"] = render(wall, floor, truth.objects, SIZE, mirrored=source.objects)[0]
    return Case(pictures["nothing changed"], world.render(truth, SIZE)[0], pictures, **asked)


def _chosen(world: World[Any], rng: random.Random) -> tuple[Scene[Any], int, Point]:
    """Return a random scene, the index of one of its objects, and a point on that object."""
    scene = world.scene(rng)
    index = rng.randrange(len(scene.objects))
    return scene, index, Shot.of(world, scene).point(index)


def _others(scene: Scene[Solid], index: int, edit: Callable[[int], Scene[Solid]]) -> dict[str, Scene[Solid]]:
    """Return the near misses in which `edit` is applied to an object other than `index`."""
    return {f"the wrong object #{other}": edit(other) for other in range(len(scene.objects)) if other != index}


def _instead_of(world: TracedWorld, old: Solid, new: Solid) -> Solid:
    """Move `new` so that its centre shows where that of `old` did, and it rests on what `old` did."""
    height = old.centre[2] - old.half_height + new.half_height
    return replace(new, centre=world.tracer.behind(world.tracer.project(old.centre), height))


def _free_spot(world: Scenes, solids: Sequence[Solid], rng: random.Random) -> Point:
    for spot in (world.spot(rng) for _ in range(30)):
        if all(math.dist(spot, solid.centre[:2]) > world.CLEARANCE for solid in solids):
            return spot
    raise Unusable


def among_others(world: Scenes, solids: Sequence[Solid], rng: random.Random) -> Scene[Solid]:
    """Return a scene like a training one, whose first objects are `solids`."""
    objects = list(solids)
    while len(objects) < world.counts[0]:
        objects.append(world.solid(rng).on_floor(*_free_spot(world, objects, rng)))
    return Scene(world.backgrounds(rng), tuple(objects))


def removal(world: TracedWorld, rng: random.Random) -> Case:
    """Return a case that removes an object."""
    scene, index, target = _chosen(world, rng)
    return _case(world, scene, _with(scene, index), _others(scene, index, lambda n: _with(scene, n)), target=target)


def addition(world: Scenes, rng: random.Random) -> Case:
    """Return a case that adds an object. It keeps the place that it had in its donor, as in the paper."""
    scene = world.scene(rng)
    new = world.solid(rng).on_floor(*_free_spot(world, scene.objects, rng))
    donor = among_others(world, [new], rng)
    wrong = {f"the wrong object #{n}": other for n, other in enumerate(donor.objects[1:])}
    wrong |= {f"only the colour #{shape}": replace(new, shape=shape) for shape in SHAPES if shape != new.shape}
    wrong["only the shape"] = replace(new, paint=world.solid(rng).paint)
    shot = Shot.of(world, donor)
    end = len(scene.objects)
    misses = {name: _with(scene, end, other) for name, other in wrong.items()}
    return _case(world, scene, _with(scene, end, new), misses, donor=(shot.picture, shot.point(0)))


def _replaced(
    world: TracedWorld, scene: Scene[Solid], index: int, target: Point, donor: Scene[Solid], given: int
) -> Case:
    """Return a case that replaces the object at `index` by the donor's object at `given`."""
    shot = Shot.of(world, donor)
    old = scene.objects[index]
    point = shot.point(given)
    new = donor.objects[given]
    new = new if world.counts[1] == 1 else _instead_of(world, old, new)
    misses = _others(scene, index, lambda n: _with(scene, n, _instead_of(world, scene.objects[n], new))) | {
        "only the colour": _with(scene, index, replace(old, paint=new.paint)),
        **{f"another shape #{shape}": _with(scene, index, replace(new, shape=shape)) for shape in SHAPES},
        "only the shape": _with(scene, index, replace(new, paint=old.paint)),
        "only removed": _with(scene, index),
    }
    truth = _with(scene, index, new)
    misses["the ground came along"] = replace(truth, backgrounds=donor.backgrounds)
    return _case(world, scene, truth, misses, target=target, donor=(shot.picture, point))


def replacement(world: TracedWorld, rng: random.Random) -> Case:
    """Return a case that replaces an object by one from anywhere in another picture.

    The new object takes the old one's place, unless it is the only one.
    """
    donor = world.scene(rng)
    return _replaced(world, *_chosen(world, rng), donor, rng.randrange(len(donor.objects)))


def replacement_in_place(world: Scenes, rng: random.Random) -> Case:
    """Return a case whose new object stands at the same place in its donor, so that it need not move."""
    scene, index, target = _chosen(world, rng)
    new = _instead_of(world, scene.objects[index], world.solid(rng))
    return _replaced(world, scene, index, target, among_others(world, [new], rng), 0)


def move(world: Scenes, rng: random.Random) -> Case:
    """Return a case that moves an object to a free spot on the floor."""
    scene, index, target = _chosen(world, rng)
    old = scene.objects[index]
    x, y = _free_spot(world, scene.objects, rng)

    moved = old.on_floor(x, y)
    misses = _others(scene, index, lambda n: _with(scene, n, scene.objects[n].on_floor(x, y))) | {
        "only removed": _with(scene, index),
        "copied": _with(scene, index, old, moved),
        "stopped short": _with(scene, index, old.on_floor((x + old.centre[0]) / 2, (y + old.centre[1]) / 2)),
    }
    misses |= {f"another shape #{s}": _with(scene, index, replace(moved, shape=s)) for s in SHAPES}
    place = world.tracer.project(moved.centre)
    return _case(world, scene, _with(scene, index, moved), misses, target=target, place=place)


def background_swap(background: int, world: TracedWorld, rng: random.Random) -> Case:
    """Return a case that swaps the wall, if `background` is 0, or the floor, if it is 1."""
    scene = world.scene(rng)
    donor = world.scene(rng)

    def taking(*backgrounds: int) -> Scene[Solid]:
        return replace(scene, backgrounds=tuple((donor if n in backgrounds else scene).backgrounds[n] for n in (0, 1)))

    misses = {
        "the wrong ground": taking(1 - background),
        "both grounds": taking(0, 1),
        "the object came along": replace(taking(background), objects=donor.objects),
        "the object was lost": replace(taking(background), objects=()),
    }
    point = BACKGROUND_POINTS[background]
    return _case(world, scene, taking(background), misses, target=point, donor=(Shot.of(world, donor).picture, point))


def digit_swap(world: Digits, rng: random.Random) -> Case:
    """Return a case that swaps the digit. Its digits are the reserved ones, which no data set has."""
    scene, donor, *others = (world.scene(rng, -number) for number in rng.sample(range(1, world.RESERVED + 1), 4))
    [old] = scene.objects
    [new] = donor.objects
    shot = Shot.of(world, donor)
    truth = _with(scene, 0, new)
    misses = {
        "only the colour": _with(scene, 0, replace(old, paint=new.paint)),
        "only the shape": _with(scene, 0, replace(new, paint=old.paint)),
        "only removed": _with(scene, 0),
        "the ground came along": replace(truth, backgrounds=donor.backgrounds),
    }
    for n, other in enumerate(others):
        misses[f"another shape #{n}"] = _with(scene, 0, replace(new, number=other.objects[0].number))
    return _case(
        world, scene, truth, misses, target=Shot.of(world, scene).point(0), donor=(shot.picture, shot.point(0))
    )
