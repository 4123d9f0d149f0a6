"""One encoded person of a picture: which parts they have, and where."""

from dataclasses import dataclass
from functools import cached_property

from slotpaint.coordinates import Point, cell_at
from slotpaint.model.portraits import Subject, SubjectCrop

# A part with less of the close-up than this is absent, such as the hair of a bald head.
MIN_AREA = 0.003
# Areas are measured on about this many pixels along a side.
SAMPLES = 256


@dataclass(frozen=True, eq=False)
class SubjectReading:
    key: str
    """The name of the picture, such as its digest."""
    person: int
    """The person's index in `subject_crops`."""
    subject_crops: list[SubjectCrop]
    subject: Subject

    @property
    def nbytes(self) -> int:
        return self.subject.nbytes

    @property
    def _stride(self) -> int:
        return max(1, min(self.subject.masks.shape[:2]) // SAMPLES)

    @cached_property
    def areas(self) -> list[float]:
        """Each part's share of the picture, and 0 for one that is absent."""
        height, width, parts = self.subject.masks.shape
        shares = self.subject.masks[:: self._stride, :: self._stride].reshape(-1, parts).mean(0) / 255
        close_up = min(1, (self.subject.subject_crop.size * max(width, height)) ** 2 / (width * height))
        return [float(share) if share >= MIN_AREA * close_up else 0.0 for share in shares]

    @property
    def parts(self) -> list[int]:
        """The numbers of the parts that the person has."""
        return [part for part, area in enumerate(self.areas) if area]

    def part_at(self, point: Point) -> int:
        shares = self.subject.masks[cell_at(point, self.subject.masks.shape)]
        return self.parts[int(shares[self.parts].argmax())]
