"""From what a user typed to a source of pictures."""

import os
from pathlib import Path

from slotpaint.errors import InputError
from slotpaint.training.datasets.built_in import BUILT_IN, Avatars, Objects
from slotpaint.training.datasets.folder import Folder
from slotpaint.training.datasets.hdf5 import Hdf5
from slotpaint.training.datasets.sources import Source


def is_built_in(source: str | os.PathLike[str]) -> bool:
    """A file or folder wins over a built-in data set of its name, except `avatars`, where `./avatars` is the folder."""
    return source == "avatars" or (source in BUILT_IN and not Path(source).exists())


def find_source(source: str | os.PathLike[str], masks: str | os.PathLike[str] | bool = False) -> Source:
    """`masks` is a folder of them, or whether to use those that a built-in data set has."""
    path, folder = Path(source).expanduser(), None if isinstance(masks, bool) else Path(masks).expanduser()
    if not is_built_in(source) and path.is_dir():
        return Folder(path, folder)
    if not is_built_in(source) and not path.exists():
        cause = f"{os.fspath(source)!r} is neither a folder nor an HDF5 file nor a built-in data set"
        raise InputError("source", f"{cause} ({', '.join(BUILT_IN)})")
    if folder:
        raise InputError("masks", "a folder of masks goes with a folder of pictures")
    if not is_built_in(source):
        return Hdf5(path)
    return Avatars(bool(masks)) if source == "avatars" else Objects(str(source), bool(masks))
