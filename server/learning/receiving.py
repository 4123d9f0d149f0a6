"""Receive multipart bodies that are too large for memory. They pass the queue by, and go to temporary files."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Message, Scope

from slotpaint.errors import InputError, TooLarge
from slotpaint.server.learning.limits import LIMITS, check_room, in_units
from slotpaint.server.paths import route_path

STREAMED = re.compile(r"/uploads/[^/]+/files|/models/import")
# Unpacking takes threads and processor time that editing needs.
UNPACKED_AT_ONCE = 2
Outcome = TypeVar("Outcome")


class Received(NamedTuple):
    name: str
    size: int
    file: IO[bytes]


def is_streamed(scope: Scope) -> bool:
    return bool(scope["method"] == "POST" and STREAMED.fullmatch(route_path(scope)))


def multipart_schema(field: str, many: bool) -> dict[str, Any]:
    """Describe to OpenAPI a body that its route reads by itself."""
    file = {"type": "string", "format": "binary"}
    schema = {"properties": {field: {"type": "array", "items": file} if many else file}, "required": [field]}
    return {
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema | {"type": "object"}}}}
    }


def _declared_length(request: Request) -> int:
    return int(length) if (length := request.headers.get("content-length", "")).isdecimal() else 0


def _check_length(length: int) -> None:
    if length > LIMITS.request_bytes:
        raise TooLarge("body", f"it is larger than {in_units(LIMITS.request_bytes)}")


def limited(request: Request, check: Callable[[int], None]) -> Request:
    """Return the request with a check of its length: of what it declares, and then of what has arrived so far."""
    check(_declared_length(request))
    length = 0

    async def receive() -> Message:
        nonlocal length
        message = await request.receive()
        check(length := length + len(message.get("body", b"")))
        return message

    return Request(request.scope, receive)


async def receive_files(request: Request, field: str, most: int, use: Callable[[list[Received]], Outcome]) -> Outcome:
    """Receive up to `most` files in the form field `field`, and call `use` with them on another thread."""
    how = f"send multipart/form-data with only files in it, as in curl -F {field}=@FILE"
    request = limited(request, _check_length)
    check_room("body", Path(tempfile.gettempdir()), _declared_length(request))
    try:
        async with request.form(max_files=most, max_fields=1) as form:
            parts = [part for part in form.getlist(field) if isinstance(part, UploadFile)]
            if not parts or len(parts) < len(form.multi_items()):
                raise InputError(field, how)
            files = [Received(part.filename or "", part.size or 0, part.file) for part in parts]
            async with request.app.state.unpacking:
                return await run_in_threadpool(use, files)
    except HTTPException as error:
        if "Too many files" in error.detail:
            raise TooLarge(field, f"one request takes at most {most:,}") from error
        raise InputError(field, how) from error
