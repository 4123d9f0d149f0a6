"""`jobs/ID` in the data folder: what a job was asked to do, and how far it has come.

Servers write `job.json`, under one lock. The job's own process writes `progress.json` and the sheet, and takes no lock
that a request could wait for, as it may get no processor for a long time.
"""

import json
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, field
from pathlib import Path
from typing import Literal
from uuid import uuid4

from filelock import FileLock
from pydantic.dataclasses import dataclass

from slotpaint.errors import InputError, NotFound
from slotpaint.saving import DISK_FULL, remove_folder
from slotpaint.stored import json_unless_failed, stored_json, write_json
from slotpaint.verdict import Verdict

VERSION = 1
FILE = "job.json"
PROGRESS = "progress.json"
SHEET = "sheet.jpg"
LOG = "log.txt"
State = Literal["waiting", "running", "cancelling", "cancelled", "failed", "done"]


@dataclass
class Job:
    model: str
    upload: str
    preset: str | None = None
    """With None, the job adds the upload's pictures to a model that exists."""
    minutes: float | None = None
    state: State = "waiting"
    problem: str | None = None
    id: str = field(default_factory=lambda: uuid4().hex[:16])
    queued: float = field(default_factory=time.time)

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running", "cancelling")


@dataclass(kw_only=True)
class Status:
    """How far a job has come, and its outcome."""

    stage: str | None = None
    done: float = 0
    total: float | None = None
    unit: str = "it"
    seconds_left: float | None = None
    """Of the whole job if its kind takes all its minutes, and otherwise of this stage."""
    verdict: Verdict | None = None
    summary: str | None = None
    problem: str | None = None


@dataclass(kw_only=True)
class JobProgress(Status):
    seconds: float = 0
    """Spent so far, counting earlier runs."""
    sheets: int = 0
    """How many sheets have been drawn."""
    skipped: dict[str, str] = field(default_factory=dict)


class Jobs:
    """The jobs of a data folder, which several servers may share. A model has at most one."""

    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "jobs"
        self._lock = FileLock(self.folder / ".lock")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other threads and servers from changing any job, or the name of any model, in the block."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._lock:
            yield

    def find(self, id: str) -> Job:
        if not (re.fullmatch(r"[0-9a-f]{16}", id) and (self.folder / id / FILE).exists()):
            raise NotFound("id", f"there is no job {id!r}")
        with stored_json("id", self.folder / id / FILE, VERSION) as stored:
            return Job(**stored)

    def all(self) -> list[Job]:
        """List the jobs in the order that they were queued. A damaged one is left out."""
        jobs = []
        for file in self.folder.glob(f"*/{FILE}"):
            with suppress(InputError):
                jobs.append(self.find(file.parent.name))
        return sorted(jobs, key=lambda job: job.queued)

    def of_model(self, name: str) -> Job | None:
        return next((job for job in self.all() if job.model == name), None)

    def save(self, job: Job) -> None:
        (self.folder / job.id).mkdir(parents=True, exist_ok=True)
        try:
            write_json(path := self.folder / job.id / FILE, VERSION, asdict(job))
        except OSError as error:
            if error.errno not in DISK_FULL or not path.exists():
                raise
            # A job must be able to fail and be discarded then. Its record fits in the block that it has.
            with path.open("r+b") as file:
                file.write(json.dumps({"version": VERSION} | asdict(job)).encode().ljust(path.stat().st_size))

    def saved_unless_failed(self, job: Job) -> AbstractContextManager[None]:
        return json_unless_failed(self.folder / job.id / FILE, VERSION, asdict(job))

    @contextmanager
    def changing(self, id: str) -> Iterator[Job]:
        """Yield a job, and save it if the block succeeds."""
        with self.locked():
            yield (job := self.find(id))
            self.save(job)

    def delete(self, id: str) -> None:
        remove_folder(self.folder / id)

    def progress(self, id: str) -> JobProgress:
        """Return what a job last reported. A damaged report counts as none, as the job writes it again."""
        with suppress(InputError), stored_json("id", self.folder / id / PROGRESS, VERSION) as stored:
            return JobProgress(**stored)
        return JobProgress()

    def report(self, id: str, progress: JobProgress) -> None:
        write_json(self.folder / id / PROGRESS, VERSION, asdict(progress))
