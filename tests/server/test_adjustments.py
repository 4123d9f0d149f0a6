"""Adjustments over HTTP, and the warnings for fields that have no effect."""

import json
import re

import numpy as np
import pytest

from slotpaint.editing.adjustments import rgb_of

DAB = {"points": [[0.5, 0.1]], "radius": 0.05, "erase": True}


def named(reply):
    return [re.match(r"`(\w+)` had no effect: ", warning)[1] for warning in reply["warnings"]]


def test_a_concept_with_a_colour_is_drawn_in_it_and_can_be_sent_back(post, kit):
    others = [{"concept": name} for name in ("background", "face", "clothes")]
    reply = post("/compose", slots=[{"concept": "hair", "colour": "red"}, *others], seed=1, masks=True)
    hair = np.asarray(kit.decoded(reply["image"]))[np.asarray(kit.decoded(reply["slots"][0]["mask"])) > 200]
    assert np.abs(np.median(hair, 0) - rgb_of("red")).max() < 12 and reply["warnings"] == []
    again = post("/compose", slots=reply["slots"], seed=1)
    assert again["image"] == reply["image"] and again["warnings"] == []


def test_a_listed_slot_keeps_its_look_until_its_colour_is_changed(client, post):
    [tile] = client.get("/models/avatars/concepts/hair/slots?colour=brown&limit=1").json()["slots"]
    plain, listed, same, other = (
        post("/compose", slots=[slot, {"concept": "face"}, {"concept": "background"}])
        for slot in ({"id": tile["id"]}, tile, {"id": tile["id"], "colour": "brown"}, tile | {"colour": "blue"})
    )
    assert plain["image"] == listed["image"] == same["image"] != other["image"]
    assert (named(listed), named(same), named(other)) == ([], ["colour"], [])


@pytest.mark.parametrize(
    ("body", "fields"),
    [
        ({"replacement": {"concept": "hair", "area": 0.3, "centre": [0, 0], "mask": ""}}, ["mask", "area", "centre"]),
        ({"replacement": {"concept": "hair", "fingerprint": "f", "canvas": True}}, ["fingerprint", "canvas"]),
        ({"target": {"concept": "background"}, "replacement": {"flip": True, "colour": "pink"}}, ["flip"]),
        ({"target": {"concept": "hair", "strokes": [DAB]}, "replacement": None, "preserve": False}, ["strokes"]),
        ({"replacement": {"shift": [0, 0.01], "scale": 1.05, "strokes": [DAB]}}, []),
    ],
)
def test_fields_with_no_effect_are_named(post, kit, body, fields):
    assert (
        named(post("/replace_slot", **{"image": kit.base64(kit.avatar()), "target": {"concept": "hair"}} | body))
        == fields
    )


def test_other_routes_name_them_too(client, post, kit):
    image = kit.base64(kit.avatar())
    assert named(post("/decompose", image=image, at=[0.5, 0.5])) == ["at"]
    assert named(post("/similar", slot={"concept": "hair", "colour": "red"})) == ["colour"]
    reply = client.post("/shuffle", json={"masks": True}, headers={"Accept": "image/png"})
    assert "`masks` had no effect" in reply.headers["Slotpaint-Warnings"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/compose", {"slots": [{"concept": "hair", "colour": "\ud800" * 999}]}, "slots[0].colour: "),
        ("/compose", {"slots": [{"colour": "red"}]}, "slots[0].colour: say which slot"),
        ("/compose", {"slots": [{"concept": "hair", "strokes": [DAB | {"radius": 9}]}]}, "slots[0].strokes[0].radius"),
        ("/compose", {"slots": [{"concept": "hair", "strokes": [{"points": [[0, 0]] * 3000}] * 2}]}, "5,000 points"),
        ("/locate", {"slot": {"concept": "hair"}}, "keep no pixels"),
    ],
)
def test_refusals_name_their_cause(client, path, body, cause):
    reply = client.post(path, content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert reply.status_code == 422 and cause in reply.json()["detail"]
