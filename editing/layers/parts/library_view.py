"""A library of parts, which can be browsed even while its pictures are being downloaded."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import torch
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
from slotpaint.imaging.pictures import on_white, opened, read_picture, standardise
from slotpaint.library.concepts import Tile, TileFilter
from slotpaint.library.index import SlotIndex, nearest_poses
from slotpaint.library.parts.concepts import Candidate, PartLibrary, styled
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.hairstyles import HEADWEAR, KnowsHair
from slotpaint.model.portraits import FACE, HAIR, Floats, KeepsPixels, Subject

THUMBNAIL = 160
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
        self._kept_poses: dict[str, Floats] = {}

    @property
    def is_incomplete(self) -> bool:
        return self.built_in.task.step.problem is not None

    def wait(self, partial: bool = False) -> None:
        task = self.built_in.task
        if not partial:
            task.settle()
        elif task.step.state == "waiting":
            task.start()
            task.wait(LISTING_SECONDS)

    def _unfilled(self) -> str | None:
        step = self.built_in.task.step
        own = "You can also add your own pictures to it, or swap between two of them."
        empty = not self.built_in.candidates(self.built_in.concepts[FACE])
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
            names := [name for name in self.built_in.numbers if id.endswith(f"-{name}")]
        ):
            part = self.built_in.numbers[max(names, key=len)]
        return None if part is None else self.kinds[part]

    def _slot(self, id: str) -> Slot:
        _, record, part = self.built_in.find(id)
        return Slot(record.vectors[part].tolist(), self.kinds[part], id)

    def _layer(self, id: str) -> PartLayer:
        """A picture is encoded on first use."""
        _, record, part = self.built_in.find(id)
        return PartLayer.of(
            self._segmenter.read(record.checksum, cache(lambda: self._picture(id))), part, self.kinds[part], id
        )

    def _picture(self, id: str) -> Image.Image:
        store, record, _ = self.built_in.find(id)
        return read_picture(store.file(record.key))

    def _thumbnail(self, id: str) -> Image.Image:
        """Return a plain crop around the part, so that a page needs no encoding."""
        store, record, part = self.built_in.find(id)
        data, subject_crop = store.file(record.key), record.subject_crop
        with opened(data) as image:
            # JPEG decodes much sooner at a half, a quarter or an eighth of its size.
            image.draft(None, (math.ceil(3 * THUMBNAIL / min(subject_crop.size, 1)),) * 2)
            picture = on_white(standardise(image))
        return square_view(picture, self._model.part_box(subject_crop, part, *picture.size), THUMBNAIL)

    def _candidates(self, *concepts: str) -> list[Candidate]:
        """Return the built-in slots of these concepts, and raise an error if there are none."""
        for concept in concepts:
            self.built_in.check_concept(concept)
        self.wait()
        if candidates := [candidate for concept in concepts for candidate in self.built_in.candidates(concept)]:
            return candidates
        raise self._lack("concept", f"of {' or '.join(concepts)}; take one from a picture")

    def has_any(self, concept: str) -> bool:
        """Return whether any of the library's pictures shows a concept. An empty library raises an error."""
        return any(candidate.tile.concept == concept for candidate in self._candidates(*self.kinds))

    def draw(self, concept: str, rng: random.Random, suiting: Callable[[], Subject | None]) -> str:
        candidates = self._candidates(concept)
        candidates = [each for each in candidates if not each.poor and HEADWEAR not in each.tile.tags] or candidates
        if subject := suiting():
            count = max(FEWEST_SUITING, round(SUITING_SHARE * len(candidates)))
            candidates = [candidate for candidate, _ in _by_pose(candidates, subject)[:count]]
        return rng.choice(candidates).tile.id

    def _nearest(self, vector: Floats, kind: str, count: int, only: TileFilter | None) -> list[Tile]:
        self.wait()
        if not (candidates := [each for each in self.built_in.candidates(kind) if only is None or only(each.tile)]):
            return []
        index = SlotIndex(torch.from_numpy(np.stack([candidate.vector for candidate in candidates])), len(vector))
        return [replace(candidates[row].tile, score=score) for row, score in index.search(torch.tensor(vector), count)]

    def _kept_pose(self, id: str) -> Floats:
        """A file that cannot be read has none."""
        if id not in self._kept_poses:
            with suppress(InputError, KeyError):
                self._kept_poses[id] = np.array_split(self.kept.file(id).numbers["poses"], 2)[0]
        return self._kept_poses.get(id, np.zeros(0, np.float32))

    def _styles(self, model: KnowsHair, candidates: Sequence[Candidate], head: Subject) -> Styles:
        vectors = np.stack([each.vector for each in candidates])
        return Styles([each.tile for each in candidates], vectors, model.misfits(head, _poses(candidates, head)[2:]))

    def _style_of(self, subject: Subject) -> tuple[Tile, Floats]:
        return styled(self._model, [Tile("", self.kinds[HAIR], "")], subject.vectors[[HAIR]])[0], subject.vectors[HAIR]

    def suiting(self, subject: Callable[[], Subject], concept: str, only: TileFilter, partial: bool) -> list[Tile]:
        """Poor donors go last, followed by the subject's own part."""
        head, part = subject(), self.kinds.index(concept)
        self.wait(partial)
        kept = self.kept.searchable(lambda tile: tile.concept == concept)
        candidates = [Candidate(tile, vector, self._kept_pose(tile.id)) for tile, vector in kept]
        groups = defaultdict[tuple[bool, bool], list[Candidate]](list)
        for each in candidates + self.built_in.candidates(concept):
            if only(each.tile):
                groups[float(each.vector @ head.vectors[part]) > SAME_PART, each.poor].append(each)
        ranked = []
        for _, group in sorted(groups.items()):
            if isinstance(self._model, KnowsHair) and part == HAIR:
                costs = self._styles(self._model, group, head).varied(*self._style_of(head))
                ranked += sorted(zip(group, costs, strict=True), key=lambda hit: hit[1])
            else:
                ranked += _by_pose(group, head)
        return [replace(candidate.tile, score=1 / (1 + cost)) for candidate, cost in ranked]

    def alternative(self, head: Subject, hair: PartLayer) -> Slot | None:
        model = self._model
        assert isinstance(model, KnowsHair)
        self.wait(partial=True)
        style, vector = self._style_of(hair.reading.subject)
        only = tile_filter(None, HEADWEAR if HEADWEAR in style.tags else None)
        fitting = [
            each
            for each in self.built_in.candidates(hair.concept)
            if only(each.tile) and not each.poor and not model.faces_away(head, each.pose)
            if max(each.vector @ vector, each.vector @ head.vectors[HAIR]) < SAME_PART
        ]
        if not fitting:
            return None
        best = fitting[self._styles(model, fitting, head).most_like(style, vector)]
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
