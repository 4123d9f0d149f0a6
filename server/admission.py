"""A bounded queue in front of the routes that take a body, so that many requests cannot exhaust the server."""

import asyncio
import tempfile
from pathlib import Path
from typing import IO

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slotpaint.errors import NotReady, TooLarge
from slotpaint.server.budget import current_claim
from slotpaint.server.learning.limits import check_room
from slotpaint.server.learning.receiving import is_streamed, limited
from slotpaint.server.problems import CLIENT_LEFT, problem, reply_to

MAX_BODY_BYTES = 96 * 2**20
TOO_LARGE = f"it is larger than {MAX_BODY_BYTES // 2**20} MiB"
# Small JSON values take many times their bytes once they are parsed.
MAX_VALUES = 300_000
TOO_MANY_VALUES = f"it has more than {MAX_VALUES:,} JSON values"
FORM = "multipart/form-data"
# This many requests are served at once: enough to fill a batch, and fewer than the threads, which also serve GETs.
WORKING = 16
WAITING = 128
HELD_BYTES = 4 * MAX_BODY_BYTES
# A larger body is kept in a temporary file, and claims this many times its size before it is parsed.
SMALL_BYTES = 2**18
PARSING_COPIES = 6


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower() == FORM


def has_too_many_values(json: bytes | bytearray) -> bool:
    return sum(map(json.count, b",[{")) > MAX_VALUES


class Admission:
    """Middleware that limits and queues requests.

    A body is received before it queues, and a large one waits on the disk, so a slow upload blocks no one. Likewise a
    reply is sent after its turn.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._turns = asyncio.Semaphore(WORKING)
        self._requests = 0
        self._bytes = 0

    def _check_queue(self, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise TooLarge("body", TOO_LARGE)
        if self._requests >= WORKING + WAITING or self._bytes + size > HELD_BYTES:
            raise NotReady("server", "its queue is full; try again shortly")

    async def _receive(self, request: Request, file: IO[bytes]) -> None:
        async for chunk in limited(request, self._check_queue).stream():
            if (size := file.tell() + len(chunk)) > SMALL_BYTES:
                # It is soon gone, so it need only leave as much room as it takes.
                check_room("body", Path(tempfile.gettempdir()), len(chunk), spare=size)
            file.write(chunk)

    async def _body(self, request: Request, file: IO[bytes]) -> bytes:
        if file.tell() > SMALL_BYTES:
            await run_in_threadpool(current_claim.get().need, body=PARSING_COPIES * file.tell())
        file.seek(0)
        body = file.read()
        # A form's files hold any bytes, so its values are counted once its fields are known.
        if not is_form(request) and has_too_many_values(body):
            raise TooLarge("body", TOO_MANY_VALUES)
        return body

    async def _serve(self, request: Request, file: IO[bytes]) -> list[Message]:
        """Wait for a turn, and return the messages of the reply."""
        unread: list[Message] = []
        reply: list[Message] = []
        gone = current_claim.get().gone

        async def watch() -> Message:
            """Wait for the client to disconnect, which is the only message that can follow the body."""
            message = await request.receive()
            gone.set()
            return message

        async def replay() -> Message:
            return unread.pop() if unread else await asyncio.shield(watcher)

        async def keep(message: Message) -> None:
            reply.append(message)

        watcher = asyncio.create_task(watch())
        size = file.tell()
        self._requests += 1
        self._bytes += size
        try:
            async with self._turns:
                if not gone.is_set():
                    unread.append({"type": "http.request", "body": await self._body(request, file)})
                    await self.app(request.scope, replay, keep)
        finally:
            watcher.cancel()
            self._requests -= 1
            self._bytes -= size
        return reply

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD", "OPTIONS") or is_streamed(scope):
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        try:
            with tempfile.SpooledTemporaryFile(SMALL_BYTES) as file:
                await self._receive(request, file)
                reply = await self._serve(request, file)
        except CLIENT_LEFT:
            return
        except NotReady as error:
            return await problem(503, str(error), {"Retry-After": "1"})(scope, receive, send)
        except (TooLarge, OSError) as error:
            return await (await reply_to(request, error))(scope, receive, send)
        for message in reply:
            await send(message)
