"""Tune the allocator and the garbage collector. This affects the whole process, so only commands change settings."""

import ctypes
import gc
import mmap
import platform
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_ARENA_MAX = -8
# Editing a large picture takes hundreds of megabytes, so the whole process does only a few at once.
LARGE_PIXELS = 2_000_000
# The arrays of such a picture are too large to reuse the blocks that reading it freed.
HUGE_PIXELS = 20_000_000
STRIP_PIXELS = 2**20
_large_edits = threading.BoundedSemaphore(2)
# The least bytes that a pixel takes while its picture is decoded, and while it is edited.
DECODING_BYTES = 14
EDITING_BYTES = 22

claiming = ContextVar[Callable[[int, Mapping[str, int]], None] | None]("claiming", default=None)
"""What a server's request does with each `need`."""
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def need(work: int = 0, models: Mapping[str, int] | None = None) -> None:
    """In a server, wait until the request has at least these bytes for its work, and for models by their names."""
    if claim := claiming.get():
        claim(work, models or {})


def keep_freed_memory() -> None:
    """Make glibc keep large freed blocks, or every tensor of a picture's size would cost fresh page faults."""
    if _glibc:
        for setting, megabytes in ((M_MMAP_THRESHOLD, 32), (M_TRIM_THRESHOLD, 256)):
            _glibc.mallopt(setting, megabytes * 2**20)


def share_freed_memory() -> None:
    """Make glibc keep one heap. With one for each of a server's threads, what one frees is of no use to the others."""
    if _glibc:
        _glibc.mallopt(M_ARENA_MAX, 1)


def give_back_freed_memory(collect: bool = False) -> None:
    """Return freed memory to the system. With `collect`, first free what only refers to itself, as a model does."""
    if collect:
        gc.collect()
    if _glibc:
        _glibc.malloc_trim(0)


def keep_below(limit: int) -> None:
    """Give freed memory back only if the process holds more bytes than this, as taking it again costs page faults."""
    if _glibc and int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE > limit:
        give_back_freed_memory()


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
    need(EDITING_BYTES * pixels)
    if pixels <= LARGE_PIXELS:
        yield
        return
    with _large_edits:
        if pixels > HUGE_PIXELS:
            give_back_freed_memory()
        yield
        if pixels > HUGE_PIXELS:
            give_back_freed_memory()


def strips(shape: tuple[int, ...], pixels: int = STRIP_PIXELS) -> list[slice]:
    """Split the rows of a picture, so that work in floats needs little memory however large that is."""
    rows = max(pixels // shape[1], 1)
    return [slice(top, top + rows) for top in range(0, shape[0], rows)]
