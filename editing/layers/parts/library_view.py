"""A library of parts, which can be browsed even while its pictures are being downloaded."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image

from slotpaint.editing.layers.kept import LayerFiles
from slotpaint.editing.layers.library_view import LayerLibraryView
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.layers.parts.previews import square_view
from slotpaint.editing.layers.parts.segmenter import PartSegmenter
from slotpaint.editing.layers.parts.suggesting import Styles, hair_colour
from slotpaint.editing.library_view import tile_filter
from slotpaint.editing.references import Slot
from slotpaint.editing.slot_files import KEPT_PREFIX
from slotpaint.editing.work import Work
from slotpaint.errors import InputError, Unavailable
from slotpaint.imaging.pictures import on_white, opened, read_picture, shrink, standardise
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.index import nearest_poses
from slotpaint.library.layers.concepts import NO_POSE, Candidate
from slotpaint.library.layers.file import Record
from slotpaint.library.layers.part_builder import stored_masks
from slotpaint.library.layers.parts import PartLibrary, styled, subject_of
from slotpaint.library.layers.subjects import SubjectReading
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.hairstyles import HEADWEAR, KnowsHair
from slotpaint.model.portraits import FACE, HAIR, Floats, KeepsPixels, Subject

THUMBNAIL = 160
# For previews, a donor is restored with this many pixels along the side of its close-up.
RESTORED_SIDE = 320
# A partial listing waits this long, which is enough to list pictures that are already on the disk.
LISTING_SECONDS = 1.0
# A part that looks this much like the upload's own is taken to be from a copy of the same picture.
SAME_PART = 0.98
# A completed prompt draws on this share of a concept: the slots that suit the face best.
SUITING_SHARE = 0.25
FEWEST_SUITING = 4


class PartLibraryView(LayerLibraryView):
    built_in: PartLibrary
    thumbnail_side = THUMBNAIL
    has_poses = True

    def __init__(
        self,
        name: str,
        library: PartLibrary,
        checkpoint: Checkpoint,
        files: LayerFiles,
        work: Work,
        model: KeepsPixels,
        segmenter: PartSegmenter,
    ) -> None:
        super().__init__(name, library, checkpoint, files, work)
        self.kinds = library.concepts
        self._model = model
        self._segmenter = segmenter
        self._task = library.store.task
        self._kept_poses: dict[str, Floats] = {}

    @property
    def is_incomplete(self) -> bool:
        return self._task.step.problem is not None or self._task.step.state == "working"

    def wait(self, partial: bool = False) -> None:
        if not partial:
            self._task.settle()
        elif self._task.step.state == "waiting":
            self._task.start()
            self._task.wait(LISTING_SECONDS)

    def _usable(self) -> PartLibrary:
        self.built_in.store.wait()
        return self.built_in

    def _unfilled(self) -> str | None:
        step = self._task.step
        own = "You can also add your own pictures to it, or swap between two of them."
        empty = not self.built_in.candidates(self.kinds[FACE])
        if step.problem:
            return f"The library is {'empty' if empty else 'incomplete'}: {step.problem}. {own}"
        if step.state != "done":
            return f"The library's pictures are on the way. {own}"
        return f"The library is empty: fill it from a folder with `slotpaint library`. {own}" if empty else None

    def _lack(self, field: str, wanted: str) -> InputError:
        return Unavailable("library", self.notice() or "") if self.is_incomplete else super()._lack(field, wanted)

    def concept_in(self, id: str) -> str | None:
        part = self.built_in.part_named(id)
        if id.startswith(KEPT_PREFIX) and (
            names := [each for each in self.built_in.numbers if id.endswith(f"-{each}")]
        ):
            part = self.built_in.numbers[max(names, key=len)]
        return None if part is None else self.kinds[part]

    def _slot(self, id: str) -> Slot:
        found = self.built_in.find(id)
        return Slot(found.vector.tolist(), found.entry.concept, id)

    def _layer(self, id: str, small: bool = False) -> PartLayer:
        """A picture is encoded on first use. For a small layer, the library's own masks do."""
        (record, entry), model = self.built_in.find(id), self._model
        if small and isinstance(model, KnowsHair) and subject_of(record).masks:
            reading = self._segmenter.cache.get((record.checksum, "small"), lambda: self._restored(model, id, record))
        else:
            reading = self._segmenter.read(record.checksum, cache(lambda: self._picture(id)))
        return PartLayer.of(reading, entry.number, entry.concept, id)

    def _restored(self, model: KnowsHair, id: str, record: Record) -> SubjectReading:
        stored = subject_of(record)
        pixels = np.array(shrink(self._reduced(id, RESTORED_SIDE), round(RESTORED_SIDE / stored.crop.size)))
        masks = stored_masks(stored, len(self.kinds), pixels.shape)
        subject = model.restored(stored.crop, record.vectors, stored.pose, pixels, masks)
        return SubjectReading(record.checksum, 0, [stored.crop], subject)

    def _picture(self, id: str) -> Image.Image:
        return read_picture(self.built_in.file(id))

    def _reduced(self, id: str, side: int) -> Image.Image:
        """Return a slot's picture, with at least `side` pixels to its close-up. A JPEG is decoded much sooner so."""
        with opened(self.built_in.file(id)) as image:
            image.draft(None, (math.ceil(side / min(subject_of(self.built_in.find(id).record).crop.size, 1)),) * 2)
            return on_white(standardise(image))

    def _thumbnail(self, id: str) -> Image.Image:
        """Return a plain crop around the part, so that a page needs no encoding."""
        (record, entry), picture = self.built_in.find(id), self._reduced(id, 3 * THUMBNAIL)
        return square_view(
            picture, self._model.part_box(subject_of(record).crop, entry.number, *picture.size), THUMBNAIL
        )

    def has_any(self, concept: str) -> bool:
        """Return whether any of the library's pictures shows a concept. An empty library raises an error."""
        if not any(map(self._usable().candidates, self.kinds)):
            raise self._lack("concept", f"of {' or '.join(self.kinds)}; take one from a picture")
        return bool(self.built_in.candidates(concept))

    def _suiting_best(self, candidates: list[Candidate], subject: Callable[[], Subject | None]) -> list[Candidate]:
        count = max(FEWEST_SUITING, round(SUITING_SHARE * len(candidates)))
        return [each for each, _ in _by_pose(candidates, head)[:count]] if (head := subject()) else candidates

    def _kept_pose(self, id: str) -> Floats:
        """A file that cannot be read has none."""
        if id not in self._kept_poses:
            with suppress(InputError, KeyError):
                self._kept_poses[id] = np.array_split(self.kept.file(id).numbers["poses"], 2)[0]
        return self._kept_poses.get(id, NO_POSE)

    def _style_of(self, subject: Subject) -> tuple[Tile, Floats]:
        return styled(self._model, [Tile("", self.kinds[HAIR], "")], subject.vectors[[HAIR]])[0], subject.vectors[HAIR]

    def suiting(self, subject: Callable[[], Subject], concept: str, only: TileFilter, partial: bool) -> list[Tile]:
        """Poor donors go last, followed by the subject's own part."""
        head, part = subject(), self.kinds.index(concept)
        self.wait(partial)
        kept = self.kept.searchable(lambda tile: tile.concept == concept)
        candidates = [Candidate(tile, vector, self._kept_pose(tile.id)) for tile, vector in kept]
        groups = defaultdict[tuple[bool, bool], list[Candidate]](list)
        for each in (*candidates, *self.built_in.candidates(concept)):
            if only(each.tile):
                groups[float(each.vector @ head.vectors[part]) > SAME_PART, each.poor].append(each)
        ranked = []
        for _, group in sorted(groups.items()):
            if isinstance(self._model, KnowsHair) and part == HAIR:
                costs = Styles(self._model, head, group, _poses(group, head)[2:]).varied(*self._style_of(head))
                ranked += sorted(zip(group, costs, strict=True), key=lambda hit: hit[1])
            else:
                ranked += _by_pose(group, head)
        return [replace(candidate.tile, score=1 / (1 + cost)) for candidate, cost in ranked]

    def alternative(self, head: Subject, hair: PartLayer) -> Slot | None:
        model = self._model
        assert isinstance(model, KnowsHair)
        style, vector = self._style_of(hair.reading.subject)
        only = tile_filter(None, HEADWEAR if HEADWEAR in style.tags else None)
        others = [
            each
            for each in self.built_in.candidates(hair.concept, self.built_in.store.promised())
            if only(each.tile)
            and not each.poor
            and max(each.vector @ vector, each.vector @ head.vectors[HAIR]) < SAME_PART
        ]
        if not (others and (best := Styles(model, head, others, _poses(others, head)[2:]).most_like(style, vector))):
            return None
        colour = hair.adjustment.colour or hair_colour(hair.reading.subject)
        return Slot(best.vector.tolist(), hair.concept, best.tile.id, colour=colour)


def _poses(candidates: Sequence[Candidate], head: Subject) -> Floats:
    """Return a head's pose, its mirror image's, and then the candidates'."""
    # A part that other weights kept may have a pose of another length. It then counts as the mean pose.
    length = len(head.pose if candidates[-1].tile.kept else candidates[-1].pose)
    given = [head.pose, head.mirrored_pose, *(candidate.pose for candidate in candidates)]
    return np.stack([pose if len(pose) == length else np.zeros(length, np.float32) for pose in given])


def _by_pose(candidates: Sequence[Candidate], head: Subject) -> list[tuple[Candidate, float]]:
    """Return the candidates and their distances from a head's pose or its mirror image, nearest first."""
    poses = _poses(candidates, head)
    return [(candidates[row], distance) for row, distance in nearest_poses(poses[2:], poses[:2])]
