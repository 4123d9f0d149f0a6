"""Gathers the jobs of requests that arrive together into batches. It knows nothing of tensors."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Key = TypeVar("Key")
Job = TypeVar("Job")
Output = TypeVar("Output")


@dataclass
class _Request(Generic[Key, Job, Output]):
    key: Key
    jobs: Sequence[Job]
    outputs: Future[Sequence[Output]] = field(default_factory=Future)


class Scheduler(Generic[Key, Job, Output]):
    """One thread runs the batches. A lone request starts at once; those that came meanwhile go next, together.

    Only jobs with the same key share a batch, and one request's jobs are never split.
    """

    def __init__(self, run: Callable[[Key, Sequence[Job]], Sequence[Output]], largest_batch: int = 32) -> None:
        self._run, self._largest_batch = run, largest_batch
        self._waiting: deque[_Request[Key, Job, Output]] = deque()
        self._changed, self._closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._serve, name="scheduler", daemon=True)
        self._thread.start()

    def submit(self, key: Key, jobs: Sequence[Job]) -> Future[Sequence[Output]]:
        request: _Request[Key, Job, Output] = _Request(key, jobs)
        with self._changed:
            if self._closed:
                raise RuntimeError("the scheduler is closed")
            self._waiting.append(request)
            self._changed.notify()
        return request.outputs

    def close(self) -> None:
        """Finish what is waiting, then stop."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _next_batch(self) -> list[_Request[Key, Job, Output]]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            batch: list[_Request[Key, Job, Output]] = []
            room = self._largest_batch
            for _ in range(len(self._waiting)):
                request = self._waiting.popleft()
                if not batch or (request.key == batch[0].key and len(request.jobs) <= room):
                    batch.append(request)
                    room -= len(request.jobs)
                else:
                    self._waiting.append(request)
            return batch

    def _serve(self) -> None:
        while batch := self._next_batch():
            self._answer(batch)

    def _answer(self, batch: list[_Request[Key, Job, Output]]) -> None:
        try:
            outputs = self._run(batch[0].key, [job for request in batch for job in request.jobs])
        except Exception as error:
            if len(batch) == 1:
                batch[0].outputs.set_exception(error)
            else:
                # Alone, only the request at fault fails.
                for request in batch:
                    self._answer([request])
            return
        for request in batch:
            request.outputs.set_result(outputs[: len(request.jobs)])
            outputs = outputs[len(request.jobs) :]
