"""A library whose slots are the parts of the subjects in its pictures."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from slotpaint.errors import InputError, NotFound, Unavailable
from slotpaint.folders import stored_name
from slotpaint.library.concepts import Tile
from slotpaint.library.layers.concepts import Candidate, Found, LayerLibrary, stored_libraries
from slotpaint.library.layers.downloads import FOLDER_SETTING
from slotpaint.library.layers.file import KEY_LENGTH, PARTS, Record, StoredSubject
from slotpaint.library.layers.part_builder import PartBuilder
from slotpaint.library.layers.stores import DownloadedPictures, FolderPictures, PictureStore, Readings, StoredPictures
from slotpaint.library.rebuilt import rebuilt_folder
from slotpaint.model.hairstyles import BALD, HEADWEAR, KnowsHair
from slotpaint.model.portraits import CLOTHES, HAIR, Floats, KeepsPixels, pooled_vectors

# Hair is listed last if more of it than this is cut off.
MOST_CUT_OFF = 0.04
# So is hair whose cosine with the clothes is above this, as a headscarf's is.
MOST_LIKE_CLOTHES = 0.5
# So is hair that covers less of the close-up than this: a shaved head's scalp shows through it in the donor's colour.
LEAST_HAIR = 0.018
# Of other subjects, a part is not listed if it has less than this share of the area that it has where it is large.
SLIVER = 0.12
LARGE_QUANTILE = 0.9


def subject_of(record: Record) -> StoredSubject:
    if record.subject is None:
        raise InputError("model", "its library is one of objects, and its slots are parts")
    return record.subject


def _poor_hair(record: Record, tile: Tile) -> bool:
    like_clothes = len(record.vectors) > CLOTHES and record.vectors[HAIR] @ record.vectors[CLOTHES] > MOST_LIKE_CLOTHES
    shaved = BALD in tile.tags or record.entries[HAIR].area < LEAST_HAIR * subject_of(record).crop.size ** 2
    return subject_of(record).cut_off > MOST_CUT_OFF or shaved or bool(like_clothes)


def _pooled(model: KeepsPixels, record: Record) -> Record:
    """Return the record whose entries are the model's parts, which its groups make up."""
    entries = []
    for number, (name, groups) in enumerate(zip(model.part_names, model.groups, strict=True)):
        own, votes = [record.entries[group] for group in groups], Counter[str]()
        for entry in own:
            votes.update({entry.colour: entry.area})
        colour = votes.most_common(1)[0][0]
        entries.append(replace(own[0], number=number, concept=name, colour=colour, area=votes.total()))
    areas = np.array([entry.area for entry in record.entries], np.float32)
    return replace(record, entries=entries, vectors=pooled_vectors(record.vectors, areas, model.groups))


def styled(model: KeepsPixels, tiles: list[Tile], vectors: Floats) -> list[Tile]:
    """Return tiles of one concept with the tags and the colours that the model gives to their vectors, if it does."""
    if not (isinstance(model, KnowsHair) and tiles and tiles[0].concept == model.part_names[HAIR]):
        return tiles
    styles = zip(tiles, model.hairstyles(vectors), strict=True)
    return [replace(tile, tags=tags, colour=colour or tile.colour) for tile, (tags, colour) in styles]


class PartLibrary(LayerLibrary):
    """No picture is downloaded or encoded until it is needed."""

    def __init__(self, folder: Path, data_dir: Path, builder: PartBuilder, timeout: float | None) -> None:
        super().__init__()
        self._model = model = builder.model
        self.concepts = self.kinds = model.part_names
        self.numbers = model.part_numbers
        self.of_heads = model.settings.of_heads
        self._pooled = cache(partial(_pooled, model))
        libraries, self.problems = stored_libraries(PARTS, folder, rebuilt_folder(data_dir, stored_name(folder)))
        if (own := libraries[-1][1]).fingerprint != builder.fingerprint:
            raise InputError("model", f"the library in {folder} was built with other weights")
        readings = Readings(data_dir, builder, [library for _, library in libraries])
        self._stores: list[PictureStore] = [StoredPictures(*library, readings, timeout) for library in libraries]
        if own.address is not None and (named := os.environ.get(FOLDER_SETTING)):
            self._stores[-1] = FolderPictures(Path(named).expanduser(), None, readings, timeout)
        elif own.address is not None:
            self._stores[-1] = DownloadedPictures(data_dir / "downloads", own, readings, timeout)
        self.store = self._stores[0]
        """The one that is listed."""

    def records(self) -> tuple[Record, ...]:
        return self.store.records()

    def _listed(self, concept: str, records: Sequence[Record]) -> tuple[Candidate, ...]:
        part = self.concepts.index(concept)
        records = [record for record in map(self._pooled, records) if record.entries[part].listed]
        areas = [record.entries[part].area for record in records]
        least = SLIVER * float(np.quantile(areas, LARGE_QUANTILE)) if areas and not self.of_heads else 0
        records = [record for record, area in zip(records, areas, strict=True) if area > least]
        tiles = [Tile(f"{record.key}-{concept}", concept, record.entries[part].colour) for record in records]
        tiles = styled(self._model, tiles, np.array([record.vectors[part] for record in records]))
        is_hair = self.of_heads and part == HAIR
        candidates = (
            Candidate(tile, record.vectors[part], subject_of(record).pose, is_hair and _poor_hair(record, tile))
            for tile, record in zip(tiles, records, strict=True)
        )
        return tuple(sorted(candidates, key=lambda candidate: (HEADWEAR in candidate.tile.tags, candidate.poor)))

    def part_named(self, id: str) -> int | None:
        """Return the number of the part that an id of this library's form names, even if it has no such slot."""
        match = re.fullmatch(rf"[0-9a-f]{{{KEY_LENGTH}}}-(.+)", id)
        return self.numbers.get(match[1]) if match else None

    def _found(self, id: str) -> tuple[PictureStore, Found]:
        problem: InputError = NotFound("id", f"the library has no slot {id!r}")
        if (part := self.part_named(id)) is not None:
            for store in self._stores:
                try:
                    if record := store.find(id[:KEY_LENGTH]):
                        return store, Found(pooled := self._pooled(record), pooled.entries[part])
                except Unavailable as error:
                    problem = error
        raise problem

    def find(self, id: str) -> Found:
        return self._found(id)[1]

    def file(self, id: str) -> bytes:
        """Return the file of a slot's picture."""
        return self._found(id)[0].file(id[:KEY_LENGTH])
