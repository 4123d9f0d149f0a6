"""Decide between the two families that learn flat drawings."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from slotpaint.errors import InputError
from slotpaint.folders import data_folder
from slotpaint.imaging.files import read_file, shuffled_pictures_in
from slotpaint.imaging.flatness import are_line_drawings
from slotpaint.imaging.pictures import on_white, shrink
from slotpaint.model.families.lines.settings import LineSettings
from slotpaint.training.data.folder import Folder
from slotpaint.training.data.sources import Source
from slotpaint.training.names import run_name
from slotpaint.training.record import RECORD, read_record
from slotpaint.training.spec import TrainingSpec

ASKED = 15
SIDE = 384


def _first_pictures(folder: Folder) -> Iterator[NDArray[np.uint8]]:
    for file in shuffled_pictures_in(folder.path)[:ASKED]:
        with suppress(InputError):
            yield np.array(shrink(on_white(read_file(file)), SIDE))


def wants_lines(spec: TrainingSpec, source: Source) -> bool:
    """Return whether the line family should learn a source: a folder of outlined drawings, without masks.

    A run stays with the family that began it, and a setting that only the compact family has asks for that one.
    """
    home = data_folder(spec.data_dir)
    if ((run := home / "runs" / run_name(spec.name, source.name, home)) / RECORD).exists():
        return isinstance(read_record(run)[1].settings, LineSettings)
    if spec.mask_folder or set(spec.changes) - {field.name for field in fields(LineSettings)}:
        return False
    return isinstance(source, Folder) and are_line_drawings(list(_first_pictures(source)))
