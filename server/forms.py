"""Take a multipart form in place of a JSON body. It is rewritten as that JSON, so the same checks apply to both."""

import base64
import json
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, get_args, get_origin, get_type_hints

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import Message

from slotpaint.errors import InputError, TooLarge
from slotpaint.server import admission

MAX_FIELDS = 64
PICTURE = "image"
_FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}


def _kinds(annotation: Any) -> Iterator[Any]:
    """Yield the types that a field's value may have, without looking inside lists."""
    if get_origin(annotation) in (list, tuple):
        yield list
        return
    yield annotation
    for argument in get_args(annotation):
        yield from _kinds(argument)


def _inner_model(annotation: Any) -> type[BaseModel] | None:
    return next((kind for kind in _kinds(annotation) if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def _annotation(model: type[BaseModel] | None, name: str) -> Any:
    """Return the type of a field with a dotted name, such as `target.at`."""
    for step in name.split("."):
        if model is None or step not in model.model_fields:
            raise InputError(name.encode(errors="replace").decode()[:200], "there is no such field")
        annotation = model.model_fields[step].annotation
        model = _inner_model(annotation)
    return annotation


def _value(name: str, annotation: Any, text: str) -> Any:
    """Read a field's text. Text that does not fit the field is left as it is, for validation to refuse."""
    kinds = list(_kinds(annotation))
    if str in kinds:
        return text
    if _inner_model(annotation) and text != "null" and not text.lstrip().startswith("{"):
        return {"concept": text}
    if list in kinds and text != "null" and not text.lstrip().startswith("["):
        text = f"[{text}]"
    try:
        return json.loads(text.lower() if bool in kinds else text)
    except (ValueError, RecursionError) as error:
        if list in kinds or _inner_model(annotation):
            raise InputError(name, "this is not JSON, or is nested too deeply") from error
        return text


def _put(body: dict[str, Any], name: str, value: Any) -> None:
    *parents, last = name.split(".")
    for parent in parents:
        body = body.setdefault(parent, {})
        if not isinstance(body, dict):
            raise InputError(name, f"{parent} is null, so it has no fields")
    if last in body:
        raise InputError(name, "it is given twice")
    body[last] = value


async def _fields(request: Request) -> list[tuple[str, str | bytes]]:
    """Return the form's texts and files. Those that were left empty, as browsers send them, are dropped."""
    try:
        limits = {"max_files": MAX_FIELDS, "max_fields": MAX_FIELDS, "max_part_size": admission.MAX_BODY_BYTES}
        async with request.form(**limits) as form:
            return [
                (name, part if isinstance(part, str) else await part.read())
                for name, part in form.multi_items()
                if (part if isinstance(part, str) else part.filename or part.size)
            ]
    except HTTPException as error:
        raise InputError(
            "body", f"this multipart form cannot be read; it is damaged, or has over {MAX_FIELDS} texts or files"
        ) from error


def _json_body(model: type[BaseModel], fields: list[tuple[str, str | bytes]]) -> bytes:
    if admission.has_too_many_values("".join(part for _, part in fields if isinstance(part, str)).encode()):
        raise TooLarge("body", admission.TOO_MANY_VALUES)
    body: dict[str, Any] = {}
    # `replacement` comes before `replacement.image`, which adds to it.
    for name, part in sorted(fields, key=lambda field: field[0].count(".")):
        annotation = _annotation(model, name)
        if name.rpartition(".")[2] == PICTURE:
            if isinstance(part, str):
                raise InputError(name, f"this is not a file; with curl, give it as -F {name}=@FILE")
            _put(body, name, base64.b64encode(part).decode())
        elif isinstance(part, str):
            _put(body, name, _value(name, annotation, part))
        else:
            raise InputError(name, f"a file goes only in `{PICTURE}`, or in a field such as `replacement.{PICTURE}`")
    return json.dumps(body).encode()


def _with_json(request: Request, body: bytes) -> Request:
    scope = dict(request.scope)
    headers = MutableHeaders(scope=scope)
    headers.update({"content-type": "application/json", "content-length": str(len(body))})

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    return Request(scope, receive)


def _schema(model: type[BaseModel]) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        properties[name] = _FILE if name == PICTURE else {"type": "string", "default": ""}
        if (inner := _inner_model(field.annotation)) and PICTURE in inner.model_fields:
            properties[f"{name}.{PICTURE}"] = _FILE
    description = "The fields of the JSON body, with files as they are. A bare name in `target` is a concept."
    return {"type": "object", "description": description, "properties": properties, "required": [PICTURE]}


class FormRoute(APIRoute):
    """A route that also takes a form, if its `body` has a picture."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        model = _inner_model(get_type_hints(endpoint).get("body"))
        self._model = model if model and PICTURE in model.model_fields else None
        if self._model:
            options["openapi_extra"] = {"requestBody": {"content": {admission.FORM: {"schema": _schema(self._model)}}}}
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_either(request: Request) -> Response:
            if self._model and admission.is_form(request):
                request = _with_json(request, await run_in_threadpool(_json_body, self._model, await _fields(request)))
            return await handle(request)

        return handle_either
