"""Check a request's Host and Origin headers before any route sees it."""

from collections.abc import Collection
from urllib.parse import urlsplit

from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from slotpaint.server.problems import problem

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def hostname(authority: str) -> str | None:
    try:
        return urlsplit(f"//{authority}").hostname
    except ValueError:
        return None


class Guard:
    """Middleware that refuses other web pages, which can call localhost or point a name of their own at it."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], origins: Collection[str]) -> None:
        self.app = app
        self.origins = set(origins)
        self.hosts = {*LOOPBACK, *(hostname(host) or host.lower() for host in hosts), *hosts}

    def _refusal(self, headers: Headers) -> Response | None:
        host = headers.get("host", "")
        origin = headers.get("origin")
        if "*" not in self.hosts and hostname(host) not in self.hosts:
            return problem(403, f"Host: {host!r} is not allowed; start the server with --allow-host to allow it")
        if origin is not None and not {"*", origin} & self.origins and origin.partition("://")[2] != host:
            return problem(403, f"Origin: {origin!r} is not allowed; start the server with --allow-origin to allow it")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)
