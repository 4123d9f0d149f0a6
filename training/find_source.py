"""Turn what a user typed into a source of pictures."""

import os
from pathlib import Path

from slotpaint.errors import InputError
from slotpaint.training.data.folder import Folder
from slotpaint.training.data.sources import Source
from slotpaint.training.synthetic.sources import BUILT_IN, built_in_source, is_built_in


def find_source(source: str | os.PathLike[str], masks: str | os.PathLike[str] | bool = False) -> Source:
    """Return the source that a user named. `masks` is a folder, or whether to use a built-in data set's own."""
    path = Path(source).expanduser()
    folder = None if isinstance(masks, bool) else Path(masks).expanduser()
    if not is_built_in(source) and path.is_dir():
        return Folder(path, folder)
    if not is_built_in(source) and not path.exists():
        cause = f"{os.fspath(source)!r} is neither a folder nor an HDF5 file nor a built-in data set"
        raise InputError("source", f"{cause} ({', '.join(BUILT_IN)})")
    if folder:
        raise InputError("masks", "a folder of masks goes with a folder of pictures")
    if not is_built_in(source):
        # Imported here, as every server imports this module and few read HDF5.
        from slotpaint.training.data.hdf5 import Hdf5

        return Hdf5(path)
    return built_in_source(str(source), bool(masks))


def shown_source(source: str | os.PathLike[str]) -> str:
    """Return a source as a command would name it from the folder that holds it."""
    return str(source) if is_built_in(source) else f"./{Path(source).resolve().name}"
