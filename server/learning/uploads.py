"""`uploads/ID` in the data folder: pictures that were sent to learn from.

A picture is stored under its checksum, so no name that a user gave becomes a path, and copies count once.
"""

import hashlib
import io
import re
import time
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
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
from slotpaint.imaging.exclusions import (
    IN_SYSTEM_FOLDER,
    MASK,
    in_system_folder,
    is_hidden,
    looks_like_mask,
    named_as_masks,
)
from slotpaint.imaging.files import read_file
from slotpaint.imaging.pictures import READABLE, SUFFIXES, on_white, opened
from slotpaint.saving import finish_removals, remove_folder
from slotpaint.server.learning import archives
from slotpaint.server.learning.limits import LIMITS, check_room, check_unpacking, in_units
from slotpaint.server.learning.receiving import Received
from slotpaint.stored import stored_json, write_json

VERSION = 1
FILE = "upload.json"
ID = re.compile(r"[0-9a-f]{16}")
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
        if in_system_folder(PurePosixPath(self.name)):
            return f"it is {IN_SYSTEM_FOLDER}"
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


def _named_as_masks(upload: Upload, candidates: Sequence[_Candidate]) -> set[str]:
    """Return the names so far that suggest masks. A mask may be sent before its picture."""
    names = [*upload.pictures.values(), *upload.skipped, *(candidate.name for candidate in candidates)]
    paths = {name: path for name in names if (path := PurePosixPath(name)).suffix.lower() in SUFFIXES}
    masks = named_as_masks(paths.values())
    return {name for name, path in paths.items() if path in masks}


def _check_limits(upload: Upload, more: Sequence[int] = ()) -> None:
    """Refuse an upload that would be past a limit with `more` pictures of these sizes."""
    if (pictures := len(upload.pictures) + len(more)) > LIMITS.pictures:
        raise TooLarge("files", f"that makes at least {pictures:,} pictures, and the limit is {LIMITS.pictures:,}")
    check_unpacking("files", pictures + len(upload.skipped), upload.size + sum(more))


def _check_declared(upload: Upload, candidates: Sequence[_Candidate], masks: set[str], folder: Path) -> None:
    """Refuse by names and declared sizes, before anything is unpacked. What may be a copy or a mask is not counted."""
    readable = [candidate for candidate in candidates if not candidate.objection()]
    check_unpacking("files", len(candidates), sum(candidate.size for candidate in readable))
    known = {file.stat().st_size for file in folder.iterdir()}
    doubtful = masks | upload.skipped.keys()
    distinct = {(PurePosixPath(each.name).name, each.size) for each in readable if each.name not in doubtful}
    sizes = [size for _, size in distinct if size not in known]
    _check_limits(upload, sizes)
    check_room("files", folder, sum(sizes))


def _store(upload: Upload, candidate: _Candidate, may_be_mask: bool, folder: Path) -> None:
    """Write a picture whose header is sound. Whether the rest is, the job finds out."""
    name = candidate.name
    try:
        if objection := candidate.objection():
            raise InputError(name, objection)
        with opened(data := candidate.read()) as image:
            stored = f"{hashlib.sha256(data).hexdigest()[:24]}.{str(image.format).lower()}"
        if upload.pictures.get(stored) == name:
            return
        if may_be_mask and looks_like_mask(name, lambda: data):
            raise InputError(name, f"it is {MASK}")
        if stored in upload.pictures:
            raise InputError(name, f"it is a copy of {upload.pictures[stored]}")
    except InputError as error:
        upload.skipped[name] = error.cause
        _check_limits(upload)
        return
    _check_limits(upload, [len(data)])
    check_room("files", folder, len(data))
    (folder / stored).write_bytes(data)
    upload.pictures[stored] = name
    upload.size += len(data)


def _withdraw_masks(upload: Upload, names: set[str], folder: Path) -> None:
    for stored, name in list(upload.pictures.items()):
        if name in names and looks_like_mask(name, (folder / stored).read_bytes):
            del upload.pictures[stored]
            upload.skipped[name] = f"it is {MASK}"
            upload.size -= (folder / stored).stat().st_size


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
        if not (ID.fullmatch(id) and (self._folder / id / FILE).exists()):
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

    def _prune(self, id: str) -> None:
        upload = self.find(id)
        for file in self.pictures_folder(upload).iterdir():
            if file.name not in upload.pictures:
                file.unlink()

    @contextmanager
    def settled(self, id: str, timeout: float = -1) -> Iterator[Upload]:
        """Lock an upload, and yield it. Before and after, delete the files that a failure or a kill left unlisted."""
        with FileLock(self._folder / self.find(id).id / ".lock", timeout):
            self._prune(id)
            try:
                yield self.find(id)
            finally:
                self._prune(id)

    def add(self, id: str, files: Sequence[Received], check: Callable[[str], None]) -> Upload:
        """Store pictures, and the pictures of zips, unless `check` refuses the id. A refusal adds nothing."""
        wanted = (each._replace(name=each.name[-LONGEST_NAME:]) for each in _candidates(files) if not each.is_litter())
        candidates = list(islice(wanted, LIMITS.files + 1))
        with self.settled(id) as upload:
            check(id)
            folder = self.pictures_folder(upload)
            masks = _named_as_masks(upload, candidates)
            _withdraw_masks(upload, masks - _named_as_masks(upload, []), folder)
            _check_declared(upload, candidates, masks, folder)
            for candidate in candidates:
                _store(upload, candidate, candidate.name in masks, folder)
            self._save(upload)
        return upload

    def delete(self, id: str) -> None:
        remove_folder(self._folder / id)

    def sweep(self, used: Collection[str]) -> None:
        """Delete what kills left, and the uploads that no job uses and that nothing has been added to for a day."""
        finish_removals(self._folder)
        for id in (folder.name for folder in list(self._folder.glob("*/")) if ID.fullmatch(folder.name)):
            file = self._folder / id / FILE
            if id not in used and (not file.exists() or time.time() - file.stat().st_mtime > UNUSED_SECONDS):
                self.delete(id)
            else:
                # One that is locked is being added to.
                with suppress(InputError, OSError), self.settled(id, timeout=0):
                    pass
