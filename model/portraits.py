"""The protocol of a model whose layers are the parts of a subject, and the immutable data that it reads."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slotpaint.model.interface import Decoder, SlotModel
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import Pretrained

BACKGROUND, FACE, HAIR, CLOTHES = range(4)
"""The first parts' indices. They lie at the back, under the landmarks, on top of all, and below the face."""
Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
Notes = dict[str, Floats]
"""What a kept part needs besides its pixels. When they are read back they are flat, and may be anyone's numbers."""


@dataclass(frozen=True)
class SubjectCrop:
    """Where a subject is: the square close-up around it. A head's also takes in long hair and the shoulders."""

    x: float
    """With `y`, the close-up's centre, as fractions of the picture's width and height."""
    y: float
    size: float
    """The close-up's side, as a fraction of the picture's longer side. It may be above 1."""
    angle: float
    """The subject's tilt, in radians clockwise."""

    @staticmethod
    def noted(numbers: Floats, largest: float = 6) -> "SubjectCrop":
        """Make one from its four numbers in `Notes`, and hold it to what a picture can show."""
        return SubjectCrop(*numbers.clip([-1, -1, 0.002, -7], [2, 2, largest, 7]).tolist())


@dataclass(frozen=True, eq=False)
class Detection:
    """What a coarse reading of the whole picture finds."""

    subject_crops: list[SubjectCrop]
    """The subjects, largest first, and then any that only `among` found. Ids count on that order."""
    masks: Floats
    """(height, width, parts): coarse masks of everyone in the picture, at a small size."""
    crowded: bool = field(default=False, kw_only=True)
    """Whether there may be several people, so that it is worth outlining them for `among`."""
    people: Pixels | None = field(default=None, kw_only=True)
    """A map of those, at any size."""
    owners: Sequence[int] = field(default=(), kw_only=True)
    """Each subject's number in that map, or 0 if it has none."""

    @property
    def nbytes(self) -> int:
        return self.masks.nbytes + (0 if self.people is None else self.people.nbytes)


@dataclass(frozen=True, eq=False)
class Subject:
    """One person or thing in a picture, split into parts. Each part is a slot, which keeps its pixels here."""

    subject_crop: SubjectCrop
    pixels: Pixels
    """(height, width, 3): the whole picture, reduced if it is very large."""
    masks: Pixels
    """(height, width, parts), summing to exactly 255. Other people count as background."""
    strands: Pixels
    """(height, width, 3): `pixels`, with the hair's own colour where it is mixed with what lies behind."""
    landmarks: Floats
    """(landmarks, 2): x and y in `pixels`."""
    vectors: Floats
    """(parts, slot_width): unit vectors, for searching by appearance."""
    pose: Floats
    """The head's pose and shape. The nearer two of these vectors are, the better one head's parts suit the other."""
    mirrored_pose: Floats
    """The same for the mirror image, which composing uses when it fits better."""
    cut_off: float
    """From 0 to 1: how much of the hair is cut off by the picture's edge, a hand or clothes of its colour."""
    light: Floats | None = field(default=None, kw_only=True)
    """What was measured of its light, if its pixels no longer tell."""
    traits: Floats | None = field(default=None, kw_only=True)
    """(parts, numbers): what the `vectors` were projected from, if other weights could project it too."""
    others: Pixels | None = field(default=None, kw_only=True)
    """(height, width): how much of each pixel is another person, from 0 to 255. It is None if there is nobody else."""

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (self.pixels, self.masks, self.strands, self.others) if each is not None)


@dataclass(frozen=True, eq=False)
class Composite:
    """An edited picture, with the masks of its parts."""

    pixels: Pixels
    """(height, width, 3), at the size of the copy that was edited. What the edit left alone is exact."""
    masks: Pixels
    """(height, width, parts) at the size of the base portrait's masks, summing to exactly 255."""
    before: Pixels | None = None
    """The copy of the picture that it was drawn into, unless that is its base's `pixels`."""


@dataclass(frozen=True)
class PartTransform:
    """How a part is moved from where the model would put it. It is mirrored, then scaled, then shifted."""

    shift: tuple[float, float] = (0.0, 0.0)
    """To the right and down, as fractions of the base picture's width and height."""
    scale: float = 1.0
    """Its size, about the centre of its mask."""
    flip: bool = False
    """Whether it is mirrored from left to right, about the middle of the subject that it belongs to."""


@dataclass(frozen=True)
class PartsPrompt:
    """An edit of one subject."""

    base: Subject
    donors: Sequence[Subject | None]
    """For each part, the subject to take it from. Where that is `base` the part stays, and None removes it."""
    seed: int = 0
    temperature: float = 0.0
    transforms: Mapping[int, PartTransform] = field(default_factory=dict)
    """The parts that are moved, by index. Such a part is drawn anew, even if its donor is `base`.

    The background is never among them, and neither is a part that is removed.
    """


def pooled_vectors(vectors: Floats, areas: Floats, groups: Sequence[Sequence[int]]) -> Floats:
    """Return the parts' unit vectors (parts, slot_width), from the vectors and the areas of their `groups`."""
    sums = np.stack([(areas[list(own)] + 1e-6) @ vectors[list(own)] for own in groups])
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12), np.float32)


class KeepsPixels(SlotModel):
    """A model whose slots are the parts of a subject. Pictures are (height, width, 3) sRGB bytes."""

    subject = "face"
    """What `detect` looks for, as messages name it."""

    @property
    @abstractmethod
    def part_names(self) -> list[str]: ...

    @property
    def former_names(self) -> Mapping[str, int]:
        """Each part's index by the names that it had before a review."""
        return {}

    @property
    def part_numbers(self) -> dict[str, int]:
        """Each part's index, by its name and by those that it had when ids were stored."""
        return {**self.former_names, **{name: part for part, name in enumerate(self.part_names)}}

    @property
    def groups(self) -> list[list[int]]:
        """For each part, the masks of a `sketch` that make it up."""
        return [[part] for part in range(len(self.part_names))]

    @property
    @abstractmethod
    def pretrained(self) -> Pretrained:
        """The frozen network to download and pass in as `backbone`. The model's weights do not include it."""

    @abstractmethod
    def detect(self, backbone: Backbone, picture: Pixels) -> Detection:
        """Find the subjects in a picture."""

    def among(self, backbone: Backbone, picture: Pixels, detection: Detection, people: Pixels, most: int) -> Detection:
        """Improve a detection with a map of the picture's people. The `most` largest are searched for a subject."""
        return detection

    @abstractmethod
    def subject_box(self, subject_crop: SubjectCrop, width: int, height: int) -> tuple[float, float, float, float]:
        """Return the left, top, right and bottom, in pixels, of an upright square around a subject."""

    @abstractmethod
    def part_box(
        self, subject_crop: SubjectCrop, part: int, width: int, height: int
    ) -> tuple[float, float, float, float]:
        """Return such a square around the place where a part usually is. It may be larger than the picture."""

    @abstractmethod
    def encode(self, backbone: Backbone, picture: Pixels, detection: Detection, person: int = 0) -> Subject:
        """Split one of the detected subjects into parts."""

    def sketch(self, backbone: Backbone, picture: Pixels) -> Subject | None:
        """Read the largest person for a library, or return None if there is nobody.

        It may be coarse, and its masks and vectors are those of the `groups`, so that a library outlives a review.
        """
        detection = self.detect(backbone, picture)
        return self.encode(backbone, picture, detection) if detection.subject_crops else None

    def notes(self, portrait: Subject, part: int) -> Notes:
        """Return the numbers that are stored with a kept part, which must serve without the rest of its picture."""
        return {
            "head_crop": np.array(astuple(portrait.subject_crop), np.float32),
            "landmarks": portrait.landmarks,
            "vector": portrait.vectors[part],
            "poses": np.stack([portrait.pose, portrait.mirrored_pose]),
        }

    def shading_needed(self, portrait: Subject, part: int) -> NDArray[np.bool_]:
        """Return the places (height, width) beside a part whose light and shade are drawn with it."""
        return np.zeros(portrait.masks.shape[:2], bool)

    def from_notes(self, notes: Notes, pixels: Pixels, masks: Pixels, strands: Pixels) -> Subject:
        """Return a portrait of a kept part, whose `notes` other weights may have made. Every part has its vector."""
        vectors = np.tile(np.resize(notes["vector"], self.settings.slot_width), (masks.shape[2], 1))
        pose, mirrored = notes["poses"].reshape(2, -1)
        crop = SubjectCrop.noted(notes["head_crop"])
        return Subject(crop, pixels, masks, strands, notes["landmarks"].reshape(-1, 2), vectors, pose, mirrored, 0)

    @abstractmethod
    def generate(self, prompts: Sequence[PartsPrompt], decoder: Decoder) -> list[Any]:
        """Return a code for each prompt, which only `render` needs to understand. They are decoded as one batch."""

    @abstractmethod
    def render(self, code: Any) -> Composite:
        """Draw a code into the pixels of its prompt's base, which may be a reduced copy of their picture."""
