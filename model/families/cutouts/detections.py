"""What the detector saw, and the objects that are proposed from that and from SAM's masks."""

from dataclasses import dataclass
from typing import NamedTuple

from slotpaint.coordinates import Bounds
from slotpaint.model.cutouts import box_on_grid
from slotpaint.model.families.cutouts.candidates import Candidate
from slotpaint.model.families.cutouts.cues import CELLS
from slotpaint.model.pretrained.detr import CATEGORIES, Detections

PERSON = "person"
WORN = frozenset({"backpack", "handbag", "suitcase", "tie", "umbrella"})
"""The detector also says these of any garment, so they are shown only when it is sure."""
SCENERY = frozenset({"bed", "bench", "couch", "dining table", "oven", "refrigerator", "sink"})
"""What other things lie on or in. The detector also says these of a floor, a cloth or a shelf."""


@dataclass(frozen=True)
class Thresholds:
    """What counts as an object."""

    detected: float = 0.7
    """A query that is this sure of some object gets a slot, and one that is this sure of its category a name."""
    hinted: float = 0.2
    """The box of one that is this sure is still worth asking SAM about."""
    sure: float = 0.9
    sure_large: float = 0.98
    large: float = 0.1
    """A detection that is less sure may be overruled. The detector is surer of a large object, unless it guesses."""
    same: float = 0.6
    """Two masks with this IoU are one object, and a mask that lies this much within another is a piece of it."""
    overlap: float = 0.3
    """An object with no name may have this share of its mask in common with others."""
    interest: float = 0.15
    """A place is clicked if it stands out this share as much as the place that does most."""
    standing_out: float = 0.5
    small: int = 140
    """A mask that stands out less must be surely whole, and have more cells than this."""
    rounds: int = 7
    clicks: int = 4
    """In each round."""
    boxes: int = 4
    """Of each kind: the detector's hints, and boxes around the masks that may be pieces."""
    enclosed: float = 0.9
    """A mask that lies this much within another, and is no more than half of it, is printed on it or inside it."""
    sure_whole: float = 0.9
    """What has no name, and is enclosed by a mask of this wholeness, is a piece of that."""
    clear: float = 0.6
    """SAM's opinion of a mask that is listed though it does not seem whole."""
    very_clear: float = 0.8
    convex: float = 0.95
    fellow: float = 0.8
    """Beside a whole object, it has this opinion and this solidity, and stands out this share as much as that does."""
    outshines: float = 2.0
    subject_stands_out: float = 0.4
    hardly_whole: float = 0.05
    boxy: float = 0.85
    """As the subject, it is this many times as prominent as any other, and has this wholeness or else this solidity."""
    surrounding: float = 0.45
    """Scenery that holds this share of the picture's border is its background."""
    close: float = 0.25
    """An object whose box is nearly the picture covers at least this share of it."""
    detail: int = 200
    """A detection with fewer cells is left as a part of the object that encloses it, as a driver is of a bus."""
    hollow: float = 0.2
    seen_through: float = 0.05
    """A ring's hole is at least that share of its outer outline, and differs this little from what is around it."""
    solid: float = 0.9
    """A simple solid fills this share of its convex hull."""
    fewest_cells: int = 16


THRESHOLDS = Thresholds()
NAME_WEIGHT = 3.0


class Detection(NamedTuple):
    box: Bounds
    objectness: float
    category: str
    sureness: float
    """The probability of its category."""


class Proposal(NamedTuple):
    candidate: Candidate
    detection: Detection | None = None
    unshared: Candidate | None = None
    """Its mask before smaller objects took their share of it."""

    @property
    def is_sure(self) -> bool:
        is_large = self.candidate.area > THRESHOLDS.large * CELLS**2 and not self.is_scenery
        least = THRESHOLDS.sure_large if is_large else THRESHOLDS.sure
        return bool(self.detection and self.detection.sureness > least)

    @property
    def is_certain(self) -> bool:
        """Whether no other mask can overrule it."""
        return self.is_sure and (self.category == PERSON or self.candidate.is_whole)

    @property
    def category(self) -> str | None:
        if self.detection is None or self.detection.sureness < THRESHOLDS.detected:
            return None
        return self.detection.category if self.is_sure or self.detection.category not in WORN else None

    @property
    def emphasis(self) -> float:
        """How much more it counts as a subject. A person before a mountain is one, and a hand or a table is not."""
        if self.is_scenery:
            return 1 / NAME_WEIGHT
        return NAME_WEIGHT if self.is_sure and self.candidate.bounds[0] > 0 and self.candidate.bounds[2] < 1 else 1

    @property
    def is_backdrop(self) -> bool:
        """Whether a hole in it is best filled with more of it. That would deform a creature or a simple solid."""
        return self.is_scenery or (self.detection is None and self.candidate.solidity < THRESHOLDS.solid)

    @property
    def is_scenery(self) -> bool:
        return bool(self.detection and self.detection.category in SCENERY) and not self.candidate.is_whole


def detections_of(found: Detections) -> list[Detection]:
    """Return the queries that are at least a hint, the surest first."""
    detections = [
        Detection(box_on_grid(box.tolist()), objectness, category, float(chances.max()))
        for box, chances in zip(*found, strict=True)
        if (objectness := float(chances.sum())) > THRESHOLDS.hinted and (category := CATEGORIES[chances.argmax()])
    ]
    return sorted(detections, key=lambda each: -each.sureness)
