"""The routes with `portraits`, whose library here is a folder of six pictures."""

import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from slotpaint.imaging.pictures import read_picture
from slotpaint.server import uploads

ME, FRIEND, MAN = "female-12.jpg", "female-21.jpg", "male-14.jpg"
HAIR = {"concept": "hair"}
PARTS = ["background", "face", "hair", "clothes"]


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def client(start, data_dir, portrait_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOTPAINT_PORTRAITS", str(portrait_folder))
        patch.setattr("slotpaint.server.app.DOWNLOAD_WAIT_SECONDS", 600)
        with start(data_dir) as client:
            client.get("/models/portraits/concepts/hair/slots").raise_for_status()
            yield client


@pytest.fixture(scope="module")
def ask(post):
    return lambda path, **body: post(path, model="portraits", **body)


@pytest.fixture(scope="module")
def sent(portraits):
    return lambda name: base64.b64encode((portraits / name).read_bytes()).decode()


@pytest.fixture(scope="module")
def swapped(ask, sent):
    return ask("/replace_slot", image=sent(ME), target=HAIR, replacement={"image": sent(FRIEND)} | HAIR)


@pytest.fixture(scope="module")
def pair(portraits, kit):
    """A woman on the left, and a smaller, bald man on the right."""
    picture = Image.new("RGB", (900, 448), "#9a9a9a")
    picture.paste(Image.open(portraits / ME), (0, 0))
    picture.paste(Image.open(portraits / MAN).resize((260, 260)), (620, 188))
    return kit.base64(picture)


def tiles(client, concept="hair"):
    return client.get(f"/models/portraits/concepts/{concept}/slots").json()["slots"]


def masks(kit, reply):
    return {slot["concept"]: np.asarray(kit.decoded(slot["mask"]), int) for slot in reply["slots"]}


def test_a_photograph_splits_into_its_parts(ask, sent, kit):
    reply = ask("/decompose", image=sent(ME))
    found = masks(kit, reply)
    assert list(found) == PARTS and (sum(found.values()) == 255).all()
    assert sum(slot["area"] for slot in reply["slots"]) == pytest.approx(1)
    heights = {name: np.average(np.arange(len(mask)), weights=mask.sum(1)) for name, mask in found.items()}
    assert max(heights["hair"], heights["face"]) < heights["clothes"]
    assert reply["warnings"] == [] and reply["suggested_model"] is None
    assert [person["chosen"] for person in reply["people"]] == [True]


def test_a_swap_changes_the_hair_and_keeps_the_face_exact(ask, sent, swapped, kit):
    before, after = kit.decoded(sent(ME)), kit.decoded(swapped["image"])
    found, changed = masks(kit, ask("/decompose", image=sent(ME))), kit.changed(before, after)
    assert after.size == before.size and changed[found["hair"] > 200].mean() > 0.8
    y, x = (int(np.median(along)) for along in (found["face"] > 200).nonzero())
    assert not changed[y - 8 : y + 8, x - 8 : x + 8].any() and changed.mean() < 0.8


def test_a_replys_slots_give_the_same_picture_on_a_replica_and_nothing_is_stored(
    ask, sent, swapped, start, tmp_path, monkeypatch
):
    # A folder of portraits would be read, and its readings cached, to find this swap an alternative.
    monkeypatch.delenv("SLOTPAINT_PORTRAITS")
    assert [slot["image"] for slot in swapped["slots"]] == [sent(ME), None, sent(FRIEND), None]
    new_face = ask("/replace_slot", image=sent(ME), target=None, replacement={"image": sent(FRIEND), "concept": "face"})
    bare = [slot | {"image": None} for slot in swapped["slots"]]
    with start(tmp_path) as replica:
        lost = replica.post("/compose", json={"model": "portraits", "slots": bare})
        assert lost.status_code == 404 and "slots[0].id" in lost.text and "send its image" in lost.text
        for reply in (swapped, new_face):
            again = replica.post("/compose", json={"model": "portraits", "slots": reply["slots"][::-1]}).json()
            assert again["image"] == reply["image"]
        assert replica.post("/compose", json={"model": "portraits", "slots": bare}).json()["image"] == swapped["image"]
    assert not list(tmp_path.iterdir())


def test_the_editors_request_gives_the_same_swap_with_masks_and_no_uploads(ask, sent, swapped, kit):
    shown = [{"id": slot["id"]} for slot in ask("/open", image=sent(ME))["slots"]]
    donor = {"id": swapped["slots"][2]["id"], "image": sent(FRIEND)}
    base = {"image": sent(ME), "slots": shown}
    reply = ask("/compose", base=base, slots=[*shown[:2], donor, shown[3]], masks=True, echo_images=False)
    assert reply["image"] == swapped["image"] and not any(slot["image"] for slot in reply["slots"])
    assert (sum(masks(kit, reply).values()) == 255).all()
    assert not kit.changed(kit.decoded(ask("/compose", base=base, slots=shown)["image"]), kit.decoded(sent(ME))).any()


def test_variations_are_the_single_swaps(client, ask, sent, swapped, kit):
    replacements = [{"id": tiles(client)[0]["id"]}, {"image": sent(FRIEND)} | HAIR, None]
    reply = ask("/variations", image=sent(ME), target=HAIR, replacements=replacements)
    assert reply["images"][1] == swapped["image"] and len(set(reply["images"])) == 3
    assert [slot["concept"] for slot in reply["slots"][2]] == ["background", "face", "clothes"]


def test_a_slot_goes_to_its_own_part_and_the_later_of_two_wins(ask, sent, swapped):
    theirs = {"image": sent(FRIEND)} | HAIR
    missed = ask("/replace_slot", image=sent(ME), target={"concept": "face"}, replacement=theirs)
    doubled = ask("/compose", slots=[*ask("/decompose", image=sent(ME))["slots"], theirs])
    assert missed["image"] == doubled["image"] == swapped["image"]
    assert "the face stays" in missed["warnings"][0] and "only the last" in doubled["warnings"][0]


def test_a_point_chooses_the_person(ask, sent, pair, kit):
    woman, man = ask("/open", image=pair)["people"]
    assert woman["chosen"] and woman["centre"][0] < 0.5 < man["centre"][0] and not man["chosen"]
    opened = ask("/open", image=pair, at=man["centre"])
    assert [person["chosen"] for person in opened["people"]] == [False, True]
    theirs, shown = {"image": sent(FRIEND)} | HAIR, [{"id": slot["id"]} for slot in opened["slots"]]
    his = ask("/replace_slot", image=pair, target={"at": man["centre"]}, replacement=theirs)
    hers = ask("/replace_slot", image=pair, target=HAIR, replacement=theirs)
    for reply, edited, alone in ((his, slice(540, None), slice(400)), (hers, slice(448), slice(600, None))):
        changed = kit.changed(kit.decoded(pair), kit.decoded(reply["image"]))
        assert changed[:, edited].mean() > 0.03 and not changed[:, alone].any()
    exported = ask("/compose", base={"image": pair, "slots": shown}, slots=[*shown, theirs], recipe=True)["image"]
    assert not kit.changed(kit.decoded(exported), kit.decoded(his["image"])).any()
    assert [p["centre"][0] > 0.5 for p in ask("/open", image=exported)["people"] if p["chosen"]] == [True]


def test_a_point_chooses_whose_part_is_kept(start, tmp_path, pair):
    with start(tmp_path) as client:
        body = {"image": pair, "selector": {"concept": "clothes"}}
        ids = [
            client.post("/models/portraits/slots", json=body | {"at": at}).json()["id"]
            for at in (None, [0.2, 0.4], [0.8, 0.4])
        ]
    assert ids[0] == ids[1] != ids[2]


def test_an_export_opens_with_its_own_model_and_names_no_upload(post, ask, sent, swapped, kit):
    exported = ask("/compose", slots=swapped["slots"], seed=4, recipe=True)["image"]
    recipe = kit.decoded(exported).info["slotpaint"]
    assert len(recipe) < 20_000 and not any(slot["id"].split("-")[1] in recipe for slot in swapped["slots"])
    opened = post("/open", image=exported)
    assert (opened["model"], opened["seed"], opened["restored"]) == ("portraits", 4, True)
    assert {"face", "hair"} <= {slot["concept"] for slot in opened["slots"]}


def test_a_cut_out_stays_transparent_around_its_new_hair(ask, sent, kit):
    picture = kit.decoded(sent(MAN)).convert("RGB")
    behind = masks(kit, ask("/decompose", image=sent(MAN)))["background"]
    picture.putalpha(ImageOps.invert(Image.fromarray(behind.astype(np.uint8))))
    upload = kit.base64(picture)
    shown = ask("/decompose", image=upload)["slots"]
    reply = ask("/compose", slots=[*shown, {"image": sent(FRIEND)} | HAIR], masks=True)
    alpha, found = np.asarray(kit.decoded(reply["image"]))[..., 3], masks(kit, reply)
    assert alpha[(found["hair"] > 250) & (behind > 250)].mean() > 240
    assert alpha[(found["background"] == 255) & (behind == 255)].mean() < 2


def test_a_round_frame_stays_clear_outside_and_gets_no_holes_where_hair_was(ask, portraits, kit):
    picture, frame = Image.open(portraits / ME).crop((130, 0, 350, 220)), Image.new("L", (220, 220))
    ImageDraw.Draw(frame).ellipse((0, -30, 220, 220), 255)
    picture.putalpha(frame)
    bald = kit.decoded(ask("/replace_slot", image=kit.base64(picture), target=HAIR, replacement=None)["image"])
    alpha, inside = np.asarray(bald)[..., 3], np.asarray(frame) == 255
    assert kit.changed(picture, bald).mean() > 0.05 and alpha[inside].min() > 250 and alpha[~inside].mean() < 2


def test_a_new_background_warns_that_it_hides_the_other_people(ask, sent, pair):
    wall = {"concept": "background"}
    edit = {"target": wall, "replacement": {"image": sent(FRIEND)} | wall}
    assert "other people" in ask("/replace_slot", image=pair, **edit)["warnings"][0]
    assert ask("/replace_slot", image=sent(ME), **edit)["warnings"] == []


def test_a_phones_picture_comes_back_upright_and_is_decoded_once(ask, sent, portraits, kit, monkeypatch):
    upright, exif, decoded = Image.open(portraits / ME).crop((60, 0, 391, 448)), Image.Exif(), []
    exif[0x0112] = 6
    upload = kit.base64(upright.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)
    monkeypatch.setattr("slotpaint.editing.decoded.read_picture", lambda data: decoded.append(1) or read_picture(data))
    monkeypatch.setattr(uploads, "file_bytes", lambda _: pytest.fail("its base64 was decoded again"))
    first, again = (ask("/replace_slot", image=upload, target=HAIR, replacement=None) for _ in range(2))
    changed = kit.changed(ImageOps.exif_transpose(kit.decoded(upload)), kit.decoded(first["image"]))
    assert changed[:150].mean() > 0.1 and not changed[350:].any()
    assert again == first and len(decoded) == 1


def test_the_library_has_tiles_pictures_and_neighbours(client, ask):
    listed = client.get("/models/portraits/concepts").json()
    assert [concept["name"] for concept in listed["concepts"]] == PARTS and listed["notice"] is None
    assert len(tiles(client, "face")) == 6
    first = tiles(client)[0]
    thumbnails = [client.get(tiles(client, concept)[0]["thumbnail"]).content for concept in PARTS]
    assert len(set(thumbnails)) == 4 and {Image.open(io.BytesIO(each)).size for each in thumbnails} == {(160, 160)}
    whole = client.get(f"/models/portraits/slots/{first['id']}/picture.jpg").content
    assert Image.open(io.BytesIO(whole)).size == (448, 448)
    upload = {"image": base64.b64encode(whole).decode()} | HAIR
    for slot in ({"id": first["id"]}, upload):
        found = ask("/similar", slot=slot, k=3)["slots"]
        assert found[0]["id"] == first["id"] and [tile["concept"] for tile in found] == ["hair"] * 3
    suggested = ask("/suggest", k=50, **upload)
    assert suggested["total"] == len(tiles(client)) and suggested["slots"][-1]["id"] == first["id"]


def test_suggestions_rank_by_pose_whichever_way_the_head_is_turned(ask, sent, kit):
    plain = ask("/suggest", image=sent(ME), concept="face", k=6)["slots"]
    scores = [tile["score"] for tile in plain]
    assert scores == sorted(scores, reverse=True) and scores[0] > scores[-1]
    mirrored = ask("/suggest", image=kit.base64(ImageOps.mirror(kit.decoded(sent(ME)))), concept="face", k=3)["slots"]
    assert plain[0]["id"] in [tile["id"] for tile in mirrored]


def test_a_bare_vector_stands_for_the_nearest_library_slot(client, ask, sent):
    wanted = {"id": tiles(client)[0]["id"]}
    exact = ask("/replace_slot", image=sent(ME), target=HAIR, replacement=wanted)
    near = ask("/replace_slot", image=sent(ME), target=HAIR, replacement={"vector": exact["slots"][2]["vector"]})
    assert near["image"] == exact["image"] and near["slots"][2]["id"] == wanted["id"]
    assert exact["warnings"] == [] and "nearest library slot" in near["warnings"][0]


def test_completing_fills_the_missing_parts_by_the_seed(ask, sent):
    face = {"image": sent(ME), "concept": "face"}
    replies = [ask("/complete", slots=[face], seed=seed) for seed in (1, 1, 2)]
    assert replies[0] == replies[1] and replies[0]["image"] != replies[2]["image"]
    assert [slot["concept"] for slot in replies[0]["slots"]] == ["face", "background", "hair", "clothes"]
    drawn = ask("/shuffle", seed=1)
    assert ask("/compose", slots=drawn["slots"])["image"] == drawn["image"]


def test_a_kept_part_outlives_the_server_and_swaps_as_its_upload_did(kit, client, ask, sent, swapped, start, data_dir):
    drawn = ask("/compose", slots=[*swapped["slots"], HAIR], seed=5)["slots"][-1]["id"]
    kept = client.post("/models/portraits/slots", json={"image": sent(FRIEND), "selector": HAIR}).json()
    assert tiles(client)[0] == kept and client.get(kept["thumbnail"]).status_code == 200
    assert ask("/similar", slot=swapped["slots"][2], k=1)["slots"][0]["id"] == kept["id"]
    assert kept["id"] in [tile["id"] for tile in ask("/suggest", image=sent(ME), concept="hair", k=50)["slots"]]
    assert ask("/compose", slots=[*swapped["slots"], HAIR], seed=5)["slots"][-1]["id"] == drawn
    with start(data_dir) as later:
        body = {"model": "portraits", "image": sent(ME), "target": HAIR, "replacement": kept}
        worn = later.post("/replace_slot", json=body).json()["image"]
        assert kit.psnr(kit.decoded(worn), kit.decoded(swapped["image"])) > 40
    assert client.delete(f"/models/portraits/slots/{kept['id']}").status_code == 204
    assert client.delete(f"/models/portraits/slots/{drawn}").status_code == 422
    assert kept not in tiles(client)


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"replacement": {"place": [0.2, 0.2]}}, 422, "replacement.place: a part cannot be moved to a point"),
        ({"target": {"concept": "hat"}}, 404, "target.concept: there is no concept 'hat'"),
        ({"target": {"index": 9}}, 422, "target.index"),
        ({"replacement": {"id": "0123456789ab-hair"}}, 404, "replacement.id: the library has no slot"),
        ({"replacement": {"id": "kept-0-0-hair"}}, 404, "replacement.id: the library has no slot"),
        ({"replacement": {"vector": [1.0]}}, 422, "replacement.vector: must have"),
    ],
)
def test_a_bad_edit_names_its_field(client, sent, change, status, words):
    body = {"model": "portraits", "image": sent(ME), "target": HAIR, "replacement": None} | change
    reply = client.post("/replace_slot", json=body)
    assert reply.status_code == status and reply.json()["detail"].startswith(words)


@pytest.mark.parametrize("size", [(300, 200), (1, 1), (900, 3)])
def test_a_picture_with_no_face_gets_a_plain_message(client, kit, size):
    wall = kit.base64(Image.linear_gradient("L").resize(size))
    reply = client.post("/decompose", json={"model": "portraits", "image": wall})
    assert reply.status_code == 422 and reply.json()["detail"].startswith("image: no face was found")


def test_what_only_one_family_does_is_refused_plainly(client, sent):
    compared = client.post("/compare", json={"against": "portraits", "slots": [{"vector": [0.0]}]})
    assert compared.status_code == 422 and "against: the slots of 'portraits' keep their pixels" in compared.text
    assert "only a model for photographs" in client.post("/suggest", json={"image": sent(ME)}).text
    assert client.get("/models/avatars/setup").json() == {"ready": True, "steps": []}


def test_a_model_of_drawings_points_a_photograph_to_photos(post, sent, shared, kit):
    for path in ("/open", "/decompose"):
        reply = post(path, image=sent(ME))
        assert reply["suggested_model"] == "photos" and "`photos`" in reply["warnings"][0]
    cartoon = post("/open", image=kit.base64(Image.open(min((shared / "data/cartoon-set").glob("*.png")))))
    assert cartoon["suggested_model"] == "cartoons"
