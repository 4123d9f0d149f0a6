"""Photographs come and go as their owners keep them."""

import io
import json

import pytest
from PIL import Image

from slotpaint.imaging.profiles import DISPLAY_P3
from slotpaint.server.picture_replies import WARNINGS_HEADER, accepted_picture

SWAP = {"target": "hair", "replacement": "hair"}


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", None),
        ("*/*", None),
        ("Image/JPEG", "image/jpeg"),
        ("image/webp, */*", "image/webp"),
        ("application/json, image/png", "image/png"),
        ("image/jpeg, image/png", "image/png"),
        ("image/png;q=0.5, image/webp", "image/webp"),
        ("image/png; q=0", None),
        ("image/jpeg, application/json;q=0.1", "image/jpeg"),
        ("text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", None),
        ("text/html,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8", None),
    ],
)
def test_accept_chooses_the_format(accept, chosen):
    assert accepted_picture(accept) == chosen


@pytest.mark.parametrize(("sent", "wanted"), [("JPEG", "JPEG"), ("HEIF", "WEBP")])
def test_a_form_takes_a_photograph_and_gives_one(client, kit, sent, wanted):
    files, accept = {"image": kit.saved(kit.avatar(), sent, icc_profile=DISPLAY_P3)}, f"image/{wanted.lower()}"
    fine, rough = (
        client.post(f"/replace_slot{query}", data=SWAP, files=files, headers={"Accept": accept})
        for query in ("", "?quality=20")
    )
    written = Image.open(io.BytesIO(fine.content))
    assert (fine.headers["content-type"], written.format, written.size) == (accept, wanted, (288, 288))
    assert written.info["icc_profile"] == DISPLAY_P3 and len(rough.content) < len(fine.content)


def test_json_keeps_the_profile_and_the_resolution(post, kit):
    image = kit.base64(kit.avatar(), icc_profile=DISPLAY_P3, dpi=(300, 300))
    reply = post("/replace_slot", image=image, target={"concept": "hair"}, replacement={"concept": "hair"})
    written = kit.decoded(reply["image"])
    assert (written.info["icc_profile"], round(written.info["dpi"][0])) == (DISPLAY_P3, 300)
    assert not kit.changed(written, kit.avatar())[:4].any()


def test_a_jpeg_says_what_it_cannot_hold(client, kit):
    files, accept = {"image": kit.saved(kit.transparent_avatar())}, {"Accept": "image/jpeg"}
    reply = client.post("/replace_slot", data=SWAP | {"recipe": "true"}, files=files, headers=accept)
    flattened, recipe = json.loads(reply.headers[WARNINGS_HEADER])
    assert "transparent is white" in flattened and "`recipe` had no effect" in recipe
    refused = client.post("/shuffle?quality=101", json={}, headers=accept)
    assert refused.status_code == 422 and "quality" in refused.json()["detail"]
