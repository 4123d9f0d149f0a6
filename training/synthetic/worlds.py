"""The built-in data sets of objects. Each draws a scene from a seed, and renders any scene, edited or not."""

import colorsys
import math
import os
import random
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slotpaint.training.data.mnist import load_mnist
from slotpaint.training.synthetic.ray_tracer import Labels, RayTracer
from slotpaint.training.synthetic.solids import SHAPES, Solid
from slotpaint.training.synthetic.textures import Floats, Paint, lightness, patterned, plain

Item = TypeVar("Item")


@dataclass(frozen=True)
class Scene(Generic[Item]):
    backgrounds: tuple[Paint, ...]
    objects: tuple[Item, ...]


class World(ABC, Generic[Item]):
    """A built-in data set of objects, which makes random scenes and renders them."""

    description: str
    credit = "Slotpaint renders the pictures itself."
    settings: Mapping[str, Any]
    """The settings of the model that suits it."""
    guided = False
    """Whether training may use its masks, and pairs of pictures that show the same objects in other places."""

    def most(self) -> int:
        """Return how many different pictures it can make."""
        return sys.maxsize

    @abstractmethod
    def scene(self, rng: random.Random, number: int = 0) -> Scene[Item]:
        """Return a random scene. Only a world with a finite supply, such as the digits, uses `number`."""

    @abstractmethod
    def render(self, scene: Scene[Item], size: int) -> tuple[Image.Image, Labels]:
        """Return the picture, and each pixel's label: 0 for the background, and k for the kth object."""

    def rearranged(self, scene: Scene[Item], rng: random.Random) -> Scene[Item]:
        """Return the same objects in other places."""
        return scene

    def is_unseen(self, scene: Scene[Item]) -> bool:
        """Return whether a fresh scene is sure to be in no data set. Only a world of few scenes can repeat itself."""
        return True


class TracedWorld(World[Solid]):
    """A world of ray-traced solids. `counts` are the fewest and the most in a scene."""

    tracer: RayTracer
    counts: tuple[int, int]

    @abstractmethod
    def solid(self, rng: random.Random) -> Solid:
        """Return a random solid that has no place yet."""

    @abstractmethod
    def backgrounds(self, rng: random.Random) -> tuple[Paint, Paint]:
        """Return random paints for the wall and the floor."""

    def scene(self, rng: random.Random, number: int = 0) -> Scene[Solid]:
        return self.scene_with(self.counts, rng)

    def scene_with(self, counts: tuple[int, int], rng: random.Random) -> Scene[Solid]:
        """Return a random scene whose number of solids is within `counts`."""
        solids = tuple(self.solid(rng) for _ in range(rng.randint(*counts)))
        return self.rearranged(Scene(self.backgrounds(rng), solids), rng)

    def render(self, scene: Scene[Solid], size: int) -> tuple[Image.Image, Labels]:
        wall, floor = scene.backgrounds
        return self.tracer.render(wall, floor, scene.objects, size)


def _upright(rng: random.Random, paint: Paint, radius: float) -> Solid:
    """Return a solid of a random shape. A cube is narrower, so that all three shapes look about as large."""
    shape = rng.choice(SHAPES)
    radius *= {"cube": 0.82, "sphere": 1, "cylinder": 0.88}[shape]
    return Solid(shape, paint, radius, radius, rng.uniform(0, math.pi / 2) if shape == "cube" else 0)


class Scenes(TracedWorld):
    description = "It knows 3 to 6 coloured cubes, spheres and cylinders on a plain floor, before a mirror."
    tracer = RayTracer((0, -8.6, 6.0), (0, 1.6, 0), 0.25, (-0.62, -0.25, 0.85), 2.1, mirror=2.7)
    counts = (3, 6)
    guided = True
    settings: Mapping[str, Any] = {"arrangement": "scattered", "slots": 11, "textures": 3, "mirror": True}
    CLEARANCE = 1.3
    """The least distance between objects' centres on the floor."""

    def solid(self, rng: random.Random) -> Solid:
        return _upright(rng, plain(rng, (0.6, 0.9), (0.7, 1)), rng.uniform(0.36, 0.58))

    def backgrounds(self, rng: random.Random) -> tuple[Paint, Paint]:
        return plain(rng, (0, 0.12), (0.5, 0.9)), plain(rng, (0, 0.14), (0.72, 0.98))

    def spot(self, rng: random.Random) -> tuple[float, float]:
        """Return a random spot on the floor that is well inside the picture."""
        y = rng.uniform(-1.8, 1.35)
        return rng.uniform(-1, 1) * (1.85 + 0.17 * y), y

    def rearranged(self, scene: Scene[Solid], rng: random.Random) -> Scene[Solid]:
        spots: list[tuple[float, float]] = []
        while len(spots) < len(scene.objects):
            tries = (self.spot(rng) for _ in range(60))
            free = next((new for new in tries if all(math.dist(new, old) > self.CLEARANCE for old in spots)), None)
            spots = [*spots, free] if free else []
        placed = (solid.on_floor(*spot) for solid, spot in zip(scene.objects, spots, strict=True))
        return replace(scene, objects=tuple(placed))


class TexturedScenes(Scenes):
    description = "It knows 3 to 6 patterned cubes, spheres and cylinders on a patterned floor."
    tracer = RayTracer((0, -7.9, 6.2), (0, 0.1, 0), 0.25, (-0.62, -0.25, 0.85), 20)
    settings: Mapping[str, Any] = {"arrangement": "scattered", "slots": 11, "textures": 13}

    def solid(self, rng: random.Random) -> Solid:
        return replace(super().solid(rng), paint=patterned(rng, (0.3, 0.9), (0.4, 0.6), (0.8, 1), 0.2))

    def backgrounds(self, rng: random.Random) -> tuple[Paint, Paint]:
        floor = patterned(rng, (0.1, 0.7), (0.4, 0.6), (0.65, 0.9), 0.2)
        return floor, floor


class Stacks(TracedWorld):
    description = "It knows one tower of 2 to 5 coloured blocks, on a patterned floor before a patterned wall."
    tracer = RayTracer((0, -10.5, 5.4), (0, 0, 1.75), 0.235, (-0.45, -0.65, 0.62), 1.25)
    counts = (2, 5)
    guided = True
    settings: Mapping[str, Any] = {"arrangement": "tower", "slots": 13, "textures": 26, "slot_width": 80, "span": 34}
    HALF_HEIGHT = 0.4

    def solid(self, rng: random.Random) -> Solid:
        solid = _upright(rng, plain(rng, (0.6, 0.9), (0.7, 1)), rng.uniform(0.45, 0.68))
        return replace(solid, half_height=self.HALF_HEIGHT)

    def backgrounds(self, rng: random.Random) -> tuple[Paint, Paint]:
        wall = patterned(rng, (0.08, 0.35), (0.68, 0.78), (0.88, 1), 0.08)
        return wall, patterned(rng, (0.1, 0.45), (0.45, 0.58), (0.7, 0.85), 0.08)

    def rearranged(self, scene: Scene[Solid], rng: random.Random) -> Scene[Solid]:
        x = rng.uniform(-1.55, 1.55)
        levels = rng.sample(range(len(scene.objects)), len(scene.objects))
        centres = ((x + rng.uniform(-0.14, 0.14), 0.0, (2 * level + 1) * self.HALF_HEIGHT) for level in levels)
        return replace(scene, objects=tuple(replace(s, centre=c) for s, c in zip(scene.objects, centres, strict=True)))


class Shapes(TracedWorld):
    description = "It knows one cube, sphere or cylinder with its shadow, on a plain floor before a plain wall."
    tracer = RayTracer((0, -9, 4.2), (0, 0, 1.0), 0.24, (-0.6, -0.45, 0.8), 2.0)
    counts = (1, 1)
    settings: Mapping[str, Any] = {
        "arrangement": "single",
        "grounds": "wall floor",
        "slots": 3,
        "textures": 1,
        "span": 52,
        "sprite": 40,
    }

    def solid(self, rng: random.Random) -> Solid:
        return _upright(rng, plain(rng, (0.75, 0.95), (0.75, 1)), rng.uniform(0.58, 0.86))

    def backgrounds(self, rng: random.Random) -> tuple[Paint, Paint]:
        return plain(rng, (0.25, 0.45), (0.88, 1)), plain(rng, (0.3, 0.5), (0.7, 0.88))

    def rearranged(self, scene: Scene[Solid], rng: random.Random) -> Scene[Solid]:
        [solid] = scene.objects
        return replace(scene, objects=(solid.on_floor(rng.uniform(-1.05, 0.95), rng.uniform(-0.7, 0.7)),))


class Rooms(Shapes):
    """A world like 3D Shapes: one large solid in the middle of a room, where every factor has a few values.

    A tenth of the triples of hues are in no data set. Negative numbers draw them, for scoring.
    """

    description = (
        "It knows one large cube, sphere or cylinder in a room. Solid, wall and floor each have one of ten hues."
    )
    tracer = RayTracer((0, -9, 3.6), (0, 0, 1.0), 0.19, (-0.6, -0.45, 0.8), 2.0)
    HUES = 10
    radii: tuple[float, ...] = (1.11,)
    YAWS = (0, math.pi / 6, math.pi / 3)

    def _paint(self, rng: random.Random, saturation: float, value: float) -> Paint:
        colour = colorsys.hsv_to_rgb(rng.randrange(self.HUES) / self.HUES, saturation, value)
        return Paint(colour, colour)

    def solid(self, rng: random.Random) -> Solid:
        solid = _upright(rng, self._paint(rng, 0.9, 0.95), rng.choice(self.radii))
        return replace(solid, yaw=rng.choice(self.YAWS)) if solid.shape == "cube" else solid

    def backgrounds(self, rng: random.Random) -> tuple[Paint, Paint]:
        return self._paint(rng, 0.4, 1), self._paint(rng, 0.55, 0.75)

    def rearranged(self, scene: Scene[Solid], rng: random.Random) -> Scene[Solid]:
        [solid] = scene.objects
        return replace(scene, objects=(solid.on_floor(0, 0),))

    def render(self, scene: Scene[Solid], size: int) -> tuple[Image.Image, Labels]:
        """Return the picture, and labels in which the wall is 0, the solid 1 and the floor 2."""
        picture, labels = super().render(scene, size)
        labels[(labels == 0) & self.tracer.floor(size)] = 2
        return picture, labels

    def is_unseen(self, scene: Scene[Solid]) -> bool:
        paints = (*scene.backgrounds, *(solid.paint for solid in scene.objects))
        return round(self.HUES * sum(colorsys.rgb_to_hsv(*paint.dark)[0] for paint in paints)) % self.HUES == 0

    def scene(self, rng: random.Random, number: int = 0) -> Scene[Solid]:
        scenes = iter(lambda: self.scene_with(self.counts, rng), None)
        return next(scene for scene in scenes if self.is_unseen(scene) == (number < 0))


class ScaledRooms(Rooms):
    """Rooms whose solids have four sizes. A slot is a mean over its region, which says little of that region's size."""

    description = "It knows one cube, sphere or cylinder of four sizes in a room. Each surface has one of ten hues."
    radii = (0.75, 0.87, 0.99, 1.11)


@dataclass(frozen=True)
class Digit:
    number: int
    """Its row in MNIST."""
    paint: Paint
    centre: tuple[float, float]
    """x and y, as fractions of the picture."""


@cache
def _mnist() -> NDArray[np.uint8]:
    path = os.environ.get("SLOTPAINT_MNIST")
    return load_mnist(Path(path).expanduser() if path else None)


class Digits(World[Digit]):
    description = "It knows one patterned handwritten digit on another pattern."
    credit = "The digits are MNIST's, by LeCun, Cortes and Burges. Slotpaint renders their patterns itself."
    settings: Mapping[str, Any] = {
        "arrangement": "single",
        "thing": "digit",
        "image_size": 64,
        "output_size": 192,
        "slots": 2,
        "slot_width": 64,
        "textures": 13,
        "span": 52,
        "sprite": 48,
        "shadows": False,
    }
    RESERVED = 500
    """The last digits are in no data set. Negative numbers draw them, for scoring."""
    REPEATS = 8

    def most(self) -> int:
        """Return the number of unreserved digits. None is used twice, so held-out pictures have held-out digits."""
        return len(_mnist()) - self.RESERVED

    def scene(self, rng: random.Random, number: int = 0) -> Scene[Digit]:
        background, ink = (patterned(rng, (0.3, 0.85), (0.35, 0.6), (0.8, 1), 0.15) for _ in range(2))
        return Scene((background,), (Digit(number, ink, (rng.uniform(0.43, 0.57), rng.uniform(0.45, 0.55))),))

    def _painted(self, paint: Paint, centre: tuple[float, float], size: int) -> Floats:
        x, y = (self.REPEATS * ((np.arange(size, dtype=np.float32) + 0.5) / size - middle) for middle in centre)
        dark, light = (np.array(colour, np.float32)[:, None, None] for colour in (paint.dark, paint.light))
        return dark + (light - dark) * lightness(paint.pattern, *np.meshgrid(x, y))

    def render(self, scene: Scene[Digit], size: int) -> tuple[Image.Image, Labels]:
        picture = self._painted(scene.backgrounds[0], (0.5, 0.5), size)
        labels = np.zeros((size, size), np.uint8)
        for label, digit in enumerate(scene.objects, 1):
            left, top = (28 * (0.5 - middle) for middle in digit.centre)
            strokes = Image.fromarray(_mnist()[digit.number]).transform(
                (size, size), Image.Transform.EXTENT, (left, top, left + 28, top + 28), Image.Resampling.BICUBIC
            )
            cover = ((np.asarray(strokes, np.float32) - 60) * size / 7000 + 0.5).clip(0, 1)
            picture += cover * (self._painted(digit.paint, digit.centre, size) - picture)
            labels[cover >= 0.5] = label
        return Image.fromarray((picture * 255 + 0.5).astype(np.uint8).transpose(1, 2, 0)), labels


WORLDS: dict[str, World[Any]] = {
    "scenes": Scenes(),
    "stacks": Stacks(),
    "shapes": Shapes(),
    "rooms": Rooms(),
    "scaled-rooms": ScaledRooms(),
    "digits": Digits(),
    "textured-scenes": TexturedScenes(),
}
