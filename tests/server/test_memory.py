"""Who gets the server's memory. What is really used is measured by benchmarks/memory.py."""

import gc
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from slotpaint import Selector, Stroke
from slotpaint.editing import catalogue, frozen, loaded
from slotpaint.errors import NotReady, TooLarge
from slotpaint.imaging import pictures
from slotpaint.server import budget, costs
from slotpaint.server.budget import MB, Claim, MemoryBudget, Share

HAIR = {"concept": "hair"}


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_heavy_requests_take_turns_light_ones_pass_and_a_crowd_is_refused():
    shared = MemoryBudget(lambda *_: False)
    first, *waiting, late, light = (Claim(shared) for _ in range(5))
    first.need(1500 * MB)
    with ThreadPoolExecutor(2) as pool:
        grants = []
        for claim in waiting:
            grants.append(pool.submit(claim.need, 1500 * MB))
            until(lambda claim=claim: claim in shared._waiting)
        with pytest.raises(NotReady):
            late.need(1500 * MB)
        with pytest.raises(TooLarge):
            late.need(budget.LARGEST + 1)
        light.need(10 * MB, {"avatars": 50 * MB})
        for number, holder in enumerate([first, waiting[0]]):
            assert not any(grant.done() for grant in grants[number:])
            shared.shrink(holder, Share())
            grants[number].result(30)


def test_of_two_that_wait_for_each_others_memory_one_gives_way():
    shared = MemoryBudget(lambda *_: False)

    def serve(claim):
        try:
            claim.need(1300 * MB)
        finally:
            shared.shrink(claim, Share())

    claims = [Claim(shared), Claim(shared)]
    for claim in claims:
        claim.need(800 * MB)
    with ThreadPoolExecutor(2) as pool:
        errors = [served.exception(30) for served in [pool.submit(serve, claim) for claim in claims]]
    assert {type(error) for error in errors} == {NotReady, type(None)}


def test_too_many_pixels_are_refused_before_any_is_decoded(client, kit, monkeypatch):
    large = [kit.base64(Image.new("1", (7000, 7000 + extra))) for extra in range(4)]
    monkeypatch.setattr(pictures, "upright", None)
    for body in [
        {"model": "portraits", "slots": [HAIR | {"image": image} for image in large]},
        {"slots": [HAIR | {"shift": [0, 0.1]}], "base": {"image": large[0]}},
        {"slots": [HAIR | {"thumbnail": "", "strokes": [{"points": [[0, 0]]}]}], "base": {"image": large[0]}},
    ]:
        reply = client.post("/compose", json=body)
        assert reply.status_code == 413 and "a request may take" in reply.json()["detail"]


def test_the_strokes_of_a_kept_slot_need_room_too(client, post, kit, monkeypatch):
    image, donor = kit.base64(kit.avatar(600)), kit.base64(kit.avatar(topVariant="bob"))
    stroke = {"points": [[0.5, 0.1]], "erase": True}
    ids = [post("/models/avatars/slots", image=donor, selector=HAIR | {"strokes": s})["id"] for s in ([], [stroke])]
    monkeypatch.setattr(budget, "LARGEST", 40 * 600**2)
    edits = ({"image": image, "target": HAIR, "replacement": {"id": id}} for id in ids)
    assert [client.post("/replace_slot", json=edit).status_code for edit in edits] == [200, 413]


def test_strokes_on_a_large_cut_out_stay_within_its_estimate(studio, kit):
    picture, strokes = kit.avatar().resize((3000, 3000)), [Stroke([(0.1, 0.2), (0.9, 0.2)], 0.1)]
    tracemalloc.start()
    studio.cutout(picture, Selector(concept="hair", strokes=strokes))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Pillow's three copies of the picture are not traced.
    assert peak < (costs.EDITED - 12) * 3000**2


def test_a_stored_picture_needs_room_too(client, post, monkeypatch):
    saved = post("/prompts", name="a", image=post("/compose", slots=[HAIR], recipe=True)["image"])
    monkeypatch.setattr(budget, "LARGEST", 1000)
    assert client.get(saved["thumbnail"]).status_code == 413


@pytest.mark.parametrize("cause", ["idle", "crowded"])
def test_a_model_that_is_not_in_use_leaves_memory(start, tmp_path, monkeypatch, cause):
    models = {}

    def noted(self, name, *rest, load=catalogue.Catalogue._load):
        studio = load(self, name, *rest)
        models[name] = weakref.ref(studio.model)
        return studio

    monkeypatch.setattr(catalogue.Catalogue, "_load", noted)
    client = start(tmp_path)
    drawn = client.post("/shuffle", json={"model": "shapes"}).json()
    with monkeypatch.context() as patch:
        patch.setattr(*(loaded, "IDLE_SECONDS") if cause == "idle" else (budget, "BUDGET"), 0)
        assert client.get("/models/digits/concepts").is_success
    until(lambda: gc.collect() >= 0 and models["shapes"]() is None)
    assert client.post("/shuffle", json={"model": "shapes"}).json() == drawn


def test_a_frozen_network_is_shared_and_leaves_with_its_last_user(tmp_path):
    class Network:
        def __init__(self, *_):
            pass

    network = frozen._shared(Network, tmp_path, "cpu")
    assert frozen._shared(Network, tmp_path, "cpu") is network
    watched = weakref.ref(network)
    del network
    assert watched() is None
