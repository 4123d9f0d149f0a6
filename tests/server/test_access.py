"""Signing in with a token, in a browser."""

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
    assert visitor.get(capsys.readouterr().out.split()[3]).status_code == 200
