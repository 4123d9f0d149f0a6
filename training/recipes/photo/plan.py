"""What the user asked of a photo model's run, and its record in the run's folder."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from slotpaint.errors import InputError
from slotpaint.model.families.photo.settings import PhotoSettings
from slotpaint.training.record import begin_or_resume

RECORD = "photo-run.json"


@dataclass(frozen=True)
class PhotoPlan:
    """What the user asked for. A run resumes only under the same plan."""

    source: Path
    teacher: Path | None
    """A folder of labels. With none, they are discovered."""
    pictures: int | None
    settings: PhotoSettings

    def __post_init__(self) -> None:
        for field, folder in (("source", self.source), ("masks", self.teacher)):
            if folder and not folder.is_dir():
                raise InputError(field, f"{folder} is not a folder, and a model for photographs needs one")


def check_plan(run: Path, model_folder: Path, plan: PhotoPlan) -> None:
    """Record a new run's plan, or refuse to resume under another."""
    begin_or_resume(run, model_folder, RECORD, json.loads(json.dumps(asdict(plan), default=str)))
