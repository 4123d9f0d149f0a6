"""Decoding on CUDA, where launching a pass's many small kernels takes longer than running them."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from slotpaint.model.decoding.batch import SHORTEST_BLOCK, Batch, Label
from slotpaint.model.devices import has_bfloat16
from slotpaint.model.interface import Autoregressive

WIDTHS = (1, 8, SHORTEST_BLOCK)
Recorder = Callable[[Callable[[], None]], Callable[[], None]]
_free_streams: list[Any] = []


def _release(graphs: list[Any], stream: Any) -> None:
    for graph in graphs:
        graph.reset()
    _free_streams.append(stream)


class GraphRecorder:
    """Records CUDA graphs on a stream that no other recorder has, and keeps them all until it is dropped itself.

    Graphs of one stream share a cuBLAS workspace, and dropping any of them frees it under the others (pytorch/pytorch
    issue 193402). Streams are handed on, because torch has only 32 and then repeats them.
    """

    def __init__(self) -> None:
        self._stream: Any = _free_streams.pop() if _free_streams else torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._graphs: list[Any] = []
        weakref.finalize(self, _release, self._graphs, self._stream)

    def __call__(self, work: Callable[[], None]) -> Callable[[], None]:
        """Warm `work` up, record it, and return the function that replays it."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            work()
        torch.cuda.current_stream().wait_stream(self._stream)
        graph = torch.cuda.CUDAGraph()
        self._graphs.append(graph)
        # Other threads may be reading pictures on the same device.
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            work()
        return graph.replay


class GraphedBatch(Batch[Label]):
    """A batch whose passes have a few fixed shapes, each recorded once. A bucket's spare rows are run and ignored."""

    @torch.inference_mode()
    def __init__(
        self, model: Autoregressive, capacity: int, dtype: torch.dtype, record: Recorder | None = None
    ) -> None:
        super().__init__(model, capacity, None, dtype)
        self._can_step = False
        self._record = record = record or GraphRecorder()
        self._add_bias_table(0)
        for table in self._tables:
            table.zero_()
        self._present[:, 0] = True
        buckets = sorted({min(2**power, capacity) for power in range(capacity.bit_length() + 1)})
        whole = {"length": model.settings.tokens, "longest_prompt": self._present.shape[1]}
        self._graphs = {(n, width): record(partial(self._pass, n, width, **whole)) for n in buckets for width in WIDTHS}

    def _run(self, width: int) -> None:
        wanted = min(width, WIDTHS[-1])
        next(run for (rows, wide), run in self._graphs.items() if rows >= len(self.labels) and wide >= wanted)()


def serving_batch(model: Autoregressive, capacity: int) -> Batch[Any]:
    """Return the fastest kind of batch for the model's device, for a server to keep."""
    if model.device.type != "cuda":
        return Batch(model, capacity)
    return GraphedBatch(model, capacity, torch.bfloat16 if has_bfloat16(model.device) else torch.float32)
