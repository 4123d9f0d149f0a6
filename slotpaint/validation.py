"""Put pydantic's errors in plain words, and turn those of settings, which are its dataclasses, into `InputError`."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeVar

from pydantic import ConfigDict, ValidationError

from slotpaint.errors import InputError

STRICT = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)
Checked = TypeVar("Checked")
CAUSES = {
    "missing": "must be given",
    "extra_forbidden": "there is no such field",
    "string_too_short": "must not be empty",
    "string_too_long": "must be at most {max_length:,} characters",
    "string_pattern_mismatch": "this is not in the right form",
    "string_unicode": "must be valid Unicode",
    "too_short": "give at least {min_length:,}",
    "too_long": "give at most {max_length:,}",
    "tuple_type": "must be a valid list",
    **dict.fromkeys(["int_parsing", "int_from_float"], "must be a valid integer"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "must be true or false"),
    **dict.fromkeys(["model_type", "model_attributes_type"], "must be a JSON object"),
}


def cause_of(problem: Mapping[str, Any]) -> str:
    """Return the cause of one of a `ValidationError`'s problems."""
    if problem["type"] in CAUSES:
        return CAUSES[problem["type"]].format_map(problem.get("ctx", {}))
    return str(problem["msg"]).removeprefix("Value error, ").replace("Input should", "must")


def as_whole(value: Any) -> Any:
    """Return a number such as 3.0, or one of NumPy's, as an `int`. Anything else stays as it is."""
    return round(value) if isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0 else value


def first_problem(error: ValidationError, whole: str = "settings") -> InputError:
    """Return the first fault of `error`. A rule about several fields is reported under the name `whole`."""
    problem = error.errors()[0]
    if not problem["loc"]:
        return InputError(whole, cause_of(problem))
    shown = "" if problem["type"] == "missing" else f", not {problem['input']!r}"
    return InputError(str(problem["loc"][0]), cause_of(problem) + shown)


def checked(kind: Callable[..., Checked], **values: Any) -> Checked:
    """Make a `kind` from values that a user gave."""
    try:
        return kind(**values)
    except ValidationError as error:
        raise first_problem(error) from error
