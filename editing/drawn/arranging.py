"""Make random prompts by the paper's rules: one slot of each concept, objects set apart, or blocks in a tower.

Object counts, clearances and the shapes of towers are measured on the library's pictures. If a model has a grid library
but does not know where its objects are, their positions come from the masks.
"""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations
from statistics import median_high

import numpy as np
from numpy.typing import NDArray

from slotpaint.coordinates import Point
from slotpaint.editing.drawn.settling import on_one_spot, scattered, stacked, towers_of
from slotpaint.editing.placement import Geometry, Placement
from slotpaint.editing.prompts import stack
from slotpaint.editing.references import FromConcept, FromLibrary, Placed, Reference, Slot
from slotpaint.errors import InputError
from slotpaint.library.concepts import Library
from slotpaint.library.file import Entry
from slotpaint.library.objects import ObjectLibrary
from slotpaint.model.settings import Arrangement, Settings

MOST_TOWERS = 2
TRIES = 60
# Two objects are in one row or column when they are less than this share of the picture apart on the other axis.
IN_LINE = 0.03
TOWERS_APART = 0.3
JOINS_TOWER = 0.22
OVERHANG = 0.12
DEPTH = 1.5
SHOWN_LAYOUTS = 80
# A slot that covers more of its picture than this is a background.
LARGEST_OBJECT = 0.12
# Objects are set as far apart as all but this share of the library's neighbours, or by the default where it has none.
CLOSEST_SHARE = 0.05
DEFAULT_GAP = 0.1
# A crowded picture gives up this share of its clearance at a time.
SQUEEZE = 0.03

Mover = Callable[[Sequence[Slot], Point], list[Slot]]


def _centre(mask: NDArray[np.bool_]) -> Point:
    y, x = (np.argwhere(mask).mean(0) + 0.5) / len(mask)
    return float(x), float(y)


class Arranger:
    """Samples random prompts whose layouts are like those of a library's pictures."""

    def __init__(self, library: Library, settings: Settings) -> None:
        self._library = library
        self._settings = settings
        unknown: Arrangement = "scattered" if library.stored.grid else "single"
        self.arrangement = settings.scene.arrangement if settings.scene else unknown
        """The rule that random prompts follow."""

    def geometry(self) -> Geometry:
        if not isinstance(library := self._library, ObjectLibrary):
            return Geometry(library.stored.grid)
        return Geometry(library.stored.grid, library.background_concepts, self.layouts[:SHOWN_LAYOUTS], self.placement)

    @cached_property
    def _centres(self) -> list[tuple[Entry, Point | None]]:
        """Each entry of the library and its centre, which is None for a background."""
        stored = self._library.stored
        if isinstance(library := self._library, ObjectLibrary):
            return list(zip(stored.entries, map(library.model.centre_of, stored.vectors), strict=True))
        masks = ((entry, stored.owners[entry.picture].numpy() == entry.slot) for entry in stored.entries)
        return [(entry, None if mask.mean() > LARGEST_OBJECT else _centre(mask)) for entry, mask in masks]

    @cached_property
    def _objects(self) -> list[tuple[str, Point]]:
        return [(entry.id, centre) for entry, centre in self._centres if centre and entry.listed]

    def _backgrounds(self, rng: random.Random) -> list[Reference]:
        """Choose the background's slots. If it is split between several slots, they all come from one picture."""
        if isinstance(self._library, ObjectLibrary):
            return [FromConcept(background) for background in self._library.background_concepts]
        backgrounds = [entry for entry, centre in self._centres if not centre]
        picture = rng.choice(backgrounds).picture if backgrounds else None
        return [FromLibrary(entry.id) for entry in backgrounds if entry.picture == picture]

    @cached_property
    def layouts(self) -> list[list[Point]]:
        """The centres of the objects in each of the library's pictures, from the bottom up."""
        pictures = defaultdict[int, list[Point]](list)
        for entry, centre in self._centres:
            if centre:
                pictures[entry.picture].append(centre)
        return [sorted(centres, key=lambda centre: -centre[1]) for centres in pictures.values()] or [[]]

    @cached_property
    def _clearance(self) -> list[float]:
        """The least usual gap between objects in x and in y. The two differ, as the floor is foreshortened."""
        pairs = [np.abs(np.subtract(a, b)) for layout in self.layouts for a, b in combinations(layout, 2)]
        gaps = [[pair[axis] for pair in pairs if pair[1 - axis] < IN_LINE] or [DEFAULT_GAP] for axis in (0, 1)]
        return [max(float(np.quantile(axis_gaps, CLOSEST_SHARE)), IN_LINE) for axis_gaps in gaps]

    @cached_property
    def placement(self) -> Placement:
        shown = self.layouts[:SHOWN_LAYOUTS]
        spots = [spot for layout in shown for spot in layout]
        gaps = [
            min(math.hypot(x - u, DEPTH * (y - v)) for u, v in layout[:n] + layout[n + 1 :])
            for layout in shown
            for n, (x, y) in enumerate(layout)
            if len(layout) > 1
        ]
        # One misread picture must not add a level.
        tallest = sorted(map(len, self.layouts), reverse=True)[len(self.layouts) // 20]
        levels = [
            median_high(layout[level][1] for layout in self.layouts if len(layout) > level) for level in range(tallest)
        ]
        sides = (min(spots)[0], max(spots)[0]) if spots else (0.0, 1.0)
        return Placement(spots, median_high(gaps or [0.0]), DEPTH, levels, sides, OVERHANG, JOINS_TOWER)

    def _scattered(self, count: int, rng: random.Random) -> list[Reference]:
        """Choose `count` of the library's objects that stand clear of each other."""
        across, down = self._clearance
        clearance = 1.0
        chosen: list[tuple[str, Point]] = []
        while len(chosen) < count:
            for _ in range(TRIES):
                id, (x, y) = rng.choice(self._objects)
                if all(((x - u) / across) ** 2 + ((y - v) / down) ** 2 >= clearance for _, (u, v) in chosen):
                    chosen.append((id, (x, y)))
                    break
            else:
                # There is no room for another, so start again with less clearance.
                chosen = []
                clearance = max(clearance - SQUEEZE, 0)
        return [FromLibrary(id) for id, _ in chosen]

    def _towers(self, concept: str, heights: list[int | None], rng: random.Random) -> list[Reference]:
        """Copy towers of these heights from the library's layouts, as far apart as can be. None is any height."""
        tallest = len(self.placement.levels)
        if any((height or 0) > tallest for height in heights):
            raise InputError("objects", f"a tower has at most {tallest} blocks")
        options = [[layout for layout in self.layouts if len(layout) >= (height or 0)] for height in heights]

        def gap(towers: list[list[Point]]) -> float:
            pairs = combinations([tower for tower in towers if tower], 2)
            return min([TOWERS_APART, *(abs(a[0][0] - b[0][0]) for a, b in pairs)])

        tries = (
            [rng.choice(layouts)[:height] for layouts, height in zip(options, heights, strict=True)]
            for _ in range(TRIES)
        )
        return [Placed(FromConcept(concept), place) for tower in max(tries, key=gap) for place in tower]

    def _centres_of(self, slots: Sequence[Slot]) -> dict[int, Point]:
        """Return the centres of a prompt's objects, by their places in it."""
        if not (slots and isinstance(library := self._library, ObjectLibrary)):
            return {}
        centres = enumerate(map(library.model.centre_of, stack(slots)))
        return {number: centre for number, centre in centres if centre}

    def is_crowded(self, slots: Sequence[Slot]) -> bool:
        """Return whether two objects of a prompt stand on one spot."""
        return any(on_one_spot(*pair, self.placement) for pair in combinations(self._centres_of(slots).values(), 2))

    def supports(self, given: Sequence[Slot], added: Sequence[Slot]) -> list[Reference]:
        """Return random blocks, as many as `added` has too few to fill the gaps under those of `given`."""
        if not (self._stacks and (scene := self._settings.scene)):
            return []
        towers = towers_of(self._centres_of(given).values(), self.placement)
        lacking = sum(max(tower) + 1 - len(tower) for tower in towers) - len(self._centres_of(added))
        room = self._settings.max_slots - len(given) - len(added)
        return [FromConcept(scene.object_concept)] * min(lacking, room)

    @property
    def _stacks(self) -> bool:
        return self.arrangement == "tower" and bool(self.placement.levels)

    def towers(self, slots: Sequence[Slot]) -> list[list[int]]:
        """Return the places in a prompt of each tower's blocks, from the bottom up."""
        if not self._stacks:
            return []
        places = {centre: place for place, centre in reversed(self._centres_of(slots).items())}
        towers = towers_of(reversed(places), self.placement)
        return [[places[tower[level]] for level in sorted(tower)] for tower in towers]

    def drops(self, slots: Sequence[Slot]) -> dict[int, float]:
        """Return how far down each block must go to rest on what is below it, now that some are resized."""
        drops: dict[int, float] = {}
        for tower in self.towers(slots):
            heights = -np.diff(self.placement.levels)
            lost = np.array([1 - (slots[place].scale or 1) for place in tower]) * heights.sum() / max(len(heights), 1)
            drops |= {place: float(drop) for place, drop in zip(tower, lost.cumsum() - lost / 2, strict=True) if drop}
        return drops

    def settled(self, given: Sequence[Slot], added: Sequence[Slot], moved: Mover) -> list[Slot]:
        """Return `added` with each object on a free spot, or on a tower. Any that has no room is left out."""
        if not (wanted := self._centres_of(added)):
            return list(added)
        rule = stacked if self._stacks else scattered
        found = rule([*self._centres_of(given).values()], [*wanted.values()], self.placement)
        places = dict(zip(wanted, found, strict=True))
        return [
            moved([slot], place)[0] if (place := places.get(number)) and place != wanted[number] else slot
            for number, slot in enumerate(added)
            if places.get(number, True)
        ]

    def draw(self, rng: random.Random, objects: int | None = None, towers: int = 1) -> list[Reference]:
        """Return a random prompt with `objects` objects in all, or by default as many as in a training picture."""
        library = self._library
        settings = self._settings
        tower = self.arrangement == "tower"
        if not 1 <= towers <= (MOST_TOWERS if tower else 1):
            raise InputError("towers", f"must be 1, or up to {MOST_TOWERS} for a model of towers")
        if not ((isinstance(library, ObjectLibrary) or library.stored.grid) and self._objects):
            if objects is not None:
                raise InputError("objects", "this model's pictures are not made of objects")
            return [FromConcept(concept) for concept in library.concepts[: settings.max_slots]]
        prompt = self._backgrounds(rng)
        if objects is not None and not 0 <= objects <= settings.max_slots - len(prompt):
            raise InputError("objects", f"must be from 0 to {settings.max_slots - len(prompt)}")
        if tower and settings.scene:
            heights = [None if objects is None else (objects + n) // towers for n in range(towers)]
            return prompt + self._towers(settings.scene.object_concept, heights, rng)
        usual = min(len(rng.choice(self.layouts)), settings.max_slots - len(prompt))
        return prompt + self._scattered(usual if objects is None else objects, rng)
