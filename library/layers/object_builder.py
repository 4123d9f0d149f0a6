"""Read the objects of pictures into a library, and sort them into concepts."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from slotpaint.errors import InputError
from slotpaint.imaging.pictures import jpeg_bytes, read_picture, shrink
from slotpaint.library.grouping import check_renames
from slotpaint.library.layers.build import Builder, colour_of
from slotpaint.library.layers.concepts import Found
from slotpaint.library.layers.file import (
    BACKGROUND_CONCEPT,
    OBJECT_CONCEPT,
    OBJECTS,
    SUBJECT,
    WHOLE_PICTURE,
    Entry,
    LayerLibraryFile,
    Record,
)
from slotpaint.library.layers.objects import FIRST_KIND, ObjectLibrary, cell_of
from slotpaint.library.objects import cell_name
from slotpaint.model.cutouts import CutsOut, Instance, load_segmenters, union
from slotpaint.model.kmeans import cluster

COPY_SIDE, COPY_QUALITY = 1024, 92
GRID_SIDE = 3
MOST_KINDS = 8
# An object that fills less of its convex hull than this has a bite out of it, or is not a simple shape.
LEAST_SOLIDITY = 0.93
RESERVED = (BACKGROUND_CONCEPT, OBJECT_CONCEPT, SUBJECT, WHOLE_PICTURE)


def _is_whole(instance: Instance) -> bool:
    """Return whether nothing seems to hide a part of an object. One with no name must be a simple shape."""
    cutout = instance.cutout
    outline = cv2.findNonZero((cutout.mask > cutout.mask.max() // 2).astype(np.uint8))
    is_inside = min(cutout.bounds[:2]) > 0 and max(cutout.bounds[2:]) < 1
    is_solid = len(outline) > LEAST_SOLIDITY * cv2.contourArea(cv2.convexHull(outline))
    return is_inside and (is_solid or instance.category is not None)


def _objects(records: Sequence[Record]) -> list[Found]:
    return [Found(record, entry) for record in records for entry in record.entries[1:]]


def _filed(records: Sequence[Record], concepts: Mapping[Entry, str]) -> list[Record]:
    return [
        replace(each, entries=[replace(e, concept=concepts.get(e, e.concept)) for e in each.entries])
        for each in records
    ]


def _by_appearance(objects: Sequence[Found], count: int | None = None) -> dict[Entry, str]:
    """Return each object's concept, in the order of the commonest first."""
    if not objects:
        return {}
    count = count or min(round(math.sqrt(len(objects) / 4)) or 1, MOST_KINDS)
    clusters = cluster(torch.from_numpy(np.stack([each.vector for each in objects])), count).tolist()
    return {
        each.entry: f"kind-{rank}"
        for rank, (number, _) in enumerate(Counter(clusters).most_common(), 1)
        for each, own in zip(objects, clusters, strict=True)
        if own == number
    }


def _by_category(objects: Sequence[Found]) -> dict[Entry, str]:
    """Do as `_by_appearance` does, which groups only the objects that have no category."""
    common = Counter(entry.category for _, entry in objects if entry.category).most_common()
    named = {entry: name for name, _ in common for _, entry in objects if entry.category == name}
    return named | _by_appearance([each for each in objects if not each.entry.category])


class ObjectBuilder(Builder):
    layout = OBJECTS
    stage = "Finding objects"
    lack = "it must be a folder with at least one readable picture"

    def __init__(self, model: CutsOut) -> None:
        self._model, self._networks = model, load_segmenters(model)
        self.group(None, None, {})

    def group(self, by: str | None, concepts: int | None, rename: Mapping[str, str]) -> None:
        """With no `by` and no number of `concepts`, objects are grouped by category."""
        if by == "region":
            raise InputError("by", "objects that keep their pixels are grouped by appearance or by grid")
        if set(RESERVED) & set(rename.values()):
            raise InputError("rename", f"{', '.join(RESERVED[:-1])} and {RESERVED[-1]} have meanings of their own")
        self._by, self._count, self._rename = by, concepts, rename

    def store(self, data: bytes, key: str, folder: Path) -> Record:
        """A picture that is there already costs nothing. The file of its masks is written last."""
        if (alone := folder / OBJECTS.pictures / f"{key}.npz").exists():
            return LayerLibraryFile.load(alone).records[0]
        image = shrink(read_picture(data), COPY_SIDE)
        picture = np.array(read_picture(copy := jpeg_bytes(image, COPY_QUALITY)))
        alpha = np.array(image.getchannel("A")) if image.mode == "RGBA" else None
        reading = self._model.read(self._networks, picture, alpha, lambda _: None)
        cutouts = [reading.refined(each, close=False) for each in reading.objects]
        masks = {f"mask-{number}": cutout.whole_mask() for number, cutout in enumerate(cutouts, 1)}
        entries = [Entry(key, 0, colour_of(picture, 255 - union(picture, cutouts)))]
        for number, (cutout, found) in enumerate(zip(cutouts, reading.objects, strict=True), 1):
            entry = Entry(key, number, colour_of(picture, masks[f"mask-{number}"]), concept=OBJECT_CONCEPT)
            entries.append(replace(entry, bounds=cutout.bounds, whole=_is_whole(found), category=found.category))
        record = Record(entries, np.stack([reading.describe(each) for each in [None, *cutouts]]), name=f"{key}.jpg")
        self._write_copy(folder, record, copy)
        LayerLibraryFile([record]).save(alone, **masks)
        return LayerLibraryFile.load(alone).records[0]

    def indexed(self, records: list[Record]) -> LayerLibraryFile:
        objects, by_category = _objects(records), self._by is None and self._count is None
        if grid := math.isqrt(self._count or GRID_SIDE**2) if self._by == "grid" else 0:
            concepts = {entry: cell_of(entry.bounds, grid) for _, entry in objects}
            names = [cell_name(row, column) for row in range(grid) for column in range(grid)]
        else:
            concepts = _by_category(objects) if by_category else _by_appearance(objects, self._count)
            names = list(dict.fromkeys(concepts.values())) or [FIRST_KIND]
        rename = check_renames(self._rename, [] if grid else names)
        records = _filed(records, {entry: rename.get(name, name) for entry, name in concepts.items()})
        names = [*dict.fromkeys(rename.get(name, name) for name in names), BACKGROUND_CONCEPT]
        return LayerLibraryFile(records, concepts=names, grid=grid, by_category=by_category)

    def joined(self, library: LayerLibraryFile, added: Sequence[Record]) -> LayerLibraryFile:
        concept_of = ObjectLibrary([(Path(), library)]).concept_of
        concepts = {e.entry: concept_of(e.vector, e.entry.bounds, e.entry.category) for e in _objects(added)}
        names = list(dict.fromkeys([*library.concepts, *concepts.values()]))
        return super().joined(replace(library, concepts=names), _filed(added, concepts))

    def summary(self, library: LayerLibraryFile) -> str:
        counts = {"object": len(_objects(library.records)), "picture": len(library.records)}
        listed = " of ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return f"The library lists {listed}, as {', '.join(library.concepts)}."
