"""Write files and folders so that a kill or a full disk leaves the old one or the new one, whole."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file to write, which atomically replaces `path` if the block succeeds."""
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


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
            partial.rename(folder)


def recover_folders(parent: Path) -> None:
    """Bring back any folder of `parent` whose writer was killed between the two renames of `whole_folder`."""
    for previous in parent.glob(".?*.previous"):
        _finish(parent / previous.stem[1:])


@contextmanager
def whole_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, which replaces `folder` if the block succeeds. The caller must be its only writer.

    Replacing takes two renames. A reader calls `recover_folders`, so as not to miss a folder that is between them.
    """
    partial, previous = _beside(folder)
    _finish(folder)
    # `previous` says that `partial` is whole, so it must be gone before another is begun.
    for stale in (previous, partial):
        if stale.is_symlink():
            stale.unlink()
        elif stale.exists():
            shutil.rmtree(stale)
    partial.mkdir(parents=True)
    try:
        yield partial
        if folder.exists():
            folder.rename(previous)
        try:
            partial.rename(folder)
        except FileNotFoundError:
            if not folder.exists():
                raise
    finally:
        _finish(folder)
        if folder.exists():
            shutil.rmtree(previous, ignore_errors=True)
        if folder.exists() or not previous.exists():
            shutil.rmtree(partial, ignore_errors=True)
