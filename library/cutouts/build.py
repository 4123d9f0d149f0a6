"""Gather the objects of a folder, and sort them into concepts."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from slotpaint.coordinates import Bounds, cell_at
from slotpaint.errors import InputError
from slotpaint.events import skip, track
from slotpaint.imaging.colours import main_colour
from slotpaint.imaging.pictures import jpeg_bytes, read_picture, shrink
from slotpaint.library.cutouts.file import (
    BACKGROUND_CONCEPT,
    FILE,
    OBJECT_CONCEPT,
    PICTURES,
    SUBJECT,
    WHOLE_PICTURE,
    Entry,
    ObjectLibraryFile,
    save_picture,
)
from slotpaint.library.grouping import check_renames
from slotpaint.library.objects import cell_name
from slotpaint.library.parts.file import KEY_LENGTH, checksum
from slotpaint.model.cutouts import CutsOut, Instance, Segmenters, union
from slotpaint.model.filters import floats
from slotpaint.model.kmeans import cluster
from slotpaint.model.portraits import Floats, Pixels

COPY_SIDE = 1024
COPY_QUALITY = 92
GRID_SIDE = 3
MOST_KINDS = 8
FIRST_KIND = "kind-1"
# An object that fills less of its convex hull than this has a bite out of it, or is not a simple shape.
LEAST_SOLIDITY = 0.93


def colour_of(picture: Pixels, mask: Pixels) -> str:
    """Return the name of the commonest colour where a mask (height, width) is mostly set."""
    step = max(picture.shape) // 128 + 1
    pixels = torch.from_numpy(floats(picture[::step, ::step])).permute(2, 0, 1)
    return main_colour(pixels, torch.from_numpy(mask[::step, ::step] > 127))


def _is_whole(instance: Instance) -> bool:
    """Return whether nothing seems to hide a part of an object. One with no name must be a simple shape."""
    cutout = instance.cutout
    outline = cv2.findNonZero((cutout.mask > cutout.mask.max() // 2).astype(np.uint8))
    is_inside = min(cutout.bounds[:2]) > 0 and max(cutout.bounds[2:]) < 1
    is_solid = len(outline) > LEAST_SOLIDITY * cv2.contourArea(cv2.convexHull(outline))
    return is_inside and (is_solid or instance.category is not None)


def _read_picture(model: CutsOut, networks: Segmenters, data: bytes, key: str, folder: Path) -> None:
    image = shrink(read_picture(data), COPY_SIDE)
    picture = np.array(read_picture(jpeg := jpeg_bytes(image, COPY_QUALITY)))
    alpha = np.array(image.getchannel("A")) if image.mode == "RGBA" else None
    reading = model.read(networks, picture, alpha, lambda _: None)
    cutouts = [reading.refined(each, close=False) for each in reading.objects]
    entries = [Entry(key, 0, colour_of(picture, 255 - union(picture, cutouts)))]
    for number, (cutout, found) in enumerate(zip(cutouts, reading.objects, strict=True), 1):
        colour = colour_of(picture, cutout.whole_mask())
        entries.append(Entry(key, number, colour, cutout.bounds, _is_whole(found), category=found.category))
    vectors = np.stack([reading.describe(cutout) for cutout in [None, *cutouts]])
    save_picture(folder, jpeg, ObjectLibraryFile([], entries, vectors), cutouts)


def gather(
    model: CutsOut,
    networks: Segmenters,
    files: Sequence[Path],
    folder: Path,
    most: int,
    seconds: float = math.inf,
    on_picture: Callable[[Sequence[str]], None] = lambda _: None,
) -> list[str]:
    """Store up to `most` pictures in `folder` with their objects, and return their keys.

    A picture that is there already costs nothing. After `seconds`, no other is read, as long as one has been.
    `on_picture` is given the keys so far.
    """
    until = time.monotonic() + seconds
    stored = {path.stem for path in folder.glob("*.npz")}
    keys: dict[str, None] = {}
    for path in track(files, "Finding objects", min(len(files), most)):
        try:
            key = checksum(data := path.read_bytes())[:KEY_LENGTH]
            if not (folder / f"{key}.npz").exists():
                if (keys or stored) and time.monotonic() > until:
                    if stored <= keys.keys():
                        break
                    continue
                _read_picture(model, networks, data, key, folder)
            keys[key] = None
            on_picture(list(keys))
        except InputError as error:
            skip(path, error.cause)
        except (FileNotFoundError, PermissionError) as error:
            skip(path, str(error.strerror))
        if len(keys) == most:
            break
    if not keys:
        raise InputError("source", "it must be a folder with at least one readable picture")
    return list(keys)


def cell_of(bounds: Bounds, side: int) -> str:
    return cell_name(*cell_at(((bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2), (side, side)))


def _concepts(objects: Sequence[Entry], vectors: Floats, grid: int, count: int | None) -> tuple[list[str], list[str]]:
    """Return the objects' concepts in the order that they are listed, and each object's."""
    if grid:
        names = [cell_name(row, column) for row in range(grid) for column in range(grid)]
        return names, [cell_of(entry.bounds, grid) for entry in objects]
    if not objects:
        return [FIRST_KIND], []
    clusters = cluster(
        torch.from_numpy(vectors), count or min(round(math.sqrt(len(objects) / 4)) or 1, MOST_KINDS)
    ).tolist()
    named = {number: f"kind-{rank}" for rank, (number, _) in enumerate(Counter(clusters).most_common(), 1)}
    return list(named.values()), [named[number] for number in clusters]


def _categories(objects: Sequence[Entry], vectors: Floats) -> tuple[list[str], list[str]]:
    """Do as `_concepts` does, by category, the commonest first. Objects that have none are grouped by appearance."""
    rows = [row for row, entry in enumerate(objects) if not entry.category]
    kinds, unnamed = _concepts([objects[row] for row in rows], vectors[rows], 0, None)
    named = [name for name, _ in Counter(entry.category for entry in objects if entry.category).most_common()]
    left = iter(unnamed)
    return named + (kinds if rows or not named else []), [entry.category or next(left) for entry in objects]


def check_grouping(by: str | None, rename: Mapping[str, str]) -> None:
    """Refuse what `write_index` cannot do, before the slow work of `gather`."""
    if by == "region":
        raise InputError("by", "objects that keep their pixels are grouped by appearance or by grid")
    if {BACKGROUND_CONCEPT, OBJECT_CONCEPT, SUBJECT, WHOLE_PICTURE} & set(rename.values()):
        names = f"{BACKGROUND_CONCEPT}, {OBJECT_CONCEPT}, {SUBJECT} and {WHOLE_PICTURE}"
        raise InputError("rename", f"{names} have meanings of their own")


def write_index(
    folder: Path,
    keys: Sequence[str],
    by: str | None = None,
    count: int | None = None,
    rename: Mapping[str, str] | None = None,
) -> str:
    """List the pictures that `gather` stored in a library's folder, and say what it has. Others stay unlisted.

    With no `by` and no `count`, objects are grouped by category.
    """
    others = sorted({path.stem for path in (folder / PICTURES).glob("*.npz")} - set(keys))
    pictures = [ObjectLibraryFile.load(folder / PICTURES / f"{key}.npz") for key in [*keys, *others]]
    entries = [replace(entry, listed=entry.key not in others) for picture in pictures for entry in picture.entries]
    vectors = np.concatenate([picture.vectors for picture in pictures])
    rows = [row for row, entry in enumerate(entries) if entry.number and entry.listed]
    grid = math.isqrt(count or GRID_SIDE**2) if by == "grid" else 0
    objects = [entries[row] for row in rows]
    by_category = by is None and count is None
    names, concepts = (
        _categories(objects, vectors[rows]) if by_category else _concepts(objects, vectors[rows], grid, count)
    )
    rename = check_renames(rename or {}, [] if grid else names)
    filed = {row: rename.get(concept, concept) for row, concept in zip(rows, concepts, strict=True)}
    entries = [replace(e, concept=filed.get(row, OBJECT_CONCEPT)) if e.number else e for row, e in enumerate(entries)]
    names = [*dict.fromkeys(rename.get(name, name) for name in names), BACKGROUND_CONCEPT]
    ObjectLibraryFile(names, entries, vectors, grid, by_category).save(folder / FILE)
    counts = (f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in ((len(rows), "object"), (len(keys), "picture")))
    return f"The library lists {' of '.join(counts)}, as {', '.join(names)}."
