"""Keep what is slow to work out about a picture, as users try many edits on one."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache, cached

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """The last `count` values, by their keys. Threads that want one that is being made wait for it."""

    def __init__(self, count: int) -> None:
        def made(key: Hashable, make: Callable[[], Value]) -> Value:
            return make()

        cache = LRUCache[Hashable, Value](count)
        self.get = cached(cache, key=lambda key, make: key, condition=threading.Condition())(made)
