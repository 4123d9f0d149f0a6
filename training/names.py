"""The names of users' models, and the lock that lets one process write under a name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from slotpaint.errors import InputError
from slotpaint.folders import FIRST_SHIPPED, PORTRAITS, SHIPPED, models_in

# The names of shipped models, present and planned, are reserved so that no release comes to shadow a user's model.
RESERVED_NAMES = frozenset({*FIRST_SHIPPED, PORTRAITS, *models_in(SHIPPED)})


def checked_name(name: str) -> str:
    """Return the name, or refuse one that is malformed or reserved."""
    if not re.fullmatch(r"\w([\w. -]{0,62}\w)?", name):
        raise InputError("name", f"{name!r} must be up to 64 letters and digits, with only . - _ or spaces between")
    if name.lower() in RESERVED_NAMES:
        raise InputError("name", f"{name!r} is the name of a shipped model; choose another")
    return name


def run_name(name: str | None, source_name: str, data_dir: Path) -> str:
    """Return the name to train under, by default the source's.

    A run that was begun before a model of its name was shipped resumes under that name.
    """
    plain = re.sub(r"\W+", "-", source_name)[:60].strip("-") or "pictures"
    wanted = plain if name is None else name
    if wanted.lower() in RESERVED_NAMES - FIRST_SHIPPED and (data_dir / "runs" / wanted).is_dir():
        return wanted
    return checked_name(f"my-{plain}" if name is None and plain.lower() in RESERVED_NAMES else wanted)


def is_taken(name: str, data_dir: Path) -> bool:
    """Return whether a model, a run or a library has this name, in any case, as some file systems ignore that."""
    folders = [folder for parent in ("models", "runs", "libraries") for folder in data_dir.glob(f"{parent}/*")]
    return name.casefold() in {folder.name.casefold() for folder in folders}


def name_taken(folder: Path) -> InputError:
    return InputError("name", f"there is already a model in {folder}; choose another name")


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Create and lock a folder for the block, or refuse if another process has locked it."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "lock", timeout=0).acquire()
    except Timeout as error:
        raise InputError("name", f"another process is working on {folder.name!r}") from error
    with lock:
        yield
