"""How GPUs are chosen and shared. They are mocked, each with the fault that torch's tracker reports for it."""

import itertools
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch

import slotpaint
from slotpaint.model.decoding.graphs import GraphedBatch
from slotpaint.model.devices import pick_device, shared_device
from slotpaint.model.interface import Prompt
from slotpaint.training.recipes.compact import trainer

CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"


def with_gpu(monkeypatch, capability, built):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)


@pytest.mark.parametrize(
    ("capability", "built"),
    [((7, 5), CUDA_13), ((8, 9), CUDA_13), ((13, 0), CUDA_13), ((9, 0), "sm_90a"), ((11, 0), "gfx90a gfx1100")],
)
def test_auto_picks_a_gpu_that_torch_was_built_for(monkeypatch, capability, built):
    with_gpu(monkeypatch, capability, built)
    assert pick_device("auto").type == pick_device("cuda").type == "cuda"


@pytest.mark.parametrize(("capability", "built"), [((6, 1), CUDA_13), ((7, 0), CUDA_13), ((12, 0), "sm_50 sm_90")])
def test_a_gpu_that_is_too_old_or_too_new_is_passed_over_or_refused(monkeypatch, caplog, capability, built):
    with_gpu(monkeypatch, capability, built)
    assert pick_device("auto").type == "cpu"
    assert "compute capability {}.{}".format(*capability) in caplog.text
    with pytest.raises(slotpaint.InputError, match=f"built for {built}"):
        pick_device("cuda")


NO_COMPILER = """
import torch
from torch._native import registry
from slotpaint.model import devices

def triton(*_):
    raise RuntimeError("Failed to find C compiler")

registry.register_op_override("triton", "aten", "bmm", "CPU", lambda *_: True, triton, allow_multiple_override=True)
registry._register_all_overrides()
torch.cuda.is_available, devices._gpu_problem = lambda: True, lambda: None
for name in ("cpu", "auto"):
    devices.pick_device(name)
    try:
        print(torch.bmm(torch.ones(1, 2, 1), torch.ones(1, 1, 2)).sum().item())
    except RuntimeError as error:
        print(error)
"""


def test_a_gpus_outer_products_need_no_compiler():
    """Triton's kernel is registered as a CUDA build of torch does it, but for the CPU."""
    printed = subprocess.check_output([sys.executable, "-c", NO_COMPILER], text=True)
    assert printed.splitlines() == ["Failed to find C compiler", "4.0"]


def test_a_missing_device_is_passed_over_or_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device("auto").type == "cpu"
    with pytest.raises(slotpaint.InputError, match="'cuda' is not available"):
        pick_device("cuda")


def test_editing_leaves_mps_to_training(monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert pick_device("mps").type == "mps"
    assert slotpaint.load(data_dir=tmp_path, device="mps").model.device.type == "cpu"
    assert "several threads" in caplog.text


@pytest.fixture
def linear_algebra(monkeypatch):
    """The devices on which linear algebra has been called."""
    called = []
    monkeypatch.setattr(torch, "ones", lambda *_, device: device.type)
    monkeypatch.setattr(torch.linalg, "qr", called.append)
    return called


@pytest.mark.parametrize(("device", "at_once", "loaded"), [("cpu", 2, []), ("cuda", 2, ["cuda"]), ("mps", 1, [])])
def test_training_prepares_a_device_before_threads_share_it(monkeypatch, linear_algebra, device, at_once, loaded):
    pools = []
    for worker in ("PixelWorker", "SlotWorker"):
        monkeypatch.setattr(trainer, worker, lambda *_: None)
    monkeypatch.setattr(trainer, "ThreadPoolExecutor", lambda count, *_: pools.append((count, [*linear_algebra])))
    trainer.CompactTrainer(SimpleNamespace(device=torch.device(device)), None, None, threads=4)
    assert pools == [(at_once, loaded)]


def test_editing_loads_cudas_linear_algebra_before_any_request(monkeypatch, linear_algebra):
    with_gpu(monkeypatch, (9, 0), CUDA_13)
    assert shared_device().type == "cuda" and linear_algebra == ["cuda"]


def test_dropping_a_models_graphs_leaves_the_workspace_of_another_models(monkeypatch, studio):
    """As in torch, streams come round again, each has one workspace, and resetting any graph frees its stream's."""
    pool = [SimpleNamespace(wait_stream=lambda _: None, workspace=None) for _ in range(4)]

    class Graph:
        stream = None

        def reset(self):
            if self.stream:
                self.stream.workspace, self.stream = None, None

        __del__ = reset

        def replay(self):
            assert self.stream.workspace is self.workspace, "an illegal memory access was encountered"

    @contextmanager
    def capture(graph, stream=pool[0], **_):
        stream.workspace = stream.workspace or object()
        graph.stream, graph.workspace = stream, stream.workspace
        yield

    mocks = {"CUDAGraph": Graph, "graph": capture, "Stream": itertools.cycle(pool).__next__, "stream": nullcontext}
    for name, mock in (mocks | {"current_stream": lambda: pool[0]}).items():
        monkeypatch.setattr(torch.cuda, name, mock)
    monkeypatch.setattr("slotpaint.model.decoding.graphs._free_streams", [])
    kept = GraphedBatch(studio.model, 1, torch.float32)
    kept.add([Prompt(studio.library.built_in.stored.vectors[:4])], [0])
    for _ in pool:
        GraphedBatch(studio.model, 1, torch.float32)
        kept.step()
    assert sum(stream.workspace is not None for stream in pool) == 1
