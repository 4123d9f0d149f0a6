"""`slotpaint train`, from the source to the model's folder."""

import json
import math
import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path

import torch

from slotpaint.errors import InputError
from slotpaint.folders import data_folder
from slotpaint.model.checkpoint import pick_device
from slotpaint.model.compact import CompactSlate
from slotpaint.model.mixture import Mixture
from slotpaint.model.objects import ObjectSlate
from slotpaint.model.paper import PaperSlate
from slotpaint.model.settings import CompactSettings, MixtureSettings, ObjectSettings, Settings
from slotpaint.training.card import Training
from slotpaint.training.compact import CompactTrainer
from slotpaint.training.datasets.find import find_source, is_built_in
from slotpaint.training.datasets.sources import FEWEST_PICTURES, Source
from slotpaint.training.datasets.store import Dataset
from slotpaint.training.guide import load_guide
from slotpaint.training.loop import Trainer
from slotpaint.training.mixture import MixtureTrainer
from slotpaint.training.monitor import Monitor
from slotpaint.training.names import run_name, sole_writer
from slotpaint.training.objects import ObjectTrainer
from slotpaint.training.paper import PaperTrainer
from slotpaint.training.precision import fast_cpu
from slotpaint.training.preparing import Plan, planned_settings, prepare, read_record
from slotpaint.training.presets import COMPACT, MIXTURE, PHOTO_PARTS, paper_plan, photo_plan
from slotpaint.training.publish import publish
from slotpaint.training.team import Team, join_team, launched_together

# The end of a run is kept for its scores, its library and its completer, and to make up for starting and saving.
FINISHING_SHARE, LEAST_FINISHING_SECONDS, FINISHING_SECONDS = 0.2, 90, 900


def _command(source: str | os.PathLike[str], flags: Mapping[str, object], settings: Mapping[str, object]) -> str:
    """Only the last part of a path goes on a card, which may be shared."""
    words = ["slotpaint", "train", source if is_built_in(source) else f"./{Path(source).resolve().name}"]
    for flag, value in flags.items():
        words += [] if value is None else [f"--{flag}"] if value is True else [f"--{flag}", str(value)]
    words += [word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")]
    return shlex.join(map(str, words))


def _hardware(count: int, device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name()
    return f"{count} {device.type.upper()} thread{'s' * (count > 1)}"


def _check_limits(preset: str, minutes: float, pictures: int | None, threads: int | None) -> None:
    if not 0 < minutes < math.inf:
        raise InputError("minutes", "must be a number above 0")
    if pictures is not None and pictures < FEWEST_PICTURES:
        raise InputError("pictures", f"training needs at least {FEWEST_PICTURES}")
    if threads is not None and threads < 1:
        raise InputError("threads", "must be at least 1")
    if preset in (COMPACT, MIXTURE, PHOTO_PARTS) and launched_together():
        raise InputError("preset", f"the {preset} model trains in one process; torchrun is for the paper's presets")


def _check_plan(source: Source, plan: Plan) -> None:
    if plan.preset not in (COMPACT, MIXTURE) and isinstance(plan.masks, str):
        raise InputError("masks", "the paper's model takes no masks")
    planned_settings(source, plan)


def _folders(name: str | None, source_name: str, data_dir: str | os.PathLike[str] | None) -> tuple[Path, Path]:
    """The run's and the model's."""
    folder = data_folder(data_dir)
    name = run_name(name, source_name, folder)
    return folder / "runs" / name, folder / "models" / name


def _trainer(run: Path, settings: Settings, source: Source, device: torch.device, team: Team, threads: int) -> Trainer:
    plan, data = read_record(run)[0], Dataset(run / "data")
    torch.manual_seed(0)
    if isinstance(settings, CompactSettings):
        palette = source.palette if len(source.palette) == settings.colours else ()
        guide = load_guide(run, data, settings.slots, settings.colours, palette)
        return CompactTrainer(CompactSlate(settings).to(device), data, guide, threads)
    if isinstance(settings, ObjectSettings):
        return ObjectTrainer(ObjectSlate(settings).to(device), data, run)
    if isinstance(settings, MixtureSettings):
        return MixtureTrainer(Mixture(settings).to(device), data)
    sizes, schedule = paper_plan(plan.preset, plan.settings)
    return PaperTrainer(PaperSlate(sizes).to(device).eval(), data, schedule, team)


def train(
    source: str | os.PathLike[str],
    *,
    name: str | None = None,
    minutes: float = 15,
    preset: str = COMPACT,
    slots: int | None = None,
    masks: str | os.PathLike[str] | bool = True,
    pictures: int | None = None,
    settings: Mapping[str, bool | int | float] | None = None,
    threads: int | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> Path:
    """Train a model on a folder of pictures, an HDF5 file or a built-in data set, and return the model's folder.

    The same call resumes a run that was stopped, and `minutes` is its time in all. `masks` is a folder of label
    images, or whether to use a built-in data set's own. `settings` changes the preset's.
    """
    _check_limits(preset, minutes, pictures, threads)
    teacher = None if isinstance(masks, bool) else Path(masks).expanduser().resolve()
    changes, where = dict(settings or {}) | ({} if slots is None else {"slots": slots}), pick_device(device)
    flags = {
        "name": name,
        "minutes": f"{minutes:g}",
        "preset": None if preset == COMPACT else preset,
        "slots": slots,
        "masks": teacher and f"./{teacher.name}",
        "no-masks": masks is False or None,
        "pictures": pictures,
        "threads": threads,
    }
    command, threads = _command(source, flags, settings or {}), threads or torch.get_num_threads()
    if preset == PHOTO_PARTS:
        # Imported here, so that the other models train where OpenCV is not installed.
        from slotpaint.training.recipes.photo.plan import PhotoPlan
        from slotpaint.training.recipes.photo.run import train_photo_model

        photo = PhotoPlan(Path(source).expanduser().resolve(), teacher, pictures, photo_plan(changes))
        run, model_folder = _folders(name, photo.source.name, data_dir)
        with fast_cpu(threads), sole_writer(run):
            train_photo_model(run, model_folder, photo, minutes, where, command, _hardware(threads, where))
        return model_folder

    found = find_source(source, preset in (COMPACT, MIXTURE) if masks is True else masks)
    plan = Plan(found.identity, str(teacher) if teacher else bool(found.parts), pictures, preset, changes)
    _check_plan(found, plan)
    run, model_folder = _folders(name, found.name, data_dir)
    with fast_cpu(threads), join_team(where) as team, sole_writer(run) if team.leads else nullcontext():
        prepared = team.from_leader(prepare(run, model_folder, found, plan, minutes) if team.leads else None)
        assert prepared is not None
        trainer, data = _trainer(run, prepared.settings, found, where, team, threads), Dataset(run / "data")
        trainer.resume(run / "state.pt")
        finishing = min(FINISHING_SHARE * 60 * minutes, max(LEAST_FINISHING_SECONDS, 1.5 * minutes), FINISHING_SECONDS)
        # However long preparing took, there is a step to take.
        seconds = max(60 * minutes - prepared.seconds - finishing, 0.1)
        with Monitor(run, trainer, data) as monitor:
            trainer.run(seconds, run / "state.pt", monitor.log_losses, monitor.draw_samples)
        if team.leads:
            print("Building the library.", file=sys.stderr)
            trainer.finish()
            each = _hardware(threads, where)
            hardware = each if team.size == 1 else f"{team.size} processes, each with {each}"
            origin = Training(command, hardware, trainer.work_done())
            publish(model_folder, trainer.model, found, data, origin, 0.6 * finishing)
    return model_folder
