"""Which device to use, and what it can do."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from slotpaint.errors import InputError


def pick_device(name: str = "auto") -> torch.device:
    """Return the device of that name. "auto" is CUDA if there is one, and otherwise the CPU."""
    available = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        return torch.device("cuda" if available["cuda"] else "cpu")
    if not available.get(name):
        raise InputError("device", f"{name!r} is not available to this build of torch on this machine")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware computes in bfloat16. Where that is only emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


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
