import base64

import pytest
from fastapi.testclient import TestClient

from slotpaint.evaluation.votes import Candidate, Tally, Votes
from slotpaint.server.access import Access
from slotpaint.server.app import create_app

GOOD, POOR = (
    Candidate("good", "1111", [b"sharp 1", b"sharp 2"]),
    Candidate("poor", "2222", [b"blurred 1", b"blurred 2"]),
)
VOTER = "0123456789abcdef"


def client_of(data_dir, **options):
    return TestClient(create_app(data_dir, "cpu", **options), "http://localhost")


@pytest.fixture(scope="module")
def votes(tmp_path_factory):
    votes = Votes(tmp_path_factory.mktemp("data"))
    votes.prepare(GOOD, POOR, [b"real"])
    return votes


@pytest.fixture(scope="module")
def client(votes):
    return client_of(votes.path.parent)


def ballot(pair, side="left"):
    return {"study": pair["study"], "pair": pair["pair"], "side": side, "voter": VOTER}


def test_votes_are_blind_and_count_once_for_the_chosen_picture(client, votes):
    sides = set()
    for _ in range(30):
        reply = client.get("/votes/pair")
        pair = reply.json()
        assert set(pair) == {"study", "pair", "left", "right", "real"} and reply.headers["cache-control"] == "no-store"
        [side] = [side for side in ("left", "right") if base64.b64decode(pair[side]) in GOOD.pictures]
        sides.add(side)
        for sent in (side, "left", "right"):
            assert client.post("/votes", json=ballot(pair, sent)).status_code == 204
    assert sides == {"left", "right"}
    assert votes.tallies("good", "1111") == [Tally("poor", 30, 30, 1)]
    assert votes.tallies("poor", "2222") == [Tally("good", 30, 0, 1)]
    assert votes.tallies("good", "retrained") == []


def test_the_newest_study_is_shown_and_earlier_ones_stay_open(tmp_path):
    votes = Votes(tmp_path)
    first = votes.prepare(GOOD, POOR, [])
    shown = votes.pair()
    second = votes.prepare(GOOD, Candidate("third", "3333", [b"other"]), [])
    assert (votes.pair().study, votes.pair(first).study) == (second, first)
    assert votes.prepare(GOOD, POOR, []) == first == votes.pair().study
    votes.cast(first, shown.id, "left", VOTER)
    assert votes.tallies("good", "1111") == [Tally("poor", 1, shown.left in GOOD.pictures, 1)]


@pytest.mark.parametrize(
    ("change", "status", "field"),
    [({"side": "both"}, 422, "side"), ({"voter": "<b>"}, 422, "voter"), ({"study": "0" * 12}, 404, "study")],
)
def test_a_bad_vote_is_named(client, change, status, field):
    reply = client.post("/votes", json=ballot(client.get("/votes/pair").json()) | change)
    assert reply.status_code == status and reply.json()["detail"].startswith(field)


def test_a_read_only_server_stores_nothing(tmp_path):
    client, votes = client_of(tmp_path, access=Access(read_only=True)), Votes(tmp_path)
    assert "slotpaint evaluate NAME --against OTHER" in client.get("/votes/pair").json()["detail"]
    assert not votes.path.exists()
    votes.prepare(GOOD, POOR, [])
    assert client.post("/votes", json=ballot(client.get("/votes/pair").json())).status_code == 403
    assert "read-only" in client.get("/vote").text and votes.tallies("good", "1111") == []
