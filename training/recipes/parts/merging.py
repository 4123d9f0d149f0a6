"""Merge groups into parts by how alike they are, and tell the background from the subject."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch

from slotpaint.model.families.parts.grouping import Grouping, grid_of
from slotpaint.model.families.parts.looking import colour_points, nearness
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.transforms import warp

Groups = list[int]
LAYOUT_SIDE = 16
LAYOUT_WEIGHT = 0.3
# Of two merges that are equally good, the one of smaller parts is preferred by this much.
BALANCE = 0.1
# These are shares of the rim, as `rim_shares` gives them. A group with more than the first is background.
SURELY_BACKGROUND = 0.74
# A part with more than this is background, and so is one with more than the next that many pictures lack.
BACKGROUND_PART = 0.52
SCENERY = 0.38
USUAL = 0.7
# A part with less than this never joins the background.
SURELY_SUBJECT = 0.3
# The background is told from the subject among this many parts.
COARSE_PARTS = 4


def _cosines(gram: Floats) -> Floats:
    return np.asarray(gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal()) + 1e-12))


def likeness(grouping: Grouping, cells: Sequence[Pixels], attentions: Sequence[Floats]) -> Floats:
    """Return how much each two groups belong to one part, (groups, groups).

    They do if they have one colour within a picture, similar features, the same place in a subject, and a long border.
    """
    count = len(grouping.queries)
    colours, together, borders = np.zeros((3, count, count), np.float32)
    layouts = np.zeros((count, LAYOUT_SIDE, LAYOUT_SIDE), np.float32)
    for picture, attention in zip(cells, attentions, strict=True):
        points = torch.from_numpy(colour_points(picture)).flatten(0, 1) / 2**0.5
        sure = attention.reshape(count, -1) ** 2
        weights = sure / (sure.sum(1, keepdims=True) + 4)
        colours += weights @ nearness(points, points).fill_diagonal_(0).numpy() @ weights.T
        together += np.outer(weights.sum(1), weights.sum(1))
        window = grouping.locate(attention) @ grid_of(LAYOUT_SIDE)
        layouts += np.stack([warp(group, window, layouts.shape[1:]) for group in attention])
        for one, other in ((attention[:, 1:], attention[:, :-1]), (attention[:, :, 1:], attention[:, :, :-1])):
            borders += one.reshape(count, -1) @ other.reshape(count, -1).T
    borders = (borders + borders.T) * (1 - np.eye(count, dtype=np.float32))
    places = np.sqrt(layouts.reshape(count, -1))
    return np.asarray(
        _cosines(colours / (together + 1)).clip(0, 1)
        + (grouping.queries @ grouping.queries.T).cpu().numpy()
        + LAYOUT_WEIGHT * _cosines(places @ places.T)
        + borders / np.sqrt(np.outer(borders.sum(1), borders.sum(1)) + 1e-12)
    )


@dataclass(frozen=True, eq=False)
class Linkage:
    """Average linkage of groups."""

    likeness: Floats
    """(groups, groups)."""
    areas: Floats
    """(pictures, groups): each group's share of each picture."""

    def area(self, groups: Groups) -> float:
        return float(self.areas[:, groups].sum(1).mean())

    def presence(self, groups: Groups) -> float:
        """Return the share of the pictures that have a part."""
        return float((self.areas[:, groups].sum(1) > 0.3 * self.area(groups)).mean())

    def link(self, one: Groups, other: Groups) -> float:
        weights = np.sqrt(self.areas.mean(0)) + 1e-6
        return float(np.average(self.likeness[np.ix_(one, other)], weights=np.outer(weights[one], weights[other])))

    def appeal(self, one: Groups, other: Groups) -> float:
        """Return how much better it is to merge two parts of a subject than to leave them apart."""
        return self.link(one, other) - BALANCE * float(np.log(min(self.area(one), self.area(other)) + 1e-4))

    def divided(self, groups: Groups, count: int) -> list[Groups]:
        """Divide groups into `count` parts, or into as many as there are groups. The largest is first."""
        parts = [[group] for group in groups]
        while len(parts) > count:
            one, other = max(combinations(parts, 2), key=lambda pair: self.appeal(*pair))
            parts.remove(other)
            one += other
        return sorted(map(sorted, parts), key=self.area, reverse=True)

    def background(self, rims: Floats) -> Groups:
        """Return the groups of the background. At least one is, and at least one is not."""

        def rim(groups: Groups) -> float:
            return float(np.average(rims[groups], weights=self.areas.mean(0)[groups] + 1e-9))

        def appeal(pair: tuple[Groups, Groups]) -> float:
            return self.link(*pair) - 10 * (pair[0] is behind and rim(pair[1]) < SURELY_SUBJECT)

        order: Groups = np.argsort(-rims).tolist()
        behind = [order[0], *(group for group in order[1:-1] if rims[group] > SURELY_BACKGROUND)]
        while True:
            parts = [behind, *([group] for group in order if group not in behind)]
            while len(parts) > COARSE_PARTS:
                one, other = max(combinations(parts, 2), key=appeal)
                parts.remove(other)
                one += other
            scenery = [p for p in parts[1:] if rim(p) > (SCENERY if self.presence(p) < USUAL else BACKGROUND_PART)]
            if len(scenery) in (0, len(parts) - 1):
                return sorted(behind)
            behind += [group for part in scenery for group in part]
