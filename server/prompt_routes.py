"""The routes for saved prompts. A saved prompt is an exported PNG, recipe included, kept under a name."""

from fastapi import APIRouter, Response

from slotpaint.editing.catalogue import Catalogue
from slotpaint.editing.recipes import read_recipe, with_model_id
from slotpaint.errors import InputError
from slotpaint.imaging import thumbnails
from slotpaint.imaging.pictures import png_bytes, read_picture, shrink
from slotpaint.server import replies, requests
from slotpaint.server.paths import uncached
from slotpaint.server.uploads import file_bytes
from slotpaint.stored import reporting_damage


def prompt_routes(catalogue: Catalogue) -> APIRouter:
    router = APIRouter(prefix="/prompts", tags=["Saved prompts"])
    work = catalogue.work

    @router.get("")
    def prompts() -> replies.Prompts:
        """List the saved prompts, newest first."""
        ids = catalogue.ids()
        return replies.Prompts(prompts=[replies.PromptInfo.of(saved, ids) for saved in work.prompts()])

    @router.post("", status_code=201)
    def save_prompt(body: requests.SavePromptBody) -> replies.PromptInfo:
        """Save a prompt, replacing any of the same name."""
        data = file_bytes(body.image)
        if (recipe := read_recipe(read_picture(data))) is None:
            raise InputError("image", 'it carries no recipe; draw it with "recipe": true')
        return replies.PromptInfo.of(work.save_prompt(body.name, catalogue.maker_of(recipe), data), catalogue.ids())

    @router.get("/{id}/image.png", response_class=Response)
    def prompt_image(id: str) -> Response:
        """Get a saved prompt's PNG. Send it to `/open` to restore the prompt."""
        png = work.prompt_picture(id)
        # The prompt has followed its model through renames, which the name in its recipe has not.
        model = next((saved.model for saved in work.prompts() if saved.id == id), "")
        if model_id := catalogue.ids().get(model):
            with reporting_damage("id", f"the saved prompt {id!r}"):
                png = with_model_id(png, model_id)
        return uncached(png, "image/png")

    @router.get("/{id}/thumbnail.png", response_class=Response)
    def prompt_thumbnail(id: str) -> Response:
        """Get a small copy of a saved prompt's picture."""
        return uncached(png_bytes(shrink(read_picture(work.prompt_picture(id)), thumbnails.SIZE)), "image/png")

    @router.delete("/{id}", status_code=204)
    def delete_prompt(id: str) -> None:
        """Delete a saved prompt."""
        work.delete_prompt(id)

    return router
