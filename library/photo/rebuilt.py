"""A photo library that a user rebuilt. It is kept in the data folder, and is listed instead of the model's own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from slotpaint.errors import InputError
from slotpaint.library.photo.build import ReadPerson, copied, record_of
from slotpaint.library.photo.file import FILE, PICTURES, PhotoLibraryFile, Record

SIDE = 1280


def earlier_records(folder: Path, fingerprint: str, read_person: ReadPerson, replaced: set[str]) -> list[Record]:
    """Return unlisted records of the pictures that only the earlier library has, so that their ids still work."""
    if not (folder / FILE).exists():
        return []
    stored = PhotoLibraryFile.load(folder / FILE)
    same_weights = stored.fingerprint == fingerprint
    records = []
    for record in stored.records:
        path = folder / PICTURES / record.name
        if record.key not in replaced and path.exists():
            current = record if same_weights else record_of(record.name, path.read_bytes(), read_person)
            if current:
                records.append(replace(current, key=record.key, listed=False))
    return records


def write_rebuilt(
    folder: Path, files: Sequence[Path], count: int, fingerprint: str, read_person: ReadPerson
) -> list[Record]:
    """Copy up to `count` pictures into `folder`, and make them the listed library. The caller must hold its lock."""
    records = list(islice(copied(files, folder / PICTURES, read_person, SIDE), count))
    if not records:
        raise InputError("source", "none of its pictures shows a face, so the library is as it was")
    earlier = earlier_records(folder, fingerprint, read_person, {record.key for record in records})
    PhotoLibraryFile(fingerprint, records + earlier).save(folder / FILE)
    return records
