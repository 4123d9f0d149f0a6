"""A bounded queue in front of the routes that take a body, so that many requests cannot exhaust the server."""

import asyncio
import threading
from contextvars import ContextVar

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slotpaint.server.learning.receiving import is_streamed
from slotpaint.server.problems import problem

MAX_BODY_BYTES = 96 * 2**20
TOO_LARGE = f"body: it is larger than {MAX_BODY_BYTES // 2**20} MiB"
# Small JSON values take many times their bytes once they are parsed.
MAX_VALUES = 300_000
TOO_MANY_VALUES = f"it has more than {MAX_VALUES:,} JSON values"
FORM = "multipart/form-data"
# This many requests are served at once: enough to fill a batch, and fewer than the threads, which also serve GETs.
WORKING = 16
WAITING = 128
HELD_BYTES = 4 * MAX_BODY_BYTES

client_gone: ContextVar[threading.Event | None] = ContextVar("client_gone", default=None)
"""An event that is set when the client of the current request disconnects."""


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower() == FORM


def has_too_many_values(json: bytes | bytearray) -> bool:
    return sum(map(json.count, b",[{")) > MAX_VALUES


class Admission:
    """Middleware that limits and queues requests.

    A body is received before it queues, so a slow upload blocks no one.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._turns = asyncio.Semaphore(WORKING)
        self._requests = 0
        self._bytes = 0

    async def _serve(self, scope: Scope, receive: Receive, send: Send, body: bytearray) -> None:
        unread: list[Message] = [{"type": "http.request", "body": body}]
        gone = threading.Event()

        async def watch() -> Message:
            """Wait for the client to disconnect, which is the only message that can follow the body."""
            message = await receive()
            gone.set()
            return message

        async def replay() -> Message:
            return unread.pop() if unread else await asyncio.shield(watcher)

        watcher = asyncio.create_task(watch())
        before = client_gone.set(gone)
        try:
            async with self._turns:
                if not gone.is_set():
                    await self.app(scope, replay, send)
        finally:
            watcher.cancel()
            client_gone.reset(before)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD", "OPTIONS") or is_streamed(scope):
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        body = bytearray()
        length = request.headers.get("content-length", "")
        declared = int(length) if length.isdecimal() else 0

        def refusal() -> ASGIApp | None:
            if max(declared, len(body)) > MAX_BODY_BYTES:
                return problem(413, TOO_LARGE)
            if self._requests > WORKING + WAITING or self._bytes > HELD_BYTES:
                return problem(503, "server: its queue is full; try again shortly", {"Retry-After": "1"})
            return None

        self._requests += 1
        try:
            chunks = request.stream()
            while not (refused := refusal()) and (chunk := await anext(chunks, None)) is not None:
                body += chunk
                self._bytes += len(chunk)
            if refused:
                return await refused(scope, receive, send)
            # A form's files hold any bytes, so its values are counted once its fields are known.
            if not is_form(request) and has_too_many_values(body):
                return await problem(413, f"body: {TOO_MANY_VALUES}")(scope, receive, send)
            await self._serve(scope, receive, send, body)
        except ClientDisconnect:
            pass
        finally:
            self._requests -= 1
            self._bytes -= len(body)
