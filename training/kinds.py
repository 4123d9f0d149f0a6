"""Suggest the kind of model that suits some pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from slotpaint.errors import InputError
from slotpaint.imaging.flatness import are_flat
from slotpaint.model.devices import pick_device
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import DINOV2, backbone_folder
from slotpaint.training.data.folder import readable
from slotpaint.training.recipes.parts.subject_statistics import measure_subjects
from slotpaint.training.spec import DEFAULT_PRESET
from slotpaint.training.verdicts import ENOUGH_TO_DRAW, UNRELATED

ASKED = 20
SIDE = 384
# One subject is a piece that has this share of all that stands out, and this share of the picture.
ONE_PIECE = 0.85
LEAST_AREA = 0.14
# What has more of the pictures' sides than this is no subject.
MOST_SPILL = 0.7


class Suggestion(NamedTuple):
    preset: str
    why: str


def suggest_preset(files: Sequence[Path], device: str = "auto") -> Suggestion:
    """Look at a few of the files, spread evenly over them."""
    pictures = [picture for _, picture in readable(files[:: max(len(files) // ASKED, 1)][:ASKED], SIDE)]
    if not pictures:
        raise InputError("source", "none of the pictures that were tried can be read")
    if (is_flat := are_flat(pictures)) and len(files) >= ENOUGH_TO_DRAW:
        return Suggestion(DEFAULT_PRESET, "The pictures are drawn in flat colours.")
    seen = measure_subjects(Backbone(backbone_folder(DINOV2), pick_device(device)), pictures)
    if seen.kinship < UNRELATED:
        return Suggestion("photo-objects", "The pictures show many different things.")
    if is_flat and seen.wholeness >= ONE_PIECE:
        why = f"They are flat drawings, but learning to draw takes {ENOUGH_TO_DRAW}. Parts can be learned from a few."
        return Suggestion("photo-parts", why)
    if seen.wholeness < ONE_PIECE or seen.area < LEAST_AREA or seen.spill > MOST_SPILL:
        return Suggestion("photo-objects", "The pictures seem to be scenes with small or separate things in them.")
    return Suggestion("photo-parts", "Each picture seems to show one subject, and they are of one kind.")
