"""Find damage in a model's files without loading it. Each file is checked again only when it changes."""

import zipfile
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from slotpaint.errors import InputError
from slotpaint.model.checkpoint import WEIGHTS, read_weights
from slotpaint.model.completion import completer
from slotpaint.stored import reporting_damage

LIBRARIES = "*library.npz"
CACHE_SIZE = 1024


class FileState(NamedTuple):
    changed: int
    size: int
    inode: int


Stamp = FileState | None


def stamp(file: Path) -> Stamp:
    """Return what changes when a file is replaced, even twice within one tick of the file system's clock."""
    try:
        status = file.stat()
    except OSError:
        return None
    return FileState(status.st_mtime_ns, status.st_size, status.st_ino)


def damage_of(file: Path, fingerprint: str) -> str | None:
    """Say what is wrong with the weights, the completer or a library of the model with this fingerprint."""
    return _damage_of(file, fingerprint, stamp(file))


@lru_cache(CACHE_SIZE)
def _damage_of(file: Path, fingerprint: str, _stamp: object) -> str | None:
    try:
        if file.name == WEIGHTS:
            read_weights(file.parent, fingerprint)
        elif file.name == completer.FILE:
            completer.load_completer(file.parent, fingerprint)
        else:
            with reporting_damage("model", file), zipfile.ZipFile(file) as arrays:
                if name := arrays.testzip():
                    raise ValueError(f"{name} fails its checksum")
    except InputError as error:
        return error.cause
    return None
