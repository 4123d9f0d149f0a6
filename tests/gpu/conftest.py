"""A pretend GPU. Its tensors compute on the CPU, say that they are on CUDA, and refuse what CUDA's would."""

import threading
from concurrent.futures import thread as pools

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from slotpaint.model.decoding import graphs

GPU = torch.device("cuda", 0)
PROPERTIES = {Tensor.device: GPU, Tensor.is_cuda: True, Tensor.is_cpu: False}
# These take tensors of any devices, and return one of their first's.
CROSSING = {"copy_", "view_as", "expand_as", "reshape_as", "new_tensor", "_has_compatible_shallow_copy_type", "__set__"}
CROSSING |= {"backward", "grad"}
# Other functions also take a single number from the CPU.
JOINING = {"cat", "stack"}
PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "einsum", "tensordot"}


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self._device = torch.device(device)

    @property
    def device(self):
        return self._device


def on_gpu(tensor):
    """The mark is on the storage, so that views, parameters and `data` have it too."""
    return tensor.layout == torch.strided and hasattr(tensor.untyped_storage(), "on_gpu")


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [tensor for each in value if isinstance(each, Tensor | list | tuple) for tensor in tensors_in(each)]
    return [value] if isinstance(value, Tensor) else []


def marked(result):
    for tensor in tensors_in(result):
        tensor.untyped_storage().on_gpu = True
    return result


def is_gpu(device):
    return torch.device(device).type == "cuda"


def moved(tensor, to_gpu, dtype=None, copy=False, **options):
    result = tensor.to(dtype or tensor.dtype, copy=copy or to_gpu != on_gpu(tensor), **options)
    return marked(result) if to_gpu else result


def to(tensor, *given, device=None, dtype=None, non_blocking=False, **options):
    to_gpu = on_gpu(tensor) if device is None else is_gpu(device)
    for each in given:
        if isinstance(each, Tensor):
            to_gpu, dtype = on_gpu(each), each.dtype
        elif isinstance(each, torch.dtype):
            dtype = each
        elif isinstance(each, str | torch.device):
            to_gpu = is_gpu(each)
    return moved(tensor, to_gpu, dtype, **options)


MOVES = {"to": to, "type_as": to, "cpu": lambda tensor: moved(tensor, False), "cuda": lambda t, *_: moved(t, True)}


def refuse_unless(allowed, name):
    if not allowed:
        raise RuntimeError(f"{name} expected all its tensors and generators to be on one device")


def check_indexing(name, tensor, index, value=None):
    """A GPU's tensor takes indices from anywhere. Values cross only as a plain copy, into a slice."""
    indices = [each for each in tensors_in(index) if each.dim() or each.dtype == torch.bool]
    refuse_unless(on_gpu(tensor) or not any(map(on_gpu, indices)), name)
    has_list = any(isinstance(each, list) for each in (index if isinstance(index, tuple) else [index]))
    if (indices or has_list) and isinstance(value, Tensor) and value.dim():
        refuse_unless(on_gpu(value) == on_gpu(tensor), name)


class PretendGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        kwargs.pop("pin_memory", None)
        if name in MOVES:
            return MOVES[name](*args, **kwargs)
        tensors = tensors_in([*args, *kwargs.values()])
        is_there = any(map(on_gpu, tensors))
        if is_there and name == "__get__" and function.__self__ in PROPERTIES:
            return PROPERTIES[function.__self__]
        if is_there and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if is_there and name in PRODUCTS and not all(tensor.is_floating_point() for tensor in tensors):
            raise NotImplementedError(f"{name} of integers is not implemented for CUDA")
        if name in ("__getitem__", "__setitem__"):
            check_indexing(name, *args)
            is_there = on_gpu(args[0])
        elif name in CROSSING:
            is_there = bool(tensors) and on_gpu(tensors[0])
        elif name in ("tensor", "as_tensor"):
            is_there = isinstance(args[0], Tensor) and is_there
        elif is_there:
            refuse_unless(all(on_gpu(each) or not (each.dim() or name in JOINING) for each in tensors), name)
        if (device := kwargs.get("device")) is not None and name != "_parse_to":
            is_there, kwargs["device"] = is_gpu(device), "cpu"
            if name == "as_tensor":
                return moved(function(*args, **kwargs), is_there)
        if (generator := kwargs.get("generator")) is not None:
            refuse_unless(is_gpu(generator.device) == is_there, name)
        result = function(*args, **kwargs)
        return marked(result) if is_there else result


@pytest.fixture
def gpu(monkeypatch):
    """The name of a GPU, which is a real one where there is one."""
    if torch.cuda.is_available():
        yield "cuda"
        return
    answers = {"is_available": True, "get_device_capability": (9, 0), "get_arch_list": ["sm_90"]}
    answers |= {"get_device_name": "a GPU", "is_bf16_supported": False, "is_current_stream_capturing": False}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    monkeypatch.setattr(torch, "Generator", Generator)
    monkeypatch.setattr(graphs, "GraphRecorder", lambda: lambda work: work)

    # A mode belongs to one thread. A pool's threads outlive a test, so they have it for one job at a time.
    def pretending(run):
        def wrapped(self, *given):
            if getattr(self, "_target", None) is pools._worker:
                return run(self, *given)
            with PretendGpu():
                return run(self, *given)

        return wrapped

    for kind in (threading.Thread, pools._WorkItem):
        monkeypatch.setattr(kind, "run", pretending(kind.run))
    with PretendGpu():
        yield "cuda"
