"""The routes that list, rename, delete, export and import users' own models, and show and delete their pictures."""

import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from starlette.background import BackgroundTask

from slotpaint.editing.catalogue import is_legible
from slotpaint.errors import InputError
from slotpaint.folders import SHIPPED, model_folders
from slotpaint.imaging.pictures import jpeg_bytes, shrink
from slotpaint.server.fields import Body, Name
from slotpaint.server.learning.manager import ModelManager
from slotpaint.server.learning.pictures import pictures_to_show
from slotpaint.server.learning.receiving import Received, multipart_schema, receive_files
from slotpaint.server.learning.sharing import SUFFIX, export_model, unpacked_model
from slotpaint.server.paths import public, uncached
from slotpaint.server.replies import Documented
from slotpaint.training.naming import can_name
from slotpaint.training.recipes.parts.review import can_review
from slotpaint.verdict import Verdict, read_verdict

PIECE_BYTES = 2**20
THUMBNAIL_SIDE = 256


class NameBody(Body):
    name: Name


class KeysBody(Body):
    keys: list[Name] = Field(min_length=1)


class OwnModel(BaseModel):
    name: str
    verdict: Verdict | None
    can_review: bool


class OwnModels(BaseModel):
    models: list[OwnModel]


class HeldPicture(Documented):
    key: str
    listed: bool
    """Whether the model's library lists it, and so whether an export has it."""
    thumbnail: str


class HeldPictures(Documented):
    pictures: list[HeldPicture]
    has_run: bool
    """Whether the model has a job or a run, which deleting any picture discards."""


def model_routes(manager: ModelManager) -> APIRouter:
    router = APIRouter(tags=["Your own models"])

    def info(name: str) -> OwnModel:
        """Describe a model even if it is damaged, so that it can be deleted."""
        folder = manager.own_folder(name)
        with suppress(InputError):
            return OwnModel(name=name, verdict=read_verdict(folder), can_review=can_review(folder) or can_name(folder))
        return OwnModel(name=name, verdict=None, can_review=False)

    @router.get("/own-models")
    def own_models() -> OwnModels:
        """List your own models, each with its verdict, and whether its parts can be reviewed."""
        folders = model_folders(manager.data_dir)
        names = [name for name, folder in folders.items() if folder.parent != SHIPPED and is_legible(name)]
        return OwnModels(models=list(map(info, names)))

    @router.patch("/models/{model}")
    def rename_model(model: str, body: NameBody) -> OwnModel:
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
    async def import_model(request: Request, name: str | None = None) -> OwnModel:
        """Import an exported model. With no `name` it keeps its own, and gets a number if that is taken."""

        def install(files: list[Received]) -> OwnModel:
            with unpacked_model(files[0], manager.catalogue) as (folder, former_name, id):
                return info(manager.install(folder, name, former_name, id))

        await run_in_threadpool(manager.free_name, name)
        return await receive_files(request, "file", 1, install)

    @router.get("/models/{model}/pictures")
    def pictures(model: str) -> HeldPictures:
        """List every picture that a model of yours holds, whether or not its library lists it."""
        address = public(f"/models/{quote(model, safe='')}/pictures")
        listed = pictures_to_show(manager.catalogue, manager.own_folder(model)).listed
        held = [
            HeldPicture(key=key, listed=is_listed, thumbnail=f"{address}/{quote(key, safe='')}/thumbnail.jpg")
            for key, is_listed in listed.items()
        ]
        return HeldPictures(pictures=held, has_run=manager.has_run(model))

    @router.get("/models/{model}/pictures/{key}/thumbnail.jpg", response_class=Response)
    def picture_thumbnail(model: str, key: str) -> Response:
        """See one of those pictures."""
        picture = pictures_to_show(manager.catalogue, manager.own_folder(model)).picture(key)
        return uncached(jpeg_bytes(shrink(picture, THUMBNAIL_SIDE), 85), "image/jpeg")

    @router.post("/models/{model}/pictures/delete")
    def delete_pictures(model: str, body: KeysBody) -> HeldPictures:
        """Delete pictures for good, and list the rest. The model's job and run go too, as they hold copies."""
        manager.delete_pictures(model, body.keys)
        return pictures(model)

    return router
