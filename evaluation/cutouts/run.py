"""`slotpaint evaluate` for a model that cuts objects out: its measures, and its report."""

import os
import random
import time
from pathlib import Path

from slotpaint.editing.studio import Studio
from slotpaint.errors import InputError
from slotpaint.evaluation.cutouts.measures import SHOWN, Measured, measure_clevr, measure_pasted, measure_shapestacks
from slotpaint.evaluation.evaluator import Figures
from slotpaint.evaluation.report import write_pages
from slotpaint.imaging.files import pictures_in

USUAL_PICTURES = 70
Folder = str | os.PathLike[str] | None


def _pictures(field: str, folder: Folder) -> list[Path]:
    if not (files := pictures_in(Path(folder or "").expanduser())):
        raise InputError(field, f"{folder} is not a folder with pictures in it")
    return sorted(files, key=lambda file: file.name)


def evaluate_cutouts(
    studio: Studio,
    out: Path,
    count: int | None,
    seed: int,
    *,
    images: Folder,
    objects: Folder,
    clevr: Folder,
    shapestacks: Folder,
) -> Figures:
    """Take each measure whose data is given, on its last `count` pictures."""
    if images is None and clevr is None and shapestacks is None:
        raise InputError("images", "name a folder of photographs to paste objects into, or --clevr or --shapestacks")
    start = time.monotonic()
    count = count or USUAL_PICTURES
    photographs = _pictures("images", images)[-count:] if images else []
    stickers = _pictures("objects", objects) if objects else []
    measured: dict[str, Measured] = {}
    if clevr:
        measured["clevr"] = measure_clevr(studio, Path(clevr).expanduser(), count, random.Random(seed))
    if shapestacks:
        measured["shapestacks"] = measure_shapestacks(
            studio, Path(shapestacks).expanduser(), count, random.Random(seed)
        )
    if photographs:
        measured["pasted"] = measure_pasted(studio, photographs, stickers, random.Random(seed))
    shuffled = [studio.shuffle(seed=seed + number).image for number in range(SHOWN)]
    about = {
        "name": studio.name,
        "fingerprint": studio.checkpoint.fingerprint,
        "family": studio.checkpoint.settings.family,
    }
    report = {
        "seed": seed,
        "models": [about | {name: each.figures for name, each in measured.items()}],
        "notes": [],
        "seconds": round(time.monotonic() - start, 1),
    }
    return write_pages(out, report, "cutouts/report.html", measured=measured, shuffled=shuffled)
