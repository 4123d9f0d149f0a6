"""Two-colour patterns, computed at any point of a surface."""

import colorsys
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Colour = tuple[float, float, float]


def _wave(x: Floats) -> Floats:
    wave: Floats = np.sin(np.float32(2 * np.pi) * x)
    return wave


def _bricks(u: Floats, v: Floats) -> Floats:
    return np.minimum(_wave(v + 0.75), 2 * _wave(u / 2 + np.floor(v) / 2) + 1) + 0.55


# Each is positive where the lighter colour shows, and repeats about once a unit.
PATTERNS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "stripes": lambda u, v: _wave(u),
    "boards": lambda u, v: _wave(v),
    "diagonals": lambda u, v: _wave(0.7 * (u + v)),
    "checks": lambda u, v: 2 * _wave(0.6 * u) * _wave(0.6 * v),
    "diamonds": lambda u, v: 2 * _wave(0.4 * (u + v)) * _wave(0.4 * (u - v)),
    "dots": lambda u, v: _wave(0.8 * u) + _wave(0.8 * v) - 0.5,
    "tiles": lambda u, v: np.minimum(_wave(0.8 * u), _wave(0.8 * v)) + 0.65,
    "bricks": _bricks,
    "waves": lambda u, v: _wave(0.9 * v + 0.25 * _wave(u / 2)),
    "zigzags": lambda u, v: _wave(0.8 * u + np.abs(v % 2 - 1)),
    "grain": lambda u, v: _wave(0.8 * (u - v) + 0.5 * _wave(0.23 * v) + 0.4 * _wave(0.17 * u)),
    "spots": lambda u, v: _wave(0.6 * u + 0.3 * _wave(0.43 * v)) + _wave(0.6 * v + 0.3 * _wave(0.37 * u)),
}


def lightness(pattern: str | None, u: Floats, v: Floats) -> Floats:
    """Return a pattern's value at points, from 0 for the darker colour to 1 for the lighter."""
    return np.zeros_like(u) if pattern is None else (0.5 + 3 * PATTERNS[pattern](u, v)).clip(0, 1)


@dataclass(frozen=True)
class Paint:
    """A surface's two colours and their pattern."""

    dark: Colour
    light: Colour
    pattern: str | None = None
    """A key of `PATTERNS`. With None, only the darker colour shows."""


Span = tuple[float, float]


def plain(rng: random.Random, saturation: Span, value: Span) -> Paint:
    """Return a paint of one random colour, of any hue."""
    colour = colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value))
    return Paint(colour, colour)


def patterned(rng: random.Random, saturation: Span, dark: Span, light: Span, hues: float) -> Paint:
    """Return a paint of any pattern, in two colours whose hues are up to `hues` apart."""
    hue = rng.random()

    def colour(value: Span) -> Colour:
        return colorsys.hsv_to_rgb((hue + rng.uniform(0, hues)) % 1, rng.uniform(*saturation), rng.uniform(*value))

    return Paint(colour(dark), colour(light), rng.choice(list(PATTERNS)))
