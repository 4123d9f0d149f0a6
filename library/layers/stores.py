"""Where a library of parts gets its pictures: beside its index, from a download, or from a folder of the user's."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from slotpaint.errors import InputError, NotReady, Unavailable
from slotpaint.imaging.files import pictures_in
from slotpaint.library.layers.downloads import FOLDER_SETTING, downloaded, fetch_pictures
from slotpaint.library.layers.file import PARTS, LayerLibraryFile, Record, checksum
from slotpaint.library.layers.part_builder import PartBuilder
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

    def __init__(self, data_dir: Path, builder: PartBuilder, libraries: Sequence[LayerLibraryFile]) -> None:
        self._folder = data_dir / "cache" / "photos" / builder.fingerprint
        self._builder = builder
        current = (library for library in libraries if library.fingerprint == builder.fingerprint)
        self._known = {record.checksum: record for library in current for record in library.records}

    def has(self, data: bytes) -> bool:
        return (name := checksum(data)) in self._known or (self._folder / f"{name}.npz").exists()

    def of(self, data: bytes) -> Record | None:
        """Return a file's record, or None if it shows no face. A damaged or unwritable entry is just computed again."""
        if (name := checksum(data)) in self._known:
            return self._known[name]
        with suppress(InputError):
            return next(iter(LayerLibraryFile.load(self._folder / f"{name}.npz").records), None)
        record = self._builder.read(data)
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            self._builder.indexed([record] if record else []).save(self._folder / f"{name}.npz")
        return record


class PictureStore(ABC):
    """A set of pictures, which become ready one by one once its task has been started."""

    def __init__(
        self, folder: Path, listed: LayerLibraryFile | None, readings: Readings, timeout: float | None
    ) -> None:
        self.task = Task("Library", "pictures", self._fill, timeout)
        self._folder, self._readings = folder, readings
        self._listed = listed or LayerLibraryFile([])
        self._keys = {record.key for record in listed.records} if listed else None
        self._ready: dict[str, tuple[int, Record, Path]] = {}
        """Each picture's position, record and path, by its key."""

    @abstractmethod
    def _fill(self, report: Report) -> None:
        """Make the pictures ready."""

    def records(self) -> tuple[Record, ...]:
        """Return the records of the pictures that are ready, in the library's order."""
        return tuple(record for _, record, _ in sorted(self._ready.copy().values(), key=lambda entry: entry[0]))

    def wait(self) -> None:
        """Wait until there are pictures to draw from."""
        self.task.settle()

    def promised(self) -> tuple[Record, ...]:
        """Return the records of the pictures that can be had, and download none for that."""
        with suppress(NotReady):
            self.wait()
        return self.records()

    def find(self, key: str) -> Record | None:
        """Return a picture's record, or None. If it is not ready yet, fill the store first."""
        if key not in self._ready and (self._keys is None or key in self._keys):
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
                if data := _verified_bytes(entry[2], entry[1]):
                    return data
                self._ready.pop(key, None)
                self.task.reopen()
        raise InputError("id", "its picture has been changed or removed since it joined the library")


class DownloadedPictures(PictureStore):
    """A store that downloads its pictures from the library's address."""

    def promised(self) -> tuple[Record, ...]:
        return self.records() if self.task.step.problem else tuple(self._listed.records)

    def _fill(self, report: Report) -> None:
        places = {record: place for place, record in enumerate(self._listed.records)}

        def add(record: Record) -> None:
            self._ready[record.key] = places[record], record, downloaded(self._folder, record)
            report(len(self._ready), len(places))

        for record in places:
            if record.key in self._ready or _verified_bytes(downloaded(self._folder, record), record):
                add(record)
        if missing := [record for record in places if record.key not in self._ready]:
            report(len(self._ready), len(places))
            fetch_pictures(self._listed.address or "", missing, self._folder, add)


class StoredPictures(PictureStore):
    """A store whose pictures lie beside the library's index. They are encoded again if the weights have changed."""

    def _fill(self, report: Report) -> None:
        records, lost = self._listed.records, []
        for place, record in enumerate(records):
            if (data := _verified_bytes(path := self._folder / PARTS.pictures / record.name, record)) is None:
                lost.append(path)
            elif current := self._readings.of(data):
                if current is not record:
                    current = replace(current, name=record.name).with_entries(key=record.key, listed=record.listed)
                self._ready[record.key] = place, current, path
            report(place + 1, len(records))
        if lost:
            cause = f"{len(lost)} of its pictures are missing or damaged, such as {lost[0]}"
            raise Unavailable("model", f"{cause}. Restore them, or build another library with `slotpaint library`")


class FolderPictures(PictureStore):
    """A store of every picture with a face in a folder of the user's. A server uses it while it is being read."""

    _is_slow = False

    def wait(self) -> None:
        """Once a wait has run out, no other begins while any picture is ready."""
        try:
            if not (self._is_slow and self._ready and self.task.step.state == "working"):
                self.task.settle()
        except NotReady:
            self._is_slow = True
            if not self._ready:
                raise

    def _fill(self, report: Report) -> None:
        """Those that have been read before come first, so that their ids work at once."""
        files = pictures_in(self._folder)
        waiting = dict(enumerate(files))
        for may_read in (False, True):
            for place, path in list(waiting.items()):
                report(len(files) - len(waiting), len(files))
                try:
                    if not (self._readings.has(data := path.read_bytes()) or may_read):
                        continue
                    if (record := self._readings.of(data)) is None:
                        raise InputError("", "it shows no face")
                    self._ready[record.key] = place, record, path
                except Unavailable:
                    raise
                except (InputError, OSError) as error:
                    logger.warning("%s is left out of the library: %s", path, error)
                del waiting[place]
        report(len(files), len(files))
        if not self._ready:
            lack = "none of its pictures shows a face" if files else "that is not a folder with pictures in it"
            remedy = "Name a folder of portraits, or unset it to download the usual ones"
            raise Unavailable("model", f"{FOLDER_SETTING} names {self._folder}, but {lack}. {remedy}")
