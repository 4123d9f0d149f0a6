"""Build a library of layers from picture files: anew, in the place of another, or by adding to it."""

import math
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import torch

from slotpaint.errors import InputError
from slotpaint.events import skip, track
from slotpaint.imaging.colours import main_colour
from slotpaint.library.layers.file import KEY_LENGTH, LayerLibraryFile, Layout, Record, checksum
from slotpaint.model.filters import floats
from slotpaint.model.portraits import Pixels
from slotpaint.saving import whole_file
from slotpaint.stored import optional_file

# A colour is named from about this many pixels along a side.
COLOUR_SAMPLES = 128
# The index is written whenever it has grown by this share. A server reads the whole library again each time.
GROWTH = 0.5
MOST_UNSAVED = 1000


def colour_of(picture: Pixels, mask: Pixels) -> str:
    """Return the name of the commonest colour where a mask (height, width) is mostly set."""
    step = max(picture.shape) // COLOUR_SAMPLES + 1
    pixels = torch.from_numpy(floats(picture[::step, ::step])).permute(2, 0, 1)
    return main_colour(pixels, torch.from_numpy(mask[::step, ::step] > 127))


class Builder(ABC):
    """Reads pictures into one family's libraries. Whoever writes in a folder must hold its lock."""

    layout: Layout
    stage: str
    """What its progress is called."""
    lack: str
    """What is wrong with a source of which no picture can be used."""
    fingerprint = ""

    @abstractmethod
    def store(self, data: bytes, key: str, folder: Path) -> Record:
        """Copy a picture's file into the library in `folder` and return its record, or raise an `InputError`."""

    @abstractmethod
    def summary(self, library: LayerLibraryFile) -> str:
        """Return a sentence that says what a library lists."""

    def group(self, by: str | None, concepts: int | None, rename: Mapping[str, str]) -> None:
        """Choose how a new library's concepts are made and named, or refuse what cannot be done."""
        for flag, given in {"by": by, "concepts": concepts, "rename": rename}.items():
            if given:
                raise InputError(flag, "the concepts of a model for photographs are its parts, and do not change")

    def indexed(self, records: list[Record]) -> LayerLibraryFile:
        """Return a new library of these records."""
        return LayerLibraryFile(records, self.fingerprint)

    def joined(self, library: LayerLibraryFile, added: Sequence[Record]) -> LayerLibraryFile:
        """Return a library with more records, under its own concepts."""
        return replace(library, records=list({each.key: each for each in (*library.records, *added)}.values()))

    def read_again(self, record: Record, file: Path) -> Record | None:
        """Return a record that other weights made as these would make it."""
        return record

    def _write_copy(self, folder: Path, record: Record, copy: bytes) -> None:
        (folder / self.layout.pictures).mkdir(parents=True, exist_ok=True)
        with whole_file(self.layout.files(folder, record)[0]) as file:
            file.write(copy)

    def gather(
        self, files: Sequence[Path], folder: Path, wanted: Callable[[str], bool] = bool, most: int | None = None
    ) -> Iterator[Record]:
        """Store each different picture whose key is `wanted`, and yield its record. Bad files are reported."""
        seen = set[str]()
        for path in track(files, self.stage, min(len(files), most or len(files))):
            try:
                data = path.read_bytes()
            except OSError as error:
                skip(path, error.strerror or str(error))
                continue
            if (key := checksum(data)[:KEY_LENGTH]) not in seen and wanted(key):
                seen.add(key)
                try:
                    yield self.store(data, key, folder)
                except InputError as error:
                    skip(path, error.cause)

    def earlier(self, folder: Path, replaced: Collection[str] = ()) -> list[Record]:
        """Return the records of any library in `folder` as these weights read them, but for the `replaced` keys."""
        if not (folder / self.layout.index).exists():
            return []
        library = self.layout.load(folder)
        pairs = ((each, self.layout.files(folder, each)[0]) for each in library.records if each.key not in replaced)
        is_current = library.fingerprint == self.fingerprint
        records = (record if is_current else self.read_again(record, file) for record, file in pairs if file.exists())
        return list(filter(None, records))

    def write(self, folder: Path, records: list[Record], unlisted: Sequence[Record] = ()) -> str:
        """Write the index of a new library, and say what it lists."""
        if not records:
            raise InputError("source", self.lack)
        library = self.indexed(records)
        others = [record.with_entries(listed=False) for record in unlisted]
        replace(library, records=library.records + others).save(folder / self.layout.index)
        return self.summary(library)

    def rebuild(self, folder: Path, files: Sequence[Path], count: int) -> str:
        """Make up to `count` pictures the listed ones. Those from before stay, so that their ids still work."""
        records = list(islice(self.gather(files, folder, most=count), count))
        return self.write(folder, records, self.earlier(folder, {record.key for record in records}))

    def copy(self, records: Sequence[Record], folder: Path, draft: Path) -> None:
        """Copy some pictures' files from the library in `folder` to that in `draft`."""
        for file in chain.from_iterable(self.layout.files(folder, record) for record in records):
            (draft / self.layout.pictures).mkdir(exist_ok=True)
            shutil.copy(file, draft / self.layout.pictures)

    def carry(self, draft: Path, folder: Path, listed: bool) -> None:
        """Give the library in `draft` whichever pictures it lacks of the one in `folder`, which it is to replace."""
        library, records = self.layout.load(draft), []
        # Damage to the earlier model must not cost the new one.
        with optional_file(folder / self.layout.index, []):
            records = self.earlier(folder, {record.key for record in library.records})
        self.copy(records, folder, draft)
        carried = [record.with_entries(listed=listed) for record in records]
        replace(library, records=library.records + carried).save(draft / self.layout.index)

    def fill(self, folder: Path, files: Sequence[Path], seconds: float = math.inf) -> int:
        """Append the pictures that a library does not list, for up to `seconds`, while it is in use. Count them."""
        until = time.monotonic() + seconds
        library = self.layout.load(folder)
        known = {record.key for record in library.records if record.listed}
        added, saved = list[Record](), 0
        try:
            for record in self.gather(files, folder, lambda key: key not in known) if seconds > 0 else ():
                added.append(record)
                if time.monotonic() > until:
                    break
                if len(added) - saved > min(GROWTH * (len(known) + saved), MOST_UNSAVED):
                    self.joined(library, added).save(folder / self.layout.index)
                    saved = len(added)
        finally:
            if len(added) > saved:
                self.joined(library, added).save(folder / self.layout.index)
        return len(added)
