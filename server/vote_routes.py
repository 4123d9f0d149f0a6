"""The routes of the blind A/B page. Nothing that they send names a model."""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, StringConstraints

from slotpaint.evaluation.votes import Votes
from slotpaint.server.access import Access
from slotpaint.server.fields import Body
from slotpaint.server.paths import public
from slotpaint.server.replies import encoded

Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{12,32}$")]


class Pair(BaseModel):
    """Two compositions to choose between, and `real` pictures to judge them by, all in base64."""

    study: str
    pair: str
    left: str
    right: str
    real: list[str]


class VotersLink(BaseModel):
    link: str


class VoteBody(Body):
    """A vote for one side of a pair from `/votes/pair`."""

    study: Id
    pair: Id
    side: Literal["left", "right"]
    voter: Id


def vote_routes(data_dir: Path, access: Access) -> APIRouter:
    router = APIRouter(tags=["Voting"])
    votes = Votes(data_dir)

    @router.get("/votes/link")
    def link() -> VotersLink:
        """Get the address to send to voters. On a server with a token, it has another token, which only votes."""
        return VotersLink(link=public(access.voters_link))

    @router.get("/votes/pair")
    def pair(response: Response, study: Id | None = None) -> Pair:
        """Get a composition by each of a study's two models, on random sides, and some real pictures."""
        drawn = votes.pair(study)
        response.headers["Cache-Control"] = "no-store"
        left, right, *real = map(encoded, [drawn.left, drawn.right, *drawn.real])
        return Pair(study=drawn.study, pair=drawn.id, left=left, right=right, real=real)

    @router.post("/votes", status_code=204)
    def vote(body: VoteBody) -> None:
        """Say which side of a pair looks more real. `voter` is any random id that a browser keeps."""
        votes.cast(body.study, body.pair, body.side, body.voter)

    return router
