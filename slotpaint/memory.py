"""Keep the management of memory out of the way. Its settings affect the whole process, so only commands change them."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


def keep_freed_memory() -> None:
    """Glibc gives large blocks back at once, so every tensor of a picture's size would cost fresh page faults."""
    if platform.libc_ver()[0] == "glibc":
        for setting, megabytes in ((M_MMAP_THRESHOLD, 32), (M_TRIM_THRESHOLD, 256)):
            ctypes.CDLL(None).mallopt(setting, megabytes * 2**20)


def give_back_freed_memory() -> None:
    """Each thread keeps what it has freed, which after a few very large pictures is gigabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def long_lived() -> Iterator[None]:
    """Hide what exists by the block's end from the garbage collector, whose every walk through torch is a stall."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
