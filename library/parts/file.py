"""`photo-library.npz`: what a photo model encoded from its library's pictures. It holds none of their pixels."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from slotpaint.library.file import stored_arrays, write_arrays
from slotpaint.model.portraits import Floats, SubjectCrop, pooled_vectors

VERSION = 1
FILE = "photo-library.npz"
PICTURES = "pictures"
KEY_LENGTH = 12
ARRAYS = ("vectors", "pose", "mirrored_pose")


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True, eq=False)
class Record:
    """What the library stores about the largest person of one picture. Its lists run over the model's groups."""

    key: str
    """The start of the original file's checksum. With a part's name, it makes an id."""
    name: str
    """The file's path from the library's address, or from its `pictures` folder."""
    checksum: str
    size: int
    """The file's size in bytes."""
    subject_crop: SubjectCrop
    cut_off: float
    areas: list[float]
    """Each group's share of the picture, and 0 for one that the person lacks."""
    colours: list[str]
    vectors: Floats
    pose: Floats
    mirrored_pose: Floats
    listed: bool = True
    """False for a picture of an earlier library, which is kept so that its ids still find their slots."""

    def pooled(self, groups: Sequence[Sequence[int]]) -> "Record":
        """Return the record whose lists run over the parts that `groups` make up."""
        if list(groups) == [[group] for group in range(len(self.areas))]:
            return self
        votes = [Counter[str]() for _ in groups]
        for vote, own in zip(votes, groups, strict=True):
            for group in own:
                vote.update({self.colours[group]: round(1e6 * self.areas[group])})
        return replace(
            self,
            areas=[sum(self.areas[group] for group in own) for own in groups],
            colours=[vote.most_common(1)[0][0] for vote in votes],
            vectors=pooled_vectors(self.vectors, np.array(self.areas, np.float32), groups),
        )


@dataclass(frozen=True)
class PartLibraryFile:
    fingerprint: str
    records: list[Record]
    address: str | None = None
    """The URL that the pictures are downloaded from. With None, they are in `pictures`, beside this file."""

    def save(self, path: Path) -> None:
        records = [
            {key: value for key, value in vars(record).items() if key not in (*ARRAYS, "subject_crop")}
            | {"subject": vars(record.subject_crop)}
            for record in self.records
        ]
        arrays = {name: np.array([getattr(record, name) for record in self.records], np.float32) for name in ARRAYS}
        index = {"fingerprint": self.fingerprint, "address": self.address, "records": records}
        write_arrays(path, VERSION, index, arrays)

    @staticmethod
    def load(path: Path) -> "PartLibraryFile":
        with stored_arrays(path, VERSION) as (index, stored):
            rows = zip(index["records"], *(stored[name] for name in ARRAYS), strict=True)
            records = [
                Record(
                    subject_crop=SubjectCrop(**plain.pop("subject")), **plain, **dict(zip(ARRAYS, arrays, strict=True))
                )
                for plain, *arrays in rows
            ]
            return PartLibraryFile(index["fingerprint"], records, index["address"])
