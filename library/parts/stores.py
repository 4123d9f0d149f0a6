"""The places that a library's pictures come from: beside its file, a download, or a folder of the user's."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from slotpaint.errors import InputError, Unavailable
from slotpaint.imaging.files import pictures_in
from slotpaint.library.parts.build import ReadSubject, record_of
from slotpaint.library.parts.downloads import FOLDER_SETTING, downloaded, fetch_pictures
from slotpaint.library.parts.file import PICTURES, PartLibraryFile, Record, checksum
from slotpaint.tasks import Report, Task

logger = logging.getLogger(__name__)


def _verified_bytes(path: Path, record: Record) -> bytes | None:
    """Return a file's bytes, or None if it is missing or does not match the record's checksum."""
    with suppress(OSError):
        if checksum(data := path.read_bytes()) == record.checksum:
            return data
    return None


class Readings:
    """A disk cache of records by their files' checksums, so that each file is encoded once for a set of weights."""

    def __init__(self, data_dir: Path, fingerprint: str, read_subject: ReadSubject, known: Sequence[Record]) -> None:
        self._folder = data_dir / "cache" / "photos" / fingerprint
        self._fingerprint = fingerprint
        self._read_subject = read_subject
        self._known = {record.checksum: record for record in known}

    def of(self, data: bytes) -> Record | None:
        """Return a file's record, or None if it shows no face. A damaged or unwritable entry is just computed again."""
        if (file_checksum := checksum(data)) in self._known:
            return self._known[file_checksum]
        path = self._folder / f"{file_checksum}.npz"
        with suppress(InputError):
            return next(iter(PartLibraryFile.load(path).records), None)
        record = record_of("", data, self._read_subject)
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            PartLibraryFile(self._fingerprint, [record] if record else []).save(path)
        return record


class PictureStore(ABC):
    """A set of pictures, which become ready one by one once its task has been started."""

    def __init__(self, timeout: float | None) -> None:
        self.task = Task("Library", "pictures", self._fill, timeout)
        # Each picture's position, record and path, by key. It is replaced and never changed, so threads need no lock.
        self._ready: Mapping[str, tuple[int, Record, Path]] = {}

    @abstractmethod
    def _fill(self, report: Report) -> None:
        """Make the pictures ready, calling `_add` for each."""

    def may_have(self, key: str) -> bool:
        """Return False if it is known, without filling the store, that no picture has this key."""
        return True

    def _add(self, place: int, record: Record, path: Path) -> None:
        self._ready = {**self._ready, record.key: (place, record, path)}

    def records(self) -> list[Record]:
        """Return the records of the pictures that are ready, in the library's order."""
        return [record for _, record, _ in sorted(self._ready.values(), key=lambda entry: entry[0])]

    def find(self, key: str) -> Record | None:
        """Return a picture's record, or None. If it is not ready yet, fill the store first."""
        if key not in self._ready and self.may_have(key):
            try:
                self.task.finish()
            except Unavailable:
                if key not in self._ready:
                    raise
        return entry[1] if (entry := self._ready.get(key)) else None

    def file(self, key: str) -> bytes:
        """Return a picture's bytes. If the file has gone or changed, the store is filled again, once."""
        for _ in range(2):
            if self.find(key) and (entry := self._ready.get(key)):
                _, record, path = entry
                if data := _verified_bytes(path, record):
                    return data
                self._ready = {other: kept for other, kept in self._ready.items() if other != key}
                self.task.reopen()
        raise InputError("id", "its picture has been changed or removed since it joined the library")


class ListedPictures(PictureStore):
    """A store whose pictures are named in a library file."""

    def __init__(self, stored: PartLibraryFile, folder: Path, timeout: float | None) -> None:
        super().__init__(timeout)
        self._stored = stored
        self._folder = folder
        self._places = {record.key: place for place, record in enumerate(stored.records)}

    def may_have(self, key: str) -> bool:
        return key in self._places


class DownloadedPictures(ListedPictures):
    """A store that downloads its pictures from the library's address."""

    def _fill(self, report: Report) -> None:
        records = self._stored.records
        missing = []

        def add(record: Record) -> None:
            self._add(self._places[record.key], record, downloaded(self._folder, record))
            report(len(self._ready), len(records))

        for record in records:
            if record.key in self._ready or _verified_bytes(downloaded(self._folder, record), record):
                add(record)
            else:
                missing.append(record)
        if missing:
            report(len(self._ready), len(records))
            fetch_pictures(self._stored.address or "", missing, self._folder, add)


class StoredPictures(ListedPictures):
    """A store whose pictures lie beside the library's file. They are encoded again if the weights have changed."""

    def __init__(self, stored: PartLibraryFile, folder: Path, readings: Readings, timeout: float | None) -> None:
        super().__init__(stored, folder / PICTURES, timeout)
        self._readings = readings

    def _fill(self, report: Report) -> None:
        records = self._stored.records
        lost = []
        for place, record in enumerate(records):
            if (data := _verified_bytes(path := self._folder / record.name, record)) is None:
                lost.append(path)
            elif current := self._readings.of(data):
                self._add(place, replace(current, key=record.key, name=record.name, listed=record.listed), path)
            report(place + 1, len(records))
        if lost:
            remedy = "Restore them, or build another library with `slotpaint library`"
            raise Unavailable(
                "model", f"{len(lost)} of its pictures are missing or damaged, such as {lost[0]}. {remedy}"
            )


class FolderPictures(PictureStore):
    """A store of every picture with a face in a folder of the user's."""

    def __init__(self, folder: Path, readings: Readings, timeout: float | None) -> None:
        super().__init__(timeout)
        self._folder = folder
        self._readings = readings

    def _fill(self, report: Report) -> None:
        files = pictures_in(self._folder)
        for place, path in enumerate(files):
            report(place, len(files))
            try:
                if (record := self._readings.of(path.read_bytes())) is None:
                    raise InputError("", "it shows no face")
                self._add(place, record, path)
            except Unavailable:
                raise
            except (InputError, OSError) as error:
                logger.warning("%s is left out of the library: %s", path, error)
        report(len(files), len(files))
        if not self._ready:
            lack = "none of its pictures shows a face" if files else "that is not a folder with pictures in it"
            remedy = "Name a folder of portraits, or unset it to download the usual ones"
            raise Unavailable("model", f"{FOLDER_SETTING} names {self._folder}, but {lack}. {remedy}")
