"""`object-library.npz`, and the pictures and masks in the folder `objects` beside it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from slotpaint.coordinates import Bounds
from slotpaint.imaging.pictures import read_picture
from slotpaint.library.file import stored_arrays, write_arrays
from slotpaint.model.cutouts import Cutout
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.saving import whole_file
from slotpaint.stored import reporting_damage

VERSION = 2
FILE = "object-library.npz"
PICTURES = "objects"
BACKGROUND_CONCEPT = "background"
OBJECT_CONCEPT = "object"
"""It stands for all the concepts of objects."""
WHOLE_PICTURE = "picture"
"""As a selector, the picture with its objects left in, to use as a background."""
SUBJECT = "subject"
"""As a selector, what the picture is of."""
PERSON_PARTS = ("face", "hair", "clothes")
"""What a person opens into. Their slots are in the library of portraits."""


@dataclass(frozen=True)
class Entry:
    """One slot of one picture."""

    key: str
    """The start of the original file's checksum."""
    number: int
    """0 for the background, and then the objects from back to front."""
    colour: str
    bounds: Bounds = (0, 0, 1, 1)
    whole: bool = True
    """Nothing seems to hide a part of it, so random prompts may use it."""
    concept: str = BACKGROUND_CONCEPT
    listed: bool = True
    """False for a slot of an earlier library, which is kept so that its id still finds it."""
    category: str | None = None

    @property
    def id(self) -> str:
        return f"{self.key}-{self.number}"


@dataclass(frozen=True)
class ObjectLibraryFile:
    concepts: list[str]
    entries: list[Entry]
    vectors: Floats
    """(entries, slot_width)"""
    grid: int = 0
    """The side of the grid whose cells are the objects' concepts, if they are."""
    by_category: bool = False
    """Whether objects that have a category are filed under it."""

    def save(self, path: Path, **masks: Pixels) -> None:
        index = {"concepts": self.concepts, "grid": self.grid, "by_category": self.by_category}
        index["entries"] = [asdict(entry) for entry in self.entries]
        write_arrays(path, VERSION, index, {"vectors": self.vectors.astype(np.float16), **masks})

    @staticmethod
    def load(path: Path) -> "ObjectLibraryFile":
        with stored_arrays(path, VERSION) as (index, stored):
            entries = [Entry(**entry | {"bounds": tuple(entry["bounds"])}) for entry in index.pop("entries")]
            return ObjectLibraryFile(entries=entries, vectors=stored["vectors"].astype(np.float32), **index)


def save_picture(folder: Path, jpeg: bytes, slots: ObjectLibraryFile, cutouts: Sequence[Cutout]) -> None:
    """Store one picture, with a library of its slots alone that also holds their masks. That file is written last."""
    key = slots.entries[0].key
    folder.mkdir(parents=True, exist_ok=True)
    with whole_file(folder / f"{key}.jpg") as file:
        file.write(jpeg)
    slots.save(folder / f"{key}.npz", **{f"mask-{n}": cutout.whole_mask() for n, cutout in enumerate(cutouts, 1)})


def load_picture(folder: Path, key: str) -> tuple[Pixels, list[Cutout]]:
    """Return a stored picture and its objects."""
    with reporting_damage("model", path := folder / f"{key}.jpg"):
        picture = np.array(read_picture(path.read_bytes()))
    with stored_arrays(folder / f"{key}.npz", VERSION) as (index, stored):
        return picture, [Cutout.of(picture, stored[f"mask-{n}"]) for n in range(1, len(index["entries"]))]
