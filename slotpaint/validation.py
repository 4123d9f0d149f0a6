"""Turn the validation errors of settings, which are frozen pydantic dataclasses, into `InputError`."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import ConfigDict, ValidationError

from slotpaint.errors import InputError

STRICT = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)
Checked = TypeVar("Checked")


def first_problem(error: ValidationError, whole: str = "settings") -> InputError:
    """Return the first fault of `error`. A rule about several fields is reported under the name `whole`."""
    problem = error.errors()[0]
    if not problem["loc"]:
        return InputError(whole, problem["msg"].removeprefix("Value error, "))
    cause = problem["msg"].replace("Input should", "must")
    shown = "" if problem["type"] == "missing" else f", not {problem['input']!r}"
    return InputError(str(problem["loc"][0]), cause + shown)


def checked(kind: Callable[..., Checked], **values: Any) -> Checked:
    """Make a `kind` from values that a user gave."""
    try:
        return kind(**values)
    except ValidationError as error:
        raise first_problem(error) from error
