"""The editor in a notebook's cell, served from a thread of the notebook's own process.

No page may frame the ordinary editor. A notebook's origin cannot be known, so any page may frame a cell's editor, but
its address holds a random key that only the notebook has. In a hosted notebook, the host's proxy passes requests on.
"""

import asyncio
import atexit
import os
import secrets
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

import httpx
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from PIL import Image

from slotpaint.editing.display import rendered
from slotpaint.editing.recipes import CHUNK
from slotpaint.editing.results import Result
from slotpaint.errors import InputError, NotFound
from slotpaint.folders import DEFAULT_MODEL, data_folder, model_folder
from slotpaint.imaging.inputs import Picture, as_picture, file_content
from slotpaint.imaging.pictures import png_bytes, read_picture
from slotpaint.server.access import Access
from slotpaint.server.app import CONTENT_POLICY, create_app
from slotpaint.server.cell_records import Records, record_routes
from slotpaint.server.hosted import Keyed, is_colab, proxy_address
from slotpaint.server.paths import public
from slotpaint.server.run import Server, listen

HOST = "127.0.0.1"
STOP_SECONDS = 10


@dataclass
class _Cell:
    model: str
    name: str
    file: bytes | None
    request: bytes | None = None
    """The body of the `/compose` request that draws what the editor shows."""
    records: Records = field(default_factory=Records)


def _cell_routes(cells: dict[str, _Cell]) -> APIRouter:
    router = APIRouter(prefix="/cells/{key}", include_in_schema=False)

    def find(key: str) -> _Cell:
        if (cell := cells.get(key)) is None:
            raise NotFound("editor", "it has been closed; run the notebook's cell again")
        return cell

    @router.get("")
    async def page(key: str, request: Request) -> Response:
        cell = find(key)
        context = {"cell": f"/cells/{key}", "picture": cell.file and cell.name, "root": public("")}
        html = rendered("editor.html", default_model=cell.model, version=request.app.version, **context)
        return HTMLResponse(html.encode(errors="replace"), headers={"Content-Security-Policy": CONTENT_POLICY})

    @router.get("/picture")
    async def picture(key: str) -> Response:
        return Response(find(key).file, media_type="application/octet-stream")

    @router.put("/request", status_code=204)
    async def note_request(key: str, request: Request) -> None:
        cell = find(key)
        cell.request = bytes(await request.body())

    router.include_router(record_routes(lambda key: find(key).records))
    return router


class _Options(NamedTuple):
    data_dir: Path
    device: str
    port: int
    proxy: str | None


class _Server:
    """A server on the loopback address, which the cells with the same options share."""

    def __init__(self, options: _Options) -> None:
        self.cells: dict[str, _Cell] = {}
        listener = listen(HOST, options.port, "port")
        port = listener.getsockname()[1]
        self.address = self.public_address = f"http://{HOST}:{port}"
        try:
            app, key = self._application(options, proxy_address(options.proxy, port, was_chosen=options.port != 0))
        except BaseException:
            listener.close()
            raise
        app.include_router(_cell_routes(self.cells))
        # The notebook's logging is its user's to configure.
        self._uvicorn = Server(Keyed(app, key) if key else app, app.state.deadlines, log_config=None, access_log=False)

        def serve() -> None:
            with listener:
                asyncio.run(self._uvicorn.serve([listener]))

        # The socket already listens, so the page's request simply waits for the model.
        self.thread = threading.Thread(target=serve, name="slotpaint editor", daemon=True)
        self.thread.start()
        # A thread that is inside torch when Python exits aborts the process.
        atexit.register(self.stop)

    def _application(self, options: _Options, proxy: str | None) -> tuple[FastAPI, str | None]:
        """Behind a proxy, any host name may reach the server, so all its paths begin with a random key."""
        if proxy is None:
            return create_app(options.data_dir, options.device), None
        key = secrets.token_urlsafe(24)
        self.address += f"/{key}"
        self.public_address = f"{proxy}/{key}"
        access = Access(root_path=urlsplit(self.public_address).path)
        return create_app(options.data_dir, options.device, ["*"], access=access), key

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self._uvicorn.should_exit = True
        self.thread.join(STOP_SECONDS)


_servers: dict[_Options, _Server] = {}
_lock = threading.Lock()


class Editor:
    """An editor that a notebook shows in its cell. Any browser on this machine can also open its `url`."""

    def __init__(self, cell: _Cell, options: _Options, height: int) -> None:
        self._cell = cell
        self._options = options
        self._height = height
        self._key = secrets.token_urlsafe(24)
        with _lock:
            if options not in _servers or not _servers[options].thread.is_alive():
                _servers[options] = _Server(options)
            self._server = _servers[options]
            self._server.cells[self._key] = cell
        self.url = f"{self._server.public_address}/cells/{self._key}"

    def picture(self) -> Image.Image:
        """Return what the editor shows now, at full size. Until its page loads, that is the picture it was given."""
        if self._key not in self._server.cells:
            raise InputError("editor", "it has been closed")
        if self._cell.request is None:
            if self._cell.file is None:
                raise InputError("editor", "it has no picture yet")
            return read_picture(self._cell.file)
        headers = {"Content-Type": "application/json", "Accept": "image/png"}
        url = f"{self._server.address}/compose"
        reply = httpx.post(url, content=self._cell.request, headers=headers, timeout=None, trust_env=False)
        if reply.is_error:
            raise InputError("editor", f"its picture could not be drawn ({reply.text})")
        return read_picture(reply.content)

    def close(self) -> None:
        """Close this editor. The server stops with its last one."""
        with _lock:
            if self._server.cells.pop(self._key, None) and not self._server.cells:
                self._server.stop()
                if _servers.get(self._options) is self._server:
                    del _servers[self._options]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Slotpaint editor at {self.url}>"

    def _repr_html_(self) -> str:
        # Colab's own proxy has been reported to refuse a tab.
        has_link = self._options.proxy is not None or not is_colab()
        return rendered("cell.html", url=self.url, height=self._height, has_link=has_link)


def _file_of(picture: Picture) -> bytes:
    """Return a file that holds the picture and any recipe. A given file is checked, and left as it is."""
    if isinstance(picture, Result):
        return picture.png()
    data = file_content(picture)
    image = as_picture(picture if data is None else data)
    return data or png_bytes(image, {CHUNK: image.info[CHUNK]} if CHUNK in image.info else None)


def edit(
    picture: Picture | None = None,
    model: str | None = None,
    *,
    height: int = 720,
    port: int = 0,
    data_dir: str | os.PathLike[str] | None = None,
    device: str = "auto",
    proxy: str | None = None,
) -> Editor:
    """Open a picture in the editor, which a notebook shows in its cell, `height` pixels tall.

    `model` is by default that of a result, or else `avatars`. A `port` of 0 takes any free one.
    `proxy` is where the browser reaches that port, such as `/proxy/{port}`. JupyterHub's and Colab's are known.
    """
    if not isinstance(height, int) or height < 1:
        raise InputError("height", "must be a whole number of pixels, at least 1")
    folder = data_folder(data_dir).resolve()
    model = model or (picture.model if isinstance(picture, Result) else DEFAULT_MODEL)
    model_folder(folder, model)
    name = Path(picture).name if isinstance(picture, str | os.PathLike) else "Picture"
    cell = _Cell(model, name, None if picture is None else _file_of(picture))
    return Editor(cell, _Options(folder, device, port, proxy), height)
