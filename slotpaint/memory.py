"""Tune the allocator and the garbage collector. This affects the whole process, so only commands change settings."""

import ctypes
import gc
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
# Editing a large picture takes hundreds of megabytes, so the whole process does only a few at once.
LARGE_PIXELS = 2_000_000
_large_edits = threading.BoundedSemaphore(2)


def keep_freed_memory() -> None:
    """Make glibc keep large freed blocks, or every tensor of a picture's size would cost fresh page faults."""
    if platform.libc_ver()[0] == "glibc":
        for setting, megabytes in ((M_MMAP_THRESHOLD, 32), (M_TRIM_THRESHOLD, 256)):
            ctypes.CDLL(None).mallopt(setting, megabytes * 2**20)


def give_back_freed_memory() -> None:
    """Return freed memory to the system. Each thread keeps its own, which after very large pictures is gigabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def long_lived() -> Iterator[None]:
    """Hide all that exists at the block's end from the garbage collector, which would stall on torch's objects."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def room_to_edit(pixels: int) -> Iterator[None]:
    """Wait until there is memory to edit a picture of this many pixels."""
    if pixels <= LARGE_PIXELS:
        yield
        return
    with _large_edits:
        yield
        give_back_freed_memory()
