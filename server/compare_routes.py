"""The route that draws one prompt with two models."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from slotpaint.editing.catalogue import Catalogue
from slotpaint.editing.drawn.comparing import compare
from slotpaint.editing.prompts import MAX_SEED, MAX_TEMPERATURE
from slotpaint.editing.references import Slot
from slotpaint.errors import InputError, within
from slotpaint.server import replies, requests
from slotpaint.server.uploads import uploaded


class SourcedSlot(requests.Described):
    """A slot of `model`, and where it came from: a library `id`, or else a number in `pictures`."""

    vector: Annotated[list[float], Field(max_length=4096)]
    fingerprint: requests.Name | None = None
    id: requests.Name | None = None
    picture: Annotated[int, Field(ge=0)] | None = None
    # A reply's slot has these too, and they are ignored.
    index: int | None = None
    concept: requests.Name | None = None
    image: requests.Picture | None = None
    canvas: bool = False


class CompareBody(requests.ModelBody):
    against: requests.Name
    slots: Annotated[list[SourcedSlot], Field(min_length=1, max_length=64)]
    pictures: Annotated[list[requests.Picture], Field(max_length=64, default_factory=list)]
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] = 0
    temperature: Annotated[float, Field(ge=0, le=MAX_TEMPERATURE)] = 0.0


class Side(BaseModel):
    model: str
    image: str
    warnings: list[str]


class Compared(BaseModel):
    sides: list[Side]
    """That of `model`, then that of `against`."""


def compare_routes(catalogue: Catalogue) -> APIRouter:
    router = APIRouter(tags=["Editing"])

    @router.post("/compare")
    def compare_models(body: CompareBody) -> Compared:
        """Draw a prompt, and have a second model read the same parts of the same source pictures and draw those."""
        first = catalogue.drawn_studio(body.model, "compared")
        try:
            second = catalogue.drawn_studio(body.against, "compared")
        except InputError as error:
            error.field = "against"
            raise
        requests.check_pixels("pictures", [requests.ReferenceBody(image=text) for text in body.pictures])
        pictures = []
        for number, text in enumerate(body.pictures):
            with within(f"pictures[{number}]"):
                pictures.append(uploaded(text))
        slots = [(Slot(slot.vector, id=slot.id, fingerprint=slot.fingerprint), slot.picture) for slot in body.slots]
        results = compare(first, second, slots, pictures, seed=body.seed, temperature=body.temperature)
        return Compared(
            sides=[Side(model=r.model, image=replies.encoded(r.image), warnings=r.warnings) for r in results]
        )

    return router
