"""A photo library that a user rebuilt. It is kept in the data folder, and is listed instead of the model's own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from slotpaint.errors import InputError
from slotpaint.library.parts.build import ReadSubject, copied, record_of
from slotpaint.library.parts.file import FILE, PICTURES, PartLibraryFile, Record

SIDE = 1280


def earlier_records(folder: Path, fingerprint: str, read_subject: ReadSubject, replaced: set[str]) -> list[Record]:
    """Return unlisted records of the pictures that only the earlier library has, so that their ids still work."""
    if not (folder / FILE).exists():
        return []
    stored = PartLibraryFile.load(folder / FILE)
    same_weights = stored.fingerprint == fingerprint
    records = []
    for record in stored.records:
        path = folder / PICTURES / record.name
        if record.key not in replaced and path.exists():
            current = record if same_weights else record_of(record.name, path.read_bytes(), read_subject)
            if current:
                records.append(replace(current, key=record.key, listed=False))
    return records


def write_rebuilt(
    folder: Path, files: Sequence[Path], count: int, fingerprint: str, read_subject: ReadSubject
) -> list[Record]:
    """Copy up to `count` pictures into `folder`, and make them the listed library. The caller must hold its lock."""
    records = list(islice(copied(files, folder / PICTURES, read_subject, SIDE), count))
    if not records:
        raise InputError("source", "none of its pictures shows a face, so the library is as it was")
    earlier = earlier_records(folder, fingerprint, read_subject, {record.key for record in records})
    PartLibraryFile(fingerprint, records + earlier).save(folder / FILE)
    return records
