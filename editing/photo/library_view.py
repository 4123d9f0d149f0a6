"""A photo model's library as a user browses and searches it, even while its pictures are being downloaded."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageOps

from slotpaint.editing.library_view import LibraryView, check_colour
from slotpaint.editing.photo.kept import KeptParts
from slotpaint.editing.photo.reading import Reader
from slotpaint.editing.references import Slot
from slotpaint.editing.slot_files import KEPT_PREFIX, SlotFile
from slotpaint.editing.work import Work
from slotpaint.errors import InputError, Unavailable
from slotpaint.imaging.pictures import on_white, opened, read_picture, standardise
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.index import SlotIndex, nearest_poses
from slotpaint.library.photo.concepts import Candidate, PhotoLibrary
from slotpaint.library.photo.people import PersonReading
from slotpaint.model.portraits import FACE, Floats, KeepsPixels, Portrait

THUMBNAIL = 160
# A partial listing waits this long, which is enough to list pictures that are already on the disk.
GLANCE_SECONDS = 1.0
# A part that looks this much like the upload's own is taken to be from a copy of the same picture.
SAME_PART = 0.98
# A completed prompt draws on this share of a concept: the slots that suit the face best.
SUITING_SHARE = 0.25
FEWEST_SUITING = 4


class PhotoLibraryView(LibraryView):
    built_in: PhotoLibrary
    kept: KeptParts

    def __init__(
        self, name: str, model: KeepsPixels, fingerprint: str, library: PhotoLibrary, work: Work, reader: Reader
    ) -> None:
        kept = KeptParts(work, name, library, model, fingerprint, reader)
        super().__init__(name, library, kept, work)
        self._model = model
        self._fingerprint = fingerprint
        self._reader = reader

    def wait(self, partial: bool = False) -> None:
        task = self.built_in.task
        if not partial:
            task.settle()
        elif task.step.state == "waiting":
            task.start()
            task.linger(GLANCE_SECONDS)

    def _unfilled(self) -> str | None:
        step = self.built_in.task.step
        own = "You can also add your own pictures to it, or swap between two of them."
        empty = not self.built_in.candidates(self.built_in.concepts[FACE])
        if step.problem:
            return f"The library is {'empty' if empty else 'incomplete'}: {step.problem}. {own}"
        if step.state != "done":
            return f"The library's pictures are on the way. {own}"
        return f"The library is empty: fill it from a folder with `slotpaint library`. {own}" if empty else None

    def part_named(self, id: str) -> int | None:
        """Return the number of the part that an id names, without downloading or encoding anything."""
        if id.startswith(KEPT_PREFIX):
            names = [name for name in self.built_in.numbers if id.endswith(f"-{name}")]
            return self.built_in.numbers[max(names, key=len)] if names else None
        return self.built_in.part_named(id)

    def slot(self, id: str, file: SlotFile | None = None) -> Slot:
        if id.startswith(KEPT_PREFIX):
            reading, part = self.read(id, file)
            vectors = reading.portrait.vectors
        else:
            _, record, part = self.built_in.find(id)
            vectors = record.vectors
        return Slot(vectors[part].tolist(), self.built_in.concepts[part], id, self._fingerprint)

    def read(self, id: str, file: SlotFile | None = None) -> tuple[PersonReading, int]:
        """Return the person that a slot belongs to, and the number of its part. A kept one may come as a `file`.

        A picture is encoded on first use.
        """
        if id.startswith(KEPT_PREFIX):
            kept = self.kept.read(id, file)
            return kept, kept.part
        store, record, part = self.built_in.find(id)
        return self._reader.read(record.checksum, lambda: read_picture(store.file(record.key))), part

    def picture(self, id: str) -> Image.Image:
        if id.startswith(KEPT_PREFIX):
            return on_white(self.kept.file(id).in_place())
        store, record, _ = self.built_in.find(id)
        return read_picture(store.file(record.key))

    def thumbnail(self, id: str) -> Image.Image:
        """Return a kept slot alone, or else a plain crop around the part, so that a page needs no encoding."""
        if id.startswith(KEPT_PREFIX):
            return ImageOps.pad(self.kept.file(id).image, (THUMBNAIL,) * 2, Image.Resampling.HAMMING, (0, 0, 0, 0))
        store, record, part = self.built_in.find(id)
        data, head_crop = store.file(record.key), record.head_crop
        with opened(data) as image:
            # JPEG decodes much sooner at a half, a quarter or an eighth of its size.
            image.draft(None, (math.ceil(3 * THUMBNAIL / min(head_crop.size, 1)),) * 2)
            picture = on_white(standardise(image))
        width, height = picture.size
        left, top, right, bottom = self._model.part_box(head_crop, part, width, height)
        side = min(right - left, width, height)
        x = float(np.clip((left + right - side) / 2, 0, width - side))
        y = float(np.clip((top + bottom - side) / 2, 0, height - side))
        box = (x, y, min(x + side, width), min(y + side, height))
        return picture.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.LANCZOS, box)

    def _built_in_candidates(self, concepts: Sequence[str]) -> list[Candidate]:
        """Return the built-in slots of these concepts, and raise an error if there are none."""
        for concept in concepts:
            self.built_in.check_concept(concept)
        self.wait()
        if candidates := [candidate for concept in concepts for candidate in self.built_in.candidates(concept)]:
            return candidates
        if self.built_in.task.step.problem:
            raise Unavailable("library", self.notice() or "")
        raise InputError("concept", f"the library has no slot of {' or '.join(concepts)}; take one from a picture")

    def has_any(self, concept: str) -> bool:
        """Return whether any of the library's pictures shows a concept. An empty library raises an error."""
        return any(candidate.tile.concept == concept for candidate in self._built_in_candidates(self.built_in.concepts))

    def draw(self, concept: str, rng: random.Random, suiting: Portrait | None = None) -> str:
        """Return the id of a random slot of a concept, from those that fit the head of `suiting` if it is given.

        Kept slots are never chosen, so they do not change what a seed gives.
        """
        candidates = self._built_in_candidates([concept])
        candidates = [candidate for candidate in candidates if not candidate.poor] or candidates
        if suiting is not None:
            count = max(FEWEST_SUITING, round(SUITING_SHARE * len(candidates)))
            candidates = [candidate for candidate, _ in _by_pose(candidates, suiting)[:count]]
        return rng.choice(candidates).tile.id

    def stand_in(self, vector: Floats, concept: str | None) -> str:
        """Return the id of the built-in slot that is nearest to a vector."""
        candidates = self._built_in_candidates(
            [concept] if concept in self.built_in.concepts else self.built_in.concepts
        )
        return _by_appearance(candidates, vector, 1)[0].id

    def _candidates(self, concept: str, colour: str | None = None, partial: bool = False) -> list[Candidate]:
        check_colour(colour)
        self.built_in.check_concept(concept)
        self.wait(partial)
        candidates = self.kept.candidates(concept) + self.built_in.candidates(concept)
        return [candidate for candidate in candidates if colour in (None, candidate.tile.colour)]

    def nearest(self, vector: Floats, concept: str, count: int, only: TileFilter | None = None) -> list[Tile]:
        candidates = [candidate for candidate in self._candidates(concept) if only is None or only(candidate.tile)]
        return _by_appearance(candidates, vector, count)

    def suiting(self, portrait: Portrait, concept: str, colour: str | None, partial: bool) -> list[Tile]:
        """Rank a concept's slots by how well they suit a head. Poor donors go last, followed by the head's own part."""
        ranked = _by_pose(self._candidates(concept, colour, partial), portrait)
        own = portrait.vectors[self.built_in.concepts.index(concept)]
        ranked.sort(key=lambda hit: (float(hit[0].vector @ own) > SAME_PART, hit[0].poor))
        return [replace(candidate.tile, score=1 / (1 + distance)) for candidate, distance in ranked]


def _by_appearance(candidates: Sequence[Candidate], vector: Floats, count: int) -> list[Tile]:
    if not candidates:
        return []
    index = SlotIndex(torch.from_numpy(np.stack([candidate.vector for candidate in candidates])), len(vector))
    return [replace(candidates[row].tile, score=score) for row, score in index.search(torch.tensor(vector), count)]


def _by_pose(candidates: Sequence[Candidate], head: Portrait) -> list[tuple[Candidate, float]]:
    """Return the candidates and their distances from a head's pose or its mirror image, nearest first."""
    if not candidates:
        return []
    # A part that other weights kept may have a pose of another length. It then counts as the mean pose.
    length = len(candidates[-1].pose)
    given = [head.pose, head.mirrored_pose, *(candidate.pose for candidate in candidates)]
    poses = np.stack([pose if len(pose) == length else np.zeros(length, np.float32) for pose in given])
    hits = nearest_poses(poses[2:], poses[:2])
    return [(candidates[row], distance) for row, distance in hits]
