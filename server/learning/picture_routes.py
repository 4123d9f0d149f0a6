"""The routes that show the pictures which a user's model holds, and delete them for good."""

from urllib.parse import quote

from fastapi import APIRouter, Response

from slotpaint.imaging.pictures import jpeg_bytes, on_white, shrink
from slotpaint.server.learning import bodies
from slotpaint.server.learning.manager import ModelManager
from slotpaint.server.learning.pictures import pictures_to_show
from slotpaint.server.paths import public

THUMBNAIL_SIDE = 256


def picture_routes(manager: ModelManager) -> APIRouter:
    router = APIRouter(prefix="/models/{model}/pictures", tags=["Your own models"])

    @router.get("")
    def pictures(model: str) -> bodies.HeldPictures:
        """List every picture that a model of yours holds, whether or not its library lists it."""
        address = public(f"/models/{quote(model, safe='')}/pictures")
        listed = pictures_to_show(manager.catalogue, manager.own_folder(model)).listed
        held = [
            bodies.HeldPicture(key=key, listed=is_listed, thumbnail=f"{address}/{quote(key, safe='')}/thumbnail.jpg")
            for key, is_listed in listed.items()
        ]
        return bodies.HeldPictures(pictures=held, has_run=manager.has_run(model))

    @router.get("/{key}/thumbnail.jpg", response_class=Response)
    def picture_thumbnail(model: str, key: str) -> Response:
        """See one of those pictures."""
        picture = pictures_to_show(manager.catalogue, manager.own_folder(model)).picture(key)
        jpeg = jpeg_bytes(on_white(shrink(picture, THUMBNAIL_SIDE)), 85)
        return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "no-store"})

    @router.post("/delete")
    def delete_pictures(model: str, body: bodies.KeysBody) -> bodies.HeldPictures:
        """Delete pictures for good, and list the rest. The model's job and run go too, as they hold copies."""
        manager.delete_pictures(model, body.keys)
        return pictures(model)

    return router
