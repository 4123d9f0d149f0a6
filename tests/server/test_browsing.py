"""Model cards, labels, and searches with a filter."""

import re

import pytest

from slotpaint.server.cards import card_html


def test_a_card_comes_as_html(client):
    html = client.get("/models").json()["models"][0]["card_html"]
    assert html.startswith("<h1>") and "<table>" in html and "|" not in html


def test_a_card_can_run_and_load_nothing():
    html = card_html(
        "<script>alert(1)</script>\n\n<img src=x onerror=alert(1)> [a](javascript:alert(1)) [b](data:image/png;x) "
        "[c](../../prompts) ![d <i>](https://example.org/d.png) [e](https://example.org/e)\n\n|x|\n|-:|\n|1|"
    )
    assert set(re.findall(r"<(\w+)", html)) == {"p", "a", "table", "thead", "tbody", "tr", "th", "td"}
    assert re.findall(r'href="(.*?)"', html) == ["https://example.org/e"] and "style" not in html
    assert " c d &lt;i&gt; " in html


def test_a_label_can_be_reset_and_no_two_are_the_same(client):
    def label(concept, text):
        reply = client.patch(f"/models/avatars/concepts/{concept}", json={"label": text})
        return reply.json().get("label") or reply.json()["detail"]

    assert label("hair", "Big wigs") == label("hair", "Big wigs") == "Big wigs"
    for taken in ("big  WIGS", "Hair", "clothes"):
        assert label("face", taken) == f"label: another concept is already called {taken!r}"
    assert label("hair", None) == "hair"
    assert label("face", "Big wigs") == "Big wigs"
    listed = client.get("/models/avatars/concepts").json()["concepts"]
    assert {each["name"]: each["label"] for each in listed if each["label"] != each["name"]} == {"face": "Big wigs"}


@pytest.mark.parametrize(("model", "concept"), [("avatars", "hair"), ("scenes", "object"), ("photos", "object")])
def test_similar_searches_all_the_slots_of_a_colour(client, post, model, concept):
    listed = client.get(f"/models/{model}/concepts/{concept}/slots?limit=5000").json()["slots"]
    for colour in {tile["colour"] for tile in listed}:
        wanted = {tile["id"] for tile in listed if tile["colour"] == colour}
        found = post("/similar", model=model, slot={"id": listed[0]["id"]}, concept=concept, colour=colour, k=20)[
            "slots"
        ]
        assert len(found) == min(20, len(wanted)) and {tile["id"] for tile in found} <= wanted
        assert (scores := [tile["score"] for tile in found]) == sorted(scores, reverse=True)


@pytest.mark.parametrize("field", ["colour", "concept"])
def test_similar_refuses_a_filter_that_names_nothing(client, field):
    reply = client.post("/similar", json={"slot": {"concept": "hair"}, field: "tartan"})
    assert reply.json()["detail"].startswith(f"{field}: there is no {field} 'tartan'")
