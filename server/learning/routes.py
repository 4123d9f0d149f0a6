"""All the routes about users' own models. A read-only server closes them, as even reading gives pictures away."""

from fastapi import APIRouter, Depends, HTTPException

from slotpaint.server.learning.job_routes import job_routes, upload_routes
from slotpaint.server.learning.manager import ModelManager
from slotpaint.server.learning.model_routes import model_routes
from slotpaint.server.learning.picture_routes import picture_routes
from slotpaint.server.learning.receiving import Receiver
from slotpaint.server.learning.review_routes import review_routes


async def _refuse() -> None:
    raise HTTPException(403, "server: it is read-only, so no model can be learned, reviewed, managed or exported")


def learning_routes(manager: ModelManager, read_only: bool) -> APIRouter:
    router = APIRouter(dependencies=[Depends(_refuse)] if read_only else [])
    receiver = Receiver()
    router.include_router(upload_routes(manager, receiver))
    router.include_router(job_routes(manager))
    router.include_router(review_routes(manager))
    router.include_router(picture_routes(manager))
    router.include_router(model_routes(manager, receiver))
    return router
