"""The routes that show a model's parts, and change how many there are and what they are called."""

from collections.abc import Callable
from urllib.parse import quote

from fastapi import APIRouter, Response

from slotpaint.imaging.pictures import jpeg_bytes
from slotpaint.server.learning import bodies
from slotpaint.server.learning.workshop import Workshop
from slotpaint.server.paths import public
from slotpaint.training.recipes.parts.review import Review


def review_routes(workshop: Workshop) -> APIRouter:
    router = APIRouter(prefix="/models/{model}/parts", tags=["Review"])

    def review_of(model: str) -> Review:
        return Review(workshop.own_folder(model))

    def parts_of(model: str) -> bodies.Parts:
        review = review_of(model)
        sheet = public(f"/models/{quote(model, safe='')}/parts/{{}}/sheet.jpg").format
        parts = [
            bodies.PartInfo(name=name, area=area, can_split=can_split, sheet=sheet(quote(name, safe="")))
            for name, area, can_split in review.parts
        ]
        return bodies.Parts(parts=parts, fewest=review.fewest, most=review.most)

    def changed(model: str, change: Callable[[Review], object]) -> bodies.Parts:
        with workshop.jobs.locked():
            change(review_of(model))
            return parts_of(model)

    @router.get("")
    def parts(model: str) -> bodies.Parts:
        """List a model's parts. Every route that changes them replies with this list too."""
        return parts_of(model)

    @router.get("/{name}/sheet.jpg", response_class=Response)
    def part_sheet(model: str, name: str) -> Response:
        """See a part on a dozen pictures."""
        jpeg = jpeg_bytes(review_of(model).sheet(name), 90)
        return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "no-store"})

    @router.post("/resize")
    def resize(model: str, body: bodies.ResizeBody) -> bodies.Parts:
        """Divide the pictures into `count` parts, counting the background."""
        return changed(model, lambda review: review.resize(body.count))

    @router.post("/merge")
    def merge(model: str, body: bodies.MergeBody) -> bodies.Parts:
        """Make one part of several."""
        return changed(model, lambda review: review.merge(body.names))

    @router.post("/{name}/split")
    def split(model: str, name: str) -> bodies.Parts:
        """Make two parts of one."""
        return changed(model, lambda review: review.split(name))

    @router.patch("/{name}")
    def rename_part(model: str, name: str, body: bodies.NameBody) -> bodies.Parts:
        """Name a part. From then on, that is its concept in every request."""
        return changed(model, lambda review: review.rename(name, body.name))

    return router
