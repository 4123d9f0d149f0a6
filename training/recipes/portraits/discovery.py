"""Label a collection with no teacher. Its own features are clustered into groups, as a parts model's are."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from slotpaint.errors import InputError
from slotpaint.events import skip, track
from slotpaint.imaging.files import shuffled_pictures_in
from slotpaint.model.families.parts.grouping import part_masks
from slotpaint.model.families.parts.heads import portrait_model
from slotpaint.model.families.parts.looking import Look, look
from slotpaint.model.families.parts.network import PartsModel
from slotpaint.model.families.parts.settings import PartsSettings
from slotpaint.model.families.parts.sharpening import voted
from slotpaint.model.families.portraits.settings import NAMES, PortraitSettings
from slotpaint.model.filters import Box, floats, levels, resize
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, SubjectCrop
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.training.data.folder import readable
from slotpaint.training.data.sources import check_enough
from slotpaint.training.recipes.parts.learning import fit, thinned
from slotpaint.training.recipes.parts.merging import Groups, Linkage
from slotpaint.training.recipes.portraits.labels import SIDE, Labelled

FITTED_ON = 128
# The groups of the face and the hair are merged into this many pieces, so that an ear goes with the skin of its colour.
PIECES = 6


def _close_up(crop: SubjectCrop, height: int, width: int) -> Box:
    half = crop.size * max(height, width) / 2
    y, x = crop.y * height, crop.x * width
    return np.s_[max(int(y - half), 0) : min(int(y + half), height), max(int(x - half), 0) : min(int(x + half), width)]


def _parts(linkage: Linkage, shared: Floats, count: int) -> list[Groups]:
    """Return each part's groups, given the area that each group shares with each named part, (groups, named parts).

    Parts past the named ones go to the groups that fit theirs worst.
    """
    parts = shared.argmax(1)
    for piece in linkage.divided(np.flatnonzero(np.isin(parts, (FACE, HAIR))).tolist(), PIECES):
        parts[piece] = shared[piece].sum(0).argmax()
    parts[parts >= count] = BACKGROUND
    extra = range(len(NAMES), count)
    parts[np.argsort(shared.max(1) - shared.sum(1))[: len(extra)]] = extra
    return [np.flatnonzero(parts == part).tolist() for part in range(count)]


@torch.no_grad()
def discover(backbone: Backbone, folder: Path, count: int, settings: PortraitSettings) -> dict[Path, Labelled]:
    """Label up to `count` pictures of a face. The shipped `portraits` gives the landmarks, and names the groups."""
    if settings.landmarks != PortraitSettings().landmarks:
        raise InputError("landmarks", "another number of them needs a teacher's, from --masks")
    heads, boxes, read_count = {}, {}, 0
    for file, picture in track(readable(shuffled_pictures_in(folder), SIDE), "Finding faces", count):
        read_count += 1
        if head := portrait_model(backbone.device).sketch(backbone, picture):
            heads[file] = Labelled(head.pixels, head.masks, head.landmarks)
            boxes[file] = _close_up(head.subject_crop, *head.pixels.shape[:2])
        else:
            skip(file, "it shows no face")
        if len(heads) == count:
            break
    check_enough(read_count, folder, "readable pictures")
    check_enough(len(heads), folder, "pictures of a face")
    model = PartsModel(PartsSettings()).to(backbone.device)

    def read(file: Path) -> Look:
        return look(backbone, heads[file].picture, model.settings.image_size, boxes[file])

    sample = {file: read(file) for file in track(list(heads)[:FITTED_ON], "Finding parts")}
    linkage, _ = fit(model, [thinned(seen) for seen in sample.values()])
    shared = [
        np.tensordot(model.grouping(seen.features), floats(resize(heads[file].masks[seen.box], seen.cells.shape)))
        for file, seen in sample.items()
    ]
    parts = _parts(linkage, np.sum(shared, 0), settings.slots)
    for file, labelled in track(heads.items(), "Outlining parts"):
        seen = sample.get(file) or read(file)
        near = labelled.picture[seen.box]
        # Beyond the close-up, only the background is known.
        masks = np.pad(labelled.masks[..., [BACKGROUND]], ((0, 0), (0, 0), (0, settings.slots - 1)))
        coarse = part_masks(model.grouping.scores(seen.features), parts)
        masks[seen.box] = levels(resize(voted(near, coarse), near.shape))
        heads[file] = replace(labelled, masks=masks)
    return heads
