"""A ray tracer for solids on a floor before a wall, with shadows and a mirror.

The camera never moves, so the empty room is traced once, and each solid only where it shows. That makes it several
times faster than software OpenGL, and it needs no system library.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image

from slotpaint.training.synthetic.solids import Solid
from slotpaint.training.synthetic.textures import Floats, Paint, lightness

AMBIENT = 0.42
DIRECT = 0.62
GLOSS = 0.3
SHADOW = 0.42
MIRROR_TINT = np.array([0.8, 0.85, 0.88], np.float32)[:, None, None]
FRAME_WIDTH = 0.09
FRAME_GREY = 0.22
FLIP_Y = np.array([1, -1, 1], np.float32)


def _unit(vector: Sequence[float] | Floats) -> Floats:
    array = np.array(vector, np.float32)
    unit: Floats = array / np.sqrt((array * array).sum(0))
    return unit


def _halved(maps: Floats) -> Floats:
    rows = maps[..., ::2, :] + maps[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


@dataclass(frozen=True)
class RayTracer:
    """A ray tracer with a fixed camera, light and wall. The camera is at `eye`, and looks at `target`."""

    eye: tuple[float, float, float]
    target: tuple[float, float, float]
    view: float
    """Half the picture's width, one unit from the eye."""
    light: tuple[float, float, float]
    """The direction towards the light."""
    wall: float
    """The wall's y."""
    mirror: float = 0.0
    """Half the width of a mirror on the wall."""
    repeats: float = 1.3
    """How often the wall's and the floor's patterns repeat in a unit."""

    def _axes(self) -> Floats:
        """Return the camera's right, down and forward directions as rows, (3, 3)."""
        forward = _unit(np.subtract(self.target, self.eye))
        right = _unit(np.cross(forward, [0, 0, 1]))
        return np.stack([right, np.cross(forward, right), forward])

    def project(self, point: Sequence[float]) -> tuple[float, float]:
        """Return a point's x and y as fractions of the picture."""
        right, down, forward = self._axes() @ np.subtract(point, self.eye)
        return float(0.5 + right / forward / self.view / 2), float(0.5 + down / forward / self.view / 2)

    def behind(self, place: Sequence[float], height: float) -> tuple[float, float, float]:
        """Return the point at `height` that shows at a `place` of the picture."""
        ray = self._axes().T @ [(2 * place[0] - 1) * self.view, (2 * place[1] - 1) * self.view, 1]
        x, y, _ = self.eye + ray * (height - self.eye[2]) / ray[2]
        return float(x), float(y), height

    def reflected(self, solid: Solid) -> Solid:
        x, y, z = solid.centre
        return replace(solid, centre=(x, 2 * self.wall - y, z), yaw=-solid.yaw)

    def floor(self, size: int) -> NDArray[np.bool_]:
        """Return which pixels (size, size) of the empty room show the floor."""
        return _pattern(self, size, 1, None)[0] > _pattern(self, size, 0, None)[0]

    def render(
        self,
        wall: Paint,
        floor: Paint,
        solids: Sequence[Solid],
        size: int,
        casting: Sequence[Solid] | None = None,
        mirrored: Sequence[Solid] | None = None,
    ) -> tuple[Image.Image, "Labels"]:
        """Return the picture, and each pixel's label: 0 for the background and reflections, and k for the kth solid.

        For a scorer's near misses, other solids can be `casting` the shadows, or be `mirrored`.
        """
        casting = solids if casting is None else casting
        mirrored = solids if mirrored is None else mirrored
        empty = _trace_empty(self, size)
        light = _unit(self.light)
        colours = np.array([c for p in (wall, floor) for c in (p.dark, np.subtract(p.light, p.dark))], np.float32)
        maps = [m for on, paint in enumerate((wall, floor)) for m in _pattern(self, size, on, paint.pattern)]
        picture = np.tensordot(colours.T, np.stack(maps), 1)
        twins = [self.reflected(solid) for solid in mirrored] if self.mirror else []
        shadow = empty.shadow(casting, light, False) | empty.shadow(twins, light * FLIP_Y, True)
        picture *= 1 - SHADOW * scipy.ndimage.gaussian_filter(shadow.astype(np.float32), size / 260, truncate=2.5)
        if self.mirror:
            self._draw(picture, empty, twins, light * FLIP_Y)
            picture = picture * empty.tint + empty.frame
        labels = self._draw(picture, empty, solids, light)
        bands = (picture.clip(0, 1) * 255 + 0.5).astype(np.uint8)
        return Image.merge("RGB", [Image.fromarray(band) for band in bands]), labels

    def _draw(self, picture: Floats, empty: "_Empty", solids: Sequence[Solid], light: Floats) -> "Labels":
        """Draw the solids onto `picture` (3, size, size), furthest first, and return their labels."""
        size = picture.shape[-1]
        eye = np.array(self.eye, np.float32)[:, None]
        labels = np.zeros((size, size), np.uint8)
        for number, solid in sorted(
            enumerate(solids, 1), key=lambda numbered: -math.dist(numbered[1].centre, self.eye)
        ):
            half = 0.55 * solid.reach / math.dist(solid.centre, self.eye) / self.view
            left, right, top, bottom = (
                min(max(round(size * (middle + side)), 0), size)
                for middle in self.project(solid.centre)
                for side in (-half, half)
            )
            rays = empty.rays[:, 2 * top : 2 * bottom, 2 * left : 2 * right]
            distances = solid.distance(eye, rays.reshape(3, -1))
            hit = np.flatnonzero(distances > 0)
            towards = rays.reshape(3, -1).take(hit, 1)
            others = [other for other in solids if other is not solid and _may_shade(other, solid, light)]
            layer = np.zeros((4, len(distances)), np.float32)
            layer[:3, hit] = _lit(solid, eye + towards * distances[hit], towards, light, others)
            layer[3, hit] = 1
            layer = _halved(layer.reshape(4, *rays.shape[1:]))
            picture[:, top:bottom, left:right] = picture[:, top:bottom, left:right] * (1 - layer[3]) + layer[:3]
            labels[top:bottom, left:right][layer[3] >= 0.5] = number
        return labels


Labels = NDArray[np.uint8]


def _may_shade(caster: Solid, solid: Solid, light: Floats) -> bool:
    gap = np.subtract(caster.centre, solid.centre)
    along = float(gap @ light)
    return along > 0 and float(gap @ gap) - along**2 < (caster.reach + solid.reach) ** 2


def _lit(solid: Solid, points: Floats, towards: Floats, light: Floats, others: Sequence[Solid]) -> Floats:
    """Return the shaded colours (3, points) of a solid's `points`, seen along the rays `towards`."""
    normals, colours = solid.surface(points)
    sun = np.ones(points.shape[1], np.float32)
    for other in others:
        sun *= np.isnan(other.distance(points + 1e-3 * normals, light[:, None]))
    facing = light @ normals
    glint = (2 * facing * -(normals * towards).sum(0) + light @ towards).clip(0.5, 1) ** 16
    # Some light comes from the eye, so that the unlit faces of a cube differ.
    fill = AMBIENT * (0.75 - 0.4 * (normals * towards).sum(0))
    lit: Floats = colours * (fill + DIRECT * sun * facing.clip(0)) + GLOSS * sun * glint
    return lit


@dataclass(frozen=True)
class _Empty:
    """The rays of the room with nothing in it. In the mirror, the floor goes on behind the wall."""

    rays: Floats
    """(3, 2 * size, 2 * size)"""
    fine_points: Floats
    """Where each of those rays meets the floor or the wall."""
    points: Floats
    """(3, size²)"""
    in_mirror: NDArray[np.bool_]
    tint: Floats
    frame: Floats

    def shadow(self, solids: Sequence[Solid], light: Floats, in_mirror: bool) -> NDArray[np.bool_]:
        """Return which pixels (size, size) the solids shade, either inside the mirror or outside it."""
        shaded = np.zeros(len(self.in_mirror), bool)
        across = _unit(np.cross(light, [0, 0, 1]))
        # As the light sees them, a solid's shadow is just behind it.
        axes = np.stack([across, np.cross(light, across)])
        u, v = axes @ self.points
        for solid in solids:
            middle = (axes @ solid.centre).tolist()
            reach = solid.reach
            near = np.flatnonzero((abs(u - middle[0]) < reach) & (abs(v - middle[1]) < reach))
            shaded[near] |= ~np.isnan(solid.distance(self.points.take(near, 1), light[:, None]))
        return np.reshape(shaded & (self.in_mirror == in_mirror), self.frame.shape)


@cache
def _trace_empty(tracer: RayTracer, size: int) -> _Empty:
    steps = ((np.arange(2 * size, dtype=np.float32) + 0.5) / size - 1) * tracer.view
    across, down = np.meshgrid(steps, steps)
    rays = _unit(np.tensordot(tracer._axes().T, np.stack([across, down, np.ones_like(down)]), 1))
    eye = np.array(tracer.eye, np.float32)[:, None, None]
    to_floor = -eye[2] / np.minimum(rays[2], -1e-6)
    to_wall = (tracer.wall - eye[1]) / rays[1]
    x, _, z = eye + rays * to_wall
    framed = (z > 0) & (np.abs(x) < tracer.mirror + FRAME_WIDTH) & (tracer.mirror > 0)
    glass = (z > FRAME_WIDTH) & (np.abs(x) < tracer.mirror)
    points = eye + rays * np.where(glass, to_floor, np.minimum(to_floor, to_wall))
    in_glass, in_frame = (_halved(region.astype(np.float32)) for region in (glass, framed & ~glass))
    tint = 1 - in_frame - in_glass + in_glass * MIRROR_TINT
    return _Empty(rays, points, _halved(points).reshape(3, -1), in_glass.ravel() > 0, tint, FRAME_GREY * in_frame)


@cache
def _pattern(tracer: RayTracer, size: int, on_floor: int, pattern: str | None) -> tuple[Floats, Floats]:
    """Return how brightly the wall, or the floor, shows at each pixel, and how much of that is its lighter colour."""
    x, y, z = _trace_empty(tracer, size).fine_points
    y = tracer.wall - np.abs(y - tracer.wall)
    lit = ((z < 1e-3) == on_floor) * (1 - 0.2 * np.tanh((x * x + y * y + z * z) / 24))
    return _halved(lit), _halved(lit * lightness(pattern, tracer.repeats * x, tracer.repeats * (y if on_floor else z)))
