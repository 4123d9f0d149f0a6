"""`review-history.json`: a model's parts as they were before each change, and what a review learns from them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from slotpaint.errors import InputError
from slotpaint.model.families.parts.settings import Part, PartsSettings
from slotpaint.stored import stored_json, write_json

VERSION = 1
FILE = "review-history.json"
Parts = list[Part]


def _shown(parts: Parts) -> list[tuple[str, list[int]]]:
    return [(part.name, part.groups) for part in parts]


def read_history(folder: Path, settings: PartsSettings) -> list[Parts]:
    """Return the earlier parts, oldest first. A damaged history counts as none."""
    with suppress(InputError), stored_json("model", folder / FILE, VERSION) as stored:
        steps = [replace(settings, parts=[Part(**part) for part in step], slots=len(step)) for step in stored["steps"]]
        # A failure between the two files' writes leaves the present parts as the last step.
        if steps and _shown(steps[-1].parts) == _shown(settings.parts):
            steps.pop()
        return [step.parts for step in steps]
    return []


def write_history(folder: Path, steps: Sequence[Parts]) -> None:
    write_json(folder / FILE, VERSION, {"steps": [list(map(asdict, step)) for step in steps]})


def names_of(part: Part) -> list[str]:
    return [part.name, *part.former_names]


def last_piece(part: Part, steps: Sequence[Parts]) -> tuple[int, Part] | None:
    """If a part was merged from others, return the latest step that has those, and the last of them."""
    for number, step in reversed(list(enumerate(steps))):
        pieces = [piece for piece in step if set(piece.groups) & set(part.groups)]
        if len(pieces) > 1 and sum(len(piece.groups) for piece in pieces) == len(part.groups):
            return number, pieces[-1]
    return None


def last_whole(groups: Sequence[int], steps: Sequence[Parts]) -> int:
    """Return the latest step in which these groups were one part, or -1."""
    return max((n for n, step in enumerate(steps) for part in step if set(part.groups) == set(groups)), default=-1)


def as_before(parts: Parts, steps: Sequence[Parts]) -> Parts:
    """Give parts the order and the roles that the same parts first had, so that they draw as they did then."""
    by_groups = {frozenset(part.groups): part for part in parts}
    for step in steps:
        if {frozenset(part.groups) for part in step} == by_groups.keys() and step[0].groups == parts[0].groups:
            return [replace(by_groups[frozenset(part.groups)], role=part.role) for part in step]
    return parts


def with_names_of(later: Parts, parts: Parts) -> Parts:
    """Let the names that only `later` parts have find the parts that are most like those, as ids may hold them."""
    parts = list(parts)
    known = {name for part in parts for name in names_of(part)}
    for gone in later:
        heir = max(parts, key=lambda part: len(set(part.groups) & set(gone.groups)))
        former = [*heir.former_names, *(name for name in names_of(gone) if name not in known)]
        parts[parts.index(heir)] = replace(heir, former_names=former)
    return parts
