"""The interface of a source of pictures: a folder, an HDF5 file or a built-in data set."""

import hashlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from slotpaint.errors import InputError
from slotpaint.imaging.framing import Frame
from slotpaint.training.data.dataset import Dataset, Example

FEWEST_PICTURES = 30
# More than this are seen too seldom to be worth reading and storing.
PICTURES_A_MINUTE = 1000


def check_enough(count: int, holder: object, kind: str, fewest: int | None = None, field: str = "source") -> None:
    """Refuse a source that has too few pictures of a `kind`, by default too few to train on."""
    if count < (fewest := FEWEST_PICTURES if fewest is None else fewest):
        raise InputError(field, f"{holder} has {count} {kind}, and at least {fewest} are needed")


@dataclass(frozen=True)
class Wanted:
    """Which of a source's pictures to read."""

    size: int
    count: int
    """The most pictures to read."""
    scratch: Path
    """A folder for large temporary files."""
    until: float = math.inf
    """Reading stops at this time of the monotonic clock."""
    fewest: int = FEWEST_PICTURES

    def enough(self, found: int) -> bool:
        """Return whether reading can stop, now that it has `found` pictures."""
        return found >= self.count or (found >= self.fewest and time.monotonic() > self.until)


class Source(ABC):
    name: str
    """The model's name, unless the user gives one."""
    identity: str
    """A string that is the same for the same source, however it was typed."""
    description: str
    credit: str = "The pictures belong to whoever supplied them."
    parts: Sequence[str] = ()
    """The names of the labelled parts, if there are masks. They may be known only once all examples are read."""
    palette: Sequence[int] = ()
    """The part that each of the painter's colours is for, where the source knows best."""
    group_size: int = 1
    object_settings: Mapping[str, Any] | None = None
    """Where its pictures are of objects, the settings of the model that suits them."""

    @abstractmethod
    def examples(self, wanted: Wanted) -> Iterator[Example]:
        """Yield the pictures, in an order that makes the first and the last fair samples."""

    @abstractmethod
    def usual_side(self) -> int:
        """Return the typical side of its pictures, in pixels."""

    def default_count(self, minutes: float) -> int:
        """Return how many pictures to read for a run of this length."""
        return max(round(PICTURES_A_MINUTE * minutes), 400)

    def sample(self, data: Dataset, row: int, size: int) -> Image.Image:
        """Return one of the data set's pictures at up to `size` pixels, for the editor to open with."""
        return Image.fromarray(data.large[row].numpy())


def squared(name: str, picture: Image.Image, size: int) -> Example:
    """Frame a picture as a square example. Its key is that of the original, so it is the same at every size."""
    key = hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest()[:10]
    return Example(key, name, Frame.candidates(*picture.size)[0].view(picture, size))
