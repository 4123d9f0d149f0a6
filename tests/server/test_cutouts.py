"""The routes with `photos`. `tests/editing/test_cutout_studio.py` judges its pictures."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import ndimage

from slotpaint.editing.layers.objects.scenes import READING_OR_WAITING

BALL = {"at": [0.19, 0.62]}
TIMEOUT = 120


@pytest.fixture(scope="module")
def body(kit):
    return {"model": "photos", "image": kit.base64(kit.toys("ball", "egg")[0])}


def test_it_is_listed_with_its_abilities_and_an_honest_card(client):
    [listed] = [model for model in client.get("/models").json()["models"] if model["name"] == "photos"]
    assert {"outline", "transform", "move", "keep_pixels", "download"} <= set(listed["abilities"])
    card = " ".join(listed["card"].split())
    assert "trained with" in card and "does not discover objects" in card
    concepts = client.get("/models/photos/concepts").json()
    assert concepts["backgrounds"] == ["background"]
    for concept in ("object", "background"):
        tile = client.get(f"/models/photos/concepts/{concept}/slots").json()["slots"][0]
        assert client.get(tile["thumbnail"]).headers["content-type"] == "image/png"


def test_a_cutout_comes_as_json_or_as_the_png_itself(client, post, kit, body):
    request = body | {"target": {"box": [0.08, 0.48, 0.3, 0.76], "exclude": [[0.5, 0.9]]}}
    reply = post("/cutout", **request)
    opaque = np.asarray(kit.decoded(reply["image"]).getchannel("A")) > 127
    assert kit.box_of(opaque) == pytest.approx(reply["slots"][0]["bounds"], abs=0.02)
    assert kit.box_of(opaque) == pytest.approx((0.1, 0.5, 0.28, 0.74), abs=0.02)
    png = client.post("/cutout", json=request, headers={"Accept": "image/png"})
    assert png.content == kit.decoded(reply["image"]).fp.getvalue()


@pytest.mark.parametrize(("model", "target"), [("photos", BALL), ("avatars", {"concept": "hair"})])
def test_a_selection_has_the_mask_of_a_cutout_but_for_its_matted_edge(post, kit, body, model, target):
    request = (body if model == "photos" else {"image": kit.base64(kit.avatar())}) | {"target": target}
    [slot] = post("/select", **request)["slots"]
    alpha = kit.decoded(post("/cutout", **request)["image"]).getchannel("A")
    selected, cut = (np.asarray(mask) > 127 for mask in (kit.decoded(slot["mask"]).resize(alpha.size), alpha))
    edge = ndimage.binary_dilation(selected, iterations=4) & ~ndimage.binary_erosion(selected, iterations=4)
    assert cut.any() and not (selected ^ cut)[~edge].any()


def test_a_replys_slots_draw_the_same_picture_on_another_server(start, post, kit, body, tmp_path):
    moved = post("/replace_slot", **body, target=BALL, replacement={"place": [0.5, 0.3], "scale": 1.5, "flip": True})
    assert kit.box_of(kit.showing("ball", kit.decoded(moved["image"]))) == pytest.approx(
        (0.365, 0.12, 0.635, 0.48), abs=0.02
    )
    with start(tmp_path) as replica:
        bare = [slot | {"image": None} for slot in moved["slots"]]
        assert replica.post("/compose", json={"model": "photos", "slots": bare}).status_code == 404
        again = replica.post("/compose", json={"model": "photos", "slots": moved["slots"]})
        assert again.json()["image"] == moved["image"]


def test_a_filled_background_can_be_sent_back(post, kit, body):
    filled = post("/replace_slot", **body, target={"concept": "background"}, replacement={"fill": "navy"})
    assert kit.decoded(filled["image"]).getpixel((319, 0)) == (0, 0, 128)
    assert post("/compose", model="photos", slots=filled["slots"])["image"] == filled["image"]


@contextmanager
def slow_readings(monkeypatch):
    """Hold every search for objects at its half. Yield a pool to send requests from, and a count of held searches."""
    held, released = threading.Semaphore(0), threading.Event()

    def propose(outliner, most, report):
        report(0)
        held.release()
        assert released.wait(TIMEOUT)
        return []

    monkeypatch.setattr("slotpaint.model.families.cutouts.network.propose", propose)
    with ThreadPoolExecutor(READING_OR_WAITING + 1) as pool:
        try:
            yield pool, held
        finally:
            released.set()


def test_a_slow_reading_shows_progress_and_holds_up_no_edit(client, post, kit, body, monkeypatch):
    edit = body | {"target": BALL, "replacement": None}
    expected = post("/replace_slot", **edit)
    new = {"model": "photos", "image": kit.base64(kit.toys("ball")[0])}
    with slow_readings(monkeypatch) as (pool, held):
        opening = [pool.submit(client.post, "/open", json=new | {"ticket": "mine"})]
        assert held.acquire(timeout=TIMEOUT)
        progress = client.get("/progress", params={"ticket": "mine"}).json()
        assert progress["stage"] == "Finding objects" and 0.5 <= progress["share"] < 1

        # Those who wait for the same picture are limited too, or they could take all of the server's turns.
        opening += [pool.submit(client.post, "/open", json=new) for _ in range(READING_OR_WAITING)]
        refused = next(as_completed(opening, TIMEOUT)).result()
        assert refused.status_code == 503 and "Retry-After" in refused.headers
        assert post("/replace_slot", **edit) == expected
        assert not opening[0].done()
    assert sum(each.result().is_success for each in opening) == READING_OR_WAITING
    assert client.get("/progress", params={"ticket": "mine"}).json() == {"stage": None, "share": None}


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        ({"target": {"box": [0.6, 0, 0.5, 1]}}, "target.box"),
        ({"target": {"index": 1, "include": [[0, 0]]}}, "target.include"),
        ({"replacement": {"scale": 0}}, "replacement.scale"),
        ({"replacement": {"fill": "blurple"}}, "replacement.fill"),
        ({"replacement": {"fill": "red", "flip": True}}, "takes nothing else"),
        ({"replacement": {"box": [0, 0, 1, 1]}}, "give the image too"),
        ({"model": "scenes", "replacement": {"behind": True}}, "such as photos"),
    ],
)
def test_refusals_name_their_field(client, body, change, detail):
    reply = client.post("/replace_slot", json=body | {"target": BALL, "replacement": None} | change)
    assert reply.status_code == 422 and detail in reply.json()["detail"]
