"""Run the waiting jobs, one at a time, each in a process of its own at the lowest priority."""

import logging
import os
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from slotpaint.errors import InputError
from slotpaint.server.learning import worker
from slotpaint.server.learning.jobs import LOG, Job, Jobs
from slotpaint.server.learning.limits import SPARE_BYTES

logger = logging.getLogger(__name__)

NICENESS_SETTING = "SLOTPAINT_JOB_NICENESS"
LOWEST = 19
# Another server that shares the data folder may queue a job, or die while it runs one.
IDLE_SECONDS = 3.0
POLL_SECONDS = 0.2


def _niceness() -> int:
    if (chosen := os.environ.get(NICENESS_SETTING, str(LOWEST))) not in map(str, range(LOWEST + 1)):
        raise InputError(NICENESS_SETTING, f"must be a whole number from 0 to {LOWEST}")
    return int(chosen)


def _apart(niceness: int) -> dict[str, Any]:
    """Return `Popen`'s arguments for a process that the terminal's Ctrl-C does not reach.

    It stays in the server's session, as Linux shares processors evenly between sessions, whatever their niceness.
    """
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.IDLE_PRIORITY_CLASS * (niceness > 0)}
    return {"process_group": 0}


class Runner:
    """A thread of the server. A job that was running when a server stopped is taken up like one that is waiting."""

    def __init__(self, data_dir: Path, device: str) -> None:
        self.jobs = Jobs(data_dir)
        self._data_dir = data_dir.resolve()
        self._device = device
        self._niceness = _niceness()
        self._due = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="jobs", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._due.set()

    def close(self) -> None:
        """Stop the job that is running, so that the next server resumes it."""
        self._closing.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join()

    def _next(self) -> Job | None:
        return None if self._closing.is_set() else next((job for job in self.jobs.all() if job.is_active), None)

    def _serve(self) -> None:
        while not self._closing.is_set():
            try:
                if self._next():
                    with suppress(Timeout), FileLock(self.jobs.folder / ".runner.lock", timeout=0):
                        while job := self._next():
                            self._run(job.id)
            except (InputError, OSError) as error:
                logger.warning("Jobs cannot be run: %s", error)
            self._due.wait(IDLE_SECONDS)
            self._due.clear()

    def _run(self, id: str) -> None:
        with self.jobs.changing(id) as job:
            job.state = "running" if job.state in ("waiting", "running") else "cancelled"
        if job.state == "cancelled":
            return
        try:
            begun = replace(self.jobs.progress(id), stage=None, total=None, seconds_left=None, problem=None)
            self.jobs.report(id, begun)
            status, failure = self._supervise(id), None
        except OSError as error:
            status, failure = 1, f"its process could not start: {error.strerror}"
        # A service manager signals the job and the server together.
        is_closing = self._closing.wait(1 if status < 0 else 0)
        with self.jobs.changing(id) as job:
            if status == 0:
                job.state = "done"
            elif job.state == "cancelling":
                job.state = "cancelled"
            elif is_closing:
                job.state = "waiting"
            else:
                job.state = "failed"
                cause = "was stopped, perhaps for want of memory" if status < 0 else "met an unexpected error"
                if shutil.disk_usage(self._data_dir).free < SPARE_BYTES:
                    cause += ", and the server's disk is nearly full"
                job.problem = failure or self.jobs.progress(id).problem or f"its process {cause}; see jobs/{id}/{LOG}"

    def _supervise(self, id: str) -> int:
        """Run a job's process until it ends or has to stop, and return its exit status."""
        # With -P, a folder named like a module in the server's working directory is not imported.
        words = [sys.executable, "-P", "-m", worker.__name__, str(self._data_dir), id, self._device]
        with (self.jobs.folder / id / LOG).open("ab") as log:
            process = subprocess.Popen(
                [*words, str(self._niceness)], stdin=subprocess.PIPE, stdout=log, stderr=log, **_apart(self._niceness)
            )
        try:
            while process.poll() is None and self.jobs.find(id).state == "running":
                if self._closing.wait(POLL_SECONDS):
                    break
        finally:
            try:
                process.communicate(timeout=worker.GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
        return process.wait()
