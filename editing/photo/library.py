"""A photo model's library: the parts of its albums' pictures."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from slotpaint.editing.library import Filing, Tile
from slotpaint.editing.library_rebuilt import rebuilt_folder
from slotpaint.editing.photo.albums import Album, DownloadedAlbum, FolderAlbum, Readings, StoredAlbum
from slotpaint.editing.photo.downloads import FOLDER_SETTING
from slotpaint.editing.photo.library_build import Look
from slotpaint.editing.photo.library_file import FILE, KEY_LENGTH, PhotoLibraryFile, Record
from slotpaint.errors import InputError, NotFound, Unavailable
from slotpaint.folders import stored_name
from slotpaint.model.families.photo.portrait import Floats
from slotpaint.model.families.photo.settings import CLOTHES, HAIR

# Hair is offered last if more of it than this is cut off, or if it looks more like the clothes, as a headscarf does.
MOST_CUT_OFF, MOST_LIKE_CLOTHES = 0.04, 0.5
# So is hair that covers less of the close-up than this: a shaved head's scalp shows through it in the donor's colour.
LEAST_HAIR = 0.018


def _poor_hair(record: Record) -> bool:
    like_clothes = len(record.vectors) > CLOTHES and record.vectors[HAIR] @ record.vectors[CLOTHES] > MOST_LIKE_CLOTHES
    shaved = record.areas[HAIR] < LEAST_HAIR * record.subject.size**2
    return record.cut_off > MOST_CUT_OFF or shaved or bool(like_clothes)


@dataclass(frozen=True, eq=False)
class Offer:
    """A library slot, with what it is searched by."""

    tile: Tile
    vector: Floats
    pose: Floats
    poor: bool = False
    """It would make a poor donor."""


class PhotoLibrary(Filing):
    """The first album is listed. Any other is there so that its ids still find their slots."""

    def __init__(self, concepts: list[str], albums: list[Album]) -> None:
        self.concepts, self._albums, self.task = concepts, albums, albums[0].task

    def offer(self, record: Record, part: int) -> Offer:
        concept, poor = self.concepts[part], part == HAIR and _poor_hair(record)
        tile = Tile(f"{record.key}-{concept}", concept, record.colours[part])
        return Offer(tile, record.vectors[part], record.pose, poor)

    def offers(self, concept: str) -> list[Offer]:
        """Of the pictures that have arrived."""
        self.check_concept(concept)
        part = self.concepts.index(concept)
        found = [self.offer(each, part) for each in self._albums[0].records() if each.listed and each.areas[part]]
        return sorted(found, key=lambda offer: offer.poor)

    def tiles(self, concept: str) -> list[Tile]:
        return [offer.tile for offer in self.offers(concept)]

    def part_named(self, id: str) -> int | None:
        """The part that an id of this library's form names, whether or not the library has it."""
        match = re.fullmatch(rf"[0-9a-f]{{{KEY_LENGTH}}}-(.+)", id)
        return self.concepts.index(match[1]) if match and match[1] in self.concepts else None

    def find(self, id: str) -> tuple[Album, Record, int]:
        problem: InputError = NotFound("id", f"the library has no slot {id!r}")
        if (part := self.part_named(id)) is not None:
            for album in self._albums:
                try:
                    if record := album.find(id[:KEY_LENGTH]):
                        return album, record, part
                except Unavailable as error:
                    problem = error
        raise problem


def load_photo_library(
    folder: Path, data_dir: Path, concepts: list[str], fingerprint: str, look: Look, patience: float | None
) -> PhotoLibrary:
    """Nothing is downloaded or read until it is needed."""
    own = PhotoLibraryFile.load(folder / FILE)
    if own.fingerprint != fingerprint:
        raise InputError("model", f"the library in {folder} was built with other weights")
    albums, readings = list[Album](), Readings(data_dir, fingerprint, look, own.records)
    if (path := rebuilt_folder(data_dir, stored_name(folder)) / FILE).exists():
        rebuilt = PhotoLibraryFile.load(path)
        known = rebuilt.records if rebuilt.fingerprint == fingerprint else []
        albums.append(StoredAlbum(rebuilt, path.parent, Readings(data_dir, fingerprint, look, known), patience))
    if own.address is None:
        albums.append(StoredAlbum(own, folder, readings, patience))
    elif named := os.environ.get(FOLDER_SETTING):
        albums.append(FolderAlbum(Path(named).expanduser(), readings, patience))
    else:
        albums.append(DownloadedAlbum(own, data_dir / "downloads", patience))
    return PhotoLibrary(concepts, albums)
