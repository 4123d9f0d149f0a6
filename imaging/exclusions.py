"""Tell which of a folder's pictures are not the user's pictures: thumbnails, masks and labels."""

import re
from collections.abc import Callable, Collection
from pathlib import Path, PurePath
from typing import TypeVar

import numpy as np
from PIL import Image, ImageFilter

from slotpaint.errors import InputError
from slotpaint.imaging.pictures import on_white, read_picture

AnyPath = TypeVar("AnyPath", bound=PurePath)

# Synology's, QNAP's, Windows's, and those of Linux's desktops and of Android.
SYSTEM_FOLDERS = frozenset(
    {"@eadir", "#recycle", "#snapshot", ".@__thumb", "@__thumb", "@recycle", "@recently-snapshot"}
    | {"$recycle.bin", "system volume information", ".thumbnails", ".sh_thumbnails"}
)
IN_SYSTEM_FOLDER = "in a system's folder of thumbnails or deleted files"
MASK = "the mask or the labels of another picture"
_KINDS = r"(?:mask_?label|condlabel|mask|label(?:_?id)?|seg(?:mentation|map)?|matte|trimap|alpha|depth|gt)s?"
_MASK_NAMES = (re.compile(rf"(.+?)[-_. ]{_KINDS}(?:[-_ ]?\d+)?"), re.compile(rf"{_KINDS}[-_. ](.+)"))
_MASK_FOLDER = re.compile(r"(?:mask|label|annotation|segmentation|trimap)s?")
THUMBNAIL_SIDE = 256
# A map of labels has no more colours than this. A drawing's soft edges alone give it more.
MOST_LABELS = 64
# Compression leaves this much colour in grey, and rings this far from black and from white.
TINT = 8
RINGING = 32
# At least this share of a matte is black or white.
LEAST_SURE = 0.7
# A pixel is grain if it is this far from its neighbours' median. A grey photograph has more than this share of them.
GRAIN = 2
MOST_GRAIN = 0.03


def is_hidden(name: str) -> bool:
    """Return whether a file or a folder is passed over without a word."""
    return (name.startswith(".") and name.casefold() not in SYSTEM_FOLDERS) or name.casefold() == "__macosx"


def in_system_folder(relative: PurePath) -> bool:
    return any(part.casefold() in SYSTEM_FOLDERS for part in relative.parts[:-1])


def _in_mask_folder(relative: PurePath) -> bool:
    return any(_MASK_FOLDER.fullmatch(part.casefold()) for part in relative.parts[:-1])


def named_as_masks(pictures: Collection[AnyPath]) -> set[AnyPath]:
    """Return the paths such as `7-mask.png` beside `7.jpg`, and `masks/7.png` with a `7.jpg` elsewhere."""
    rest = [path for path in pictures if not in_system_folder(path)]
    beside = {(path.parent, name.casefold()) for path in rest for name in (path.stem, path.name)}
    elsewhere = {path.stem.casefold() for path in rest if not _in_mask_folder(path)}
    found = set()
    for path in rest:
        stem = path.stem.casefold()
        owners = {named[1] for pattern in _MASK_NAMES if (named := pattern.fullmatch(stem))}
        is_apart = _in_mask_folder(path) and {stem, *owners} & elsewhere
        if is_apart or any((path.parent, owner) in beside for owner in owners):
            found.add(path)
    return found


def looks_like_mask(name: str, read: Callable[[], bytes]) -> bool:
    """Return whether a file is a few flat colours as labels are, black and white as a matte is, or smooth depths."""
    try:
        picture = read_picture(read())
    except (InputError, OSError):
        return False
    size = min(picture.width, THUMBNAIL_SIDE), min(picture.height, THUMBNAIL_SIDE)
    thumbnail = on_white(picture.resize(size, Image.Resampling.NEAREST))
    if thumbnail.getcolors(MOST_LABELS):
        return True
    if np.ptp(np.asarray(thumbnail), axis=2).max() > TINT:
        return False
    grey = thumbnail.convert("L").point(lambda level: min(max(level, RINGING), 255 - RINGING))
    if "depth" not in name.casefold() and np.isin(np.asarray(grey), (RINGING, 255 - RINGING)).mean() < LEAST_SURE:
        return False
    grain = np.abs(np.asarray(grey, int) - np.asarray(grey.filter(ImageFilter.MedianFilter()))) > GRAIN
    return bool(grain.mean() < MOST_GRAIN)


def excluded(folder: Path, pictures: Collection[Path]) -> dict[Path, str]:
    """Return which of a folder's pictures, by their relative paths, are nothing to learn from, and why."""
    masks = (
        path for path in sorted(named_as_masks(pictures)) if looks_like_mask(path.name, (folder / path).read_bytes)
    )
    return {path: IN_SYSTEM_FOLDER for path in pictures if in_system_folder(path)} | dict.fromkeys(masks, MASK)
