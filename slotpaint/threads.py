"""Share work between two cores. It gains only where that is in long calls, which release the interpreter's lock."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def side_by_side(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Do some work on each item, two at a time, and return the outcomes in order."""
    if len(listed := list(items)) < 2:
        return list(map(work, listed))
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, listed))
