"""The pictures behind a library: stored with it, downloaded, or in a folder of the user's."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from slotpaint.errors import InputError, Unavailable
from slotpaint.imaging.files import pictures_in
from slotpaint.library.photo.build import ReadPerson, record_of
from slotpaint.library.photo.downloads import FOLDER_SETTING, downloaded, fetch_pictures
from slotpaint.library.photo.file import PICTURES, PhotoLibraryFile, Record, checksum
from slotpaint.tasks import Report, Task

logger = logging.getLogger(__name__)


def _whole(path: Path, record: Record) -> bytes | None:
    with suppress(OSError):
        if checksum(data := path.read_bytes()) == record.checksum:
            return data
    return None


class Readings:
    """Records of files, each read once for a set of weights and then kept on disk by its checksum."""

    def __init__(self, data_dir: Path, fingerprint: str, read_person: ReadPerson, known: Sequence[Record]) -> None:
        self._folder = data_dir / "cache" / "photos" / fingerprint
        self._fingerprint = fingerprint
        self._read_person = read_person
        self._known = {record.checksum: record for record in known}

    def of(self, data: bytes) -> Record | None:
        """An entry that is damaged, or cannot be written, is simply read again."""
        if (whole := checksum(data)) in self._known:
            return self._known[whole]
        path = self._folder / f"{whole}.npz"
        with suppress(InputError):
            return next(iter(PhotoLibraryFile.load(path).records), None)
        record = record_of("", data, self._read_person)
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            PhotoLibraryFile(self._fingerprint, [record] if record else []).save(path)
        return record


class PictureStore(ABC):
    """Its pictures arrive one by one, once its task has been started."""

    def __init__(self, patience: float | None) -> None:
        self.task = Task("Library", "pictures", self._fill, patience)
        # It is replaced and never changed, so threads read it with no lock.
        self._arrived: Mapping[str, tuple[int, Record, Path]] = {}

    @abstractmethod
    def _fill(self, report: Report) -> None: ...

    def may_have(self, key: str) -> bool:
        """False where it is known without filling that no picture has this key."""
        return True

    def _add(self, place: int, record: Record, path: Path) -> None:
        self._arrived = {**self._arrived, record.key: (place, record, path)}

    def records(self) -> list[Record]:
        """Those that have arrived, in the library's order."""
        return [record for _, record, _ in sorted(self._arrived.values(), key=lambda entry: entry[0])]

    def find(self, key: str) -> Record | None:
        if key not in self._arrived and self.may_have(key):
            try:
                self.task.finish()
            except Unavailable:
                if key not in self._arrived:
                    raise
        return entry[1] if (entry := self._arrived.get(key)) else None

    def file(self, key: str) -> bytes:
        """A file that has gone or changed is looked for again, once."""
        for _ in range(2):
            if self.find(key) and (entry := self._arrived.get(key)):
                if data := _whole(entry[2], entry[1]):
                    return data
                self._arrived = {other: kept for other, kept in self._arrived.items() if other != key}
                self.task.reopen()
        raise InputError("id", "its picture has been changed or removed since it joined the library")


class ListedPictures(PictureStore):
    """One whose pictures a library file names."""

    def __init__(self, stored: PhotoLibraryFile, folder: Path, patience: float | None) -> None:
        super().__init__(patience)
        self._stored = stored
        self._folder = folder
        self._places = {record.key: place for place, record in enumerate(stored.records)}

    def may_have(self, key: str) -> bool:
        return key in self._places


class DownloadedPictures(ListedPictures):
    def _fill(self, report: Report) -> None:
        records = self._stored.records
        missing = []

        def arrived(record: Record) -> None:
            self._add(self._places[record.key], record, downloaded(self._folder, record))
            report(len(self._arrived), len(records))

        for record in records:
            if record.key in self._arrived or _whole(downloaded(self._folder, record), record):
                arrived(record)
            else:
                missing.append(record)
        if missing:
            report(len(self._arrived), len(records))
            fetch_pictures(self._stored.address or "", missing, self._folder, arrived)


class StoredPictures(ListedPictures):
    """Its pictures lie beside its file. Weights other than those that wrote it read them again."""

    def __init__(self, stored: PhotoLibraryFile, folder: Path, readings: Readings, patience: float | None) -> None:
        super().__init__(stored, folder / PICTURES, patience)
        self._readings = readings

    def _fill(self, report: Report) -> None:
        records = self._stored.records
        lost = []
        for place, record in enumerate(records):
            if (data := _whole(path := self._folder / record.name, record)) is None:
                lost.append(path)
            elif read := self._readings.of(data):
                self._add(place, replace(read, key=record.key, name=record.name, listed=record.listed), path)
            report(place + 1, len(records))
        if lost:
            cure = "Restore them, or build another library with `slotpaint library`"
            raise Unavailable("model", f"{len(lost)} of its pictures are missing or damaged, such as {lost[0]}. {cure}")


class FolderPictures(PictureStore):
    def __init__(self, folder: Path, readings: Readings, patience: float | None) -> None:
        super().__init__(patience)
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
        if not self._arrived:
            lack = "none of its pictures shows a face" if files else "that is not a folder with pictures in it"
            cure = "Name a folder of portraits, or unset it to download the usual ones"
            raise Unavailable("model", f"{FOLDER_SETTING} names {self._folder}, but {lack}. {cure}")
