"""The routes that show a model's parts, and change how many there are and what they are called."""

from collections.abc import Callable, Mapping
from urllib.parse import quote

from fastapi import APIRouter, Response
from pydantic import Field

from slotpaint.imaging.pictures import jpeg_bytes
from slotpaint.library.rebuilt import rebuilt_folder
from slotpaint.memory import need
from slotpaint.server.fields import Body, Name
from slotpaint.server.learning.job_routes import SUGGESTING_BYTES
from slotpaint.server.learning.manager import ModelManager
from slotpaint.server.learning.model_routes import NameBody
from slotpaint.server.learning.pictures import ModelPictures
from slotpaint.server.paths import public, uncached
from slotpaint.server.replies import Documented
from slotpaint.training.naming import Naming, can_name
from slotpaint.training.recipes.parts.examples import restock
from slotpaint.training.recipes.parts.review import Review


class ResizeBody(Body):
    count: int


class MergeBody(Body):
    names: list[Name] = Field(min_length=2, max_length=64)


class PartInfo(Documented):
    name: str
    area: float
    can_split: bool
    sheet: str
    """The URL of a sheet that shows the part on a dozen pictures."""


class Parts(Documented):
    """A model's parts, of which the first is the background, and the `fewest` and `most` that it can have."""

    parts: list[PartInfo]
    fewest: int
    most: int
    can_undo: bool
    lost_heads: bool
    """Whether a change has cost the model its `heads` ability, which undoing that change gives back."""


def review_routes(manager: ModelManager) -> APIRouter:
    router = APIRouter(prefix="/models/{model}/parts", tags=["Review"])

    def review_of(model: str) -> Review:
        return Review(manager.own_folder(model))

    def any_review(model: str) -> Review | Naming:
        folder = manager.own_folder(model)
        return Naming(folder, rebuilt_folder(manager.data_dir, folder.name)) if can_name(folder) else Review(folder)

    def parts_of(model: str) -> Parts:
        review = any_review(model)
        sheet = public(f"/models/{quote(model, safe='')}/parts/{{}}/sheet.jpg").format
        parts = [
            PartInfo(name=name, area=area, can_split=can_split, sheet=sheet(quote(name, safe="")))
            for name, area, can_split in review.parts
        ]
        return Parts(
            parts=parts, fewest=review.fewest, most=review.most, can_undo=review.can_undo, lost_heads=review.lost_heads
        )

    def carry_labels(model: str, renamed: Mapping[str, str]) -> None:
        """Give each renamed part its label, and leave none for a part that later takes its old name."""
        work, model = manager.catalogue.work, manager.own_folder(model).name
        labels = {name: label for name, label in work.labels(model).items() if label != name}
        wanted = {old: old for old in renamed} | {new: labels.get(old, new) for old, new in renamed.items()}
        for name, label in wanted.items():
            if label != labels.get(name, name):
                work.set_label(model, name, label)

    def with_examples(model: str) -> Review:
        """An export, or the deletion of a picture, leaves a review no examples."""
        if not (review := review_of(model)).examples:
            need(SUGGESTING_BYTES)
            with manager.jobs.locked():
                if not review_of(model).examples:
                    restock(folder := manager.own_folder(model), ModelPictures(manager.catalogue, folder).library)
                return review_of(model)
        return review

    def changed(model: str, change: Callable[[Review], object]) -> Parts:
        with manager.jobs.locked():
            change(review := review_of(model))
            carry_labels(model, review.renamed)
            return parts_of(model)

    @router.get("")
    def parts(model: str) -> Parts:
        """List a model's parts. Every route that changes them replies with this list too."""
        return parts_of(model)

    @router.get("/{name}/sheet.jpg", response_class=Response)
    def part_sheet(model: str, name: str) -> Response:
        """See a part on a dozen pictures."""
        if isinstance(review := any_review(model), Naming):
            sheet = review.sheet(name, manager.catalogue.drawn_studio(model, "drawn").model)
        else:
            sheet = with_examples(model).sheet(name)
        return uncached(jpeg_bytes(sheet, 90), "image/jpeg")

    @router.post("/resize")
    def resize(model: str, body: ResizeBody) -> Parts:
        """Divide the pictures into `count` parts, counting the background."""
        return changed(model, lambda review: review.resize(body.count))

    @router.post("/merge")
    def merge(model: str, body: MergeBody) -> Parts:
        """Make one part of several."""
        return changed(model, lambda review: review.merge(body.names))

    @router.post("/undo")
    def undo(model: str) -> Parts:
        """Take back the last change to the parts. Repeat it to go back as far as the parts that were learned."""
        return changed(model, Review.undo)

    @router.post("/{name}/split")
    def split(model: str, name: str) -> Parts:
        """Make two parts of one."""
        return changed(model, lambda review: review.split(name))

    @router.patch("/{name}")
    def rename_part(model: str, name: str, body: NameBody) -> Parts:
        """Name a part. From then on, that is its concept in every request."""
        with manager.jobs.locked():
            (review := any_review(model)).rename(name, body.name)
            carry_labels(model, review.renamed)
            return parts_of(model)

    return router
