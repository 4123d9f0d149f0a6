"""Add pictures to the library of a model whose slots keep their pixels, while it is in use."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from slotpaint.library.parts.build import ReadSubject, copied, subject_reader
from slotpaint.library.parts.file import FILE, PICTURES, PartLibraryFile, Record
from slotpaint.model.checkpoint import load_parts_model, read_checkpoint
from slotpaint.model.devices import pick_device
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import backbone_folder
from slotpaint.training.names import sole_writer

# The library's file is written whenever it has grown by this share. A server reads the whole library again each time.
GROWTH = 0.5
MOST_UNSAVED = 1000


def fill(folder: Path, files: Sequence[Path], read_subject: ReadSubject, seconds: float = math.inf) -> list[Record]:
    """Append the pictures that the library in `folder` does not list, for up to `seconds`. Return the new records."""
    until = time.monotonic() + seconds
    with sole_writer(folder):
        stored = PartLibraryFile.load(folder / FILE)
        known = [record.key for record in stored.records if record.listed]
        added = list[Record]()
        saved = 0

        def save() -> None:
            records = {record.key: record for record in (*stored.records, *added)}
            replace(stored, records=list(records.values())).save(folder / FILE)

        try:
            for record in copied(files, folder / PICTURES, read_subject, known=known) if seconds > 0 else ():
                added.append(record)
                if time.monotonic() > until:
                    break
                if len(added) - saved > min(GROWTH * (len(known) + saved), MOST_UNSAVED):
                    save()
                    saved = len(added)
        finally:
            if len(added) > saved:
                save()
    return added


def add_pictures(model_folder: Path, files: Sequence[Path], device: str = "auto", library: Path | None = None) -> str:
    """Add pictures to a model's own library, or to the one in the folder `library`, and say how many were new."""
    model = load_parts_model(model_folder, read_checkpoint(model_folder), pick_device(device))
    backbone = Backbone(backbone_folder(model.pretrained), model.device)
    count = len(fill(library or model_folder, files, subject_reader(model, backbone)))
    return f"The library has gained {count:,} picture{'s' * (count != 1)}."
