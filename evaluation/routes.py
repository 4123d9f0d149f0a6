"""The public routes, as a scorer calls them."""

import base64
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastapi.testclient import TestClient
from PIL import Image

from slotpaint.editing.pictures import png_bytes
from slotpaint.errors import InputError
from slotpaint.server.app import create_app

Json = dict[str, Any]
Post = Callable[[str, Json], Json]
"""Sends a body to a route, for one model."""


def encoded(picture: Image.Image) -> str:
    return base64.b64encode(png_bytes(picture)).decode()


def decoded(text: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(text)))


@contextmanager
def in_process(data_dir: Path, device: str, model: str) -> Iterator[Post]:
    """The whole app, with no socket."""
    with TestClient(create_app(data_dir, device), base_url="http://localhost") as client:

        def post(route: str, body: Json) -> Json:
            reply = client.post(route, json=body | {"model": model})
            answer: Json = reply.json()
            if reply.is_error:
                raise InputError(route, answer["detail"])
            return answer

        yield post
