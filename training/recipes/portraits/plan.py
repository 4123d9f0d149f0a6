"""What the user asked of a photo model's run, and its record in the run's folder."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from slotpaint.errors import InputError
from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.training.record import begin_or_resume

RECORD = "photo-run.json"
RECORDED_FAMILY = "photo-parts"
"""What that file calls the family."""


@dataclass(frozen=True)
class PortraitPlan:
    """What the user asked for. A run resumes only under the same plan."""

    source: Path
    teacher: Path | None
    """A folder of labels. With none, they are discovered."""
    pictures: int | None
    settings: PortraitSettings

    def __post_init__(self) -> None:
        for field, folder in (("source", self.source), ("masks", self.teacher)):
            if folder and not folder.is_dir():
                raise InputError(field, f"{folder} is not a folder, and a model for photographs needs one")


def check_plan(run: Path, model_folder: Path, plan: PortraitPlan) -> None:
    """Record a new run's plan, or refuse to resume under another."""
    stored = json.loads(json.dumps(asdict(plan), default=str))
    stored["settings"]["family"] = RECORDED_FAMILY
    begin_or_resume(run, model_folder, RECORD, stored)
