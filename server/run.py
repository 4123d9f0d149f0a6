"""Serve the application with Uvicorn."""

import socket
import threading
import webbrowser
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import uvicorn
from starlette.types import ASGIApp

from slotpaint.errors import InputError
from slotpaint.server.access import Access
from slotpaint.server.app import create_app
from slotpaint.server.stalls import Deadlines

EVERY_ADDRESS = ("0.0.0.0", "::", "")
SHUTDOWN_SECONDS = 60


def listen(host: str, port: int, field: str) -> socket.socket:
    """Return a listening socket. An error names the port as `field`."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(field, f"cannot listen on {host}:{port} ({error}); choose another") from error
    # Without this, a reply's body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server(uvicorn.Server):
    """Uvicorn's server, which when it stops does not wait for uploads that have stalled."""

    def __init__(self, app: ASGIApp, deadlines: Deadlines, **options: Any) -> None:
        super().__init__(uvicorn.Config(app, timeout_graceful_shutdown=SHUTDOWN_SECONDS, **options))
        self._deadlines = deadlines

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._deadlines.stop()
        await super().shutdown(sockets)


def serve(
    data_dir: Path,
    device: str,
    host: str,
    port: int,
    browser: bool,
    allow_hosts: Collection[str],
    allow_origins: Collection[str],
    access: Access,
) -> None:
    """Serve until interrupted. With `browser`, also open the editor."""
    listener = listen(host, port, "--port")
    # Requests already run side by side, and these networks are too small to gain from being split.
    torch.set_num_threads(1)
    named = [] if host in EVERY_ADDRESS else [host]
    access = replace(access, host=host)
    app = create_app(data_dir, device, [*named, *allow_hosts], allow_origins, access)

    shown = "127.0.0.1" if not named else f"[{host}]" if ":" in host else host
    address = f"http://{shown}:{listener.getsockname()[1]}{access.root_path}"
    for_voters = address + access.voters_link
    if access.token is not None:
        address += f"/?token={access.token}"
    print(f"Slotpaint is at {address} (Ctrl-C stops it)", flush=True)
    if access.token is not None and not access.read_only:
        print(f"The link that only votes is {for_voters}", flush=True)
    if browser:
        # The socket already listens, so the page's request simply waits for the model.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    Server(app, app.state.deadlines, log_level="warning").run([listener])
