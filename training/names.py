"""The names of users' models, and the right to write under one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from slotpaint.errors import InputError
from slotpaint.folders import FIRST_SHIPPED, PHOTO_MODEL, SHIPPED, models_in

# Of shipped models, today's and those planned, so that no release comes to shadow a user's model.
RESERVED_NAMES = frozenset({*FIRST_SHIPPED, PHOTO_MODEL, *models_in(SHIPPED)})


def _plain_name(source_name: str) -> str:
    return re.sub(r"\W+", "-", source_name)[:60].strip("-") or "pictures"


def default_name(source_name: str) -> str:
    name = _plain_name(source_name)
    return f"my-{name}" if name.lower() in RESERVED_NAMES else name


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w. -]{0,62}\w)?", name):
        raise InputError("name", f"{name!r} must be up to 64 letters and digits, with only . - _ or spaces between")
    if name.lower() in RESERVED_NAMES:
        raise InputError("name", f"{name!r} is the name of a shipped model; choose another")
    return name


def run_name(name: str | None, source_name: str, data_dir: Path) -> str:
    """The name to train under. A run that was begun before a model of its name was shipped resumes under it."""
    wanted = _plain_name(source_name) if name is None else name
    if wanted.lower() in RESERVED_NAMES - FIRST_SHIPPED and (data_dir / "runs" / wanted).is_dir():
        return wanted
    return checked_name(default_name(source_name) if name is None else name)


def name_taken(folder: Path) -> InputError:
    return InputError("name", f"there is already a model in {folder}; choose another name")


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "lock", timeout=0).acquire()
    except Timeout as error:
        raise InputError("name", f"another process is working on {folder.name!r}") from error
    with lock:
        yield
