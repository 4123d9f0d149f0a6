"""Access control for serving beyond one's own machine: a token, and a read-only mode."""

import hmac
import re
from dataclasses import dataclass
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from fastapi.templating import Jinja2Templates
from starlette.types import ASGIApp, Receive, Scope, Send

from slotpaint.errors import InputError
from slotpaint.server.problems import problem

COOKIE = "slotpaint-token"
NO_TOKEN = "Authorization: this server needs its token; send it as `Bearer TOKEN`, or open /?token=TOKEN in a browser"
PAGES = ("/", "/vote", "/docs")
"""A browser signs in by opening one of these with `?token=`."""
SIGN_IN_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'"


@dataclass(frozen=True)
class Access:
    token: str | None = None
    read_only: bool = False

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[A-Za-z0-9._~-]{8,200}", self.token):
            raise InputError("token", "must be 8 to 200 characters: A to Z, a to z, digits and . _ ~ -")

    def for_pages(self) -> dict[str, bool]:
        """Return what a page's template is told. The token itself never reaches a script."""
        return {"read_only": self.read_only, "needs_token": self.token is not None}


class Gate:
    """Middleware that checks the token, and refuses changes to a read-only server."""

    def __init__(self, app: ASGIApp, access: Access, pages: Jinja2Templates) -> None:
        self.app = app
        self.access = access
        self.pages = pages

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), str(self.access.token).encode())

    def _check_token(self, request: Request) -> Response | None:
        """Return a refusal, or the redirect that signs a browser in and takes the token out of its address."""
        path = request.scope["path"]
        is_page = request.method == "GET" and path in PAGES
        typed = request.query_params.get("token") if is_page else None
        carried = [(name, value) for name, value in request.query_params.multi_items() if name != "token"]
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        if typed is not None and self._is_token(typed.strip()):
            welcome = RedirectResponse(f"{path}?{urlencode(carried)}" if carried else path, 303)
            welcome.set_cookie(COOKIE, typed.strip(), httponly=True, samesite="lax")
            return welcome
        if self._is_token(bearer.strip()) or self._is_token(request.cookies.get(COOKIE, "")):
            return None
        headers = {"WWW-Authenticate": "Bearer"}
        if is_page and "text/html" in request.headers.get("accept", ""):
            headers |= {"Content-Security-Policy": SIGN_IN_POLICY, "Cache-Control": "no-store"}
            context = {"wrong": typed is not None, "carried": carried}
            return self.pages.TemplateResponse(request, "token.html", context, 401, headers)
        return problem(401, NO_TOKEN, headers)

    def _answer(self, request: Request) -> Response | None:
        """Return a refusal or the redirect that signs a browser in, or None to let the request through."""
        path = request.scope["path"]
        if self.access.token is not None and path != "/health" and (answer := self._check_token(request)):
            return answer
        if self.access.read_only and request.method not in ("GET", "HEAD") and path.startswith(("/models", "/prompts")):
            return problem(403, "server: it is read-only, so nothing can be kept, saved, renamed or deleted")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send)
