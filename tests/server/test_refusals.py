import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import slotpaint
from slotpaint import FromConcept, Selector
from slotpaint.server import admission

HAIR = {"concept": "hair"}
PICTURE = "<picture>"
EDIT = {"image": PICTURE, "target": HAIR, "replacement": HAIR}


@pytest.fixture(scope="module")
def send(client, kit):
    picture = kit.base64(kit.avatar(96))

    def send(path, body, content_type="application/json"):
        content = body if isinstance(body, bytes) else json.dumps(body).replace(PICTURE, picture)
        return client.post(path, content=content, headers={"Content-Type": content_type})

    return send


@pytest.mark.parametrize(
    ("path", "body", "status", "detail"),
    [
        ("/compose", {}, 422, "slots: must be given"),
        ("/compose", {"slots": []}, 422, "slots: give at least 1"),
        ("/compose", {"slots": [HAIR] * 17}, 422, "slots: a prompt has at most 16 slots"),
        ("/compose", {"slots": [HAIR], "sead": 1}, 422, "sead: there is no such field"),
        ("/compose", {"slots": [HAIR], "seed": -1}, 422, "seed: "),
        ("/compose", {"slots": [HAIR], "seed": 10**30}, 422, "seed: "),
        ("/compose", {"slots": [HAIR], "seed": True}, 422, "seed: "),
        ("/compose", {"slots": [HAIR], "temperature": float("nan")}, 422, "temperature: must be a finite"),
        ("/compose", {"slots": [HAIR], "model": "../avatars"}, 404, "model: there is no model '../avatars'"),
        ("/compose", {"slots": [HAIR], "model": "\ud800"}, 422, "model: "),
        ("/compose", {"slots": [HAIR, {"concept": "hat"}]}, 404, "slots[1].concept: there is no concept 'hat'"),
        ("/compose", {"slots": [{"id": "nope"}]}, 404, "slots[0].id: the library has no slot"),
        ("/compose", {"slots": [{}]}, 422, "slots[0]: give a vector, an id"),
        ("/compose", {"slots": [{"index": 1}]}, 422, "slots[0]: at and index pick a slot of an image"),
        ("/compose", {"slots": [{"vector": [1, 2]}]}, 422, "slots[0].vector: must have 100 numbers, not 2"),
        ("/compose", {"slots": [{"vector": [1e300] * 100}]}, 422, "slots[0].vector: its numbers must be"),
        ("/compose", {"slots": [HAIR | {"spot": [0, 0]}]}, 422, "slots[0].spot: there is no such field"),
        ("/compose", {"slots": [{"image": PICTURE}]}, 422, "slots[0]: give exactly one of index, at and concept"),
        ("/compose", {"slots": [HAIR], "base": {"image": "AAAA"}}, 422, "base.image: this is not a PNG"),
        ("/decompose", {"image": "not base64!"}, 422, "image: this is not a file's bytes in base64"),
        ("/decompose", {"image": "data:image/svg+xml,<svg/>"}, 422, "image: SVG"),
        (
            "/replace_slot",
            EDIT | {"target": {"index": 9}},
            422,
            "target.index: this picture's slots are numbered 0 to 3",
        ),
        ("/replace_slot", EDIT | {"target": {"at": [2, 0]}}, 422, "target.at[0]: "),
        ("/replace_slot", EDIT | {"target": {"index": 0, "concept": "hair"}}, 422, "target: give exactly one"),
        ("/replace_slot", EDIT | {"target": {"concept": "hare"}}, 404, "target.concept: there is no concept"),
        ("/replace_slot", EDIT | {"replacement": HAIR | {"image": ""}}, 422, "replacement.image: the file is empty"),
        ("/replace_slot", EDIT | {"target": None, "replacement": None}, 422, "replacement: with no target"),
        ("/replace_slot", {"image": PICTURE, "target": HAIR}, 422, "replacement: must be given"),
        ("/variations", {"image": PICTURE, "target": HAIR, "replacements": [HAIR] * 33}, 422, "replacements: "),
        ("/similar", {"slot": HAIR, "k": 0}, 422, "k: "),
        ("/prompts", {"name": " ", "image": PICTURE}, 422, "name: must not be blank"),
        ("/prompts", {"name": "a", "image": PICTURE}, 422, "image: it carries no recipe"),
        ("/compose", b'{"slots": ', 422, "body: this is not JSON"),
        ("/compose", b"\x89PNG\xff\xfe", 400, "body: this is not JSON"),
        ("/compose", b"[" * 100_000, 400, "body: "),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_by_name(send, path, body, status, detail):
    reply = send(path, body)
    assert (reply.status_code, reply.json()["detail"][: len(detail)]) == (status, detail)


@pytest.mark.parametrize(
    ("method", "path", "body", "detail"),
    [
        ("PATCH", "/models/avatars/parts/hair", {"name": ""}, "name: must not be empty"),
        ("PATCH", "/models/avatars", {"name": "a" * 201}, "name: must be at most 200 characters"),
        ("POST", "/compose", {"slots": ["hair"]}, "slots[0]: must be a JSON object"),
        ("POST", "/compose", {"slots": [HAIR], "seed": 3.5}, "seed: must be a valid integer"),
        ("POST", "/compose", {"slots": [HAIR], "masks": 1.0}, "masks: must be true or false"),
        ("POST", "/compose", {"slots": [HAIR | {"shift": [0, 0, 0]}]}, "slots[0].shift: give at most 2"),
        ("GET", "/models/avatars/concepts/hair/slots?limit=few", None, "limit: must be a valid integer"),
        ("POST", "/compose", {"slots": [HAIR | {"shift": "left"}]}, "slots[0].shift: must be a valid list"),
        ("POST", "/compose", {"slots": [HAIR | {"shift": ["0", 0]}]}, "slots[0].shift[0]: must be a valid number"),
        ("GET", "/votes/pair?study=mine", None, "study: this is not in the right form"),
    ],
)
def test_a_refusal_has_none_of_pydantics_wording(client, method, path, body, detail):
    assert client.request(method, path, json=body).json()["detail"] == detail


@pytest.mark.parametrize(
    ("path", "clean", "loose"),
    [
        ("/replace_slot", EDIT | {"seed": 3}, {"seed": 3.0, "model": "Avatars"}),
        ("/replace_slot", EDIT | {"target": {"index": 1}}, {"target": {"index": 1.0}}),
        ("/similar", {"slot": HAIR, "k": 2}, {"k": 2e0, "model": " AVATARS"}),
        ("/open", {"image": PICTURE, "max_size": 32, "choose": True}, {"max_size": 32.0, "model": "Avatars"}),
        ("/choose_model", {"image": PICTURE}, {"model": "Avatars"}),
    ],
)
def test_a_whole_float_and_a_name_in_another_case_get_the_clean_requests_reply(send, path, clean, loose):
    assert send(path, clean | loose).json() == send(path, clean).raise_for_status().json()


def test_python_takes_them_too(studio, kit, tmp_path):
    clean = studio.replace(kit.avatar(96), Selector(index=1), FromConcept("hair"), seed=3)
    other = slotpaint.load("Avatars", data_dir=tmp_path, device="cpu")
    for one, three in ((1.0, 3.0), np.array([1, 3])):
        loose = other.replace(kit.avatar(96), Selector(index=one), FromConcept("hair"), seed=three)
        assert loose.png() == clean.png() and loose.file("jpg", quality=30 * three) == clean.file("jpg", quality=90)
    with pytest.raises(slotpaint.InputError, match="seed: must be a whole number"):
        studio.compose(clean.slots, seed=3.5)


def test_a_missing_content_type_is_explained(send):
    reply = send("/compose", {"slots": [HAIR]}, "application/x-www-form-urlencoded")
    assert reply.status_code == 415
    assert "Content-Type: application/json" in reply.json()["detail"]


@pytest.mark.parametrize(("query", "field"), [("offset=-1", "offset"), ("limt=1", "limt"), ("colour=mauve", "colour")])
def test_bad_queries_are_refused_by_name(client, query, field):
    reply = client.get(f"/models/avatars/concepts/hair/slots?{query}")
    assert (reply.status_code, reply.json()["detail"].split(":")[0]) == (422, field)


FIELDS = st.sampled_from(["vector", "id", "concept", "image", "at", "index", "slots", "seed", "temperature", "\ud800"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5)
VALUES = st.recursive(
    LEAVES | st.sampled_from(["hair", PICTURE]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(field=st.sampled_from([*EDIT, "seed", "temperature", "model", "preserve"]), value=VALUES)
def test_no_value_of_any_field_is_a_server_error(send, field, value):
    reply = send("/replace_slot", EDIT | {field: value})
    assert reply.status_code == 200 or reply.json()["detail"].startswith(field)


def test_a_large_body_is_refused_with_or_without_a_length(client, monkeypatch):
    monkeypatch.setattr(admission, "MAX_BODY_BYTES", 1000)
    for content in (b" " * 2000, iter([b" " * 600] * 3)):
        reply = client.post("/compose", content=content, headers={"Content-Type": "application/json"})
        assert (reply.status_code, reply.json()["detail"][:5]) == (413, "body:")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "studio.test"}, 403),
        ({"Host": "localhost.studio.test"}, 403),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "https://studio.test"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_hosts_and_origins_are_refused(client, headers, status):
    assert client.get("/health", headers=headers).status_code == status


def test_flags_allow_a_host_and_an_origin(start, tmp_path):
    with start(tmp_path, allow_hosts=["Studio.test"], allow_origins=["https://page.test/"]) as client:
        reply = client.get("/health", headers={"Host": "studio.test:8000", "Origin": "https://page.test"})
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, "https://page.test")
        assert client.get("/health", headers={"Origin": "https://other.test"}).status_code == 403


def test_many_small_values_are_refused_before_they_are_parsed(client):
    reply = client.post("/compose", json={"slots": [[]] * 200_000})
    assert reply.status_code == 413 and "JSON values" in reply.json()["detail"]


@pytest.mark.parametrize("depth", [20, 500, 100_000])
def test_deep_nesting_is_refused(client, depth):
    body = '{"slots": ' + "[" * depth + "]" * depth + "}"
    assert client.post("/compose", content=body, headers={"Content-Type": "application/json"}).is_client_error


def test_donors_that_are_huge_between_them_are_refused_by_their_headers(client, kit):
    cut_short = kit.base64(Image.new("1", (7000, 7000)))[:200]
    reply = client.post("/compose", json={"slots": [{"image": cut_short, "concept": "hair"}] * 5})
    assert reply.status_code == 413 and "between them" in reply.json()["detail"]
