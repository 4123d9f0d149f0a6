"""Read the parts of a picture's largest subject into a library."""

import base64
import io
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from slotpaint.errors import InputError
from slotpaint.imaging.pictures import jpeg_bytes, on_white, opened, read_picture, shrink
from slotpaint.library.layers.build import Builder, colour_of
from slotpaint.library.layers.file import KEY_LENGTH, PARTS, Entry, LayerLibraryFile, Record, StoredSubject, checksum
from slotpaint.library.layers.subjects import SubjectReading
from slotpaint.model.filters import floats, resize, whole_levels
from slotpaint.model.hairstyles import KnowsHair
from slotpaint.model.portraits import KeepsPixels, Pixels, Subject
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.transforms import scaled_shape

# A model's folder stays under 8 MB, with room for its card.
FOLDER_BYTES = 7_700_000
# The most that the index takes when it is empty, and that each record adds to it besides its arrays and its masks.
INDEX_BYTES, RECORD_BYTES = 2_000, 600
COPY_SIDE, REBUILT_SIDE, COPY_QUALITY = 640, 1280, 88
# A head's stored masks have this many pixels along the side of its close-up, and this quality as a WebP.
MASK_SIDE, MASK_QUALITY = 176, 50
LARGEST_MASK = 2048
NO_SUBJECT = "it shows no face, or other subject that the model knows"


def reduced_copy(data: bytes, side: int = COPY_SIDE) -> bytes:
    return jpeg_bytes(shrink(read_picture(data), side), COPY_QUALITY)


def _small_masks(subject: Subject) -> str:
    shape = subject.masks.shape[:2]
    side = min(MASK_SIDE / subject.subject_crop.size, LARGEST_MASK, max(shape))
    masks = resize(subject.masks, scaled_shape(shape, side / max(shape)))
    bands = Image.fromarray(np.concatenate(masks.transpose(2, 0, 1)[1:]))
    bands.save(file := io.BytesIO(), "WEBP", quality=MASK_QUALITY, method=6)
    return base64.b64encode(file.getvalue()).decode()


def stored_masks(subject: StoredSubject, parts: int, shape: tuple[int, ...]) -> Pixels:
    """Return a head's small masks as (height, width, parts), enlarged to `shape`."""
    with opened(base64.b64decode(subject.masks)) as file:
        bands = np.array_split(floats(np.asarray(file.convert("L"))), parts - 1)
    return whole_levels(np.dstack([resize(band, shape) for band in (bands[0], *bands)]))


class PartBuilder(Builder):
    layout = PARTS
    stage = "Reading the library"
    lack = "none of its pictures shows a face, so the library is as it was"

    def __init__(
        self, model: KeepsPixels, sketch: Callable[[Pixels], Subject | None], fingerprint: str, side: int = COPY_SIDE
    ) -> None:
        """`sketch` is the model's, with its backbone. The pictures' copies have up to `side` pixels a side."""
        self.model, self._sketch, self.fingerprint, self._side = model, sketch, fingerprint, side

    @staticmethod
    def of(model: KeepsPixels, backbone: Backbone, fingerprint: str, side: int = COPY_SIDE) -> "PartBuilder":
        return PartBuilder(model, lambda picture: model.sketch(backbone, picture), fingerprint, side)

    def read(self, data: bytes, key: str | None = None) -> Record | None:
        """Return the record of a picture file's bytes, or None if it shows no subject."""
        if (subject := self._sketch(np.array(on_white(read_picture(data))))) is None:
            return None
        key, areas = key or checksum(data)[:KEY_LENGTH], SubjectReading("", 0, [], subject).areas
        entries = [
            Entry(key, group, colour_of(subject.pixels, subject.masks[..., group]), round(area, 6))
            for group, area in enumerate(areas)
        ]
        # Numbers are rounded as they are stored. A small tensor kept of each picture would also fragment the heap.
        vectors, pose = (each.astype(np.float16).astype(np.float32) for each in (subject.vectors, subject.pose))
        masks = _small_masks(subject) if isinstance(self.model, KnowsHair) else ""
        stored = StoredSubject(subject.subject_crop, float(subject.cut_off), pose, masks)
        return Record(entries, vectors, stored, f"{checksum(data)[: 2 * KEY_LENGTH]}.jpg", checksum(data), len(data))

    def store(self, data: bytes, key: str, folder: Path) -> Record:
        """Ids come from the original file, so every copy of it has the same ids."""
        if (record := self.read(copy := reduced_copy(data, self._side), key)) is None:
            raise InputError("image", NO_SUBJECT)
        self._write_copy(folder, record, copy)
        return record

    def read_again(self, record: Record, file: Path) -> Record | None:
        current = self.read(file.read_bytes(), record.key)
        return current and replace(current, name=record.name).with_entries(listed=record.listed)

    def summary(self, library: LayerLibraryFile) -> str:
        return f"The library has the parts of {len(library.records):,} pictures: {', '.join(self.model.part_names)}."

    def write_own(self, folder: Path, files: Sequence[Path]) -> str:
        """Write a model's built-in library, of as many pictures as its folder has room for beside the weights."""
        shutil.rmtree(folder / PARTS.pictures, ignore_errors=True)
        room = FOLDER_BYTES - INDEX_BYTES - sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        records = list[Record]()
        for record in self.gather(files, folder):
            assert record.subject is not None
            room -= record.size + RECORD_BYTES + record.vectors.nbytes + record.subject.pose.nbytes
            if (room := room - len(record.subject.masks)) < 0 and records:
                PARTS.files(folder, record)[0].unlink()
                break
            records.append(record)
        LayerLibraryFile(records, self.fingerprint).save(folder / PARTS.index)
        return self.summary(self.indexed(records))
