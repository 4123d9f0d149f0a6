"""Turn errors into JSON replies whose `detail` names the field and the cause. None echoes a request's body."""

import json
import logging
from concurrent.futures import CancelledError
from typing import Any

import torch
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Scope
from starlette.websockets import WebSocketClose

from slotpaint.errors import RETRY_SECONDS, InputError, InUse, NotFound, TooLarge, Unavailable
from slotpaint.saving import DISK_FULL
from slotpaint.validation import cause_of

logger = logging.getLogger(__name__)

MOST_REPORTED = 5
POLICY_VIOLATION = 1008
DISK_RETRY_SECONDS = 60
RETRY = {"Retry-After": str(RETRY_SECONDS)}
EXPECTED = (InputError, RequestValidationError, OSError, MemoryError, torch.OutOfMemoryError)
CLIENT_LEFT = (CancelledError, ClientDisconnect)


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    # The JSON is escaped to ASCII, because a misspelt field's name may hold a lone surrogate.
    return Response(json.dumps({"detail": detail[:2000]}), status, headers, media_type="application/json")


def refusal(scope: Scope, status: int, detail: str, headers: dict[str, str] | None = None) -> ASGIApp:
    """Return what refuses a request, or the handshake of a WebSocket."""
    return WebSocketClose(POLICY_VIOLATION) if scope["type"] == "websocket" else problem(status, detail, headers)


def _disk_problem(error: OSError) -> Response:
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
        return f"body: this is not JSON from character {error['loc'][-1]} on"
    source, *path = error["loc"]
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
    return f"{field or source}: {cause_of(error)}"


async def reply_to(_: Request, error: Exception) -> Response:
    match error:
        case Unavailable():
            return problem(503, str(error), RETRY)
        case InputError():
            return problem({NotFound: 404, TooLarge: 413}.get(type(error), 422), str(error))
        case RequestValidationError(body=bytes()):
            return problem(415, "body: send JSON, with the header Content-Type: application/json")
        case RequestValidationError():
            return problem(422, "; ".join(map(_describe, error.errors()[:MOST_REPORTED])))
        case InUse():
            return problem(409, f"server: a file could not be replaced or moved, as {error.strerror}")
        case OSError():
            return _disk_problem(error)
        case MemoryError() | torch.OutOfMemoryError():
            return problem(503, "server: it ran out of memory; try again, or ask for less", RETRY)
        case CancelledError() | ClientDisconnect():
            return problem(499, "client: it left before the reply")
    return problem(400, "body: this is not JSON in UTF-8, or it is nested too deeply")


# FastAPI raises a bare 400 for a body that it cannot parse.
HANDLERS: dict[Any, Any] = dict.fromkeys([*EXPECTED, *CLIENT_LEFT, 400], reply_to)
