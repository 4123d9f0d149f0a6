"""The process that runs one job: `python -m slotpaint.server.learning.worker DATA_DIR ID DEVICE NICENESS`.

It stops when its standard input closes, which is how the server cancels it, and which also happens if the server is
killed. Heavy modules are imported late, so that they load at the low priority, and so do the threads that they start.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock

from slotpaint.errors import Cancelled, InputError
from slotpaint.events import Event, Listener, Progress, listening
from slotpaint.memory import keep_freed_memory

# A job that is told to stop has this long to save its state. Whatever it saved before is whole.
GRACE_SECONDS = 5.0
STOPPED = 3


def _take_standard_input() -> int:
    """Return standard input under another descriptor, and leave the null device in its place.

    On Windows, whatever touches a pipe waits for a read of it to end. NumPy's and SciPy's libraries touch standard
    input as they load (numpy/numpy#24290), and so does a child process as it starts.
    """
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as null:
        os.dup2(null.fileno(), 0)
    return pipe


def _stop_with_server(pipe: int, cancels: list[Callable[[], None]]) -> None:
    os.read(pipe, 1)
    for cancel in cancels:
        cancel()
        time.sleep(GRACE_SECONDS)
    os._exit(STOPPED)


def _report_or_stop(report: Listener, cancelled: threading.Event, event: Event) -> None:
    if cancelled.is_set() and not (isinstance(event, Progress) and event.final):
        raise Cancelled
    report(event)


def _work(data_dir: Path, id: str, device: str, cancels: list[Callable[[], None]]) -> int:
    """Run a job, and return the exit status. Work that has a state to save adds a way to stop it to `cancels`."""
    from slotpaint.server.learning.jobs import Jobs
    from slotpaint.server.learning.reporting import Reporter
    from slotpaint.server.learning.uploads import Uploads
    from slotpaint.training.adding import add_pictures
    from slotpaint.training.job import TrainingJob
    from slotpaint.training.spec import TrainingSpec

    jobs = Jobs(data_dir)
    uploads = Uploads(data_dir)
    job = jobs.find(id)
    with uploads.settled(job.upload) as upload:
        source = uploads.pictures_folder(upload)
    reporter = Reporter(jobs, job, upload.pictures)
    try:
        if job.preset and job.minutes:
            spec = TrainingSpec(
                source, name=job.model, minutes=job.minutes, preset=job.preset, data_dir=data_dir, device=device
            )
            training = TrainingJob(spec, [reporter])
            cancels.append(training.cancel)
            training.run()
        else:
            cancelled = threading.Event()
            cancels.append(cancelled.set)
            with listening(partial(_report_or_stop, reporter, cancelled)):
                reporter.progress.summary = add_pictures(job.model, uploads.files(upload), data_dir, device)
    except Cancelled:
        return STOPPED
    except (InputError, OSError) as error:
        cause = error.cause if isinstance(error, InputError) else str(error)
        reporter.progress.problem = cause.replace(str(source), "the upload")
        return 1
    finally:
        reporter.save()
    return 0


def main(data_dir: str, id: str, device: str, niceness: str) -> int:
    if sys.platform != "win32":
        os.nice(int(niceness))
    keep_freed_memory()
    cancels: list[Callable[[], None]] = []
    threading.Thread(target=_stop_with_server, args=[_take_standard_input(), cancels], daemon=True).start()
    # The job of a server that was killed may still be saving its state.
    with FileLock(Path(data_dir) / "jobs" / ".worker.lock"):
        return _work(Path(data_dir), id, device, cancels)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
