"""Decoding on CUDA, where launching a pass's many small kernels takes longer than running them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from slotpaint.model.decoding.batch import SHORTEST_BLOCK, Batch, Label
from slotpaint.model.devices import has_bfloat16
from slotpaint.model.interface import Autoregressive

WIDTHS = (1, 8, SHORTEST_BLOCK)
Recorder = Callable[[Callable[[], None]], Callable[[], None]]


def record_graph(work: Callable[[], None]) -> Callable[[], None]:
    """Warm `work` up, record it as a CUDA graph, and return the function that replays it."""
    stream: Any = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    # Other threads may be reading pictures on the same device.
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        work()
    return graph.replay


class GraphedBatch(Batch[Label]):
    """A batch whose passes have a few fixed shapes, each recorded once. A bucket's spare rows are run and ignored."""

    @torch.inference_mode()
    def __init__(
        self, model: Autoregressive, capacity: int, dtype: torch.dtype, record: Recorder = record_graph
    ) -> None:
        super().__init__(model, capacity, None, dtype)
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
