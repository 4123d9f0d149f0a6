"""Access control for serving beyond one's own machine: a token, a read-only mode, and who may frame the pages."""

import hashlib
import hmac
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from fastapi.templating import Jinja2Templates
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from slotpaint.errors import InputError
from slotpaint.server.guard import is_loopback
from slotpaint.server.paths import checked_root, route_path
from slotpaint.server.problems import refusal

COOKIE = "slotpaint-token"
VOTER_COOKIE = "slotpaint-voter"
ONLY_VOTES = "Authorization: this token only votes; open /vote"
FOR_VOTERS = re.compile(r"(GET|HEAD) (/vote|/votes/pair|/static/.*)|POST /votes")
VOTER_ROUNDS = 200_000
NO_TOKEN = "Authorization: this server needs its token; send it as `Bearer TOKEN`, or open /?token=TOKEN in a browser"
PAGES = ("/", "/vote", "/docs")
"""A browser signs in by opening one of these with `?token=`."""
SIGN_IN_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
READ_ONLY = "server: it is read-only, so nothing can be kept, saved, renamed, deleted, learned or voted on"
STORE_NOTHING = frozenset({
    "/choose_model", "/compare", "/complete", "/compose", "/cutout", "/decompose", "/locate",
    "/open", "/replace_slot", "/select", "/shuffle", "/similar", "/suggest", "/variations",
})  # fmt: skip
"""A read-only server takes a POST to these. It refuses whatever else could write, so a new route starts closed."""
FRAMER = re.compile(r"self|\*|https?://(\*\.)?([A-Za-z0-9.-]+)(:([0-9]+|\*))?/?")


@dataclass(frozen=True)
class Access:
    token: str | None = None
    read_only: bool = False
    root_path: str = ""
    """The sub-path that a proxy serves the application under."""
    allow_frames: Sequence[str] = ()
    """The origins whose pages may show the editor in a frame. `self` is the editor's own."""
    host: str = "127.0.0.1"
    """The address that the server listens on."""

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[A-Za-z0-9._~-]{8,200}", self.token):
            raise InputError("token", "must be 8 to 200 characters: A to Z, a to z, digits and . _ ~ -")
        object.__setattr__(self, "root_path", checked_root("--root-path", self.root_path))
        if not all(map(FRAMER.fullmatch, self.allow_frames)):
            raise InputError("--allow-frame", "must be an origin such as https://hub.example.org, or self, or *")

    @cached_property
    def voter_token(self) -> str | None:
        """The token that only votes. It is slow to derive, so that a voter cannot try guesses at the other."""
        return self.token and hashlib.pbkdf2_hmac("sha256", self.token.encode(), b"votes", VOTER_ROUNDS, 16).hex()

    @property
    def voters_link(self) -> str:
        return f"/vote?token={self.voter_token}" if self.token else "/vote"

    def is_shared(self, allow_hosts: Collection[str]) -> bool:
        """Return whether others may reach the server. On loopback, a setting for them tells of a proxy."""
        is_for_others = self.token or self.read_only or self.root_path or self.allow_frames
        return bool(is_for_others) or not all(map(is_loopback, [self.host, *allow_hosts]))

    def page_headers(self, content_policy: str) -> dict[str, str]:
        """Return a page's Content-Security-Policy, with those who may frame it."""
        sources = ["'self'" if origin == "self" else origin.rstrip("/") for origin in self.allow_frames] or ["'none'"]
        return {"Content-Security-Policy": f"{content_policy}; frame-ancestors {' '.join(sources)}"}


def _cookie_name(name: str, scope: Scope) -> str:
    """Servers under different paths of one host must not take each other's cookie for their own."""
    return f"{name}-{zlib.crc32(root.encode()):x}" if (root := scope.get("root_path")) else name


def _is_same(given: str, token: str) -> bool:
    return hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())


def _may_write(scope: Scope) -> bool:
    if scope["type"] == "websocket":
        return True
    if scope["method"] == "POST":
        return route_path(scope) not in STORE_NOTHING
    return scope["method"] not in ("GET", "HEAD", "OPTIONS")


class Gate:
    """Middleware that checks the token, and refuses changes to a read-only server."""

    def __init__(self, app: ASGIApp, access: Access, pages: Jinja2Templates) -> None:
        self.app = app
        self.access = access
        self.pages = pages
        self._all_tokens = {COOKIE: str(access.token), VOTER_COOKIE: str(access.voter_token)}

    def _tokens(self, scope: Scope) -> dict[str, str]:
        """Return the tokens that allow a request, by the names of their cookies."""
        is_for_voters = FOR_VOTERS.fullmatch(f"{scope.get('method')} {route_path(scope)}")
        return {name: token for name, token in self._all_tokens.items() if name == COOKIE or is_for_voters}

    def _has_token(self, connection: HTTPConnection, tokens: Mapping[str, str]) -> bool:
        bearer = connection.headers.get("authorization", "").partition(" ")[2]
        return any(
            _is_same(given, token)
            for name, token in tokens.items()
            for given in (bearer, connection.cookies.get(_cookie_name(name, connection.scope), ""))
        )

    def _cookie(self, request: Request, name: str) -> str:
        attributes = "SameSite=lax"
        if "https" in (request.url.scheme, request.headers.get("x-forwarded-proto")):
            # In another site's frame, a browser keeps only a cookie that is partitioned by that site.
            attributes = "Secure; SameSite=none; Partitioned" if self.access.allow_frames else f"Secure; {attributes}"
        path = request.scope.get("root_path") or "/"
        return f"{_cookie_name(name, request.scope)}={self._all_tokens[name]}; HttpOnly; Path={path}; {attributes}"

    def _sign_in(self, request: Request) -> Response | None:
        """Return the redirect that signs a browser in and takes the token out of its address, or a form that asks."""
        typed = request.query_params.get("token")
        carried = [(name, value) for name, value in request.query_params.multi_items() if name != "token"]
        tokens = self._tokens(request.scope)
        for name, token in tokens.items():
            if typed is not None and _is_same(typed, token):
                page = f".{route_path(request.scope)}"
                headers = {"Set-Cookie": self._cookie(request, name)}
                return RedirectResponse(f"{page}?{urlencode(carried)}" if carried else page, 303, headers)
        if self._has_token(request, tokens) or "text/html" not in request.headers.get("accept", ""):
            return None
        headers = {"WWW-Authenticate": "Bearer", "Cache-Control": "no-store"} | self.access.page_headers(SIGN_IN_POLICY)
        context = {"wrong": typed is not None, "carried": carried}
        return self.pages.TemplateResponse(request, "token.html", context, 401, headers)

    def _answer(self, scope: Scope) -> ASGIApp | None:
        """Return a refusal or a step of signing in, or None to let the request through."""
        path = route_path(scope)
        if self.access.token is not None and (scope["type"], path) != ("http", "/health"):
            if scope.get("method") == "GET" and path in PAGES and (step := self._sign_in(Request(scope))):
                return step
            if not self._has_token(connection := HTTPConnection(scope), self._tokens(scope)):
                detail = ONLY_VOTES if self._has_token(connection, self._all_tokens) else NO_TOKEN
                return refusal(scope, 401, detail, {"WWW-Authenticate": "Bearer"})
        return refusal(scope, 403, READ_ONLY) if self.access.read_only and _may_write(scope) else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else self._answer(scope)
        await (answer or self.app)(scope, receive, send)
