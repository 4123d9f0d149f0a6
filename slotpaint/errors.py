"""The errors that a user can fix. Every layer raises them, so this module imports nothing of ours."""

from collections.abc import Iterator
from contextlib import contextmanager

RETRY_SECONDS = 5
"""How long to wait before asking again for what is `Unavailable`."""


class InputError(ValueError):
    """Bad input. It names the field at fault, and the cause."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(field, cause)
        self.field = field
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}" if self.field else self.cause


class NotFound(InputError):
    """There is nothing with the given name or id."""


class TooLarge(InputError):
    """The input is past a stated limit."""


class Unavailable(InputError):
    """Something that a model needs, such as a download, could not be had. A later call tries again."""


class NotReady(Unavailable):
    """Something that a model needs is still being downloaded or prepared."""


class InUse(PermissionError):
    """Windows would not rename a file or a folder, as a program has it open."""


class Cancelled(BaseException):
    """A job was cancelled. Like `KeyboardInterrupt`, it passes through code that handles failures."""


@contextmanager
def within(field: str) -> Iterator[None]:
    """Report errors in the block as being inside `field`."""
    try:
        yield
    except Unavailable:
        raise
    except InputError as error:
        error.field = f"{field}.{error.field}" if error.field else field
        raise


def check_version(field: str, what: str, version: object, newest: int) -> None:
    """Refuse a stored format version that this release cannot read."""
    if version not in range(1, newest + 1):
        raise InputError(field, f"{what} has format version {version!r}, and this Slotpaint reads {newest}: upgrade it")
