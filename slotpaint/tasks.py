"""Slow work that a model needs done once, such as a download, with progress for the terminal and the page."""

import atexit
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from slotpaint.errors import RETRY_SECONDS, InputError, NotReady, Unavailable
from slotpaint.events import Meter

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    """The progress of one task, such as a download."""

    name: str
    state: Literal["waiting", "working", "done", "failed"]
    done: int
    total: int
    unit: str
    problem: str | None = None
    """The cause of the last failure, and how to fix it."""


@dataclass(frozen=True)
class Setup:
    """The progress of everything that a model must download or prepare."""

    ready: bool
    """Whether the model can edit, though its library may still be downloading."""
    steps: list[Step]


Report = Callable[[int, int], None]
"""A function that takes how much is done, and the total."""


class Task:
    """Work that is done once, on demand, and tried again after a failure.

    With no `timeout`, the first caller that needs the work does it. Otherwise a background thread does, and callers
    wait up to that many seconds.
    """

    def __init__(self, name: str, unit: str, work: Callable[[Report], object], timeout: float | None = None) -> None:
        self.step = Step(name, "waiting", 0, 0, unit)
        self._work = work
        self._timeout = timeout
        self._changed = threading.Condition()
        self._failed_at = -math.inf

    def _report(self, meter: Meter, done: int, total: int) -> None:
        if not threading.main_thread().is_alive():
            raise SystemExit
        # A download that starts a file again must not move its bar backwards.
        if done * self.step.total >= self.step.done * total:
            self.step = replace(self.step, done=done, total=total)
        meter.update(done=self.step.done, total=self.step.total)

    def _run(self, quiet: bool = False) -> None:
        """Do the work and record its outcome. With `quiet`, an `InputError` is not logged, as the caller reports it."""
        outcome = replace(self.step, state="waiting")
        try:
            with Meter(self.step.name, None, "B" if self.step.unit == "bytes" else "it") as meter:
                self._work(partial(self._report, meter))
            outcome = replace(self.step, state="done", problem=None)
        except Exception as error:
            known = error.cause if isinstance(error, InputError) else None
            if not (quiet and known):
                logger.warning("%s: %s", self.step.name, known or error, exc_info=known is None)
            outcome = replace(self.step, state="failed", problem=known or f"{self.step.name} failed: {error!r}")
        finally:
            with self._changed:
                self.step = outcome
                self._failed_at = time.monotonic()
                self._changed.notify_all()

    def _claim(self, pause: float) -> bool:
        """Mark the work as under way if it is due, and return whether the caller should do it."""
        with self._changed:
            may_retry = self.step.state == "failed" and time.monotonic() - self._failed_at >= pause
            if due := self.step.state == "waiting" or may_retry:
                self.step = replace(self.step, state="working", done=0, total=0)
            return due

    def start(self, pause: float = RETRY_SECONDS) -> None:
        """Begin in the background, unless the work is done, under way, or failed less than `pause` seconds ago."""
        if self._claim(pause):
            thread = threading.Thread(target=self._run, name=self.step.name, daemon=True)
            thread.start()
            # A thread that is inside torch when Python exits aborts the process. This one stops at its next report.
            atexit.register(thread.join, 3)

    def wait(self, seconds: float | None) -> bool:
        """Wait up to `seconds` for work that is under way, and return whether it is over."""
        with self._changed:
            return self._changed.wait_for(lambda: self.step.state != "working", seconds)

    def settle(self, pause: float = RETRY_SECONDS, quiet: bool = False) -> None:
        """Start the work if it is due, and wait until it is done or has failed. Past the timeout, raise `NotReady`."""
        if self._timeout is not None:
            self.start(pause)
        elif self._claim(pause):
            self._run(quiet)
        if not self.wait(self._timeout):
            step = self.step
            share = f" ({step.done / step.total:.0%} done)" if step.total else ""
            earlier = f". The last attempt failed: {step.problem}" if step.problem else ""
            raise NotReady("model", f"{step.name} is not ready yet{share}; try again shortly{earlier}")

    def finish(self) -> None:
        """Wait until the work is done, or raise `Unavailable`. If it failed before, it is tried again at once."""
        self.settle(pause=0, quiet=True)
        if self.step.state != "done":
            raise Unavailable("model", self.step.problem or f"{self.step.name} was interrupted; try again")

    def reopen(self) -> None:
        """Mark the work as due again, because its result has been lost."""
        with self._changed:
            if self.step.state != "working":
                self.step = replace(self.step, state="waiting")
