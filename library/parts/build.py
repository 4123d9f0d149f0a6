"""Build a photo model's library from picture files."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from slotpaint.errors import InputError
from slotpaint.events import skip, track
from slotpaint.imaging.pictures import jpeg_bytes, on_white, read_picture, shrink
from slotpaint.library.parts.file import ARRAYS, FILE, KEY_LENGTH, PICTURES, PartLibraryFile, Record, checksum
from slotpaint.library.parts.people import SubjectReading
from slotpaint.model.portraits import KeepsPixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.saving import whole_file

# A model's folder stays under 8 MB, with room for its card.
FOLDER_BYTES = 7_700_000
# The most that the library's file takes when it is empty.
INDEX_BYTES = 2_000
# The most that each record adds to that file, besides its arrays.
RECORD_BYTES = 600
COPY_SIDE = 640
COPY_QUALITY = 88

ReadSubject = Callable[[Image.Image], SubjectReading | None]
"""A function that encodes a picture's largest person, or returns None if it shows nobody."""
NO_SUBJECT = "it shows no face, or other subject that the model knows"


def subject_reader(model: KeepsPixels, backbone: Backbone) -> ReadSubject:
    def read_subject(picture: Image.Image) -> SubjectReading | None:
        subject = model.sketch(backbone, np.array(on_white(picture)))
        return SubjectReading("", 0, [subject.subject_crop], subject) if subject else None

    return read_subject


def record_of(name: str, data: bytes, read_subject: ReadSubject) -> Record | None:
    """Return the record of a picture file's bytes, or None if it shows no face."""
    if (reading := read_subject(read_picture(data))) is None:
        return None
    subject = reading.subject
    file_checksum = checksum(data)
    colours = [reading.colour(part) for part in range(len(reading.areas))]
    return Record(
        file_checksum[:KEY_LENGTH],
        name,
        file_checksum,
        len(data),
        subject.subject_crop,
        float(subject.cut_off),
        [round(area, 6) for area in reading.areas],
        colours,
        # Keeping a small tensor of each picture fragments glibc's heap, by gigabytes in a large library.
        subject.vectors.copy(),
        subject.pose.copy(),
        subject.mirrored_pose.copy(),
    )


def _read_all(
    files: Sequence[Path], read: Callable[[Path, bytes], Record | None], known: Iterable[str] = ()
) -> Iterator[Record]:
    """Yield each file's record. Unreadable files and those with no face are reported and skipped.

    Duplicates, and files whose keys are `known`, are skipped silently.
    """
    seen = set(known)
    for path in track(files, "Reading the library"):
        try:
            data = path.read_bytes()
        except OSError as error:
            skip(path, error.strerror or str(error))
            continue
        if (key := checksum(data)[:KEY_LENGTH]) in seen:
            continue
        seen.add(key)
        try:
            if (record := read(path, data)) is None:
                raise InputError("image", NO_SUBJECT)
        except InputError as error:
            skip(path, error.cause)
        else:
            yield record


def reduced_copy(data: bytes, side: int = COPY_SIDE) -> bytes:
    return jpeg_bytes(shrink(read_picture(data), side), COPY_QUALITY)


def copied(
    files: Sequence[Path], folder: Path, read_subject: ReadSubject, side: int = COPY_SIDE, known: Iterable[str] = ()
) -> Iterator[Record]:
    """Write a reduced copy of each picture into `folder`, and yield its record.

    Ids come from the original file, so every copy of it has the same ids.
    """

    def read(path: Path, data: bytes) -> Record | None:
        key = checksum(data)[:KEY_LENGTH]
        copy = reduced_copy(data, side)
        if (record := record_of(f"{checksum(copy)[: 2 * KEY_LENGTH]}.jpg", copy, read_subject)) is None:
            return None
        folder.mkdir(parents=True, exist_ok=True)
        with whole_file(folder / record.name) as file:
            file.write(copy)
        return replace(record, key=key)

    return _read_all(files, read, known)


def summary(records: Sequence[Record], model: KeepsPixels) -> str:
    """Return a sentence that counts a library's pictures and names their parts."""
    return f"The library has the parts of {len(records):,} pictures: {', '.join(model.part_names)}."


def write_library(
    folder: Path,
    model: KeepsPixels,
    backbone: Backbone,
    fingerprint: str,
    files: Sequence[Path],
    *,
    address: str | None = None,
    root: Path | None = None,
) -> str:
    """Write a model's built-in library into its folder, and return a summary.

    With an `address`, each picture is named by its path from `root`, and users download it. With none, the folder gets
    reduced copies of as many as it has room for, so write the weights first.
    """
    read_subject = subject_reader(model, backbone)
    records = list[Record]()
    if address is not None:
        if root is None:
            raise ValueError("an address needs the root that the files' paths start from")
        records += _read_all(files, lambda path, data: record_of(path.relative_to(root).as_posix(), data, read_subject))
    else:
        shutil.rmtree(folder / PICTURES, ignore_errors=True)
        room = FOLDER_BYTES - INDEX_BYTES - sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        for record in copied(files, folder / PICTURES, read_subject):
            room -= record.size + RECORD_BYTES + sum(getattr(record, name).nbytes for name in ARRAYS)
            if room < 0 and records:
                (folder / PICTURES / record.name).unlink()
                break
            records.append(record)
    PartLibraryFile(fingerprint, records, address).save(folder / FILE)
    return summary(records, model)
