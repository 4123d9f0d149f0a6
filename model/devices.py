"""Which device to use, and what it can do."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from slotpaint.errors import InputError

logger = logging.getLogger(__name__)
_loading_linear_algebra = threading.Lock()


def _gpu_problem() -> str | None:
    """Say why this build of torch has no kernels for the GPU, which `torch.cuda.is_available` does not check."""
    major, minor = gpu = torch.cuda.get_device_capability()
    architectures = " ".join(torch.cuda.get_arch_list())
    built = [(kind, (int(x), int(y))) for kind, x, y in re.findall(r"(sm|compute)_(\d+)(\d)", architectures)]
    # Machine code serves the rest of its generation, and PTX all later GPUs. AMD's architectures have other names.
    if not built or any(code <= gpu and (kind == "compute" or code[0] == major) for kind, code in built):
        return None
    return (
        f"the GPU has compute capability {major}.{minor}, and this torch was built for {architectures}; "
        "https://pytorch.org/get-started/locally/ lists other builds"
    )


def pick_device(name: str = "auto") -> torch.device:
    """Return the device of that name. "auto" is CUDA if there is a GPU that torch supports, and otherwise the CPU."""
    available = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name in ("auto", "cuda") and available["cuda"] and (problem := _gpu_problem()):
        if name == "cuda":
            raise InputError("device", problem)
        logger.warning("Using the CPU, as %s", problem)
        return torch.device("cpu")
    if name == "auto":
        name = "cuda" if available["cuda"] else "cpu"
    if not available.get(name):
        raise InputError("device", f"{name!r} is not available to this build of torch on this machine")
    native: Any = torch.backends.python_native
    if name == "cuda" and not native.is_operation_disabled("bmm"):
        # Torch sends a `bmm` whose inner size is 1 to Triton, which fails without a C compiler and Python's headers.
        native.disable_operations("bmm")
    return torch.device(name)


def open_to_threads(device: torch.device) -> bool:
    """Prepare a device for calls from several threads at once, and return whether it can take them. MPS crashes."""
    if device.type == "cuda":
        # The first such call loads a library, and another that comes meanwhile fails.
        with _loading_linear_algebra:
            torch.linalg.qr(torch.ones(1, 1, device=device))
    return device.type != "mps"


def shared_device(name: str = "auto") -> torch.device:
    """Return the device of that name for several threads to use, or the CPU if it cannot take them."""
    if open_to_threads(device := pick_device(name)):
        return device
    logger.warning("Editing on the CPU, as %s is not safe to call from several threads. Training still uses it.", name)
    return torch.device("cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware computes in bfloat16. Where that is only emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # `ATEN_CPU_CAPABILITY` can hold torch to an older instruction set than the processor's.
    allowed = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return device.type == "cpu" and allowed and torch.cpu._is_avx512_bf16_supported()


@cache
def has_onednn(device: torch.device) -> bool:
    """Return whether this is an x86 processor, for which torch has oneDNN's kernels."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def mixed_precision(device: torch.device) -> torch.autocast:
    """Return a context that computes in bfloat16, which needs no loss scaling, if the hardware has it."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


@contextmanager
def fast_cpu(threads: int) -> Iterator[None]:
    """Use that many threads, and round denormal numbers, which are very slow, to zero.

    Both are settings of the caller's thread, and the second changes Python's own floats too, so they are undone.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
