"""Read zips as people really make them, in bounded time and memory. Nothing here writes under a member's name."""

import shutil
import stat
import zipfile
from contextlib import suppress
from typing import IO, Any, cast

from slotpaint.errors import InputError, TooLarge
from slotpaint.saving import DISK_FULL
from slotpaint.stored import DAMAGE

# `zipfile` reads an archive's whole directory at once, and all else in small pieces.
DIRECTORY_BYTES = 16 * 2**20
ENCRYPTED = 0x1
UTF8_NAME = 0x800
# `zipfile` unpacks only these methods a bounded piece at a time.
METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class _InPieces:
    """A file that refuses to be read in large pieces, so that a directory of millions of names is never parsed."""

    def __init__(self, file: IO[bytes], field: str) -> None:
        self._file = file
        self._field = field

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        if size > DIRECTORY_BYTES:
            raise TooLarge(self._field, "the zip lists far more files than the limit")
        return self._file.read(size)


def is_zip(file: IO[bytes]) -> bool:
    start = file.read(4)
    file.seek(0)
    return start in (b"PK\3\4", b"PK\5\6", b"PK\7\10", b"PK00")


def open_zip(file: IO[bytes], field: str, name: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(cast(IO[bytes], _InPieces(file, field)))
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(field, f"{name!r} is not a whole zip; it may have been cut short") from error


def name_of(member: zipfile.ZipInfo) -> str:
    """Return a member's path with forward slashes. Macs write UTF-8 without saying so, and Windows backslashes."""
    name = member.filename
    if not member.flag_bits & UTF8_NAME:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def files_of(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [member for member in archive.infolist() if not name_of(member).endswith("/")]


def unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: IO[bytes]) -> None:
    """Copy a member's bytes, and never more than its header declares. The error says why one cannot be read."""
    name = name_of(member)
    if member.flag_bits & ENCRYPTED:
        raise InputError(name, "it is locked with a password; zip it again with none")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise InputError(name, "it is a link, not a file")
    if member.compress_type not in METHODS:
        method = getattr(zipfile, "compressor_names", {}).get(member.compress_type, "an unknown method")
        raise InputError(name, f"it is packed with {method}; zip it again with plain Deflate, or send the folder")
    try:
        with archive.open(member) as source:
            shutil.copyfileobj(source, target)
    except DAMAGE as error:
        if getattr(error, "errno", None) in DISK_FULL:
            raise
        raise InputError(name, "it is damaged, and could not be unpacked") from error
