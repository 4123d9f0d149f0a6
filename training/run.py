"""`slotpaint train`, from the source to the model's folder."""

import json
import math
import os
import re
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from slotpaint.errors import InputError, check_version
from slotpaint.folders import SHIPPED, data_folder, models_in
from slotpaint.model.checkpoint import pick_device
from slotpaint.model.compact import CompactSlate
from slotpaint.model.settings import CompactSettings
from slotpaint.training.datasets.sources import FEWEST_PICTURES, Source, find_source
from slotpaint.training.datasets.store import Dataset, write_dataset
from slotpaint.training.loop import Trainer
from slotpaint.training.publish import Provenance, publish, write_held_out
from slotpaint.training.report import sample_sheet

VERSION = 1
# Of shipped models, today's and those planned, so that no release comes to shadow a user's model.
RESERVED_NAMES = frozenset({"avatars", "scenes", "shapes", "stacks", "digits", *models_in(SHIPPED)})


def _checked_name(name: str | None, source: Source) -> str:
    if name is None:
        name = re.sub(r"\W+", "-", source.name).strip("-")[:60] or "pictures"
        name = f"my-{name}" if name.lower() in RESERVED_NAMES else name
    if not re.fullmatch(r"\w([\w. -]{0,62}\w)?", name):
        raise InputError("name", f"{name!r} must be up to 64 letters and digits, with only . - _ or spaces between")
    if name.lower() in RESERVED_NAMES:
        raise InputError("name", f"{name!r} is the name of a shipped model; choose another")
    return name


def _claim(run: Path, model_folder: Path, plan: dict[str, object]) -> None:
    """Record what this run is, or check that it is the one which was begun under this name."""
    record = run / "run.json"
    if (run / "data").exists():
        begun = json.loads(record.read_bytes())
        check_version("name", str(record), begun.pop("version"), VERSION)
        if differing := [key for key in plan if begun[key] != plan[key]]:
            raise InputError(
                "name", f"{run.name!r} was begun with another {' and '.join(differing)}; choose another name"
            )
    elif model_folder.exists():
        raise InputError("name", f"there is already a model in {model_folder}; choose another name")
    else:
        record.write_text(json.dumps({"version": VERSION} | plan, indent=2), "utf-8")


def train(
    source: str | os.PathLike[str],
    *,
    name: str | None = None,
    minutes: float = 15,
    slots: int | None = None,
    pictures: int | None = None,
    threads: int | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> Path:
    """Train a model on a folder of pictures or on `avatars`, and return its folder.

    The same call resumes a run that was stopped. `minutes` is the training time in all.
    """
    found, where = find_source(source), pick_device(device)
    chosen = {
        "name": name,
        "minutes": f"{minutes:g}",
        "slots": slots,
        "pictures": pictures,
        "threads": threads,
    }
    flags = [word for flag, value in chosen.items() if value is not None for word in (f"--{flag}", str(value))]
    name, settings = _checked_name(name, found), CompactSettings(slots=found.slots if slots is None else slots)
    if not 0 < minutes < math.inf:
        raise InputError("minutes", "must be a number above 0")
    if not 2 <= settings.slots <= settings.max_slots:
        raise InputError("slots", f"must be from 2 to {settings.max_slots}")
    if found.parts and settings.slots != len(found.parts):
        raise InputError("slots", f"this data set has one slot for each of its {len(found.parts)} parts")
    if pictures is not None and pictures < FEWEST_PICTURES:
        raise InputError("pictures", f"training needs at least {FEWEST_PICTURES}")
    if threads is not None and threads < 1:
        raise InputError("threads", "must be at least 1")
    threads = threads or torch.get_num_threads()

    run, model_folder = (data_folder(data_dir) / kind / name for kind in ("runs", "models"))
    run.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(run / "lock", timeout=0).acquire()
    except Timeout as error:
        raise InputError("name", f"{name!r} is being trained by another process") from error
    with lock:
        _claim(run, model_folder, {"source": found.identity, "pictures": pictures, "settings": asdict(settings)})
        if not (run / "data").exists():
            examples = found.examples(pictures or found.default_count(minutes), settings.output_size)
            write_dataset(run / "data", examples, settings.image_size, settings.output_size, found.parts, found.family)
        data = Dataset(run / "data")
        write_held_out(run, data)

        torch.manual_seed(0)
        model = CompactSlate(settings).to(where)
        trainer = Trainer(model, data, torch.tensor(found.palette), run / "state.pt")
        print(f"Sample pictures are in {run / 'samples.png'}, and are redrawn as it learns.", file=sys.stderr)
        trainer.run(60 * minutes, threads, lambda: sample_sheet(model, data).save(run / "samples.png"))

        print("Building the library.", file=sys.stderr)
        command = shlex.join(["slotpaint", "train", os.fspath(source), *flags])
        hardware = (
            torch.cuda.get_device_name(where) if where.type == "cuda" else f"{threads} {where.type.upper()} threads"
        )
        publish(
            model_folder,
            model,
            found,
            data,
            Provenance(command, hardware, tuple(lane.steps for lane in trainer.lanes)),
        )
    return model_folder
