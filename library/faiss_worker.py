"""All use of FAISS. This file is run as a process of its own, by `FaissProcess`, and is never imported.

On macOS, FAISS and torch each bring an OpenMP runtime, and a process that has both can abort. So this file imports
neither torch nor the rest of Slotpaint.
"""

import math
import pickle
import signal
import sys
from contextlib import suppress

import faiss
import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]
Numbers = NDArray[np.int64]
PROBED_CELLS = 12


class Worker:
    """Holds indexes under their keys. Each method is a request."""

    def __init__(self) -> None:
        self.indexes: dict[int, faiss.Index] = {}

    def build(self, key: int, rows: Rows, partitioned: bool) -> None:
        width = rows.shape[1]
        index: faiss.Index = faiss.IndexFlatIP(width)
        if partitioned:
            cells = faiss.IndexIVFFlat(index, width, math.isqrt(len(rows)), faiss.METRIC_INNER_PRODUCT)
            cells.cp.max_points_per_centroid = 64
            cells.nprobe = PROBED_CELLS
            cells.train(rows)
            index = cells
        index.add(rows)
        self.indexes[key] = index

    def search(self, key: int, query: Rows, count: int, among: Numbers | None) -> list[tuple[int, float]]:
        index = self.indexes[key]
        options = None
        if among is not None:
            options = faiss.SearchParameters()
            if isinstance(index, faiss.IndexIVFFlat):
                # The wanted rows may lie in any cell of the partition, so all are probed.
                options = faiss.SearchParametersIVF()
                options.nprobe = index.nlist
            # The options do not own the selector, which its name keeps alive during the search.
            options.sel = _selector = faiss.IDSelectorBatch(among)
        scores, rows = index.search(query, count, params=options)
        return [(int(row), float(score)) for row, score in zip(rows[0], scores[0], strict=True) if row >= 0]

    def distances(self, rows: Rows, others: Rows) -> Rows:
        """Return each row's Euclidean distance from the nearest of `others`."""
        index = faiss.IndexFlatL2(rows.shape[1])
        index.add(others)
        distances: Rows = np.sqrt(index.search(rows, 1)[0][:, 0].clip(0))
        return distances


def answer_requests() -> None:
    """Answer each request on the standard input with a result or an exception, until the parent has gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    worker = Worker()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            method, arguments, threads, dropped = pickle.load(sys.stdin.buffer)
            for key in dropped:
                worker.indexes.pop(key, None)
            faiss.omp_set_num_threads(threads)
            try:
                reply = getattr(worker, method)(*arguments)
            except Exception as error:
                reply = error
            pickle.dump(reply, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    answer_requests()
