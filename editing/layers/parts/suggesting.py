"""Choose hairstyles that suit a head: many that differ, or the one that is most like a donor's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from slotpaint.library.concepts import Tile
from slotpaint.library.layers.concepts import Candidate
from slotpaint.model.hairstyles import KnowsHair
from slotpaint.model.portraits import HAIR, Floats, Subject


@dataclass(frozen=True)
class SuggestionSettings:
    variety: float = 0.3
    """What a style's misfit gains for each one before it that is just like it."""
    flaw: float = 0.3
    """What it gains if the swap would get a warning."""
    varied: int = 48
    """This many are chosen one by one. The rest follow by their misfits as they then stand."""
    fit_weight: float = 0.3
    """How much an alternative's misfit counts against its likeness to the donor."""
    lit: tuple[float, float] = (0.65, 0.95)
    """Hair's colour is that between these quantiles of its brightness."""


SETTINGS = SuggestionSettings()


class Styles:
    """Some hairstyles, and how they suit one head."""

    def __init__(self, model: KnowsHair, head: Subject, candidates: Sequence[Candidate], poses: Floats) -> None:
        self._candidates = candidates
        self._vectors = np.stack([each.vector for each in candidates])
        self._traits = np.array([_traits(each.tile) for each in candidates])
        self._is_flawed = np.array(list(map(bool, model.foreseen(head, self._vectors, poses))))
        self._misfits = model.misfits(head, poses) + SETTINGS.flaw * self._is_flawed

    def _likeness(self, tile: Tile, vector: Floats) -> NDArray[np.floating]:
        """Return how like one style each is, from 0 to 1: in its length, its other tags, its colour and its look."""
        return np.asarray(np.column_stack([self._traits == _traits(tile), (self._vectors @ vector).clip(0)]).mean(1))

    def varied(self, own: Tile, vector: Floats) -> list[float]:
        """Return each style's misfit, raised by its likeness to the head's `own` and to the styles that precede it."""
        costs, left = self._misfits.astype(float), np.ones(len(self._misfits), bool)
        for _ in range(min(SETTINGS.varied, len(left))):
            costs += left * SETTINGS.variety * self._likeness(own, vector) ** 2
            left[best := int(np.where(left, costs, np.inf).argmin())] = False
            own, vector = self._candidates[best].tile, self._vectors[best]
        return list(costs.tolist())

    def most_like(self, tile: Tile, vector: Floats) -> Candidate | None:
        """Return the style that is most like one, of those in which no flaw is foreseen."""
        merits = self._likeness(tile, vector) - SETTINGS.fit_weight * self._misfits
        best = int(np.where(self._is_flawed, -np.inf, merits).argmax())
        return None if self._is_flawed[best] else self._candidates[best]


def _traits(tile: Tile) -> tuple[str, str, str]:
    return "".join(tile.tags[:1]), "".join(tile.tags[1:]), tile.colour


def hair_colour(donor: Subject) -> str:
    """Return the colour of a donor's hair where it is well lit, such as "#b45f2b"."""
    mask = donor.masks[::2, ::2, HAIR]
    colours = donor.strands[::2, ::2][mask >= mask.max() // 2]
    brightness = colours.sum(1)
    least, most = np.quantile(brightness, SETTINGS.lit, method="nearest")
    return "#" + bytes(colours[(least <= brightness) & (brightness <= most)].mean(0).astype(np.uint8)).hex()
