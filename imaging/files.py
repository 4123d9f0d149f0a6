"""Finding and reading picture files."""

import hashlib
import os
from pathlib import Path

from PIL import Image

from slotpaint.errors import InputError
from slotpaint.imaging.pictures import SUFFIXES, read_picture


def pictures_in(folder: Path) -> list[Path]:
    """List a folder's pictures at any depth, in a fixed order, without hidden files and folders."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def shuffled_pictures_in(folder: Path) -> list[Path]:
    """List them by a hash of their names, so that the first are a fair sample and no file's place depends on others."""
    return sorted(pictures_in(folder), key=lambda file: hashlib.sha256(os.fsencode(file.relative_to(folder))).digest())


def read_file(path: Path) -> Image.Image:
    """Read a picture file. Any problem raises an `InputError` that names the file."""
    try:
        return read_picture(path.read_bytes())
    except OSError as error:
        raise InputError(str(path), error.strerror or str(error)) from error
    except InputError as error:
        error.field = str(path)
        raise
