"""Give up on clients that stop sending or reading, so that they hold neither memory nor the shutdown."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slotpaint.server.problems import problem

STALL_SECONDS = 30.0
# Once the server is stopping, an upload has this long to finish.
STOPPING_SECONDS = 3.0
# The server would take a whole reply off our hands at once, and keep it for as long as the client liked.
PIECE_BYTES = 2**18


class Deadlines:
    """The deadlines of everything that a server's clients are being waited for."""

    def __init__(self) -> None:
        self._running: set[asyncio.Timeout] = set()
        self._last_upload = math.inf

    @asynccontextmanager
    async def upload(self) -> AsyncIterator[None]:
        stalled = asyncio.get_running_loop().time() + STALL_SECONDS
        async with asyncio.timeout_at(min(stalled, self._last_upload)) as timeout:
            self._running.add(timeout)
            try:
                yield
            finally:
                self._running.remove(timeout)

    def stop(self) -> None:
        """Cut short the uploads that do not end soon. Call it on the server's event loop."""
        self._last_upload = asyncio.get_running_loop().time() + STOPPING_SECONDS
        for timeout in self._running:
            if not timeout.expired():
                timeout.reschedule(self._last_upload)


@dataclass
class Stalls:
    """Middleware to which a client that has stalled has disconnected."""

    app: ASGIApp
    deadlines: Deadlines

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        uploading = True
        given_up = False

        async def receive_in_time() -> Message:
            nonlocal uploading, given_up
            if not uploading:
                return await receive()
            try:
                async with self.deadlines.upload():
                    message = await receive()
            except TimeoutError:
                given_up = True
                await problem(408, "body: it did not arrive in time", {"Connection": "close"})(scope, receive, send)
                message = {"type": "http.disconnect"}
            uploading = message.get("more_body", False)
            return message

        async def send_in_time(message: Message) -> None:
            nonlocal uploading, given_up
            uploading = False
            body = message.get("body", b"")
            for start in range(0, len(body) or 1, PIECE_BYTES):
                if given_up:
                    return
                more = start + PIECE_BYTES < len(body) or message.get("more_body", False)
                piece = {**message, "body": body[start : start + PIECE_BYTES], "more_body": more} if body else message
                try:
                    async with asyncio.timeout(STALL_SECONDS):
                        await send(piece)
                except TimeoutError:
                    given_up = True

        await self.app(scope, receive_in_time, send_in_time)
