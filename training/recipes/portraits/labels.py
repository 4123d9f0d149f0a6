"""Pictures with their landmarks and masks, from a teacher's files or from discovery."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slotpaint.errors import InputError
from slotpaint.imaging.files import pictures_in
from slotpaint.model.families.portraits.geometry import as_template
from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.model.filters import resize
from slotpaint.model.portraits import BACKGROUND, Floats, Pixels
from slotpaint.model.transforms import apply, fit_similarity, resizing
from slotpaint.training.data.folder import readable
from slotpaint.training.data.sources import check_enough

SIDE = 768
"""Training pictures are reduced until their longer side is at most this."""


@dataclass(frozen=True, eq=False)
class Labelled:
    picture: Pixels
    masks: Pixels
    """(height, width, parts). Where they sum to less than 255, the part is unknown."""
    landmarks: Floats
    """(landmarks, 2), in pixels. A picture with nobody in it has none."""

    @property
    def whole(self) -> bool:
        """Whether the picture shows someone, and their outline against the background is known."""
        return len(self.landmarks) > 0 and bool(self.masks[..., BACKGROUND].any())


def label_file(labels: Path, source: Path, picture: Path) -> Path:
    return labels / picture.relative_to(source).with_suffix(".npz")


def save_labels(file: Path, masks: Pixels, landmarks: Floats) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(file, masks=masks, landmarks=landmarks)


def load_labels(file: Path, picture: Pixels) -> Labelled:
    """Read labels, and scale them to the picture. The file's landmarks are in the pixels of its masks."""
    try:
        with np.load(file) as stored:
            masks = stored["masks"]
            landmarks = stored["landmarks"]
        if masks.dtype != np.uint8 or masks.ndim != 3 or not masks.size or landmarks.shape[1:] != (2,):
            raise ValueError("masks must be bytes (height, width, parts), and landmarks (count, 2)")
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(str(file), f"these labels cannot be read ({error})") from error
    return Labelled(picture, resize(masks, picture.shape), apply(resizing(masks.shape, picture.shape), landmarks))


def read_labelled(source: Path, labels: Path, settings: PortraitSettings) -> dict[Path, Labelled]:
    """Load the pictures that have a file of labels, and refuse if too few of them are whole."""
    by_file = {}
    for file, picture in readable((f for f in pictures_in(source) if label_file(labels, source, f).exists()), SIDE):
        by_file[file] = labelled = load_labels(stored := label_file(labels, source, file), picture)
        if labelled.masks.shape[2] != settings.slots or len(labelled.landmarks) not in (0, settings.landmarks):
            raise InputError(str(stored), f"it must have {settings.slots} masks and {settings.landmarks} landmarks")
    check_enough(sum(each.whole for each in by_file.values()), labels, "pictures' whole .npz labels", field="masks")
    return by_file


def mean_shape(shapes: list[Floats]) -> Floats:
    """Return the usual arrangement of landmarks, in head coordinates. Heads are taken to be upright on average."""
    template = as_template(np.mean([as_template(shape) for shape in shapes], 0))
    return as_template(np.mean([apply(fit_similarity(shape, template), shape) for shape in shapes], 0))
