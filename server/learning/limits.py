"""The stated limits on uploads and imported models."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from slotpaint.errors import TooLarge
from slotpaint.training.data.sources import FEWEST_PICTURES

# An upload never takes the last of the disk, which jobs and saved work need.
SPARE_BYTES = 2**28


@dataclass
class Limits:
    fewest_pictures: int = FEWEST_PICTURES
    """To learn a new model from."""
    pictures: int = 10_000
    """In one upload."""
    files: int = 50_000
    """In one upload, counting those that are skipped, or in one exported model."""
    picture_bytes: int = 64 * 2**20
    request_files: int = 1000
    request_bytes: int = 4 * 2**30
    unpacked_bytes: int = 8 * 2**30
    """Of one upload's pictures, or of one exported model."""


LIMITS = Limits()


def in_units(size: int) -> str:
    return f"{size / 2**30:.3g} GiB" if size >= 1000 * 2**20 else f"{size / 2**20:.3g} MiB"


def check_unpacking(field: str, files: int, size: int) -> None:
    """Refuse too many files, or too many bytes once they are unpacked."""
    if files > LIMITS.files:
        raise TooLarge(field, f"that makes more than {LIMITS.files:,} files, which is the limit")
    if size > LIMITS.unpacked_bytes:
        limit = in_units(LIMITS.unpacked_bytes)
        raise TooLarge(field, f"that makes {in_units(size)} once unpacked, and the limit is {limit}")


def check_room(field: str, folder: Path, size: int, spare: int = SPARE_BYTES) -> None:
    """Refuse bytes that would leave less than `spare` on the disk of `folder`."""
    if size > (room := max(shutil.disk_usage(folder).free - spare, 0)):
        raise TooLarge(field, f"that needs {in_units(size)}, and the server's disk has room for {in_units(room)}")
