"""`uploads/ID` in the data folder: pictures that were sent to learn from.

A picture is stored under its checksum, so no name that a user gave becomes a path, and copies count once.
"""

import hashlib
import io
import re
import shutil
import time
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from uuid import uuid4

from filelock import FileLock
from PIL import Image, ImageOps
from pydantic.dataclasses import dataclass

from slotpaint.errors import InputError, NotFound, TooLarge
from slotpaint.imaging.files import read_file
from slotpaint.imaging.leftovers import is_hidden, leftovers
from slotpaint.imaging.pictures import READABLE, SUFFIXES, on_white, opened
from slotpaint.server.learning import archives
from slotpaint.server.learning.limits import LIMITS, check_room, check_unpacking, in_units
from slotpaint.server.learning.receiving import Received
from slotpaint.stored import stored_json, write_json

VERSION = 1
FILE = "upload.json"
UNUSED_SECONDS = 24 * 3600
LONGEST_NAME = 200
PREVIEWS = 10
PREVIEW_SIDE = 144
# What operating systems leave in folders, besides hidden files.
LITTER = frozenset({"thumbs.db", "desktop.ini"})
ARCHIVES = frozenset({".zip", ".rar", ".7z", ".tar", ".gz", ".tgz", ".bz2", ".xz"})


@dataclass
class Upload:
    id: str
    name: str
    """The name of the folder that holds its pictures. A model's description quotes it."""
    size: int = 0
    pictures: dict[str, str] = field(default_factory=dict)
    """Each stored file's name, and the name that it was sent under."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each other file was left out."""


class _Candidate(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes]
    fault: str | None = None
    """Why it is left out, if that is known already."""

    def objection(self) -> str | None:
        """Say why the file is left out, if that is plain without reading it."""
        suffix = PurePosixPath(self.name).suffix.lower()
        if self.fault or suffix in ARCHIVES:
            return self.fault or "only a zip is unpacked, and not one inside another"
        if suffix not in SUFFIXES:
            return f"its name is not that of a {READABLE} picture"
        return f"it is larger than {in_units(LIMITS.picture_bytes)}" if self.size > LIMITS.picture_bytes else None

    def is_litter(self) -> bool:
        parts = [part for part in self.name.lower().split("/") if part not in (".", "..")]
        return any(is_hidden(part) or part in LITTER for part in parts)


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    archives.unpack(archive, member, buffer := io.BytesIO())
    return buffer.getvalue()


def _candidates(files: Sequence[Received]) -> Iterator[_Candidate]:
    """Yield the files, with each zip's members in its place. Other formats, such as documents, are zips inside."""
    for name, size, file in files:
        suffix = PurePosixPath(name).suffix.lower()
        if name.startswith("._") or not (suffix == ".zip" or (not suffix and archives.is_zip(file))):
            yield _Candidate(name, size, file.read)
            continue
        try:
            archive = archives.open_zip(file, "files", name)
        except InputError as error:
            # A stray zip in a folder does not spoil the pictures beside it.
            if len(files) == 1:
                raise
            yield _Candidate(name, size, file.read, error.cause)
            continue
        for member in archives.files_of(archive):
            yield _Candidate(archives.name_of(member), member.file_size, partial(_unpacked, archive, member))


def _leftovers(upload: Upload, candidates: Sequence[_Candidate]) -> dict[str, str]:
    """Return the thumbnails and masks among all the names so far. A mask may be sent before its picture."""
    names = [*upload.pictures.values(), *upload.skipped, *(candidate.name[-LONGEST_NAME:] for candidate in candidates)]
    paths = {name: path for name in names if (path := PurePosixPath(name)).suffix.lower() in SUFFIXES}
    reasons = leftovers(paths.values())
    return {name: f"it is {reasons[path]}" for name, path in paths.items() if path in reasons}


def _check_limits(upload: Upload, candidates: Sequence[_Candidate], folder: Path) -> None:
    """Refuse by names and declared sizes alone, before anything is unpacked."""
    sizes = [candidate.size for candidate in candidates if not candidate.objection()]
    if (pictures := len(upload.pictures) + len(sizes)) > LIMITS.pictures:
        raise TooLarge("files", f"that makes {pictures:,} pictures, and the limit is {LIMITS.pictures:,}")
    check_unpacking("files", len(upload.pictures) + len(upload.skipped) + len(candidates), upload.size + sum(sizes))
    check_room("files", folder, sum(sizes))


def _store(upload: Upload, candidate: _Candidate, folder: Path) -> None:
    """Write a picture whose header is sound. Whether the rest is, the job finds out."""
    name = candidate.name[-LONGEST_NAME:]
    try:
        if objection := candidate.objection():
            raise InputError(name, objection)
        with opened(data := candidate.read()) as image:
            stored = f"{hashlib.sha256(data).hexdigest()[:24]}.{str(image.format).lower()}"
        if stored not in upload.pictures:
            (folder / stored).write_bytes(data)
            upload.pictures[stored] = name
            upload.size += len(data)
        elif upload.pictures[stored] != name:
            raise InputError(name, f"it is a copy of {upload.pictures[stored]}")
    except InputError as error:
        upload.skipped[name] = error.cause


class Uploads:
    """The uploads of a data folder, which several servers may share."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "uploads"

    def _save(self, upload: Upload) -> None:
        write_json(self._folder / upload.id / FILE, VERSION, asdict(upload))

    def create(self, name: str) -> Upload:
        plain = re.sub(r"\W+", "-", name)[:50].strip("-") or "pictures"
        upload = Upload(uuid4().hex[:16], plain)
        self.pictures_folder(upload).mkdir(parents=True)
        self._save(upload)
        return upload

    def find(self, id: str) -> Upload:
        if not (re.fullmatch(r"[0-9a-f]{16}", id) and (self._folder / id / FILE).exists()):
            raise NotFound("upload", f"there is no upload {id!r}")
        with stored_json("upload", self._folder / id / FILE, VERSION) as stored:
            return Upload(**stored)

    def pictures_folder(self, upload: Upload) -> Path:
        return self._folder / upload.id / upload.name

    def files(self, upload: Upload) -> list[Path]:
        return [self.pictures_folder(upload) / stored for stored in sorted(upload.pictures)]

    def preview(self, upload: Upload) -> Image.Image:
        """Return a strip of some of the pictures, cropped to squares."""
        strip = Image.new("RGB", (PREVIEWS * PREVIEW_SIDE, PREVIEW_SIDE), "white")
        for place, file in enumerate(self.files(upload)[:PREVIEWS]):
            with suppress(InputError):
                strip.paste(ImageOps.fit(on_white(read_file(file)), (PREVIEW_SIDE,) * 2), (place * PREVIEW_SIDE, 0))
        return strip

    def add(self, id: str, files: Sequence[Received]) -> Upload:
        """Store pictures, and the pictures of zips. A request that is refused adds nothing."""
        folder = self.pictures_folder(self.find(id))
        wanted = (candidate for candidate in _candidates(files) if not candidate.is_litter())
        candidates = list(islice(wanted, LIMITS.files + 1))
        with FileLock(folder.with_name(".lock")):
            upload = self.find(id)
            faults = _leftovers(upload, candidates)
            candidates = [each._replace(fault=faults.get(each.name[-LONGEST_NAME:], each.fault)) for each in candidates]
            withdrawn = [folder / stored for stored, name in upload.pictures.items() if name in faults]
            for file in withdrawn:
                name = upload.pictures.pop(file.name)
                upload.skipped[name] = faults[name]
                upload.size -= file.stat().st_size
            _check_limits(upload, candidates, folder)
            for candidate in candidates:
                _store(upload, candidate, folder)
            self._save(upload)
            for file in withdrawn:
                if file.name not in upload.pictures:
                    file.unlink()
        return upload

    def delete(self, id: str) -> None:
        shutil.rmtree(self._folder / id, ignore_errors=True)

    def sweep(self, used: Collection[str]) -> None:
        """Delete the uploads that no job uses, and that nothing has been added to for a day."""
        for file in self._folder.glob(f"*/{FILE}"):
            if file.parent.name not in used and time.time() - file.stat().st_mtime > UNUSED_SECONDS:
                self.delete(file.parent.name)
