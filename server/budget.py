"""Share the server's memory among its requests and its loaded models."""

import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import CancelledError
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slotpaint.errors import NotReady, TooLarge
from slotpaint.events import setting
from slotpaint.memory import claiming, give_back_freed_memory, keep_below

MB = 10**6
# The libraries take up to 700 MB, and the cache of uploads and small bodies 100 MB, which makes 2.5 GB in all.
BUDGET = 1700 * MB
# Freed memory is kept for the next request, while the process and all that it has granted stay below this.
ROOMY = 1900 * MB
# A request that is alone may take this much besides its model, which is then loaded afresh, with empty caches.
LARGEST = 1650 * MB
# A request for no more than this passes those that wait for more.
LIGHT = 100 * MB
# Each request that waits takes a thread, and a heavy one must leave turns for the light.
MOST_WAITING = 24
MOST_HEAVY_WAITING = 8
MOST_AWAITED = 2 * BUDGET
WAIT_SECONDS = 60.0
FULL = "its memory is taken by other requests; try again shortly"


@dataclass(frozen=True)
class Share:
    """Bytes for a request's body or reply, for its work on pictures, and for each model that it uses."""

    body: int = 0
    work: int = 0
    models: Mapping[str, int] = field(default_factory=dict)


def _total(shares: Collection[Share]) -> int:
    """A model counts once, however many use it."""
    models = {name: size for share in shares for name, size in share.models.items()}
    return sum(share.body + share.work for share in shares) + sum(models.values())


class Claim:
    """One request's share of the budget."""

    def __init__(self, budget: "MemoryBudget") -> None:
        self._budget = budget
        self.share = Share()
        self.gone = threading.Event()
        """It is set when the client disconnects."""

    def need(self, work: int = 0, models: Mapping[str, int] | None = None, body: int = 0) -> None:
        """Wait until the request has at least this much. It may raise `TooLarge` or `NotReady`."""
        held = self.share
        wanted = Share(max(held.body, body), max(held.work, work), {**held.models, **(models or {})})
        if wanted.body + wanted.work > LARGEST:
            cause = f"its pictures need about {(wanted.body + wanted.work) // MB:,} MB, and a request may take"
            raise TooLarge("body", f"{cause} {LARGEST // MB:,}; send fewer or smaller ones")
        if wanted != held:
            self._budget.grow(self, wanted)

    def shrink_body(self, body: int) -> None:
        self._budget.shrink(self, replace(self.share, body=min(body, self.share.body)))


class MemoryBudget:
    """Grants claims in order. Models that no request is using make way for them."""

    def __init__(self, unload: Callable[[Collection[str], int], bool]) -> None:
        """`unload` takes the models to keep and the bytes left for others, and returns whether it unloaded any."""
        self._unload = unload
        self._changed = threading.Condition()
        self._holders: set[Claim] = set()
        self._waiting: dict[Claim, Share] = {}

    def _others(self, claim: Claim) -> list[Share]:
        return [other.share for other in self._holders if other is not claim]

    def _growth(self, claim: Claim) -> int:
        others = self._others(claim)
        return _total([*others, self._waiting[claim]]) - _total([*others, claim.share])

    def _heavy(self) -> list[Claim]:
        return [claim for claim in self._waiting if self._growth(claim) > LIGHT]

    def _may_go(self, claim: Claim) -> bool:
        if claim in self._heavy()[1:]:
            return False
        others = self._others(claim)
        is_alone = self._holders <= self._waiting.keys() and _total(others) <= LIGHT
        return is_alone or not self._growth(claim) or _total([*others, self._waiting[claim]]) <= BUDGET

    def _is_stuck(self) -> bool:
        """Return whether all who hold memory wait for each other's."""
        return self._holders <= self._waiting.keys() and not any(map(self._may_go, self._waiting))

    def _is_crowded(self, claim: Claim) -> bool:
        heavy = self._heavy()
        too_heavy = len(heavy) > MOST_HEAVY_WAITING or sum(map(self._growth, heavy)) > MOST_AWAITED
        return len(self._waiting) > MOST_WAITING or (claim in heavy[1:] and too_heavy)

    def grow(self, claim: Claim, wanted: Share) -> None:
        with self._changed:
            self._waiting[claim] = wanted
            self._changed.notify_all()
            try:
                if self._may_go(claim) or not self._is_crowded(claim):
                    self._changed.wait_for(
                        lambda: self._may_go(claim) or self._is_stuck() or claim.gone.is_set(), WAIT_SECONDS
                    )
                if claim.gone.is_set():
                    raise CancelledError
                if not self._may_go(claim):
                    raise NotReady("server", FULL)
            finally:
                del self._waiting[claim]
                self._changed.notify_all()
            in_use = self._models_in_use()
            claim.share = wanted
            self._holders.add(claim)
            spare = self._spare()
            granted = sum(each.share.body + each.share.work for each in self._holders)
            unloaded = self._unload(self._models_in_use() if spare >= 0 else in_use, spare)
        if unloaded:
            give_back_freed_memory(collect=True)
        elif granted > LIGHT:
            keep_below(ROOMY - granted)

    def shrink(self, claim: Claim, share: Share) -> None:
        with self._changed:
            claim.share = share
            if share == Share():
                self._holders.discard(claim)
            else:
                self._holders.add(claim)
            self._changed.notify_all()

    def _models_in_use(self) -> set[str]:
        return {name for claim in self._holders for name in claim.share.models}

    def _spare(self) -> int:
        return BUDGET - _total([claim.share for claim in self._holders])

    def unload_idle(self) -> bool:
        """Unload the models that have been idle for long, and return whether there were any."""
        with self._changed:
            return self._unload(self._models_in_use(), self._spare())


current_claim: ContextVar[Claim] = ContextVar("current_claim")


@dataclass
class Claims:
    """Middleware that gives each request its claim. While a reply is sent, only its own bytes are held."""

    app: ASGIApp
    budget: MemoryBudget

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        claim = Claim(self.budget)

        async def send_reply(message: Message) -> None:
            if "body" in message:
                self.budget.shrink(claim, Share(len(message["body"])))
            await send(message)

        try:
            with setting(current_claim, claim), setting(claiming, claim.need):
                await self.app(scope, receive, send_reply)
        finally:
            self.budget.shrink(claim, Share())
