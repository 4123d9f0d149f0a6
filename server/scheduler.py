"""Continuous batching: one thread runs every model's decoding, a pass at a time."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field

import torch
from torch import Tensor

from slotpaint.model.decoding.batch import Batch
from slotpaint.model.decoding.graphs import serving_batch
from slotpaint.model.interface import Autoregressive, Prompt

CAPACITY = 32
# The batches of this many idle models are kept, as on CUDA they take a while to make.
KEPT_IDLE = 2


@dataclass(eq=False)
class _Request:
    prompts: Sequence[Prompt]
    gone: threading.Event
    result: Future[Tensor] = field(default_factory=Future)
    drawn: dict[int, Tensor] = field(default_factory=dict)
    alone: bool = False
    """Whether it was in a pass that failed, and so is tried again in a batch of its own."""


_Row = tuple[_Request, int]


@dataclass
class _Queue:
    """One model's running batch and waiting prompts, and the time that it has been given."""

    model: Autoregressive
    batch: Batch[_Row] | None = None
    waiting: deque[_Row] = field(default_factory=deque)
    seconds: float = 0.0

    @property
    def running(self) -> list[_Row]:
        return self.batch.labels if self.batch else []

    @property
    def busy(self) -> bool:
        return bool(self.waiting or self.running)


class Scheduler:
    """Batches requests' prompts.

    The model that has had the least time goes next, so a slow one cannot starve others.
    """

    def __init__(self, on_pass: Callable[[int], None] = lambda rows: None) -> None:
        self._on_pass = on_pass
        self._changed = threading.Condition()
        self._closed = False
        self._forgetting = False
        self._submitted: list[tuple[Autoregressive, _Request]] = []
        self._queues: dict[Autoregressive, _Queue] = {}
        self._thread = threading.Thread(target=self._serve, name="scheduler", daemon=True)
        self._thread.start()

    def submit(
        self, model: Autoregressive, prompts: Sequence[Prompt], gone: threading.Event | None = None
    ) -> Future[Tensor]:
        """Queue prompts, and return a future of their tokens (batch, tokens, digits).

        Once `gone` is set, the work is dropped and the future raises `CancelledError`.
        """
        request = _Request(prompts, gone or threading.Event())
        with self._changed:
            if self._closed:
                raise RuntimeError("the scheduler is closed")
            self._submitted.append((model, request))
            self._changed.notify()
        return request.result

    def forget_idle(self) -> None:
        """Drop the batches of idle models, so that those which were unloaded leave memory."""
        with self._changed:
            self._forgetting = True
            self._changed.notify()

    def close(self) -> None:
        """Finish what is waiting, then stop."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _busy(self) -> list[_Queue]:
        return [queue for queue in self._queues.values() if queue.busy]

    def _next_queue(self) -> _Queue | None:
        """Wait for work, and return the queue to run next, or None once the scheduler is closed and idle."""
        with self._changed:
            while not (self._submitted or self._busy() or self._closed):
                if self._forgetting:
                    self._forgetting = False
                    self._queues.clear()
                self._changed.wait()
            submitted = self._submitted
            self._submitted = []
        for model, request in submitted:
            queue = self._queues.pop(model, None) or _Queue(model)
            if not queue.busy:
                queue.seconds = min((other.seconds for other in self._busy()), default=0)
            queue.waiting.extend((request, number) for number in range(len(request.prompts)))
            self._queues[model] = queue
        for model in [model for model, queue in self._queues.items() if not queue.busy][:-KEPT_IDLE]:
            del self._queues[model]
        return min(self._busy(), key=lambda queue: queue.seconds, default=None)

    def _serve(self) -> None:
        while queue := self._next_queue():
            start = time.monotonic()
            try:
                self._advance(queue)
            except Exception as error:
                self._recover(queue, error)
            queue.seconds += time.monotonic() - start
            del queue

    @staticmethod
    def _wanted(request: _Request) -> bool:
        """Return whether a request still needs work, after cancelling it if its client has left."""
        if request.gone.is_set() and not request.result.done():
            request.result.set_exception(CancelledError())
        return not request.result.done()

    def _admit(self, queue: _Queue, batch: Batch[_Row]) -> None:
        """Move waiting prompts into the batch while it has room. They are conditioned together, which is quicker."""
        rows = list[_Row]()
        while queue.waiting and len(batch.labels) + len(rows) < batch.capacity:
            request = queue.waiting[0][0]
            if any(other is not request and (other.alone or request.alone) for other, _ in (*batch.labels, *rows)):
                break
            row = queue.waiting.popleft()
            rows += [row] if self._wanted(request) else []
        self._add(batch, rows)

    def _add(self, batch: Batch[_Row], rows: Sequence[_Row]) -> None:
        """If the rows cannot join together, each request's are tried alone, so only the one at fault gets the error."""
        try:
            batch.add([request.prompts[number] for request, number in rows], rows)
        except Exception as error:
            if len(requests := dict.fromkeys(request for request, _ in rows)) == 1:
                return rows[0][0].result.set_exception(error)
            for request in requests:
                self._add(batch, [row for row in rows if row[0] is request])

    def _advance(self, queue: _Queue) -> None:
        """Run one decoding pass, and answer the requests that it finishes."""
        batch = queue.batch or serving_batch(queue.model, CAPACITY)
        queue.batch = batch
        for row in reversed(range(len(batch.labels))):
            if not self._wanted(batch.labels[row][0]):
                batch.remove(row)
        self._admit(queue, batch)
        if not batch.labels:
            return
        self._on_pass(len(batch.labels))
        for (request, number), tokens in batch.step():
            request.drawn[number] = tokens
            if len(request.drawn) == len(request.prompts) and self._wanted(request):
                request.result.set_result(torch.stack([tokens for _, tokens in sorted(request.drawn.items())]))

    def _recover(self, queue: _Queue, error: Exception) -> None:
        """Queue the requests of a failed pass to run alone, as only one that fails alone is at fault.

        If no batch could be made, the first waiting request gets the error.
        """
        rows = queue.running
        queue.batch = None
        requests = {request for request, _ in rows or list(queue.waiting)[:1]}
        for request in requests:
            request.alone = True
            if len(requests) == 1 and self._wanted(request):
                request.result.set_exception(error)
        queue.waiting = deque(row for row in (*rows, *queue.waiting) if not row[0].result.done())
