"""Find room for the objects that Slotpaint itself adds to a prompt, so that none floats or hides another.

Points are objects' centres, in fractions of the square that the model draws.
"""

import math
from collections.abc import Iterable, Sequence

from slotpaint.coordinates import Point
from slotpaint.editing.placement import Placement

# Two objects stand on one spot when they are nearer than this share of the usual clearance, or than the least gap.
ONE_SPOT = 0.3
LEAST_GAP = 0.04
# A block rests on its level when it is within this of the level's height, and within this of its neighbour's x.
LEVEL_SLACK = 0.02
SIDE_SLACK = 0.055

Tower = dict[int, Point]
"""A tower's blocks by their levels."""


def _distance(a: Point, b: Point, placement: Placement) -> float:
    return math.hypot(a[0] - b[0], placement.depth * (a[1] - b[1]))


def on_one_spot(a: Point, b: Point, placement: Placement) -> bool:
    return _distance(a, b, placement) < max(ONE_SPOT * placement.clearance, LEAST_GAP)


def scattered(given: Sequence[Point], wanted: Sequence[Point], placement: Placement) -> list[Point | None]:
    """Return where each of `wanted` goes: there if that spot is free, and otherwise to the nearest one with room."""
    taken = list(given)

    def rank(spot: Point, home: Point) -> tuple[float, float]:
        room = min(_distance(spot, other, placement) for other in taken)
        return -min(room, placement.clearance), _distance(spot, home, placement)

    for home in wanted:
        is_taken = any(on_one_spot(home, other, placement) for other in taken)
        taken.append(min(placement.spots, key=lambda spot: rank(spot, home), default=home) if is_taken else home)
    return list(taken[len(given) :])


def _neighbour(tower: Tower, level: int) -> int:
    """Return the level of the block that one at `level` lines up with: the nearest, and of two the lower."""
    return min(tower, key=lambda other: (abs(other - level), other))


def towers_of(blocks: Iterable[Point], placement: Placement) -> list[Tower]:
    towers = list[Tower]()
    for x, y in sorted(blocks, key=lambda centre: -centre[1]):
        level = min(range(len(placement.levels)), key=lambda level: abs(placement.levels[level] - y))
        gaps = [abs(tower[max(tower)][0] - x) for tower in towers]
        if min(gaps, default=math.inf) < placement.overhang:
            towers[gaps.index(min(gaps))][level] = x, y
        else:
            towers.append({level: (x, y)})
    return towers


def _gaps(towers: Sequence[Tower]) -> list[tuple[Tower, int]]:
    """Return the lowest empty level of each tower that has a block above it."""
    lowest = ((tower, min(set(range(len(tower) + 1)) - set(tower))) for tower in towers)
    return [(tower, level) for tower, level in lowest if level < max(tower)]


def stacked(given: Sequence[Point], wanted: Sequence[Point], placement: Placement) -> list[Point | None]:
    """Return where each of `wanted` rests: in a gap under a given block, or else on the nearest tower.

    A block that rests well already stays where it is. One for which no tower has room gets None.
    """
    levels = placement.levels
    towers = towers_of(given, placement)
    places: list[Point | None] = [None] * len(wanted)
    for number in sorted(range(len(wanted)), key=lambda number: -wanted[number][1]):
        x, y = wanted[number]
        if not towers:
            towers.append({0: (x, y if abs(y - levels[0]) < LEVEL_SLACK else levels[0])})
            places[number] = towers[0][0]
        elif free := _gaps(towers) or [(tower, len(tower)) for tower in towers if len(tower) < len(levels)]:
            tower, level = min(free, key=lambda place: abs(place[0][_neighbour(*place)][0] - x))
            beside = _neighbour(tower, level)
            u, v = tower[beside]
            # A block that was put between two levels takes those above it along.
            offset = v - levels[beside]
            v = levels[level] + (offset if beside < level and abs(offset) > LEVEL_SLACK else 0)
            tower[level] = places[number] = x if abs(x - u) < SIDE_SLACK else u, y if abs(y - v) < LEVEL_SLACK else v
    return places
