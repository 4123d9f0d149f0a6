"""A library of layers as it is stored: an index of what was read from its pictures, with none of their pixels."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slotpaint.coordinates import Bounds
from slotpaint.library.file import stored_arrays, write_arrays
from slotpaint.model.portraits import Floats, Pixels, SubjectCrop

VERSION = 3
KEY_LENGTH = 12
BACKGROUND_CONCEPT = "background"
OBJECT_CONCEPT = "object"
"""It stands for all the concepts of objects."""
WHOLE_PICTURE = "picture"
"""As a selector, the picture with its objects left in, to use as a background."""
SUBJECT = "subject"
"""As a selector, what the picture is of."""
PERSON_PARTS = ("face", "hair", "clothes")
"""What a person opens into. Their slots are in the library of portraits."""
Arrays = Mapping[str, NDArray[Any]]


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Entry:
    """One slot of one picture."""

    key: str
    number: int
    """0 for the background, and then the model's groups, or the objects from back to front."""
    colour: str
    area: float = 0
    """A group's share of the picture, and 0 for one that its subject lacks."""
    bounds: Bounds = (0, 0, 1, 1)
    whole: bool = True
    """Nothing seems to hide a part of it, so random prompts may use it."""
    concept: str = BACKGROUND_CONCEPT
    category: str | None = None
    listed: bool = True
    """A slot that is not listed is still found by its id."""


class StoredSubject(NamedTuple):
    """The largest subject of a picture, whose parts are its slots."""

    crop: SubjectCrop
    cut_off: float
    pose: Floats
    masks: str = ""
    """A head's small masks but the background's, one above the other in a grey picture's file, as base64."""


@dataclass(frozen=True, eq=False)
class Record:
    """What the library stores about one picture."""

    entries: list[Entry]
    vectors: Floats
    """(entries, slot_width)"""
    subject: StoredSubject | None = None
    name: str = ""
    """The file's path from the library's address, or from its folder of pictures."""
    checksum: str = ""
    """That of the file, unless it came with masks of its own."""
    size: int = 0
    """The file's size in bytes."""

    @property
    def key(self) -> str:
        """The start of the original file's checksum, with which its slots' ids begin."""
        return self.entries[0].key

    @property
    def listed(self) -> bool:
        """False for a picture of an earlier library."""
        return self.entries[0].listed

    def with_entries(self, **changes: Any) -> "Record":
        return replace(self, entries=[replace(entry, **changes) for entry in self.entries])

    def plain(self) -> dict[str, Any]:
        """Return all but its arrays, without the fields of its entries that are implied."""
        entries = [
            {name: value for name, value in vars(entry).items() if value != getattr(Entry, name, None)}
            for entry in self.entries
        ]
        subject = self.subject and [vars(self.subject.crop), self.subject.cut_off, self.subject.masks]
        return {"name": self.name, "checksum": self.checksum, "size": self.size, "entries": entries, "subject": subject}


def _upgraded(index: dict[str, Any], arrays: Arrays) -> Iterator[dict[str, Any]]:
    """Yield the records of any version as `Record.plain` gives them. Before 3, each family had a format of its own."""
    for key, entries in groupby(index.pop("entries", []), lambda entry: entry["key"]):
        yield {"name": f"{key}.jpg", "entries": list(entries), "subject": None}
    for record in index.pop("records", []):
        if "mirrored_pose" in arrays:
            shared = {"key": record.pop("key"), "listed": record.pop("listed", True)}
            groups = enumerate(zip(record.pop("colours"), record.pop("areas"), strict=True))
            record["entries"] = [shared | {"number": n, "colour": colour, "area": area} for n, (colour, area) in groups]
            record["subject"] = [record["subject"], record.pop("cut_off"), ""]
        yield record


@dataclass(frozen=True)
class LayerLibraryFile:
    records: list[Record]
    fingerprint: str = ""
    """That of the weights which read the pictures. Objects have none, as their masks are stored."""
    address: str | None = None
    """The URL that the pictures are downloaded from. With None, they are in a folder beside this file."""
    concepts: list[str] = field(default_factory=list)
    """Those of objects. A model of parts names its own."""
    grid: int = 0
    """The side of the grid whose cells are the objects' concepts, if they are."""
    by_category: bool = False
    """Whether objects that have a category are filed under it."""

    def save(self, path: Path, **masks: Pixels) -> None:
        vectors = np.array([vector for record in self.records for vector in record.vectors], np.float16)
        poses = np.array([record.subject.pose for record in self.records if record.subject], np.float16)
        index = vars(self) | {"records": [record.plain() for record in self.records]}
        write_arrays(path, VERSION, index, {"vectors": vectors, "pose": poses, **masks})

    @staticmethod
    def load(path: Path) -> "LayerLibraryFile":
        with stored_arrays(path, VERSION) as (index, arrays):
            vectors, poses = (np.asarray(arrays.get(name, []), np.float32) for name in ("vectors", "pose"))
            vectors = np.concatenate(vectors) if vectors.ndim > 2 else vectors
            records, row = list[Record](), 0
            for plain in _upgraded(index, arrays):
                entries = [Entry(**e | {"bounds": tuple(e.get("bounds", Entry.bounds))}) for e in plain.pop("entries")]
                if subject := plain.pop("subject"):
                    subject = StoredSubject(SubjectCrop(**subject[0]), subject[1], poses[len(records)], subject[2])
                own = vectors[row : (row := row + len(entries))].reshape(len(entries), vectors.shape[1])
                records.append(Record(entries, own, subject, **plain))
            return LayerLibraryFile(records, **index)


@dataclass(frozen=True)
class Layout:
    """What a family calls its library's files."""

    index: str
    pictures: str
    """The folder beside the index."""
    suffixes: tuple[str, ...]
    """Those of each picture's files there, its own first."""

    def load(self, folder: Path) -> LayerLibraryFile:
        return LayerLibraryFile.load(folder / self.index)

    def files(self, folder: Path, record: Record) -> list[Path]:
        return [(folder / self.pictures / record.name).with_suffix(suffix) for suffix in self.suffixes]


PARTS = Layout("photo-library.npz", "pictures", (".jpg",))
OBJECTS = Layout("object-library.npz", "objects", (".jpg", ".npz"))
"""The second file is a library of that picture alone, which also holds its objects' masks."""
