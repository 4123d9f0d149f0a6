"""`slotpaint import`: a checkpoint of the paper's official code becomes a model folder."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from slotpaint.folders import data_folder
from slotpaint.model.devices import pick_device
from slotpaint.model.families.paper.official import read_official
from slotpaint.training.card import Imported
from slotpaint.training.data.dataset import MOST_HELD_OUT, write_dataset
from slotpaint.training.data.sources import Wanted
from slotpaint.training.find_source import find_source
from slotpaint.training.names import checked_name, name_taken, sole_writer
from slotpaint.training.publish import LIBRARY_PICTURES, publish
from slotpaint.training.recipes.paper.recipe import paper_design
from slotpaint.training.record import RECORD
from slotpaint.training.spec import check_minutes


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
    check_minutes(minutes)
    start = time.monotonic()
    source = find_source(images)
    home = data_folder(data_dir)
    run = home / "runs" / checked_name(name)
    folder = home / "models" / name
    model = read_official(Path(file).expanduser(), slots, iterations, heads, slot_heads).to(pick_device(device))
    with sole_writer(run), TemporaryDirectory(dir=run, ignore_cleanup_errors=True) as scratch:
        if folder.exists() or (run / RECORD).exists():
            raise name_taken(folder if folder.exists() else run)
        count = LIBRARY_PICTURES * source.group_size + MOST_HELD_OUT
        wanted = Wanted(model.settings.image_size, count, Path(scratch), start + 20 * minutes, fewest=2)
        data = write_dataset(
            Path(scratch) / "data", source.examples(wanted), model.settings.sides, group_size=source.group_size
        )
        design = paper_design(model.settings, "The official code takes no masks.")
        publish(folder, model, source, data, design, Imported(Path(file).name), start + 55 * minutes - time.monotonic())
    return folder
