"""The listener that turns a job's events into the files that the server answers from."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from slotpaint.events import Event, Judged, Progress, Samples, Skipped
from slotpaint.imaging.pictures import jpeg_bytes, shrink
from slotpaint.saving import whole_file
from slotpaint.server.learning.jobs import SHEET, Job, Jobs
from slotpaint.server.learning.kinds import kind_of

WRITE_SECONDS = 0.5
SHEET_SIDE = 1600
# A stage's pace is guessed only after it has run this long.
PACE_SECONDS = 1.0


class Reporter:
    def __init__(
        self, jobs: Jobs, job: Job, names: Mapping[str, str], clock: Callable[[], float] = time.monotonic
    ) -> None:
        """`names` has the name that each stored file was sent under."""
        self.progress = jobs.progress(job.id)
        self._jobs = jobs
        self._job = job
        self._names = names
        self._clock = clock
        self._zero = clock() - self.progress.seconds
        self._written = clock()
        self._starts: dict[str, tuple[float, float]] = {}
        self._takes_all_minutes = job.preset is not None and kind_of(job.preset).takes_all_minutes

    def save(self) -> None:
        self._written = self._clock()
        self.progress.seconds = self._written - self._zero
        self._jobs.report(self._job.id, self.progress)

    def _seconds_left(self, event: Progress) -> float | None:
        """Estimate from the job's minutes if it takes them all, and otherwise from the stage's pace, up to them."""
        now = self._clock()
        began, done_then = self._starts.setdefault(event.stage, (now, event.done))
        allowed = 60 * (self._job.minutes or 0) - (now - self._zero)
        if event.total and event.unit == "s":
            return max(event.total - event.done, allowed * self._takes_all_minutes, 0)
        if self._takes_all_minutes and allowed > 0:
            return allowed
        if not event.total or event.done <= done_then or now - began < PACE_SECONDS:
            return None
        at_pace = max(event.total - event.done, 0) * (now - began) / (event.done - done_then)
        return min(at_pace, allowed) if allowed > 0 else at_pace

    def __call__(self, event: Event) -> None:
        progress = self.progress
        is_routine = isinstance(event, Skipped)
        match event:
            case Progress(final=True):
                self._starts.pop(event.stage, None)
                progress.total = None
                progress.seconds_left = None
            case Progress():
                is_routine = event.stage in self._starts
                progress.stage = event.stage
                progress.done = event.done
                progress.total = event.total
                progress.unit = event.unit
                progress.seconds_left = self._seconds_left(event)
            case Samples():
                with whole_file(self._jobs.folder / self._job.id / SHEET) as file:
                    file.write(jpeg_bytes(shrink(event.sheet, SHEET_SIDE), 90))
                progress.sheets += 1
            case Skipped():
                stored = Path(event.file).name
                progress.skipped[self._names.get(stored, stored)] = event.reason
            case Judged():
                progress.verdict = event.verdict
        if not is_routine or self._clock() - self._written >= WRITE_SECONDS:
            self.save()
