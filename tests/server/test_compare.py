"""One prompt drawn by two models."""

import base64
import shutil
from dataclasses import replace

import pytest

from slotpaint.folders import SHIPPED
from slotpaint.library.file import LibraryFile


@pytest.fixture(scope="module")
def client(start, tmp_path_factory):
    """`twin` and `scenes-twin` are copies. `stranger` is one whose library is of other pictures."""
    data_dir = tmp_path_factory.mktemp("data")
    for name, shipped in {"twin": "avatars", "stranger": "avatars", "scenes-twin": "scenes"}.items():
        shutil.copytree(SHIPPED / shipped, data_dir / "models" / name)
    library = LibraryFile.load(data_dir / "models" / "stranger")
    replace(library, keys=[f"0{key}" for key in library.keys]).save(data_dir / "models" / "stranger")
    with start(data_dir) as client:
        yield client


def sample(client, model, number=0):
    [listed] = [each for each in client.get("/models").json()["models"] if each["name"] == model]
    return base64.b64encode(client.get(listed["samples"][number]).content).decode()


def sourced(slots):
    return [{"vector": slot["vector"], "id": slot["id"], "picture": 0} for slot in slots]


@pytest.fixture(scope="module")
def hair_swap(client, post):
    image = sample(client, "avatars")
    swapped = post("/replace_slot", image=image, target={"concept": "hair"}, replacement={"concept": "hair"})
    return {"slots": sourced(swapped["slots"]), "pictures": [image]}


def likeness(kit, sides):
    return kit.psnr(*(kit.decoded(side["image"]) for side in sides))


def test_a_twin_reads_the_same_parts_of_uploads_and_library_pictures(post, kit, hair_swap):
    ours, theirs = post("/compare", against="twin", **hair_swap)["sides"]
    assert (ours["model"], theirs["model"], theirs["warnings"]) == ("avatars", "twin", [])
    assert ours["image"] == post("/compose", slots=[{"vector": s["vector"]} for s in hair_swap["slots"]])["image"]
    assert likeness(kit, [ours, theirs]) > 35


def test_a_replys_slots_are_compared_as_they_stand(post):
    drawn = post("/shuffle", model="scenes", masks=True)
    ours, _ = post("/compare", model="scenes", against="scenes-twin", slots=drawn["slots"])["sides"]
    assert ours["image"] == drawn["image"]


def test_a_library_picture_that_the_second_model_lacks_is_redrawn_for_it(post, kit, hair_swap):
    sides = post("/compare", against="stranger", **hair_swap)["sides"]
    assert "lacks some of the source pictures" in sides[1]["warnings"][0]
    assert likeness(kit, sides) > 20


def test_a_model_of_other_pictures_says_so(post, hair_swap):
    warnings = post("/compare", against="scenes", **hair_swap)["sides"][1]["warnings"]
    assert any("scenes does not know pictures like these" in warning for warning in warnings)


def test_a_moved_object_is_moved_by_a_model_that_can(client, post, kit):
    image = sample(client, "scenes")
    index, (x, y) = next(
        (s["index"], s["centre"]) for s in post("/decompose", model="scenes", image=image)["slots"] if s["centre"]
    )
    place = [x + (0.3 if x < 0.5 else -0.3), y]
    moved = post("/replace_slot", model="scenes", image=image, target={"index": index}, replacement={"place": place})
    prompt = {"model": "scenes", "slots": sourced(moved["slots"]), "pictures": [image]}
    assert likeness(kit, post("/compare", against="scenes-twin", **prompt)["sides"]) > 35
    warnings = post("/compare", against="avatars", **prompt)["sides"][1]["warnings"]
    assert any("cannot move objects" in warning for warning in warnings)
    warnings = post("/compare", against="shapes", **prompt)["sides"][1]["warnings"]
    assert not any("cannot move objects" in warning for warning in warnings)


def test_a_kept_slot_is_read_from_its_picture_and_from_the_given_one_once_deleted(client, post, kit):
    image = sample(client, "avatars", 1)
    kept = post("/models/avatars/slots", image=image, selector={"concept": "hair"})["id"]
    slots = sourced(post("/compose", slots=[{"id": kept}, {"concept": "face"}, {"concept": "background"}])["slots"])
    prompt = {"against": "twin", "slots": slots}
    assert likeness(kit, post("/compare", **prompt)["sides"]) > 25
    client.delete(f"/models/avatars/slots/{kept}")
    assert likeness(kit, post("/compare", **prompt, pictures=[image])["sides"]) > 25


@pytest.mark.parametrize(
    ("change", "status", "field"),
    [
        ({"against": "nobody"}, 404, "against"),
        ({"pictures": []}, 422, ".picture"),
        ({"pictures": ["bm90ZXM="]}, 422, "pictures[0]"),
        ({"slots": [{"vector": [1.0], "picture": 0}]}, 422, "slots[0].vector"),
    ],
)
def test_bad_input_is_refused_by_name(client, hair_swap, change, status, field):
    reply = client.post("/compare", json={"against": "twin"} | hair_swap | change)
    assert (reply.status_code, field in reply.json()["detail"].partition(":")[0]) == (status, True), reply.text
