"""Find the square of a picture that looks like a template, first roughly by its edges and then to a part of a pixel.

Pictures are floats (height, width, 3) in [0, 1].
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Maps = NDArray[np.float32]

TEMPLATE_SIDE = 40
FINE_SIDE = 96
# A square is refined by up to this many pixels of the fine template.
FINE_REACH = 4
STEADY = 0.2
SCALE_STEP = 1.06
# A square's side is between these shares of the picture's longer side.
SMALLEST = 1 / 7
LARGEST = 1.35
# It may pass each edge of the picture by this share of its side.
OVERHANG = 0.25
# An edge of this contrast counts nearly as much as any stronger one.
FAINT = 0.04
ALIGNING_STEPS = 4
# A difference of this size is more likely a detail that one picture lacks than a shift.
OUTLIER = 0.25


class Square(NamedTuple):
    """A square in a picture's pixels."""

    left: float
    top: float
    side: float

    def moved(self, right: float, down: float, growth: float) -> "Square":
        """Shift it, and grow it about its centre, by shares of its side."""
        side = self.side
        return Square(
            self.left + (right - growth / 2) * side, self.top + (down - growth / 2) * side, side * (1 + growth)
        )

    def distance(self, other: "Square") -> float:
        """Return how far apart the two squares' furthest matching edges are, as a share of this one's side."""
        across, down, wider = np.subtract(self, other)
        return float(np.abs([across, down, across + wider, down + wider]).max() / self.side)

    def sampled(self, picture: Maps, size: int) -> Maps:
        """Return it at `size` pixels. Where it passes the picture's edge, the edge is repeated."""
        fine = size * min(max(round(self.side / size), 1), 4)
        step = self.side / fine
        matrix = np.array([[step, 0, self.left + step / 2 - 0.5], [0, step, self.top + step / 2 - 0.5]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(picture, matrix, (fine, fine), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(cv2.resize(warped, (size, size), interpolation=cv2.INTER_AREA))


def _slopes(picture: Maps) -> tuple[Maps, Maps]:
    across, down = (np.asarray(cv2.Sobel(picture, -1, *order, scale=1 / 8), np.float32) for order in ((1, 0), (0, 1)))
    return across, down


def _edges(picture: Maps) -> Maps:
    """Return the edges' strength, and their direction as a doubled angle, which is the same for any two colours."""
    across, down = _slopes(picture)
    xx, yy, xy = (np.einsum("yxc,yxc->yx", a, b) for a, b in ((across, across), (down, down), (across, down)))
    return np.asarray(np.dstack([(xx + yy) / 2, xx - yy, 2 * xy]) / (xx + yy + FAINT**2)[..., None])


def _resized(maps: Maps, zoom: float) -> Maps:
    height, width = (max(round(side * zoom), 1) for side in maps.shape[:2])
    return np.asarray(cv2.resize(maps, (width, height), interpolation=cv2.INTER_AREA))


class Template(NamedTuple):
    """The edges that some square pictures have in common, at `TEMPLATE_SIDE` and at `FINE_SIDE`."""

    coarse: Maps
    fine: Maps


def edge_template(pictures: Sequence[Maps]) -> Template:
    edges = np.stack([_edges(_resized(picture, FINE_SIDE / len(picture))) for picture in pictures])
    coarse = _resized(edges.mean(0), TEMPLATE_SIDE / FINE_SIDE)
    # An edge that every picture has counts for more than one that only some have.
    fine = edges.mean(0) / (edges.var(0).sum(-1, keepdims=True) + STEADY)
    return Template(coarse - coarse.mean((0, 1)), fine - fine.mean((0, 1)))


def _sharpest(square: Square, picture: Maps, fine: Maps) -> Square:
    """Return the square near this one whose edges correlate best with the fine template."""
    found = []
    for growth in np.linspace(-1, 1, 9) * (SCALE_STEP - 1) * 0.8:
        sized = square.moved(0, 0, growth)
        around = sized.moved(0, 0, 2 * FINE_REACH / FINE_SIDE).sampled(picture, FINE_SIDE + 2 * FINE_REACH)
        _, score, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(_edges(around), fine, cv2.TM_CCORR))
        found.append((score, sized.moved((x - FINE_REACH) / FINE_SIDE, (y - FINE_REACH) / FINE_SIDE, 0)))
    return max(found)[1]


def matches(picture: Maps, template: Template, count: int) -> list[Square]:
    """Return up to `count` distinct squares whose edges correlate best with the template's, the best first."""
    longest = max(picture.shape)
    margin = round(OVERHANG * TEMPLATE_SIDE)
    found = []
    side = max(SMALLEST * longest, TEMPLATE_SIDE)
    edges_of = 0.0
    while side < LARGEST * longest:
        # Edges are found at about twice the template's size, once for each few scales.
        if side > 1.5 * edges_of:
            edges_of, finer = side, min(2.5 * TEMPLATE_SIDE / side, 1)
            fine = _edges(_resized(picture, finer))
        edges = _resized(fine, TEMPLATE_SIDE / side / finer)
        rows, columns = edges.shape[:2]
        edges = np.pad(edges, ((margin, margin), (margin, margin), (0, 0)))
        if min(edges.shape[:2]) >= TEMPLATE_SIDE:
            products = cv2.matchTemplate(edges, template.coarse, cv2.TM_CCORR)
            energy = cv2.blur(np.einsum("yxc,yxc->yx", edges, edges), (TEMPLATE_SIDE, TEMPLATE_SIDE), anchor=(0, 0))
            scores = products / np.sqrt(energy[: len(products), : products.shape[1]].clip(0) + 0.02)
            _, score, _, (x, y) = cv2.minMaxLoc(scores)
            left, top = (x - margin) * picture.shape[1] / columns, (y - margin) * picture.shape[0] / rows
            found.append((score, Square(left, top, side)))
        side *= SCALE_STEP
    best = list[Square]()
    for _, square in sorted(found, reverse=True):
        if all(square.distance(other) > SCALE_STEP - 1 for other in best):
            best.append(square)
    return [_sharpest(square, picture, template.fine) for square in best[:count]]


def alignment(view: Maps, target: Maps, weights: Maps, blur: float) -> tuple[float, float, float]:
    """Return the arguments of `Square.moved` that lay a square `view` on `target`, by Lucas and Kanade's method.

    `weights` (side, side) say how much each pixel counts. More `blur`, in pixels, reaches further and is less exact.
    """
    side = len(view)
    view, target = (np.asarray(cv2.GaussianBlur(picture, (0, 0), blur), np.float32) for picture in (view, target))
    across, down = _slopes(target)
    offsets = ((np.arange(side, dtype=np.float32) + 0.5) / side - 0.5)[:, None]
    slopes = side * np.stack([across, down, across * offsets + down * offsets[:, None]]).reshape(3, -1)
    change = np.zeros(3)
    for _ in range(ALIGNING_STEPS):
        errors = target - Square(0, 0, side).moved(*change).sampled(view, side)
        trusted = slopes * (weights[..., None] / (1 + (errors / OUTLIER) ** 2)).ravel()
        change += np.linalg.solve(trusted @ slopes.T + np.eye(3), trusted @ errors.ravel()).clip(-0.03, 0.03)
    right, lower, growth = change.tolist()
    return right, lower, growth


def _nearest_line(picture: Maps, position: float, span: slice, reach: float, known: Sequence[float]) -> float | None:
    """Return the row near `position` that is one of the `known`, or where the picture is cut straight across `span`."""
    if near := [line for line in known if abs(line - position) <= reach]:
        return min(near, key=lambda line: abs(line - position))
    first = max(round(position - reach) - 1, 0)
    steps = np.abs(np.diff(picture[first : max(round(position + reach) + 1, 0), span], axis=0)).max(-1, initial=0)
    if not steps.size or (steps > FAINT).mean(1).max() < 0.25:
        return None
    return first + 1.0 + int(steps.sum(1).argmax())


def snapped(square: Square, picture: Maps, box: Sequence[float], share: float) -> Square:
    """Move a square's edges, by up to a `share` of its side, onto those of `box` or onto straight cuts."""
    left, top, side = square
    reach = max(share * side, 1)
    columns, rows = (slice(max(round(start), 0), max(round(start + side), 0)) for start in (left, top))
    axes = (picture.swapaxes(0, 1), left, rows, box[::2]), (picture, top, columns, box[1::2])
    lines = [
        [_nearest_line(turned, edge, span, reach, known) for edge in (start, start + side)]
        for turned, start, span, known in axes
    ]
    new_side = max((last - first for first, last in lines if first is not None and last is not None), default=side)
    left, top = (
        last - new_side if last is not None else first if first is not None else start + (side - new_side) / 2
        for (first, last), start in zip(lines, (left, top), strict=True)
    )
    return Square(left, top, new_side)
