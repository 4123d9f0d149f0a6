"""What a parts model reads from a picture, beyond what every model that keeps pixels does."""

from dataclasses import dataclass
from typing import NamedTuple

from slotpaint.model.filters import Box
from slotpaint.model.portraits import Detection, Floats, Pixels, Portrait
from slotpaint.model.transforms import Transform


class Anchors(NamedTuple):
    """Where a subject's groups lie, in its picture's pixels."""

    frame: Transform
    """The transform from subject coordinates."""
    areas: Floats
    """(groups,): each one's share of the subject, and 0 for a group of the background."""
    centres: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class Sighting(Detection):
    """Its `masks` are those of the groups, in the cells of `box`."""

    box: Box
    cells: Pixels
    scores: Floats
    """(rows, columns, groups)."""
    anchors: Anchors
    vectors: Floats
    """(groups, slot_width): unit vectors."""
    pose: Floats


@dataclass(frozen=True, eq=False)
class Subject(Portrait):
    anchors: Anchors
    head: Portrait | None
    """The same picture as the portrait model reads it, if the parts are those of a head and that model finds one."""

    @property
    def nbytes(self) -> int:
        return super().nbytes + (self.head.nbytes if self.head else 0)
