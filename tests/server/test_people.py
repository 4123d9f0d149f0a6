"""People in `photos` open into parts, and a picture opens in the model that suits it."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

HAIR = {"concept": "hair"}
LEFT, RIGHT = [0.25, 0.4], [0.8, 0.5]


@pytest.fixture(scope="module")
def client(start, tmp_path_factory, portrait_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOTPAINT_PORTRAITS", str(portrait_folder))
        patch.setattr("slotpaint.server.app.DOWNLOAD_WAIT_SECONDS", 600)
        with start(tmp_path_factory.mktemp("data")) as client:
            yield client


@pytest.fixture(scope="module")
def picture(portraits):
    """A woman on the left, and a smaller one on the right."""
    picture = Image.new("RGB", (900, 448), "#9a9a9a")
    picture.paste(Image.open(portraits / "female-12.jpg"), (0, 0))
    picture.paste(Image.open(portraits / "female-21.jpg").resize((330, 330)), (560, 118))
    return picture


@pytest.fixture(scope="module")
def ask(post, picture, kit):
    image = kit.base64(picture)

    def ask(path, **body):
        return post(
            path, model="photos", **({"base": {"image": image}} if path == "/compose" else {"image": image}), **body
        )

    return ask


@pytest.fixture(scope="module")
def opened(ask):
    return ask("/decompose", parts=True, echo_images=False)["slots"]


@pytest.fixture(scope="module")
def tiles(client):
    return client.get("/models/photos/concepts/hair/slots").json()["slots"]


def sides(kit, picture, reply):
    changed = kit.changed(kit.decoded(reply["image"]), picture)
    return [bool(changed[:, columns].mean() > 0.02) for columns in (slice(448), slice(560, None))]


def test_parts_are_listed_only_when_asked_for_and_share_out_their_person(ask, opened, kit):
    assert not any(slot["parent"] or slot["parts"] for slot in ask("/decompose")["slots"])
    masks = {slot["id"]: np.asarray(kit.decoded(slot["mask"]), int) for slot in opened}
    people = [slot for slot in opened if slot["parts"]]
    assert [slot["category"] for slot in people] == ["person"] * 2
    for person in people:
        parts = [slot for slot in opened if slot["parent"] == person["id"]]
        assert [slot["concept"] for slot in parts] == ["face", "hair", "clothes"]
        assert np.array_equal(sum(masks[slot["id"]] for slot in parts), masks[person["id"]])
    assert sum(slot["parts"] for slot in ask("/decompose", parts=True, at=RIGHT)["slots"]) == 1


def test_the_library_of_portraits_is_not_fetched_until_hair_is_asked_for(start, tmp_path):
    with start(tmp_path) as client:
        assert client.get("/models/photos/concepts").json()["notice"] is None
        assert "Library" not in client.get("/models/photos/setup").text
        assert "library" in client.get("/models/photos/concepts/hair/slots?partial=true").json()["notice"]


def test_the_hair_is_that_of_portraits(client, tiles):
    theirs = client.get("/models/portraits/concepts/hair/slots").json()["slots"]
    assert [tile["id"] for tile in tiles] == [tile["id"] for tile in theirs] != []
    assert client.get(tiles[0]["thumbnail"]).content == client.get(theirs[0]["thumbnail"]).content


@pytest.mark.parametrize(
    ("target", "changed"),
    [(HAIR, [True, False]), (HAIR | {"at": RIGHT}, [False, True]), ({"concept": "person"}, [True, True])],
)
def test_a_point_or_else_size_chooses_who_gets_new_hair(ask, post, picture, kit, tiles, target, changed):
    reply = ask("/replace_slot", target=target, replacement=HAIR)
    assert sides(kit, picture, reply) == changed and reply["warnings"] == []
    assert post("/compose", model="photos", slots=reply["slots"])["image"] == reply["image"]


def test_hair_and_objects_change_in_one_prompt(ask, opened, tiles, picture, kit):
    background, *objects = ({"id": slot["id"]} for slot in opened if not slot["parent"])
    left, right = (
        slot["id"] for slot in sorted((slot for slot in opened if slot["parts"]), key=lambda slot: slot["centre"])
    )
    hair = [
        {"id": tile["id"], "parent": person, "colour": "#2040e0"}
        for tile, person in zip(tiles, (left, right), strict=False)
    ]
    moved = [slot | {"flip": True, "shift": [-0.05, 0]} if slot["id"] == right else slot for slot in objects]
    both = ask("/compose", slots=[background, *moved, *hair], masks=True)
    pixels = np.asarray(kit.decoded(both["image"]), int)
    for slot in both["slots"][-2:]:
        mask = np.asarray(kit.decoded(slot["mask"]).resize(picture.size)) > 200
        assert mask.mean() > 0.01 and (pixels[mask][:, 2] > pixels[mask][:, 0]).mean() > 0.8
    alone = ask("/compose", slots=[background, *(slot for slot in objects if slot["id"] != right), *hair])
    assert sides(kit, picture, alone) == [True, True] and "not in the prompt" in alone["warnings"][0]


def test_similar_and_suitable_hair_is_found(ask, post, opened, tiles):
    own = next(slot for slot in opened if slot["concept"] == "hair")
    for reply in (post("/similar", model="photos", slot=own), ask("/suggest", at=RIGHT)):
        assert {tile["id"] for tile in reply["slots"]} == {tile["id"] for tile in tiles}


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ({"replacement": {"place": [0.2, 0.2]}}, "replacement.place: a part cannot be moved"),
        ({"target": {"concept": "person", "at": LEFT}}, "target: give exactly one"),
        ({"model": "avatars", "target": HAIR | {"at": LEFT}}, "target: give exactly one"),
    ],
)
def test_a_bad_edit_names_its_field(client, picture, kit, body, detail):
    edit = {"model": "photos", "image": kit.base64(picture), "target": HAIR, "replacement": None}
    assert client.post("/replace_slot", json=edit | body).json()["detail"].startswith(detail)


def test_a_reopened_download_gives_the_editor_a_copy_with_its_layers(client, post, kit, picture):
    edit = {"model": "photos", "image": kit.base64(picture), "target": HAIR, "replacement": None, "recipe": True}
    reopened = post("/open", image=post("/replace_slot", **edit)["image"], max_size=450)
    copy = kit.decoded(reopened["picture"])
    assert reopened["restored"] and "slotpaint-outlines" in copy.info and "slotpaint" not in copy.info
    psd = client.post("/replace_slot", json=edit, headers={"Accept": "image/vnd.adobe.photoshop"})
    assert psd.content.startswith(b"8BPS") and psd.headers["content-type"] == "image/vnd.adobe.photoshop"


def test_a_picture_opens_in_the_model_that_suits_it(post, picture, kit):
    avatar, photograph = kit.base64(kit.avatar()), kit.base64(picture)
    assert post("/choose_model", model="portraits", image=avatar) == {"model": "avatars"}
    for preferred in ("avatars", "portraits"):
        assert post("/open", model=preferred, image=photograph, choose=True)["model"] == "photos"


def test_new_hair_stays_behind_a_person_who_stands_in_front(post, portraits, kit):
    near, far = (Image.open(portraits / name) for name in ("male-14.jpg", "female-12.jpg"))
    picture = Image.new("RGB", (640, 560), "#9a9a9a")
    picture.paste(far, (0, 0))
    cut = kit.decoded(
        post("/cutout", model="portraits", image=kit.base64(near), target={"concept": "subject"})["image"]
    )
    picture.paste(cut, (130, 112), cut)
    in_front = Image.new("L", picture.size)
    in_front.paste(cut.getchannel("A"), (130, 112))
    edit = {"target": HAIR | {"at": [0.35, 0.15]}, "replacement": {"shift": [0.15, 0.2]}}
    changed = kit.changed(
        kit.decoded(post("/replace_slot", model="photos", image=kit.base64(picture), **edit)["image"]), picture
    )
    assert (
        changed.mean() > 0.01
        and changed[ndimage.binary_erosion(np.asarray(in_front) > 250, iterations=5)].mean() < 0.005
    )


@pytest.mark.parametrize(
    ("name", "box"),
    [("female-44", (56, 4, 392, 298)), ("female-82", (52, 2, 346, 254))],
)
def test_a_person_who_fills_the_picture_is_neither_its_ground_nor_its_wall(post, portraits, kit, name, box):
    image = kit.base64(Image.open(portraits / f"{name}.jpg").crop(box).resize((512, 512)))
    [chosen] = post("/select", model="photos", image=image, target={"at": [0.55, 0.5]})["slots"]
    assert chosen["category"] == "person" and 0.5 < chosen["area"] < 0.85
    assert post("/select", model="photos", image=image, target={"concept": "face"})["slots"][0]["area"] > 0.1


def test_a_photograph_is_not_searched_for_drawings_but_an_avatar_on_a_page_is_found(post, picture, kit, monkeypatch):
    page = Image.new("RGB", (2400, 1500), "#b6e3f4")
    page.paste(kit.avatar(900), (1100, 600))
    assert post("/choose_model", model="photos", image=kit.base64(page)) == {"model": "avatars"}
    monkeypatch.setattr("slotpaint.editing.drawn.finding.matches", lambda *_: pytest.fail("It was searched."))
    assert post("/choose_model", model="photos", image=kit.base64(picture.rotate(1))) == {"model": "photos"}
