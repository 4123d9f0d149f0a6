"""Signing in with a token, in a browser."""

import re

import pytest

from slotpaint.server import run
from slotpaint.server.access import Access

TOKEN = "open-sesame"
BROWSER = {"Accept": "text/html,*/*"}


@pytest.fixture(scope="module")
def guarded(start, tmp_path_factory):
    return start(tmp_path_factory.mktemp("data"), access=Access(TOKEN))


@pytest.fixture
def visitor(guarded):
    guarded.cookies.clear()
    return guarded


@pytest.mark.parametrize("address", ["/", "/?model=my+cats", "/vote?study=0123456789ab", "/docs"])
def test_a_link_with_the_token_signs_in_and_keeps_the_rest(visitor, address):
    reply = visitor.get(f"{address}{'&' if '?' in address else '?'}token={TOKEN}", headers=BROWSER)
    assert (reply.status_code, reply.url.raw_path.decode()) == (200, address)
    assert TOKEN not in reply.text and visitor.get("/prompts").is_success


def test_a_browser_without_the_token_gets_a_form_and_a_program_gets_json(visitor):
    asked = visitor.get('/?model="><b>', headers=BROWSER)
    assert asked.status_code == 401 and 'name="token"' in asked.text
    assert 'name="model"' in asked.text and "<b>" not in asked.text
    wrong = visitor.get('/?model="><b>&token=guessed', headers=BROWSER)
    assert wrong.status_code == 401 and wrong.text != asked.text and "guessed" not in wrong.text
    assert "Bearer" in visitor.get("/").json()["detail"]
    assert visitor.get(f"/prompts?token={TOKEN}", headers=BROWSER).status_code == 401


def test_the_printed_address_opens_the_editor(visitor, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(run.uvicorn.Server, "run", lambda _, listeners: listeners[0].close())
    run.serve(tmp_path, "cpu", "127.0.0.1", 0, False, (), (), Access(TOKEN))
    for_owner, for_voters = re.findall(r"http://\S+", capsys.readouterr().out)
    assert visitor.get(for_voters).status_code == 200 and visitor.get("/").status_code == 401
    assert visitor.get(for_owner).status_code == 200


def test_the_voters_token_opens_only_the_routes_that_vote(visitor):
    link = visitor.get("/votes/link", headers={"Authorization": f"Bearer {TOKEN}"}).json()["link"]
    token = link.partition("=")[2]
    assert TOKEN not in link and visitor.get(link).is_success
    paths = visitor.app.openapi()["paths"]
    routes = [(method.upper(), re.sub(r"{\w+}", "a", path)) for path in paths for method in paths[path]]
    routes += [("GET", path) for path in ("/", "/docs", "/openapi.json", f"/?token={token}")]
    replies = {route: visitor.request(*route, headers={"Authorization": f"Bearer {token}"}) for route in routes}
    opened = {route for route, reply in replies.items() if reply.status_code != 401}
    assert opened == {("GET", "/health"), ("GET", "/votes/pair"), ("POST", "/votes")}
    assert "only votes" in replies["GET", "/models"].text

    visitor.get(f"/?token={TOKEN}")
    visitor.get(link)
    assert visitor.get("/models").is_success
