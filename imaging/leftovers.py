"""Tell by their paths which of a folder's pictures are not the user's pictures: thumbnails, masks and labels."""

import re
from collections.abc import Collection
from pathlib import PurePath
from typing import TypeVar

AnyPath = TypeVar("AnyPath", bound=PurePath)

# Synology's, QNAP's, Windows's, and those of Linux's desktops and of Android.
SYSTEM_FOLDERS = frozenset(
    {"@eadir", "#recycle", "#snapshot", ".@__thumb", "@__thumb", "@recycle", "@recently-snapshot"}
    | {"$recycle.bin", "system volume information", ".thumbnails", ".sh_thumbnails"}
)
IN_SYSTEM_FOLDER = "in a system's folder of thumbnails or deleted files"
MASK = "named as the mask or the labels of another picture"
_KINDS = r"(?:mask_?label|condlabel|mask|label(?:_?id)?|seg(?:mentation|map)?|matte|trimap|alpha|depth|gt)s?"
_MASK_NAMES = (re.compile(rf"(.+?)[-_. ]{_KINDS}(?:[-_ ]?\d+)?"), re.compile(rf"{_KINDS}[-_. ](.+)"))
_MASK_FOLDER = re.compile(r"(?:mask|label|annotation|segmentation|trimap)s?")
# A folder called `masks` may hold photographs of masks.
_LOSSLESS = (".png", ".gif", ".bmp", ".tif", ".tiff")


def is_hidden(name: str) -> bool:
    """Return whether a file or a folder is passed over without a word."""
    return (name.startswith(".") and name.casefold() not in SYSTEM_FOLDERS) or name.casefold() == "__macosx"


def in_system_folder(relative: PurePath) -> bool:
    return any(part.casefold() in SYSTEM_FOLDERS for part in relative.parts[:-1])


def _in_mask_folder(relative: PurePath) -> bool:
    return any(_MASK_FOLDER.fullmatch(part.casefold()) for part in relative.parts[:-1])


def leftovers(pictures: Collection[AnyPath]) -> dict[AnyPath, str]:
    """Return which of some pictures' relative paths are nothing to learn from, and why.

    A mask counts only if its picture is there: `7-mask.png` beside `7.jpg`, or `masks/7.png` and a `7.jpg` elsewhere.
    """
    found = {path: IN_SYSTEM_FOLDER for path in pictures if in_system_folder(path)}
    rest = [path for path in pictures if path not in found]
    beside = {(path.parent, name.casefold()) for path in rest for name in (path.stem, path.name)}
    elsewhere = {path.stem.casefold() for path in rest if not _in_mask_folder(path)}
    for path in rest:
        stem = path.stem.casefold()
        owners = {named[1] for pattern in _MASK_NAMES if (named := pattern.fullmatch(stem))}
        is_apart = _in_mask_folder(path) and path.suffix.lower() in _LOSSLESS and {stem, *owners} & elsewhere
        if is_apart or any((path.parent, owner) in beside for owner in owners):
            found[path] = MASK
    return found
