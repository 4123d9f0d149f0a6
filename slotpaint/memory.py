"""Keep freed memory for reuse."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Glibc gives large blocks back at once, so every tensor of a picture's size would cost fresh page faults.

    This affects the whole process, so only commands call it.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting, megabytes in ((M_MMAP_THRESHOLD, 32), (M_TRIM_THRESHOLD, 256)):
            ctypes.CDLL(None).mallopt(setting, megabytes * 2**20)
