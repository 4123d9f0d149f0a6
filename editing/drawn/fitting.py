"""Move a square over a picture until a drawing model explains what it holds."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from slotpaint.editing.drawn.reading import ALL_KNOWN, bands_last, flat_sketch
from slotpaint.imaging.aligning import Maps, Square, alignment
from slotpaint.model.interface import Decomposition, DrawingModel

# The blur of each round of aligning, in the model's pixels.
BLURS = (1.5, 1.0, 0.8, 0.8, 0.8)
# A square that is still above this multiple of the model's limit after so many rounds shows no subject.
HOPELESS = 6.0
FIRST_ROUNDS = 2
# Aligning ends at a step of less than this share of the side, and polishing under this multiple of the limit.
SETTLED = 0.0007
POLISHED = 0.2
POLISHING_ROUNDS = 6
POLISHING_GAIN = 0.97
FIRST_STEP = 0.005
MOVES = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 2), (0, 0, -2))


class Fitter:
    """Fits squares to one picture, of which `known` (height, width) is 0 wherever a matte hides it."""

    def __init__(self, model: DrawingModel, limit: float, pixels: Maps, known: Maps) -> None:
        self._model = model
        self._size = model.settings.image_size
        self._limit = limit
        self._pixels = pixels
        # Sampling repeats the edge, so all that lies beyond the picture is unknown too.
        self._known = np.pad(known, 1)

    def _weights(self, square: Square) -> Maps:
        return Square(square.left + 1, square.top + 1, square.side).sampled(self._known, self._size)

    def _encoded(self, squares: Sequence[Square], sketch: Maps | None) -> tuple[Tensor, Decomposition]:
        """Return the squares' images and their slots. Where the picture is unknown, they show `sketch`."""
        views = np.stack([square.sampled(self._pixels, self._size) for square in squares])
        if sketch is not None:
            views = np.where(np.stack(list(map(self._weights, squares)))[..., None] > 0, views, sketch)
        images = torch.from_numpy(views).permute(0, 3, 1, 2)
        return images, Decomposition(*(part.cpu() for part in self._model.encode(images.to(self._model.device))))

    def ranked(self, squares: Sequence[Square], most: float) -> list[Square]:
        """Return the squares whose misfit is below `most`, by the share of their variance that is unexplained."""
        images, encoded = self._encoded(squares, None)
        order = (encoded.misfit / (images.var((2, 3)).mean(1) + 1e-4)).argsort().tolist()
        return [squares[row] for row in order if encoded.misfit[row] < most]

    def fitted(self, square: Square) -> Square | None:
        """Lay a square on the model's own sketch of it, again and again. Give up on one that shows no subject."""
        # The first sketch only fills in what the picture does not show.
        sketch = self._sketched(square, None)[1] if self._weights(square).mean() < ALL_KNOWN else None
        least, best, its_sketch = math.inf, square, sketch
        for number, blur in enumerate(BLURS):
            image, sketch, misfit = self._sketched(square, sketch)
            if misfit < least:
                least, best, its_sketch = misfit, square, sketch
            if number >= FIRST_ROUNDS and least > HOPELESS * self._limit:
                return None
            moved = square.moved(*alignment(image, sketch, self._weights(square), blur))
            if least < POLISHED * self._limit or moved.distance(square) < SETTLED:
                break
            square = moved
        return self._polished(best, its_sketch, least)

    def _sketched(self, square: Square, earlier: Maps | None) -> tuple[Maps, Maps, float]:
        """Return a square's image, the flat sketch of its slots, and its misfit."""
        [image], encoded = self._encoded([square], earlier)
        sketch = flat_sketch(image, encoded.masks[0], torch.from_numpy(self._weights(square)))
        return bands_last(image), bands_last(sketch), float(encoded.misfit)

    def _polished(self, square: Square, sketch: Maps | None, least: float) -> Square:
        """Step towards a lower misfit. A sketch follows its picture part of the way, so aligning can stop short."""
        step = FIRST_STEP
        for _ in range(POLISHING_ROUNDS):
            if least < POLISHED * self._limit or step < FIRST_STEP / 3:
                break
            around = [square.moved(*(step * move for move in moves)) for moves in MOVES]
            misfits = self._encoded(around, sketch)[1].misfit
            if misfits.min() < POLISHING_GAIN * least:
                square, least = around[int(misfits.argmin())], float(misfits.min())
            else:
                step /= 2
        return square
