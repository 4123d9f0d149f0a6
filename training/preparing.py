"""A run's folder: `run.json`, and the data that is made ready before the first step."""

import json
import math
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from slotpaint.errors import InputError, check_version
from slotpaint.model.checkpoint import FAMILIES
from slotpaint.model.settings import CompactSettings, MixtureSettings, ObjectSettings, Settings
from slotpaint.saving import whole_file
from slotpaint.training.datasets.sources import Source, Wanted
from slotpaint.training.datasets.store import HELD_OUT, Dataset, write_dataset
from slotpaint.training.guide import write_found_parts
from slotpaint.training.names import name_taken
from slotpaint.training.object_start import write_start
from slotpaint.training.presets import COMPACT, MIXTURE, compact_plan, mixture_plan, object_plan, paper_plan

VERSION = 1
RECORD = "run.json"
READING_SHARE = 0.15


@dataclass(frozen=True)
class Plan:
    """What the user asked for. A run resumes only under the same plan."""

    source: str
    masks: str | bool
    pictures: int | None
    preset: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class Prepared:
    settings: Settings
    seconds: float
    """Of the run's time, what preparing took."""


def read_record(run: Path) -> tuple[Plan, Prepared]:
    try:
        stored = json.loads((run / RECORD).read_bytes())
        check_version("name", str(run / RECORD), stored["version"], VERSION)
        settings = FAMILIES[stored["settings"]["family"]][0](**stored["settings"])
        return Plan(**stored["plan"]), Prepared(settings, stored["seconds"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("name", f"{run / RECORD} is damaged: {error}") from error


def _resumed(run: Path, model_folder: Path, plan: Plan) -> Prepared:
    begun, prepared = read_record(run)
    if differing := [key for key, value in vars(plan).items() if getattr(begun, key) != value]:
        raise InputError(
            "name", f"{run.name!r} was begun with different {' and '.join(differing)}; choose another name"
        )
    # A model that this run published holds the same list. Any other was put there since.
    theirs = model_folder / HELD_OUT
    if model_folder.exists() and not (theirs.exists() and theirs.read_bytes() == (run / HELD_OUT).read_bytes()):
        raise name_taken(model_folder)
    return prepared


def _check_slots(parts: Sequence[str], plan: Plan) -> None:
    if parts and plan.settings.get("slots", len(parts)) != len(parts):
        raise InputError("slots", f"with masks there is one slot for each of their {len(parts)} parts")


def _one_a_part(settings: MixtureSettings, parts: Sequence[str], plan: Plan) -> MixtureSettings:
    _check_slots(parts, plan)
    return replace(settings, slots=len(parts) or settings.slots)


def _with_parts(run: Path, data: Dataset, source: Source, plan: Plan) -> Settings:
    """A compact model has one slot for each part."""
    _check_slots(data.parts, plan)
    if not data.parts:
        count = write_found_parts(run, data, plan.settings.get("slots"))
        print(f"Found {count} parts that the pictures have in common.", file=sys.stderr)
    elif (count := len(data.parts)) < 2:
        raise InputError("masks", "they have only one label, and at least 2 are needed")
    return compact_plan(source.usual_side(), plan.settings | {"slots": count})


def planned_settings(source: Source, plan: Plan) -> Settings:
    if plan.preset == MIXTURE:
        settings = mixture_plan(source.usual_side(), source.object_settings, plan.settings)
        return settings if settings.scattered else _one_a_part(settings, source.parts, plan)
    if plan.preset != COMPACT:
        return paper_plan(plan.preset, plan.settings)[0]
    if source.object_settings is not None:
        return object_plan(source.object_settings, plan.settings)
    _check_slots(source.parts, plan)
    return compact_plan(source.usual_side(), plan.settings)


def prepare(run: Path, model_folder: Path, source: Source, plan: Plan, minutes: float) -> Prepared:
    """Read the pictures, unless that has been done. A number of pictures that the user chose costs no time."""
    if (run / RECORD).exists():
        return _resumed(run, model_folder, plan)
    if model_folder.exists():
        raise name_taken(model_folder)
    start, settings = time.monotonic(), planned_settings(source, plan)
    until = math.inf if plan.pictures else start + READING_SHARE * 60 * minutes
    wanted = Wanted(settings.output_size, plan.pictures or source.default_count(minutes), run, until)
    shutil.rmtree(run / "data", ignore_errors=True)
    data = write_dataset(run / "data", source.examples(wanted), settings, source.parts, source.family)
    data.write_held_out(run)
    if isinstance(settings, CompactSettings):
        settings = _with_parts(run, data, source, plan)
    elif isinstance(settings, ObjectSettings):
        write_start(run, data, settings)
    elif isinstance(settings, MixtureSettings) and not settings.scattered:
        settings = _one_a_part(settings, data.parts, plan)
    prepared = Prepared(settings, 0 if plan.pictures else time.monotonic() - start)
    with whole_file(run / RECORD) as file:
        file.write(json.dumps({"version": VERSION, "plan": asdict(plan)} | asdict(prepared), indent=2).encode())
    return prepared
