"""The routes for saved prompts. A saved prompt is an exported PNG, recipe included, kept under a name."""

from fastapi import APIRouter, Response

from slotpaint.editing.recipes import read_recipe
from slotpaint.editing.work import Work
from slotpaint.errors import InputError
from slotpaint.imaging import thumbnails
from slotpaint.imaging.pictures import png_bytes, read_picture, shrink
from slotpaint.server import replies, requests
from slotpaint.server.uploads import file_bytes


def _png(data: bytes) -> Response:
    # Saving under the same name changes the picture and keeps its address.
    return Response(data, media_type="image/png", headers={"Cache-Control": "no-store"})


def prompt_routes(work: Work) -> APIRouter:
    router = APIRouter(prefix="/prompts", tags=["Saved prompts"])

    @router.get("")
    def prompts() -> replies.Prompts:
        """List the saved prompts, newest first."""
        return replies.Prompts(prompts=[replies.PromptInfo.of(saved) for saved in work.prompts()])

    @router.post("", status_code=201)
    def save_prompt(body: requests.SavePromptBody) -> replies.PromptInfo:
        """Save a prompt, replacing any of the same name."""
        data = file_bytes(body.image)
        if (recipe := read_recipe(read_picture(data))) is None:
            raise InputError("image", 'it carries no recipe; draw it with "recipe": true')
        return replies.PromptInfo.of(work.save_prompt(body.name, recipe.model, data))

    @router.get("/{id}/image.png", response_class=Response)
    def prompt_image(id: str) -> Response:
        """Get a saved prompt's PNG. Send it to `/open` to restore the prompt."""
        return _png(work.prompt_picture(id))

    @router.get("/{id}/thumbnail.png", response_class=Response)
    def prompt_thumbnail(id: str) -> Response:
        """Get a small copy of a saved prompt's picture."""
        return _png(png_bytes(shrink(read_picture(work.prompt_picture(id)), thumbnails.SIZE)))

    @router.delete("/{id}", status_code=204)
    def delete_prompt(id: str) -> None:
        """Delete a saved prompt."""
        work.delete_prompt(id)

    return router
