"""Turn errors into JSON replies whose `detail` names the field and the cause. None echoes a request's body."""

import json
import logging
from concurrent.futures import CancelledError
from typing import Any

import torch
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.types import ASGIApp, Scope
from starlette.websockets import WebSocketClose

from slotpaint.errors import RETRY_SECONDS, InputError, InUse, NotFound, TooLarge, Unavailable
from slotpaint.saving import DISK_FULL

logger = logging.getLogger(__name__)

MOST_REPORTED = 5
POLICY_VIOLATION = 1008
DISK_RETRY_SECONDS = 60


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    # The JSON is escaped to ASCII, because a misspelt field's name may hold a lone surrogate.
    return Response(json.dumps({"detail": detail[:2000]}), status, headers, media_type="application/json")


def refusal(scope: Scope, status: int, detail: str, headers: dict[str, str] | None = None) -> ASGIApp:
    """Return what refuses a request, or the handshake of a WebSocket."""
    return WebSocketClose(POLICY_VIOLATION) if scope["type"] == "websocket" else problem(status, detail, headers)


def disk_problem(error: OSError) -> Response:
    """Log a failure of the file system, and say its cause without the server's paths."""
    # `tempfile` passes over a folder that it cannot write to, and then finds none.
    if error.errno in DISK_FULL or "No usable temporary directory" in str(error):
        logger.warning("The disk is full: %s", error)
        cause = "its disk is full; free some space and try again"
    else:
        logger.error("A file could not be used", exc_info=error)
        cause = f"it could not read or write a file: {error.strerror or 'see its log'}"
    return problem(503, f"server: {cause}", {"Retry-After": str(DISK_RETRY_SECONDS)})


def _describe(error: dict[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"body: this is not JSON ({error['ctx']['error']} at character {error['loc'][-1]})"
    source, *path = error["loc"]
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
    cause = "there is no such field" if error["type"] == "extra_forbidden" else error["msg"]
    return f"{field or source}: {cause.removeprefix('Value error, ')}"


def handle_problems(app: FastAPI) -> None:
    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        return problem({NotFound: 404, TooLarge: 413}.get(type(error), 422), str(error))

    @app.exception_handler(Unavailable)
    async def refuse_until_fetched(_: Request, error: Unavailable) -> Response:
        return problem(503, str(error), {"Retry-After": str(RETRY_SECONDS)})

    @app.exception_handler(InUse)
    async def refuse_while_open(_: Request, error: InUse) -> Response:
        return problem(409, f"server: a file could not be replaced or moved, as {error.strerror}")

    @app.exception_handler(OSError)
    async def refuse_for_the_disk(_: Request, error: OSError) -> Response:
        return disk_problem(error)

    @app.exception_handler(RequestValidationError)
    async def refuse_shape(_: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return problem(415, "body: send JSON, with the header Content-Type: application/json")
        return problem(422, "; ".join(map(_describe, error.errors()[:MOST_REPORTED])))

    @app.exception_handler(MemoryError)
    @app.exception_handler(torch.OutOfMemoryError)
    async def refuse_for_now(*_: object) -> Response:
        return problem(503, "server: it ran out of memory; try again, or ask for less", {"Retry-After": "5"})

    @app.exception_handler(CancelledError)
    async def give_up(*_: object) -> Response:
        return problem(499, "client: it left before the reply")

    @app.exception_handler(400)
    async def refuse_unparsed(*_: object) -> Response:
        return problem(400, "body: this is not JSON in UTF-8, or it is nested too deeply")
