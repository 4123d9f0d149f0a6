"""Check a request's Host and Origin headers before any route sees it."""

from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from slotpaint.server.paths import route_path
from slotpaint.server.problems import refusal

LOOPBACK = ("localhost", "127.0.0.1", "::1")
PAGE_HEADER = "Slotpaint-Page"


def hostname(authority: str) -> str | None:
    try:
        return urlsplit(f"//{authority}").hostname
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return hostname(host) in LOOPBACK


def _is_from_own_page(headers: Headers) -> bool:
    """A proxy may replace Host, so two signs that another site cannot forge count too.

    Browsers send `Sec-Fetch-Site` only over HTTPS and to localhost. The editor's header needs a preflight from any
    other origin, and that is refused.
    """
    is_same_host = headers["origin"].partition("://")[2] == headers.get("host")
    return is_same_host or headers.get("sec-fetch-site") == "same-origin" or PAGE_HEADER in headers


class Guard:
    """Middleware that refuses other web pages, which can call localhost or point a name of their own at it."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], origins: Collection[str]) -> None:
        self.app = app
        self.origins = set(origins)
        self.hosts = {*LOOPBACK, *(hostname(host) or host.lower() for host in hosts), *hosts}

    def _objection(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        origin = headers.get("origin")
        if "*" not in self.hosts and hostname(host) not in self.hosts:
            return f"Host: {host!r} is not allowed; start the server with --allow-host to allow it"
        # Browsers name their origin when they load a module, and the editor's own code is no secret.
        is_code = scope.get("method") == "GET" and route_path(scope).startswith("/static/")
        if origin is None or is_code or {"*", origin} & self.origins or _is_from_own_page(headers):
            return None
        return f"Origin: {origin!r} is not allowed; start the server with --allow-origin to allow it"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        objection = None if scope["type"] == "lifespan" else self._objection(scope)
        await (refusal(scope, 403, objection) if objection else self.app)(scope, receive, send)
