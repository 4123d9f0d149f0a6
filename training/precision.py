"""How exactly training computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from slotpaint.model.pretrained.dinov2 import has_bfloat16


def mixed_precision(device: torch.device) -> torch.autocast:
    """Bfloat16 needs no loss scaling. It stays off where the hardware lacks it."""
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
