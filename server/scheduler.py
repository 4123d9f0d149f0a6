"""Continuous batching: one thread runs every model's decoding, a pass at a time."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field

import torch
from torch import Tensor

from slotpaint.model.decoding import Batch, Prompt
from slotpaint.model.graphs import serving_batch
from slotpaint.model.slate import SlotDecoder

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
    """It was in a pass that failed, and is tried again with no company."""


_Row = tuple[_Request, int]


@dataclass
class _Lane:
    """One model's work."""

    model: SlotDecoder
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
    """The model that has had the least time goes next, so a slow one cannot starve a fast one."""

    def __init__(self, on_pass: Callable[[int], None] = lambda rows: None) -> None:
        self._on_pass, self._changed, self._closed = on_pass, threading.Condition(), False
        self._arrived: list[tuple[SlotDecoder, _Request]] = []
        self._lanes: dict[SlotDecoder, _Lane] = {}
        self._thread = threading.Thread(target=self._serve, name="scheduler", daemon=True)
        self._thread.start()

    def submit(
        self, model: SlotDecoder, prompts: Sequence[Prompt], gone: threading.Event | None = None
    ) -> Future[Tensor]:
        """Once `gone` is set, the work is dropped and the result is a `CancelledError`."""
        request = _Request(prompts, gone or threading.Event())
        with self._changed:
            if self._closed:
                raise RuntimeError("the scheduler is closed")
            self._arrived.append((model, request))
            self._changed.notify()
        return request.result

    def close(self) -> None:
        """Finish what is waiting, then stop."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _busy(self) -> list[_Lane]:
        return [lane for lane in self._lanes.values() if lane.busy]

    def _next_lane(self) -> _Lane | None:
        with self._changed:
            self._changed.wait_for(lambda: self._arrived or self._busy() or self._closed)
            arrived, self._arrived = self._arrived, []
        for model, request in arrived:
            lane = self._lanes.pop(model, None) or _Lane(model)
            if not lane.busy:
                lane.seconds = min((other.seconds for other in self._busy()), default=0)
            lane.waiting.extend((request, number) for number in range(len(request.prompts)))
            self._lanes[model] = lane
        for model in [model for model, lane in self._lanes.items() if not lane.busy][:-KEPT_IDLE]:
            del self._lanes[model]
        return min(self._busy(), key=lambda lane: lane.seconds, default=None)

    def _serve(self) -> None:
        while lane := self._next_lane():
            start = time.monotonic()
            try:
                self._advance(lane)
            except Exception as error:
                self._recover(lane, error)
            lane.seconds += time.monotonic() - start

    @staticmethod
    def _wanted(request: _Request) -> bool:
        if request.gone.is_set() and not request.result.done():
            request.result.set_exception(CancelledError())
        return not request.result.done()

    def _admit(self, lane: _Lane, batch: Batch[_Row]) -> None:
        while lane.waiting and len(batch.labels) < batch.capacity:
            request = lane.waiting[0][0]
            if any(other is not request and (other.alone or request.alone) for other, _ in batch.labels):
                return
            rows: list[_Row] = []
            while lane.waiting and lane.waiting[0][0] is request and len(batch.labels) + len(rows) < batch.capacity:
                rows.append(lane.waiting.popleft())
            if self._wanted(request):
                try:
                    batch.add([request.prompts[number] for _, number in rows], rows)
                except Exception as error:
                    request.result.set_exception(error)

    def _advance(self, lane: _Lane) -> None:
        batch = lane.batch = lane.batch or serving_batch(lane.model, CAPACITY)
        for row in reversed(range(len(batch.labels))):
            if not self._wanted(batch.labels[row][0]):
                batch.remove(row)
        self._admit(lane, batch)
        if not batch.labels:
            return
        self._on_pass(len(batch.labels))
        for (request, number), tokens in batch.step():
            request.drawn[number] = tokens
            if len(request.drawn) == len(request.prompts) and self._wanted(request):
                request.result.set_result(torch.stack([tokens for _, tokens in sorted(request.drawn.items())]))

    def _recover(self, lane: _Lane, error: Exception) -> None:
        """Only a request that fails alone is at fault. If no batch could be made, it is the first that waits."""
        rows, lane.batch = lane.running, None
        requests = {request for request, _ in rows or list(lane.waiting)[:1]}
        for request in requests:
            request.alone = True
            if len(requests) == 1 and self._wanted(request):
                request.result.set_exception(error)
        lane.waiting = deque(row for row in (*rows, *lane.waiting) if not row[0].result.done())
