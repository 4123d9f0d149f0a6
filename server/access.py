"""Access control for serving beyond one's own machine: a token, and a read-only mode."""

import hmac
import re
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from slotpaint.errors import InputError
from slotpaint.server.problems import problem

COOKIE = "slotpaint-token"
NO_TOKEN = "Authorization: this server needs its token; send it as `Bearer TOKEN`, or open /?token=TOKEN in a browser"


@dataclass(frozen=True)
class Access:
    token: str | None = None
    read_only: bool = False

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[A-Za-z0-9._~-]{8,200}", self.token):
            raise InputError("token", "must be 8 to 200 characters: A to Z, a to z, digits and . _ ~ -")


class Gate:
    """Middleware that checks the token, and refuses changes to a read-only server."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app = app
        self.access = access

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), str(self.access.token).encode())

    def _answer(self, request: Request) -> Response | None:
        """Return a refusal or the redirect that signs a browser in, or None to let the request through."""
        path = request.scope["path"]
        if self.access.token is not None and path != "/health":
            if path == "/" and self._is_token(request.query_params.get("token", "")):
                welcome = RedirectResponse("/", 303)
                welcome.set_cookie(COOKIE, self.access.token, httponly=True, samesite="lax")
                return welcome
            bearer = request.headers.get("authorization", "").partition(" ")[2].strip()
            if not (self._is_token(bearer) or self._is_token(request.cookies.get(COOKIE, ""))):
                return problem(401, NO_TOKEN, {"WWW-Authenticate": "Bearer"})
        if self.access.read_only and request.method not in ("GET", "HEAD") and path.startswith(("/models", "/prompts")):
            return problem(403, "server: it is read-only, so nothing can be kept, saved, renamed or deleted")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send)
