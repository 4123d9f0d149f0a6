"""A photo model's library, whose slots are the parts of the people in its pictures."""

import os
import re
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from slotpaint.errors import InputError, NotFound, Unavailable
from slotpaint.folders import stored_name
from slotpaint.library.concepts import ConceptLibrary, Tile
from slotpaint.library.parts.build import ReadSubject
from slotpaint.library.parts.downloads import FOLDER_SETTING
from slotpaint.library.parts.file import FILE, KEY_LENGTH, PartLibraryFile, Record
from slotpaint.library.parts.stores import DownloadedPictures, FolderPictures, PictureStore, Readings, StoredPictures
from slotpaint.library.rebuilt import rebuilt_folder
from slotpaint.model.hairstyles import HEADWEAR, KnowsHair
from slotpaint.model.portraits import CLOTHES, HAIR, Floats, KeepsPixels
from slotpaint.stored import optional_file

# Hair is listed last if more of it than this is cut off.
MOST_CUT_OFF = 0.04
# So is hair whose cosine with the clothes is above this, as a headscarf's is.
MOST_LIKE_CLOTHES = 0.5
# So is hair that covers less of the close-up than this: a shaved head's scalp shows through it in the donor's colour.
LEAST_HAIR = 0.018
# Of other subjects, a part is not listed if it has less than this share of the area that it has where it is large.
SLIVER = 0.12
LARGE_QUANTILE = 0.9


def _poor_hair(record: Record) -> bool:
    like_clothes = len(record.vectors) > CLOTHES and record.vectors[HAIR] @ record.vectors[CLOTHES] > MOST_LIKE_CLOTHES
    shaved = record.areas[HAIR] < LEAST_HAIR * record.subject_crop.size**2
    return record.cut_off > MOST_CUT_OFF or shaved or bool(like_clothes)


def styled(model: KeepsPixels, tiles: list[Tile], vectors: Floats) -> list[Tile]:
    """Return tiles of one concept with the tags and the colours that the model gives to their vectors, if it does."""
    if not (isinstance(model, KnowsHair) and tiles and tiles[0].concept == model.part_names[HAIR]):
        return tiles
    styles = zip(tiles, model.hairstyles(vectors), strict=True)
    return [replace(tile, tags=tags, colour=colour or tile.colour) for tile, (tags, colour) in styles]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A library slot, with the vector and the pose that it is searched by."""

    tile: Tile
    vector: Floats
    pose: Floats
    poor: bool = False
    """Whether it would make a poor donor."""


class PartLibrary(ConceptLibrary):
    """Lists the slots of its first store of pictures. The other stores are kept so that their ids still work."""

    def __init__(self, model: KeepsPixels, stores: list[PictureStore]) -> None:
        self.concepts = model.part_names
        self.numbers = model.part_numbers
        self.of_heads = model.settings.of_heads
        self._pooled = cache(partial(Record.pooled, groups=model.groups))
        self._model, self._stores = model, stores
        self.task = stores[0].task

    def candidates(self, concept: str) -> list[Candidate]:
        """Return a concept's slots from the pictures that are ready, with poor donors last."""
        self.check_concept(concept)
        part = self.concepts.index(concept)
        records = [self._pooled(record) for record in self._stores[0].records() if record.listed]
        areas = [record.areas[part] for record in records]
        least = SLIVER * float(np.quantile(areas, LARGE_QUANTILE)) if areas and not self.of_heads else 0
        records = [record for record in records if record.areas[part] > least]
        tiles = [Tile(f"{record.key}-{concept}", concept, record.colours[part]) for record in records]
        tiles = styled(self._model, tiles, np.array([record.vectors[part] for record in records]))
        is_hair = self.of_heads and part == HAIR
        candidates = [
            Candidate(tile, record.vectors[part], record.pose, is_hair and _poor_hair(record))
            for tile, record in zip(tiles, records, strict=True)
        ]
        return sorted(candidates, key=lambda candidate: (HEADWEAR in candidate.tile.tags, candidate.poor))

    def tiles(self, concept: str) -> list[Tile]:
        return [candidate.tile for candidate in self.candidates(concept)]

    def part_named(self, id: str) -> int | None:
        """Return the number of the part that an id of this library's form names, even if it has no such slot."""
        match = re.fullmatch(rf"[0-9a-f]{{{KEY_LENGTH}}}-(.+)", id)
        return self.numbers.get(match[1]) if match else None

    def find(self, id: str) -> tuple[PictureStore, Record, int]:
        """Return a slot's store, its picture's record and the number of its part."""
        problem: InputError = NotFound("id", f"the library has no slot {id!r}")
        if (part := self.part_named(id)) is not None:
            for store in self._stores:
                try:
                    if record := store.find(id[:KEY_LENGTH]):
                        return store, self._pooled(record), part
                except Unavailable as error:
                    problem = error
        raise problem


def load_part_library(
    folder: Path,
    data_dir: Path,
    model: KeepsPixels,
    fingerprint: str,
    read_subject: ReadSubject,
    timeout: float | None,
) -> PartLibrary:
    """Open a photo model's library. No picture is downloaded or encoded until it is needed."""
    own = PartLibraryFile.load(folder / FILE)
    if own.fingerprint != fingerprint:
        raise InputError("model", f"the library in {folder} was built with other weights")
    stores = list[PictureStore]()
    readings = Readings(data_dir, fingerprint, read_subject, own.records)
    problems: list[str] = []
    if (path := rebuilt_folder(data_dir, stored_name(folder)) / FILE).exists():
        with optional_file(path, problems):
            rebuilt = PartLibraryFile.load(path)
            known = rebuilt.records if rebuilt.fingerprint == fingerprint else []
            its_readings = Readings(data_dir, fingerprint, read_subject, known)
            stores.append(StoredPictures(rebuilt, path.parent, its_readings, timeout))
    if own.address is None:
        stores.append(StoredPictures(own, folder, readings, timeout))
    elif named := os.environ.get(FOLDER_SETTING):
        stores.append(FolderPictures(Path(named).expanduser(), readings, timeout))
    else:
        stores.append(DownloadedPictures(own, data_dir / "downloads", timeout))
    library = PartLibrary(model, stores)
    library.problems = problems
    return library
