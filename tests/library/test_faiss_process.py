"""FAISS runs apart from torch, as their OpenMP runtimes abort a process that has both on macOS."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from slotpaint import FromConcept
from slotpaint.errors import Unavailable
from slotpaint.library import faiss_process
from slotpaint.library.faiss_process import SHARED, FaissProcess
from slotpaint.library.index import SlotIndex, nearest_poses

VECTORS = torch.randn(200, 8, generator=torch.Generator().manual_seed(0))
POSES = np.array([[0, 3], [1, 0]], np.float32)


def nearest(index, row):
    return index.search(VECTORS[row], 1)[0][0]


@pytest.mark.skipif(sys.platform != "linux", reason="psutil lists a process's libraries on Linux")
def test_no_process_loads_both_torch_and_faiss(studio):
    def loaded(pid):
        files = [Path(mapped.path).name for mapped in psutil.Process(pid).memory_maps()]
        return {name for name in ("libtorch", "_swigfaiss") if any(file.startswith(name) for file in files)}

    assert len(studio.similar(FromConcept("hair"), 3)) == 3
    assert nearest_poses(POSES, np.zeros((1, 2), np.float32)) == [(1, 1), (0, 3)]
    assert loaded(os.getpid()) == {"libtorch"}
    assert loaded(SHARED.start().pid) == {"_swigfaiss"}


def test_threads_get_their_own_answers():
    index = SlotIndex(VECTORS, 8)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda row: nearest(index, row), range(200))) == list(range(200))


def test_an_index_outlives_an_interrupt_and_the_death_of_its_process(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    index = SlotIndex(VECTORS, 8)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pickle, "load", interrupt)
        nearest(index, 1)
    assert nearest(index, 2) == 2
    process = SHARED.start()
    process.kill()
    process.wait()
    assert nearest(index, 3) == 3


def test_a_search_is_made_again_if_its_process_dies_during_it(monkeypatch):
    def die(*arguments):
        monkeypatch.undo()
        process.kill()
        process.wait()
        pickle.dump(*arguments)

    index, process = SlotIndex(VECTORS, 8), SHARED.start()
    monkeypatch.setattr(pickle, "dump", die)
    assert nearest(index, 4) == 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_process_does_not_share_the_pipe():
    index = SlotIndex(VECTORS, 8)
    ours = SHARED.start()
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if nearest(index, 5) == 5 and SHARED.start() is not ours else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert nearest(index, 6) == 6 and SHARED.start() is ours


def test_an_index_that_is_no_longer_used_is_freed(monkeypatch):
    key = SlotIndex(VECTORS, 8)._key
    with pytest.raises(KeyError):
        SHARED.call("search", key, VECTORS[:1].numpy(), 1, None)
    monkeypatch.setattr("slotpaint.library.index.LARGEST_EXACT", 100)
    large = SlotIndex(VECTORS, 8)
    process = large._faiss.start()
    del large
    assert process.poll() is not None and SHARED.start() is not process


def test_a_worker_that_cannot_start_gives_an_error(monkeypatch, tmp_path):
    (tmp_path / "worker.py").write_text("raise SystemExit(3)")
    monkeypatch.setattr(faiss_process, "WORKER", tmp_path / "worker.py")
    with pytest.raises(Unavailable, match="FAISS's process ended"):
        FaissProcess().call("distances", POSES, POSES)
