"""Multipart forms, and the warnings that come with a PNG."""

import base64
import json

import pytest
from PIL import Image

from slotpaint.folders import SHIPPED
from slotpaint.server import admission
from slotpaint.server.picture_replies import MAX_WARNINGS_BYTES, WARNINGS_HEADER, warnings_header

PATH = SHIPPED / "avatars" / "samples" / "1.png"
ME = PATH.read_bytes()
FRIEND = PATH.with_name("6.png").read_bytes()
SWAP = {"image": ME, "target": "hair", "replacement": "hair"}
PNG = {"Accept": "image/png"}


def text_of(file):
    return base64.b64encode(file).decode()


@pytest.fixture(scope="module")
def submit(client):
    def submit(path, fields, headers=None):
        pairs = fields.items() if isinstance(fields, dict) else fields
        parts = [(name, ("file" if isinstance(value, bytes) else None, value)) for name, value in pairs]
        return client.post(path, files=parts, headers=headers)

    return submit


@pytest.mark.parametrize(
    ("path", "fields", "body"),
    [
        ("/decompose", {"echo_images": "False", "model": ""}, {}),
        (
            "/replace_slot",
            {"target.at": "0.5,0.15", "replacement.image": FRIEND, "replacement": "hair", "seed": "7"},
            {"target": {"at": [0.5, 0.15]}, "replacement": {"image": text_of(FRIEND), "concept": "hair"}, "seed": 7},
        ),
        (
            "/replace_slot",
            {"target": '{"index": 1}', "replacement": "null", "preserve": "false"},
            {"target": {"index": 1}, "replacement": None, "preserve": False},
        ),
    ],
)
def test_a_form_gets_the_reply_of_its_json(submit, post, path, fields, body):
    assert submit(path, {"image": ME} | fields).json() == post(path, image=text_of(ME), **body)


@pytest.mark.parametrize(
    ("change", "status", "detail"),
    [
        ({"image": ""}, 422, "image: must be given"),
        ({"image": b""}, 422, "image: the file is empty"),
        ({"image": "me.png"}, 422, "image: this is not a file; with curl, give it as -F image=@FILE"),
        ({"model": "123"}, 404, "model: there is no model '123'"),
        ({"seed": "seven"}, 422, "seed: must be a valid integer"),
        ({"temperature": "NaN"}, 422, "temperature:"),
        ({"target.at.x": "1"}, 422, "target.at.x: there is no such field"),
        ({"target": "{hair"}, 422, "target: this is not JSON"),
        ({"target.at": "[" * 100_000}, 422, "target.at: this is not JSON"),
        ({"target.concept": "face"}, 422, "target.concept: it is given twice"),
        ({"target": "null", "target.index": "1"}, 422, "target.index: target is null"),
        ({"replacement": FRIEND}, 422, "replacement: a file goes only in"),
        ({"replacement.vector": "0," * admission.MAX_VALUES + "0,0"}, 413, "body: it has more than"),
        ({f"field{number}": "1" for number in range(70)}, 422, "body: this multipart form cannot be read"),
    ],
)
def test_a_bad_form_is_refused_by_name(submit, change, status, detail):
    reply = submit("/replace_slot", SWAP | change)
    assert (reply.status_code, reply.json()["detail"][: len(detail)]) == (status, detail)


@pytest.mark.parametrize("boundary", ["", "; boundary=x"])
def test_a_broken_form_is_refused(client, boundary):
    reply = client.post("/decompose", content=b"\xff--", headers={"Content-Type": f"multipart/form-data{boundary}"})
    assert reply.status_code == 422 and "multipart form cannot be read" in reply.json()["detail"]


def test_forms_have_the_limits_and_the_guards_of_json(submit, kit, monkeypatch):
    commas = kit.saved(Image.new("RGB", (400, 400), (ord(","),) * 3), "BMP")
    assert commas.count(b",") > admission.MAX_VALUES
    assert submit("/decompose", {"image": commas}).is_success
    assert submit("/decompose", {"image": ME}, {"Origin": "https://page.test"}).status_code == 403
    assert submit("/models/avatars/slots", {"image": ME, "selector": "hair"}).status_code == 415
    monkeypatch.setattr(admission, "MAX_BODY_BYTES", len(ME))
    assert submit("/decompose", {"image": ME}).status_code == 413


@pytest.mark.parametrize("text", [str(PATH), PATH.as_uri()])
def test_no_string_is_read_as_a_path(client, submit, text):
    donor = {"image": text, "concept": "hair"}
    swap = {"image": text_of(ME), "target": {"concept": "hair"}, "replacement": donor}
    replies = [
        submit("/decompose", {"image": text}),
        submit("/replace_slot", SWAP | {"replacement.image": text}),
        client.post("/open", json={"image": text}),
        client.post("/replace_slot", json=swap),
        client.post("/compose", json={"slots": [donor]}),
        client.post("/compose", json={"slots": [{"concept": "hair"}], "base": {"image": text}}),
        client.post("/models/avatars/slots", json={"image": text, "selector": {"concept": "hair"}}),
    ]
    for reply in replies:
        assert reply.status_code == 422 and "image: this is not" in reply.json()["detail"]


def test_a_png_brings_its_warnings_in_a_header(submit):
    scene = SWAP | {"image": (SHIPPED / "scenes" / "samples" / "1.png").read_bytes()}
    [warning] = json.loads(submit("/replace_slot", scene, PNG).headers[WARNINGS_HEADER])
    assert warning.startswith("This picture is unlike")
    quiet = submit("/replace_slot", SWAP, PNG)
    assert quiet.content.startswith(b"\x89PNG") and WARNINGS_HEADER not in quiet.headers


@pytest.mark.parametrize("warnings", [["Мои фото\r\nSet-Cookie: a=b"], ["Мои фото " * 9000, "b"], ["Мои фото"] * 900])
def test_any_warnings_make_a_short_valid_header(warnings):
    header = warnings_header(warnings)
    assert header.isascii() and header.isprintable() and len(header) <= MAX_WARNINGS_BYTES
    assert json.loads(header)[0][:30] == warnings[0][:30]
