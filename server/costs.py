"""Estimate a request's memory from its pictures' headers, and wait for that before any of them is decoded.

`benchmarks/memory.py crowds` checks that the estimates hold.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any

from fastapi.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request

from slotpaint.editing.catalogue import Catalogue
from slotpaint.editing.drawn.adjusting import ADJUSTING_BYTES
from slotpaint.errors import InputError
from slotpaint.folders import DEFAULT_MODEL
from slotpaint.imaging.pictures import opened
from slotpaint.model.portraits import KeepsPixels
from slotpaint.server.budget import current_claim
from slotpaint.server.uploads import file_bytes, measured_files

# Bytes for a pixel of the largest picture, and of each other. A photo model also keeps a mask of each part.
EDITED, HELD = 24, 4
EDITED_PORTRAIT, HELD_PORTRAIT = 26, 14
# More bytes if a part is adjusted. A drawn model does that in floats, at the picture's own size.
ADJUSTED, ADJUSTED_DRAWING = 3, ADJUSTING_BYTES - EDITED
ADJUSTMENTS = ("shift", "scale", "flip", "colour", "strokes")
# More bytes for a pixel with alpha, with a colour profile, and for each further picture of a reply.
TRANSPARENT, TRANSPARENT_SCENE = 3, 8
OWN_COLOURS = 4
VARIATION = 10
# A parsed body is held as its bytes, as its texts and as its files.
PARSED_COPIES = 3
# Validation refuses a longer list or a deeper one, so its headers need not be read.
LONGEST_LIST = 64
DEEPEST = 4


def _objects(value: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if depth < DEEPEST and (isinstance(value, dict | list) and len(value) <= LONGEST_LIST):
        for inner in value.values() if isinstance(value, dict) else value:
            if isinstance(inner, dict | list):
                yield from _objects(inner, depth + 1)


def _list(body: dict[str, Any], name: str) -> list[Any]:
    return value[:LONGEST_LIST] if isinstance(value := body.get(name), list) else []


def picture_texts(body: dict[str, Any]) -> list[str]:
    """Return the pictures of a body. An `image` that is given twice is decoded once."""
    images = {image for each in _objects(body) if isinstance(image := each.get("image"), str)}
    return [*images, *(text for text in _list(body, "pictures") if isinstance(text, str))]


def work_bytes(body: dict[str, Any], texts: list[str], is_drawn: bool, of_portraits: bool) -> int:
    """A picture that cannot be read costs nothing: its route refuses it, and names its field."""
    transparent = TRANSPARENT if is_drawn or of_portraits else TRANSPARENT_SCENE
    sizes, files = [], measured_files.get({})
    for text in texts:
        with suppress(InputError), opened(files.setdefault(text, file_bytes(text))) as image:
            named = image.info.get("nclx_profile")
            names_primaries = isinstance(named, dict) and named.get("color_primaries", 1) > 2
            own_colours = OWN_COLOURS * ("icc_profile" in image.info or names_primaries)
            sizes.append((image.width * image.height, own_colours, transparent * image.has_transparency_data))
    if not sizes:
        return 0
    edited, held = (EDITED_PORTRAIT, HELD_PORTRAIT) if of_portraits else (EDITED, HELD)
    # A library's slot is listed with its colour and its thumbnail.
    references = [each | {"colour": None} if "thumbnail" in each else each for each in _objects(body)]
    is_edit = "base" in body or "replacement" in body or "replacements" in body
    if is_edit and any(each.get(key) for each in references for key in ADJUSTMENTS):
        edited += ADJUSTED_DRAWING if is_drawn else ADJUSTED
    edited += VARIATION * len(_list(body, "replacements")[1:])
    (largest, *extras), *others = sorted(sizes, reverse=True)
    return largest * (edited + sum(extras)) + sum(pixels * (held + own_colours) for pixels, own_colours, _ in others)


def claim_for_pictures(catalogue: Catalogue) -> Callable[[HTTPConnection], Awaitable[None]]:
    """Return a dependency for every route, so that none can decode a request's pictures without room for them."""

    def claim_room(body: dict[str, Any], texts: list[str], model: object) -> None:
        models = {}
        is_drawn = of_portraits = False
        with suppress(InputError):
            checkpoint, models[str(model)] = catalogue.footprint(str(model))
            is_drawn, of_portraits = checkpoint.is_drawn, checkpoint.can(KeepsPixels)
        current_claim.get().need(work_bytes(body, texts, is_drawn, of_portraits), models)

    async def claim(request: HTTPConnection) -> None:
        if not isinstance(request, Request) or "json" not in request.headers.get("content-type", "").lower():
            return
        try:
            # FastAPI has parsed the body of a route that takes one, and the request remembers that.
            body = await request.json() if request.scope["route"].body_field else None
        except (ValueError, RecursionError):
            return
        if isinstance(body, dict) and (texts := picture_texts(body)):
            current_claim.get().shrink_body(PARSED_COPIES * len(await request.body()))
            measured_files.set({})
            model = request.path_params.get("model") or body.get("model", DEFAULT_MODEL)
            await run_in_threadpool(claim_room, body, texts, model)

    return claim
