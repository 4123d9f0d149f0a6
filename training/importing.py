"""`slotpaint import`: a checkpoint of the paper's official code becomes a model folder."""

import math
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from slotpaint.errors import InputError
from slotpaint.folders import data_folder
from slotpaint.model.checkpoint import pick_device
from slotpaint.model.official import read_official
from slotpaint.training.card import Imported
from slotpaint.training.datasets.find import find_source
from slotpaint.training.datasets.sources import Wanted
from slotpaint.training.datasets.store import MOST_HELD_OUT, write_dataset
from slotpaint.training.names import checked_name, name_taken, sole_writer
from slotpaint.training.preparing import RECORD
from slotpaint.training.publish import LIBRARY_PICTURES, publish


def import_checkpoint(
    file: str | os.PathLike[str],
    *,
    name: str,
    images: str | os.PathLike[str],
    slots: int,
    iterations: int,
    heads: int,
    slot_heads: int,
    minutes: float = 2,
    data_dir: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> Path:
    """Convert `best_model.pt` or `checkpoint.pt.tar`, build its library from `images`, and return its folder.

    The four numbers must be those that it was trained with. The library has as many pictures as `minutes` allow.
    """
    if not 0 < minutes < math.inf:
        raise InputError("minutes", "must be a number above 0")
    start, source = time.monotonic(), find_source(images)
    run, folder = (data_folder(data_dir) / kind / checked_name(name) for kind in ("runs", "models"))
    model = read_official(Path(file).expanduser(), slots, iterations, heads, slot_heads).to(pick_device(device))
    with sole_writer(run), TemporaryDirectory(dir=run, ignore_cleanup_errors=True) as scratch:
        if folder.exists() or (run / RECORD).exists():
            raise name_taken(folder if folder.exists() else run)
        count = LIBRARY_PICTURES * source.family + MOST_HELD_OUT
        wanted = Wanted(model.settings.image_size, count, Path(scratch), start + 20 * minutes, fewest=2)
        data = write_dataset(Path(scratch) / "data", source.examples(wanted), model.settings, family=source.family)
        publish(folder, model, source, data, Imported(Path(file).name), start + 55 * minutes - time.monotonic())
    return folder
