"""The route that draws one prompt with two models."""

from itertools import repeat

from fastapi import APIRouter
from pydantic import BaseModel, Field, NonNegativeInt

from slotpaint.editing.adjustments import UNADJUSTED, no_effect
from slotpaint.editing.catalogue import Catalogue
from slotpaint.editing.drawn.comparing import compare
from slotpaint.editing.references import Slot
from slotpaint.errors import InputError, within
from slotpaint.model.settings import LONGEST_VECTOR
from slotpaint.server import replies, requests
from slotpaint.server.fields import Frame, Name, Picture, Seed, Temperature
from slotpaint.server.references import ReferenceBody, check_pixels
from slotpaint.server.uploads import framed, uploaded


class SourcedSlot(ReferenceBody):
    """A slot of `model` and its source: a library `id`, or else `picture`, an index into `pictures`."""

    vector: list[float] = Field(max_length=LONGEST_VECTOR)
    picture: NonNegativeInt | None = None


class CompareBody(requests.ModelBody):
    """A prompt of `model`'s slots, to be drawn by both `model` and `against`."""

    against: Name
    slots: list[SourcedSlot] = Field(min_length=1, max_length=64)
    pictures: list[Picture] = Field(max_length=64, default_factory=list)
    frames: list[Frame | None] = Field(max_length=64, default_factory=list, description="One for each of `pictures`.")
    seed: Seed = 0
    temperature: Temperature = 0.0


class Side(replies.Reply):
    """One model's drawing, as a base64 PNG."""

    model: str
    image: str
    warnings: list[str]


class Compared(BaseModel):
    """The drawing by `model`, then the drawing by `against`."""

    sides: list[Side]


def compare_routes(catalogue: Catalogue) -> APIRouter:
    router = APIRouter(tags=["Editing"])

    @router.post("/compare")
    def compare_models(body: CompareBody) -> Compared:
        """Draw one prompt with two models. The second encodes the same parts of the same source pictures itself."""
        first = catalogue.drawn_studio(body.model, "compared")
        try:
            second = catalogue.drawn_studio(body.against, "compared")
        except InputError as error:
            error.field = "against"
            raise
        check_pixels("pictures", body.pictures)
        pictures = []
        if body.frames and len(body.frames) != len(body.pictures):
            raise InputError("frames", "give a frame or null for each of `pictures`")
        for number, (text, frame) in enumerate(zip(body.pictures, body.frames or repeat(None), strict=False)):
            with within(f"pictures[{number}]"):
                pictures.append(framed(uploaded(text), frame))
        slots = [(Slot(slot.vector, id=slot.id, fingerprint=slot.fingerprint), slot.picture) for slot in body.slots]
        results = compare(first, second, slots, pictures, seed=body.seed, temperature=body.temperature)
        for name in ("place", "fit", "behind", *UNADJUSTED.as_fields()):
            if any(getattr(slot, name) for slot in body.slots):
                results[0].warnings.append(no_effect(name, "models are compared by what they draw from vectors alone"))
        return Compared(sides=[Side.of(result, image=replies.encoded(result.image)) for result in results])

    return router
