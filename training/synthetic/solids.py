"""Convex solids, and where rays meet them. Points and directions are (3, ...) as x, y (away) and z (up)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from slotpaint.training.synthetic.textures import Floats, Paint, lightness

SHAPES = ("cube", "sphere", "cylinder")
PATTERN_REPEATS = 2.2


@dataclass(frozen=True)
class Solid:
    shape: str
    paint: Paint
    radius: float
    half_height: float
    yaw: float = 0.0
    centre: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @property
    def reach(self) -> float:
        """The radius of a ball that holds it."""
        if self.shape == "sphere":
            return max(self.radius, self.half_height)
        return math.hypot(self.radius * (math.sqrt(2) if self.shape == "cube" else 1), self.half_height)

    def on_floor(self, x: float, y: float) -> "Solid":
        """Return the solid standing on the floor at this spot."""
        return replace(self, centre=(x, y, self.half_height))

    def _to_unit(self) -> Floats:
        """Return the matrix that makes it an upright solid of radius 1."""
        cos = math.cos(self.yaw) / self.radius
        sin = math.sin(self.yaw) / self.radius
        return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1 / self.half_height]], np.float32)

    def _local(self, points: Floats) -> Floats:
        return self._to_unit() @ (points - np.array(self.centre, np.float32)[:, None])

    def distance(self, origins: Floats, directions: Floats) -> Floats:
        """Return how far each ray goes before it enters, or NaN if it misses.

        Either argument may be one (3, 1) for all.
        """
        start = self._local(origins)
        step = self._to_unit() @ directions
        round_axes = {"cube": 0, "cylinder": 2, "sphere": 3}[self.shape]
        spans = []
        with np.errstate(invalid="ignore", divide="ignore"):
            if round_axes:
                o = start[:round_axes]
                d = step[:round_axes]
                a = (d * d).sum(0)
                b = (o * d).sum(0)
                c = (o * o).sum(0) - 1
                spans.append((-b / a, np.sqrt(b * b - a * c) / a))
            spans += [(-start[axis] / step[axis], 1 / np.abs(step[axis])) for axis in range(round_axes, 3)]
            enter = np.maximum.reduce([middle - half for middle, half in spans])
            leave = np.minimum.reduce([middle + half for middle, half in spans])
        return np.where((enter < leave) & (leave > 0), enter, np.float32("nan"))

    def surface(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the unit normals and the colours at points of its surface, both (3, points)."""
        local = self._local(points)
        if self.shape == "sphere":
            normals = local
        else:
            flat = np.abs(local) > 0.9995
            normals = local * (flat if self.shape == "cube" else np.stack([~flat[2], ~flat[2], flat[2]]))
        normals = self._to_unit().T @ normals
        x, y, z = PATTERN_REPEATS * (points - np.array(self.centre, np.float32)[:, None])
        dark, light = (np.array(colour, np.float32)[:, None] for colour in (self.paint.dark, self.paint.light))
        colours = dark + (light - dark) * lightness(self.paint.pattern, x, z + 0.6 * y)
        return normals / (np.sqrt((normals * normals).sum(0)) + 1e-9), colours
