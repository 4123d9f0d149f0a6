"""What a parts model reads from a picture, beyond what every model that keeps pixels does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slotpaint.model.filters import Box
from slotpaint.model.portraits import Detection, Floats, Notes, Pixels, Subject, SubjectCrop
from slotpaint.model.transforms import Transform, apply, inverse, scale_of, similarity


def frame_of(crop: SubjectCrop, shape: tuple[int, ...]) -> Transform:
    """Return the transform from subject coordinates to the pixels of a picture of `shape`."""
    return similarity(crop.size * max(shape[:2]), crop.angle, crop.x * shape[1] - 0.5, crop.y * shape[0] - 0.5)


class Anchors(NamedTuple):
    """Where a subject's groups lie, in its picture's pixels."""

    frame: Transform
    """The transform from subject coordinates."""
    areas: Floats
    """(groups,): each one's share of the subject, and 0 for a group of the background."""
    centres: Floats
    variances: Floats

    def notes(self) -> Notes:
        """Return the groups' areas, centres and variances, in subject coordinates."""
        centres = apply(inverse(self.frame), self.centres)
        return {"anchors": np.column_stack([self.areas, centres, self.variances / scale_of(self.frame) ** 2])}

    @staticmethod
    def noted(notes: Notes | None, crop: SubjectCrop, shape: tuple[int, ...], groups: int) -> "Anchors":
        """Undo `notes`. With none, no group has any area, so the subject is aligned by its frame alone."""
        frame = frame_of(crop, shape)
        rows = notes["anchors"].reshape(groups, 4) if notes else np.zeros((groups, 4), np.float32)
        rows = rows.clip([0, -9, -9, 1e-5], [1, 9, 9, 9]).astype(np.float32)
        return Anchors(frame, rows[:, 0], apply(frame, rows[:, 1:3]), rows[:, 3] * scale_of(frame) ** 2)


@dataclass(frozen=True, eq=False)
class PartsDetection(Detection):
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
class AnchoredSubject(Subject):
    anchors: Anchors
    head: Subject | None
    """The same picture as the portrait model reads it, if the parts are those of a head and that model finds one."""

    @property
    def nbytes(self) -> int:
        return super().nbytes + (self.head.nbytes if self.head else 0)
