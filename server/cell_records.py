"""The history of a notebook's cell, kept in the notebook's process, since a browser may deny a frame any storage.

The page alone knows what a record means. It sends each under a new name, and then commits an index of those it needs.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from slotpaint.server.problems import problem

OVERTAKEN = "version: another page has changed this cell's history; read it again"


class Index(BaseModel):
    version: int = 0
    """How many commits there have been."""
    names: dict[str, str] = {}
    """The name of each key's record."""


@dataclass
class Records:
    index: Index = field(default_factory=Index)
    contents: dict[str, bytes] = field(default_factory=dict)


def record_routes(records_of: Callable[[str], Records]) -> APIRouter:
    """Return the routes below a cell's address. They all run on the event loop, so a commit is atomic."""
    router = APIRouter(prefix="/records")

    @router.get("")
    async def index(key: str, response: Response) -> Index:
        response.headers["Cache-Control"] = "no-store"
        return records_of(key).index

    @router.put("")
    async def commit(key: str, body: Index) -> Response:
        records = records_of(key)
        needed = set(body.names.values())
        if body.version != records.index.version or not needed <= records.contents.keys():
            return problem(409, OVERTAKEN)
        records.index = Index(version=body.version + 1, names=body.names)
        records.contents = {name: records.contents[name] for name in needed}
        return Response(status_code=204)

    @router.get("/{name}")
    async def record(key: str, name: str) -> Response:
        content = records_of(key).contents.get(name)
        return problem(409, OVERTAKEN) if content is None else Response(content, media_type="application/json")

    @router.put("/{name}", status_code=204)
    async def add_record(key: str, name: str, request: Request) -> None:
        content = bytes(await request.body())
        records_of(key).contents[name] = content

    return router
