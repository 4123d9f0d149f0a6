"""Reach a notebook's editor through the proxy of the notebook's host, such as JupyterHub or Colab."""

import hmac
import os
import sys
from importlib import import_module
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from slotpaint.errors import InputError
from slotpaint.server.paths import checked_root
from slotpaint.server.problems import refusal


def is_colab() -> bool:
    return "google.colab" in sys.modules


def proxy_address(given: str | None, port: int, was_chosen: bool) -> str | None:
    """Return the address at which the browser reaches a port of the kernel, or None if it needs no proxy.

    A user of JupyterHub who chose the port forwards it themselves.
    """
    if given is not None:
        address = given.replace("{port}", str(port))
    elif is_colab():
        address = str(import_module("google.colab.output").eval_js(f"google.colab.kernel.proxyPort({port})"))
    elif (prefix := os.environ.get("JUPYTERHUB_SERVICE_PREFIX")) and not was_chosen:
        address = f"{prefix.rstrip('/')}/proxy/{port}"
    else:
        return None
    parts = urlsplit(address)
    if parts.scheme not in ("", "http", "https") or parts.query or parts.fragment:
        raise InputError("proxy", "must be a path or a URL, such as /proxy/{port}")
    return parts._replace(path=checked_root("proxy", parts.path)).geturl()


class Keyed:
    """Middleware that serves only paths with a secret key in them, as if what follows the key were the whole path."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app = app
        self._key = key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        steps = scope["path"].split("/")
        for number, step in enumerate(steps):
            if hmac.compare_digest(step.encode(errors="replace"), self._key):
                return await self.app({**scope, "path": "/".join(["", *steps[number + 1 :]])}, receive, send)
        await refusal(scope, 404, "editor: it has been closed; run the notebook's cell again")(scope, receive, send)
