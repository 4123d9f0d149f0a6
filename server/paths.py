"""Serve under a sub-path, such as /paint, whether or not the proxy in front strips it from requests."""

import re
from contextvars import ContextVar
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

from fastapi.responses import RedirectResponse, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slotpaint.errors import InputError
from slotpaint.events import setting
from slotpaint.server.problems import refusal

PREFIX_HEADER = "X-Forwarded-Prefix"
# A root path goes into pages, headers and copied commands as it is.
PLAIN_PATH = re.compile(r"(/(?!\.\.?(/|$))[A-Za-z0-9._~@%:+=-]+)*/?")

_root: ContextVar[str] = ContextVar("root", default="")


def checked_root(field: str, path: str) -> str:
    """Return a root path without its last slash."""
    if len(path) > 500 or not PLAIN_PATH.fullmatch(path):
        raise InputError(field, "must be a path such as /paint, of A to Z, a to z, digits and . _ ~ @ % : + = -")
    return path.rstrip("/")


def public(path: str) -> str:
    """Return a route's path as the client of the current request must ask for it."""
    return _root.get() + path


def uncached(content: bytes, media_type: str) -> Response:
    """Return a file whose address stays the same when it changes."""
    return Response(content, media_type=media_type, headers={"Cache-Control": "no-store"})


def route_path(scope: Scope) -> str:
    """Return the path that routes are matched against. Any check of a path must use it."""
    return without_root(scope["path"], scope.get("root_path", ""))


def without_root(path: str, root: str) -> str:
    return path.removeprefix(root) if f"{path}/".startswith(f"{root}/") else path


@dataclass
class Rooted:
    """Middleware that settles a request's root path: the one that was given, the ASGI server's, or the proxy's."""

    app: ASGIApp
    root: str

    def _root_of(self, scope: Scope) -> str:
        known = self.root or quote(scope.get("root_path", "").rstrip("/"), safe="/@%:+=")
        return known or checked_root(PREFIX_HEADER, Headers(scope=scope).get(PREFIX_HEADER, ""))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        try:
            root = self._root_of(scope)
        except InputError as error:
            return await refusal(scope, 400, str(error))(scope, receive, send)
        # Any client can send the header. If it were stripped too, a client could pass a proxy's rules about paths.
        path = without_root(route_path(scope), unquote(self.root))
        if not path and scope["type"] == "http":
            query = scope["query_string"].decode("latin-1")
            return await RedirectResponse(f"{root}/?{query}" if query else f"{root}/")(scope, receive, send)

        async def send_without_host(message: Message) -> None:
            """Take the host out of a redirect, since behind a proxy it may not be the one that the client knows."""
            if message.get("status") == 307:
                headers = MutableHeaders(scope=message)
                headers["location"] = urlsplit(headers["location"])._replace(scheme="", netloc="").geturl()
            await send(message)

        with setting(_root, root):
            await self.app({**scope, "root_path": root, "path": root + path}, receive, send_without_host)
