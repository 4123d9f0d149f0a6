"""Recognise resized and recompressed copies of a picture, so that none is on both sides of a held-out split."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

SIDE = 12
# In each colour band, thumbnails of copies differ by less than this root mean square, out of 255. A JPEG of 64 px
# reaches 4. Some different pictures are as alike, which only narrows the choice of what to hold out.
ALIKE = 5.0


def thumbnail(picture: Image.Image) -> Tensor:
    """Return what a square picture is recognised by, (3 * SIDE²,) bytes."""
    return torch.from_numpy(np.array(picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC))).flatten()


class Copies:
    """Finds the copies of a picture among some `thumbnails` (pictures, 3 * SIDE²)."""

    def __init__(self, thumbnails: Tensor) -> None:
        self._thumbnails = thumbnails
        # Copies have nearly the same mean, which rules out most pictures at little cost.
        self._means = thumbnails.sum(1, dtype=torch.int32) / thumbnails.shape[1]

    def of(self, wanted: Tensor) -> list[int]:
        """Return the rows that are copies of the thumbnail `wanted`."""
        rows = ((self._means - wanted.float().mean()).abs() < ALIKE).nonzero()[:, 0]
        errors = (self._thumbnails[rows].float() - wanted).square().view(len(rows), len(wanted) // 3, 3).mean(1)
        return rows[errors.amax(1) < ALIKE**2].tolist()

    def _linked(self, row: int, most: int) -> set[int]:
        """Return `row`, its copies, their copies and so on. The search stops once there are more than `most`."""
        found = {row}
        waiting = [row]
        while waiting and len(found) <= most:
            new = set(self.of(self._thumbnails[waiting.pop()])) - found
            found |= new
            waiting += new
        return found

    def separable(self, most: int) -> set[int]:
        """Return up to `most` rows, from among the last, that have no copy in the other rows."""
        chosen = set[int]()
        passed = set[int]()
        for row in reversed(range(len(self._thumbnails))):
            if len(chosen) == most:
                break
            if row not in passed:
                passed |= (linked := self._linked(row, most - len(chosen)))
                if len(chosen) + len(linked) <= most:
                    chosen |= linked
        return chosen
