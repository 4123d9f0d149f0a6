"""The routes that list models, and browse and change their libraries."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field

from slotpaint.editing.adjustments import no_effect
from slotpaint.editing.catalogue import Catalogue
from slotpaint.editing.references import adjustment_of
from slotpaint.editing.studio import Studio
from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.files import read_file
from slotpaint.imaging.pictures import jpeg_bytes, png_bytes, shrink
from slotpaint.library.concepts import Tile
from slotpaint.server import replies, requests
from slotpaint.server.fields import Body
from slotpaint.server.references import Context, selector
from slotpaint.server.uploads import uploaded
from slotpaint.tasks import Setup

LARGEST_PICTURE = 2048
UNCHANGING = {"Cache-Control": "private, max-age=604800"}


class PageQuery(Body, strict=False):
    """Which of a concept's slots to list. With `partial`, a library that is still being filled is not waited for."""

    offset: int = Field(default=0, ge=0)
    limit: int = Field(default=100, ge=1, le=10 * requests.MAX_LISTED)
    colour: str | None = None
    tag: requests.Tag = None
    partial: bool = False


def _page(studio: Studio, concept: str, tiles: Sequence[Tile], offset: int, limit: int) -> replies.Page:
    shown = [replies.TileInfo.of(tile, studio) for tile in tiles[offset : offset + limit]]
    return replies.Page(slots=shown, total=len(tiles), notice=studio.library.holding(concept).notice())


def library_routes(catalogue: Catalogue) -> APIRouter:
    router = APIRouter(tags=["Models and libraries"])

    @router.get("/models")
    def models(request: Request) -> replies.Models:
        """List the models, with their sizes, sample pictures and abilities, and name what is damaged."""
        listings, set_aside = catalogue.survey()
        infos = list(map(replies.ModelInfo.of, listings))
        return replies.Models(models=infos, set_aside=set_aside, shared=request.app.state.shared)

    @router.get("/models/{model}/samples/{name}", response_class=FileResponse)
    def sample(model: str, name: str) -> Response:
        """Get a sample picture of the kind that the model edits. The model was not trained on it."""
        for path in catalogue.listing(model).samples:
            if path.name == name:
                return FileResponse(path, media_type="image/png", headers={"Cache-Control": "no-cache"})
            if f"{path.stem}.png" == name:
                return Response(png_bytes(read_file(path)), media_type="image/png")
        raise NotFound("name", f"there is no sample {name!r}")

    @router.get("/models/{model}/setup")
    def setup(model: str) -> Setup:
        """Start any downloads that the model needs, and get their progress at once. It can edit once it is `ready`."""
        return catalogue.studio(model).setup()

    @router.get("/models/{model}/concepts")
    def concepts(model: str) -> replies.Concepts:
        """List the concepts of a model's library, and where its objects can stand."""
        studio = catalogue.studio(model)
        infos = list(map(replies.ConceptInfo.of, studio.library.concepts(partial=True)))
        return replies.Concepts(concepts=infos, notice=studio.library.notice(), **vars(studio.geometry()))

    @router.patch("/models/{model}/concepts/{name}")
    def rename_concept(model: str, name: str, body: requests.RenameBody) -> replies.ConceptInfo:
        """Change a concept's label, or reset it with null. Requests go on using its name."""
        return replies.ConceptInfo.of(catalogue.studio(model).library.rename(name, body.label))

    @router.get("/models/{model}/concepts/{name}/slots")
    def slots(model: str, name: str, page: Annotated[PageQuery, Query()]) -> replies.Page:
        """List one page of a concept's slots. Those that you kept come first."""
        studio = catalogue.studio(model)
        tiles = studio.library.tiles(name, page.colour, page.partial, tag=page.tag)
        return _page(studio, name, tiles, page.offset, page.limit)

    @router.get("/models/{model}/slots/{id}/thumbnail.png", response_class=Response)
    def thumbnail(model: str, id: str) -> Response:
        """Get a small picture of a library slot."""
        png = png_bytes(catalogue.studio(model).library.thumbnail(id))
        return Response(png, media_type="image/png", headers=UNCHANGING)

    @router.get("/models/{model}/slots/{id}/picture.jpg", response_class=Response)
    def source_picture(model: str, id: str) -> Response:
        """Get the photograph that a library slot is part of, or a kept slot alone. Only a model for photographs can."""
        jpeg = jpeg_bytes(shrink(catalogue.studio(model).library.picture(id), LARGEST_PICTURE))
        return Response(jpeg, media_type="image/jpeg", headers=UNCHANGING)

    @router.get("/models/{model}/slots/{id}/slot.png", response_class=Response)
    def slot_file(model: str, id: str) -> Response:
        """Get a kept slot as one file. As the `image` of a reference with its id, it outlives the stored slot."""
        png = catalogue.studio(model).library.slot_png(id)
        return Response(png, media_type="image/png", headers={"Cache-Control": "no-store"})

    @router.post("/models/{model}/slots", status_code=201)
    def keep_slot(model: str, body: requests.KeepBody) -> replies.TileInfo:
        """Keep a slot of your own picture in the library."""
        if body.model not in (None, model):
            raise InputError("model", f"the body says {body.model!r} and the path says {model!r}")
        studio = catalogue.studio(model)
        tile = studio.keep(body.picture(), selector("selector", body.selector), at=body.at, colour=body.colour)
        return replies.TileInfo.of(tile, studio)

    @router.delete("/models/{model}/slots/{id}", status_code=204)
    def delete_slot(model: str, id: str) -> None:
        """Delete a slot that you kept."""
        catalogue.studio(model).library.holding(id).kept.delete(id)

    @router.post("/similar")
    def similar(body: requests.SimilarBody) -> replies.Similar:
        """Find the library slots that look most like a given slot, best first."""
        studio = catalogue.studio(body.model)
        context = Context(studio.library)
        slot = body.slot.reference("slot", context)
        found = studio.similar(slot, body.k, concept=body.concept, colour=body.colour, tag=body.tag)
        tiles = [replies.TileInfo.of(tile, studio) for tile in found]
        ignored = [no_effect(name, "the search is by the slot's vector") for name in adjustment_of(slot).given]
        return replies.Similar(slots=tiles, warnings=context.with_warnings(ignored))

    @router.post("/suggest")
    def suggest(body: requests.SuggestBody) -> replies.Page:
        """Rank a concept's slots by how well they suit a head in a photograph. Hair is varied, and has no headwear."""
        studio = catalogue.studio(body.model)
        options = body.picked("at", "colour", "tag", "partial")
        tiles = studio.suggest(uploaded(body.image), body.concept, None, **options)
        return _page(studio, body.concept, tiles, 0, body.k)

    return router
