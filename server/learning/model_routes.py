"""The routes that list, rename, delete, export and import users' own models."""

import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from slotpaint.editing.catalogue import is_legible
from slotpaint.errors import InputError
from slotpaint.folders import SHIPPED, model_folders
from slotpaint.server.learning import bodies
from slotpaint.server.learning.exporting import export_model
from slotpaint.server.learning.manager import ModelManager
from slotpaint.server.learning.receiving import Received, Receiver, multipart_schema
from slotpaint.server.learning.sharing import SUFFIX, unpacked_model
from slotpaint.training.naming import can_name
from slotpaint.training.recipes.parts.review import can_review
from slotpaint.verdict import read_verdict

PIECE_BYTES = 2**20


def model_routes(manager: ModelManager, receiver: Receiver) -> APIRouter:
    router = APIRouter(tags=["Your own models"])

    def info(name: str) -> bodies.OwnModel:
        """Describe a model even if it is damaged, so that it can be deleted."""
        folder = manager.own_folder(name)
        with suppress(InputError):
            return bodies.OwnModel(
                name=name, verdict=read_verdict(folder), can_review=can_review(folder) or can_name(folder)
            )
        return bodies.OwnModel(name=name, verdict=None, can_review=False)

    @router.get("/own-models")
    def own_models() -> bodies.OwnModels:
        """List your own models, each with its verdict, and whether its parts can be reviewed."""
        folders = model_folders(manager.data_dir)
        names = [name for name, folder in folders.items() if folder.parent != SHIPPED and is_legible(name)]
        return bodies.OwnModels(models=list(map(info, names)))

    @router.patch("/models/{model}")
    def rename_model(model: str, body: bodies.NameBody) -> bodies.OwnModel:
        """Rename a model of yours. Its kept slots and saved prompts follow it."""
        manager.rename(model, body.name)
        return info(body.name)

    @router.delete("/models/{model}", status_code=204)
    def delete_model(model: str) -> None:
        """Delete a model of yours, with its job, its run, its kept slots and its saved prompts."""
        manager.delete(model)

    @router.get("/models/{model}/export", response_class=StreamingResponse)
    def export(model: str) -> StreamingResponse:
        """Get a model of yours as one file, for `/models/import`."""
        folder = manager.own_folder(model)
        # It has no name, so it is gone once the reply is, even if the client leaves early.
        with ExitStack() as failing:
            export_model(manager.catalogue, folder, file := failing.enter_context(tempfile.TemporaryFile()))
            failing.pop_all()
        attachment = f"attachment; filename*=UTF-8''{quote(model + SUFFIX, safe='')}"
        headers = {"Content-Length": str(file.tell()), "Content-Disposition": attachment}
        file.seek(0)
        pieces = iter(partial(file.read, PIECE_BYTES), b"")
        return StreamingResponse(pieces, 200, headers, "application/octet-stream", BackgroundTask(file.close))

    @router.post("/models/import", status_code=201, openapi_extra=multipart_schema("file", many=False))
    async def import_model(request: Request, name: Annotated[str | None, Query()] = None) -> bodies.OwnModel:
        """Import an exported model. With no `name` it keeps its own, and gets a number if that is taken."""

        def install(files: list[Received]) -> bodies.OwnModel:
            with unpacked_model(files[0], manager.catalogue) as (folder, former_name, id):
                return info(manager.install(folder, name, former_name, id))

        await run_in_threadpool(manager.free_name, name)
        return await receiver.take(request, "file", 1, install)

    return router
