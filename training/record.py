"""`run.json`, which records what a run was begun with."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from slotpaint.errors import InputError
from slotpaint.model.families import settings_from
from slotpaint.model.settings import Settings
from slotpaint.stored import stored_json, write_json
from slotpaint.training.names import name_taken

VERSION = 1
RECORD = "run.json"


@dataclass(frozen=True)
class RunPlan:
    """What the user asked for. A run resumes only under the same plan."""

    source: str
    masks: str | bool
    pictures: int | None
    preset: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class Prepared:
    """The outcome of reading and preparing a run's pictures."""

    settings: Settings
    seconds: float
    """How much of the run's time preparing took."""


def read_record(run: Path) -> tuple[RunPlan, Prepared]:
    with stored_json("name", run / RECORD, VERSION) as stored:
        return RunPlan(**stored["plan"]), Prepared(settings_from(stored["settings"]), stored["seconds"])


def write_record(run: Path, plan: RunPlan, prepared: Prepared) -> None:
    write_json(run / RECORD, VERSION, {"plan": asdict(plan)} | asdict(prepared))


def check_same_plan(run: Path, begun: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Refuse to resume a run that was begun with another plan."""
    if differing := " and ".join(key for key, value in wanted.items() if begun[key] != value):
        raise InputError("name", f"{run.name!r} was begun with different {differing}; choose another name")


def begin_or_resume(run: Path, model_folder: Path, name: str, plan: Mapping[str, Any]) -> None:
    """Record a new run's plan in the file `name`, or refuse to resume under another plan."""
    if not (run / name).exists():
        if model_folder.exists() or any(run.glob("*run.json")):
            raise name_taken(model_folder)
        write_json(run / name, VERSION, {"plan": plan})
    with stored_json("name", run / name, VERSION) as stored:
        check_same_plan(run, stored["plan"], plan)


@contextmanager
def clocked(record: Path, seconds: float) -> Iterator[float]:
    """Yield how many of `seconds` earlier runs have left, and add the block's time to the file of `begin_or_resume`."""
    with stored_json("name", record, VERSION) as stored:
        plan = stored["plan"]
        spent = float(stored.get("seconds", 0))
    start = time.monotonic()
    try:
        yield seconds - spent
    finally:
        write_json(record, VERSION, {"plan": plan, "seconds": spent + time.monotonic() - start})
