"""Write files and folders so that a kill or a full disk leaves the old one or the new one, whole."""

import errno
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from slotpaint.errors import InUse

# Windows's codes for "access is denied", "in use by another process" and "locked by another process".
IN_USE = (5, 32, 33)
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1, 1, 1.5)
STILL_OPEN = "another program has it open, or it is protected; close that program and try again"


def move(old: Path, new: Path) -> None:
    """Rename a folder, or a file over any other.

    Windows refuses while a process has either open, or a file in the folder. Virus scanners, indexers and our own
    readers soon let go, so this waits for up to five seconds.
    """
    for pause in (*PAUSES, None):
        try:
            (old.rename if old.is_dir() else old.replace)(new)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in IN_USE:
                raise
            if pause is None:
                raise InUse(error.errno, STILL_OPEN, str(new if new.exists() else old)) from error
            time.sleep(pause)


@contextmanager
def moved_unless_failed(moves: Sequence[tuple[Path, Path]]) -> Iterator[None]:
    """Rename several folders to names that are free. If one cannot be, or the block fails, all get their names back."""
    with ExitStack() as undoing:
        for old, new in moves:
            move(old, new)
            undoing.callback(move, new, old)
        yield
        undoing.pop_all()


def remove_folder(folder: Path) -> None:
    """Delete a folder, which vanishes at once and whole. Of a link to one, only the link goes."""
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        move(folder, deleted := folder.with_name(f".{uuid4().hex}.deleted"))
        shutil.rmtree(deleted, ignore_errors=True)


def finish_removals(parent: Path) -> None:
    """Delete what a killed `remove_folder` left in `parent`."""
    for deleted in parent.glob(".*.deleted"):
        shutil.rmtree(deleted, ignore_errors=True)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file to write, which atomically replaces `path` if the block succeeds."""
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        move(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_whole(files: Mapping[Path, bytes]) -> None:
    """Write files that a user named. None replaces an earlier one until all have been written.

    As with a plain write, a link is followed, an earlier file's permissions stay, and an error names the file.
    """
    with ExitStack() as stack:
        for path, content in files.items():
            try:
                if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
                    # A pipe takes the bytes as they come, and anything else refuses them.
                    path.write_bytes(content)
                    continue
                file = stack.enter_context(whole_file(path.resolve()))
                with suppress(OSError):
                    shutil.copymode(path, file.name)
                file.write(content)
                file.flush()
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from error


def _beside(folder: Path) -> tuple[Path, Path]:
    """Return where a folder's new version is written, and where its old one is set aside."""
    return folder.with_name(f".{folder.name}.partial"), folder.with_name(f".{folder.name}.previous")


def _finish(folder: Path) -> None:
    """Put a folder's new version in place, if its writer stopped just after setting the old one aside."""
    partial, previous = _beside(folder)
    if previous.exists() and not folder.exists():
        # The writer may still be alive, and get there first.
        with suppress(OSError):
            move(partial, folder)


def recover_folders(parent: Path) -> None:
    """Bring back any folder of `parent` whose writer was killed between the two renames of `whole_folder`."""
    for previous in parent.glob(".?*.previous"):
        _finish(parent / previous.stem[1:])


def remove_drafts(folder: Path) -> None:
    """Delete what a killed `whole_folder` left beside a folder. The caller must be that folder's only writer."""
    partial, previous = _beside(folder)
    _finish(folder)
    if previous.exists() and partial.exists() and not folder.exists():
        raise InUse(errno.EACCES, STILL_OPEN, str(partial))
    # `previous` says that `partial` is whole, so it must be gone before another is begun.
    for stale in (previous, partial):
        if stale.is_symlink():
            stale.unlink()
        elif stale.exists():
            shutil.rmtree(stale)


@contextmanager
def whole_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, which replaces `folder` if the block succeeds. The caller must be its only writer.

    Replacing takes two renames. A reader calls `recover_folders`, so as not to miss a folder that is between them.
    """
    partial, previous = _beside(folder)
    remove_drafts(folder)
    partial.mkdir(parents=True)
    try:
        yield partial
        if folder.exists():
            move(folder, previous)
        try:
            move(partial, folder)
        except FileNotFoundError:
            if not folder.exists():
                raise
    finally:
        _finish(folder)
        if folder.exists():
            shutil.rmtree(previous, ignore_errors=True)
        if folder.exists() or not previous.exists():
            shutil.rmtree(partial, ignore_errors=True)
