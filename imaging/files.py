"""Finding and reading picture files."""

import hashlib
import os
from collections import deque
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from slotpaint.errors import InputError
from slotpaint.events import say, skip
from slotpaint.imaging.exclusions import excluded, in_system_folder, is_hidden
from slotpaint.imaging.pictures import SUFFIXES, read_picture


def _walk(top: Path) -> list[Path]:
    """Return the relative paths of a folder's pictures, in order. Links are followed, and each folder is read once."""
    pictures, seen, real_top = list[Path](), set[Path](), top.resolve()
    waiting = deque([top] if top.is_dir() else [])
    while waiting:
        folder = waiting.popleft()
        real = folder.resolve()
        # A link up to what holds it would bring in all that is there, and then itself.
        if real in seen or real in real_top.parents or (folder != top and real in folder.parent.resolve().parents):
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            skip(folder, error.strerror or str(error))
            continue
        for entry in (entry for entry in entries if not is_hidden(entry.name)):
            path = folder / entry.name
            if entry.is_dir(follow_symlinks=False):
                # Links come last, so that a folder which has a name of its own here goes by that.
                waiting.appendleft(path)
            elif entry.is_symlink() and os.path.isdir(path):  # noqa: PTH112  `Path.is_dir` raises if it may not look.
                waiting.append(path)
            elif path.suffix.lower() in SUFFIXES:
                pictures.append(path.relative_to(top))
            elif entry.is_symlink() and not os.path.exists(path):  # noqa: PTH110
                skip(path, "it is a link to something that is not there")
    return sorted(pictures)


def pictures_in(folder: Path) -> list[Path]:
    """List a folder's pictures at any depth, in a fixed order, without hidden files and systems' own folders."""
    return [folder / path for path in _walk(folder) if not in_system_folder(path)]


def training_pictures_in(folder: Path, is_known_mask: Callable[[Path], bool] | None = None) -> list[Path]:
    """List them without the masks and labels among them, and say how many files of each kind were left out."""
    found = [path for path in _walk(folder) if not (is_known_mask and is_known_mask(folder / path))]
    left_out = excluded(folder, found)
    for reason in sorted(set(left_out.values())):
        paths = [path for path, why in left_out.items() if why == reason]
        say(f"Left out {len(paths):,} file{'s' * (len(paths) > 1)}, such as {paths[0]}, which is {reason}.")
    return [folder / path for path in found if path not in left_out]


def shuffled_pictures_in(folder: Path, is_known_mask: Callable[[Path], bool] | None = None) -> list[Path]:
    """List those by their names' hashes, so that the first are a fair sample and no file's place depends on others."""
    files = training_pictures_in(folder, is_known_mask)
    return sorted(files, key=lambda file: hashlib.sha256(os.fsencode(file.relative_to(folder))).digest())


def read_file(path: Path) -> Image.Image:
    """Read a picture file. Any problem raises an `InputError` that names the file."""
    try:
        return read_picture(path.read_bytes())
    except OSError as error:
        raise InputError(str(path), error.strerror or str(error)) from error
    except InputError as error:
        error.field = str(path)
        raise
