"""Finding a hairstyle: tags, varied suggestions, previews, and what is offered when a swap cannot be good."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from slotpaint.cli import main
from slotpaint.model.families.portraits.network import PortraitModel

HAIR = {"concept": "hair"}
SLOTS = "/models/portraits/concepts/hair/slots"
TURBAN, BLOND, GINGER, FRINGE, GREY = "female-24", "female-38", "female-01", "female-37", "male-17"
SHORT_AND_BLACK = ["male-12", "male-37", "male-83"]
LIBRARY = sorted([TURBAN, BLOND, GINGER, FRINGE, GREY, *SHORT_AND_BLACK])


@pytest.fixture(scope="module")
def data_dir(portraits, tmp_path_factory):
    (folder := (home := tmp_path_factory.mktemp("data")) / "library").mkdir()
    for name in LIBRARY:
        shutil.copy(portraits / f"{name}.jpg", folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOTPAINT_PORTRAITS", str(folder))
        patch.setattr("slotpaint.server.app.DOWNLOAD_WAIT_SECONDS", 600)
        yield home


@pytest.fixture(scope="module")
def client(start, data_dir):
    with start(data_dir) as client:
        yield client


@pytest.fixture(scope="module")
def tiles(client):
    """The library's hair, by its pictures' names."""
    faces = client.get(SLOTS.replace("hair", "face")).json()["slots"]
    listed = {tile["id"]: tile for tile in client.get(SLOTS).json()["slots"]}
    return {name: listed[face["id"].replace("face", "hair")] for name, face in zip(LIBRARY, faces, strict=True)}


@pytest.fixture(scope="module")
def me(portraits, kit):
    return kit.base64(Image.open(portraits / "male-43.jpg"))


def test_hair_has_tags_and_true_colours_and_is_filtered_by_them(client, post, tiles):
    assert [tiles[name]["colour"] for name in (BLOND, GINGER, GREY, TURBAN)] == ["blond", "ginger", "grey", "red"]
    assert [tiles[name]["tags"] for name in (GINGER, FRINGE, GREY)] == [["long"], ["medium", "fringe"], ["short"]]
    for query, names in (("tag=headwear", [TURBAN]), ("tag=medium,fringe", [FRINGE]), ("colour=red", [])):
        assert client.get(f"{SLOTS}?{query}").json()["slots"] == [tiles[name] for name in names]
    found = post("/similar", model="portraits", slot=tiles[GREY], tag="long")
    assert [tile["id"] for tile in found["slots"]] == [tiles[GINGER]["id"]] and found["warnings"] == []
    hair = client.get("/models/portraits/concepts").json()["concepts"][2]
    assert all(client.get(SLOTS, params={"tag": tag["name"]}).json()["total"] == tag["size"] for tag in hair["tags"])
    assert "tag: there is no tag 'mullet'" in client.get(SLOTS, params={"tag": "mullet"}).json()["detail"]


@pytest.mark.parametrize(("colour", "listed"), [(None, "blond"), ("ginger", "ginger")])
def test_kept_hair_has_tags_and_the_colour_that_it_was_kept_in(client, post, portraits, kit, colour, listed):
    image = kit.base64(Image.open(portraits / "female-27.jpg"))
    kept = post("/models/portraits/slots", image=image, selector=HAIR, colour=colour)
    assert client.get(SLOTS, params={"tag": "long,curly", "colour": listed}).json()["slots"][0] == kept
    client.delete(f"/models/portraits/slots/{kept['id']}")


def test_suggestions_differ_and_have_headwear_only_when_it_is_asked_for(post, tiles, me):
    suggested = post("/suggest", model="portraits", image=me)["slots"]
    assert len(suggested) == len(LIBRARY) - 1 and tiles[TURBAN]["id"] not in [tile["id"] for tile in suggested]
    assert len({(tile["colour"], *tile["tags"]) for tile in suggested[:4]}) == 4
    [asked] = post("/suggest", model="portraits", image=me, tag="headwear")["slots"]
    assert asked["id"] == tiles[TURBAN]["id"]


def test_hair_that_the_frame_cuts_off_gets_a_warning_and_an_alternative_that_fits(post, tiles, me, portraits, kit):
    def swap(replacement):
        return post("/replace_slot", model="portraits", image=me, target=HAIR, replacement=replacement)

    donor = Image.open(portraits / "female-27.jpg")
    whole, cut = (swap({"image": kit.base64(each)} | HAIR) for each in (donor, donor.crop((150, 75, 330, 260))))
    assert (whole["warnings"], whole["alternative"]) == ([], None) and "frame cuts" in cut["warnings"][0]
    red, green, blue = bytes.fromhex(cut["alternative"]["colour"][1:])
    assert cut["alternative"]["id"] in (tiles[BLOND]["id"], tiles[GINGER]["id"]) and red > green > blue and red > 100
    taken = swap(cut["alternative"])
    assert (taken["warnings"], taken["alternative"]) == ([], None)
    assert taken["slots"][2]["colour"] == cut["alternative"]["colour"]


def test_a_donor_who_faces_another_way_is_warned_of_whichever_way_that_is(post, tiles, me, portraits, kit):
    turned = Image.open(portraits / "female-65.jpg")
    donors = [{"image": kit.base64(each)} | HAIR for each in (turned, ImageOps.mirror(turned))]
    reply = post("/variations", model="portraits", image=me, target=HAIR, replacements=[*donors, tiles[GREY]])
    assert "faces another way" in reply["warnings"][0] and list(map(bool, reply["alternatives"])) == [True, True, False]


def test_brows_that_a_fringe_hides_are_warned_of_and_get_a_fringe_first(post, tiles, portraits, kit):
    body = {"model": "portraits", "image": kit.base64(Image.open(portraits / "male-71.jpg"))}
    reply = post("/replace_slot", **body, target=HAIR, replacement=tiles[GREY])
    assert "hides brows" in reply["warnings"][0] and reply["alternative"]["id"] == tiles[FRINGE]["id"]
    assert post("/suggest", **body)["slots"][0]["id"] == tiles[FRINGE]["id"]


def test_short_hair_in_the_place_of_much_is_warned_of_and_longer_is_offered(post, tiles, portraits, kit):
    image = kit.base64(Image.open(portraits / "female-27.jpg"))
    reply = post("/replace_slot", model="portraits", image=image, target=HAIR, replacement=tiles[GREY])
    assert "must be guessed" in reply["warnings"][0]
    assert reply["alternative"]["id"] in [tiles[name]["id"] for name in (BLOND, FRINGE, GINGER)]


@pytest.mark.parametrize(("name", "flaw"), [("male-68", "runs into the wall"), ("male-15", "headwear is seldom")])
def test_an_upload_that_is_hard_to_cut_out_is_warned_of(post, me, portraits, kit, name, flaw):
    donor = {"image": kit.base64(Image.open(portraits / f"{name}.jpg"))} | HAIR
    assert flaw in post("/replace_slot", model="portraits", image=me, target=HAIR, replacement=donor)["warnings"][0]


@pytest.mark.parametrize("model", ["portraits", "photos"])
def test_a_preview_is_a_close_up_of_the_whole_swap(post, tiles, me, kit, model):
    body = {"model": model, "image": me, "target": HAIR, "replacements": [tiles[BLOND], tiles[FRINGE], None]}
    previews = list(map(kit.decoded, post("/variations", **body, preview=96)["images"]))
    wholes = list(map(kit.decoded, post("/variations", **body)["images"]))
    assert [preview.size for preview in previews] == [(96, 96)] * 3
    likeness = np.array([[kit.psnr(preview, whole) for whole in wholes] for preview in previews])
    assert likeness.argmax(1).tolist() == [0, 1, 2]


def test_a_preview_reads_no_donor(post, tiles, me, monkeypatch):
    post("/decompose", model="portraits", image=me)
    monkeypatch.setattr(PortraitModel, "detect", lambda *_: pytest.fail("a picture was read"))
    post("/variations", model="portraits", image=me, target=HAIR, replacements=list(tiles.values()), preview=64)


def test_any_model_gives_square_previews_of_a_sound_size(client, post, kit):
    body = {"image": kit.base64(kit.avatar()), "target": HAIR, "replacements": [HAIR]}
    assert kit.decoded(post("/variations", **body, preview=40)["images"][0]).size == (40, 40)
    assert "preview: must be from" in client.post("/variations", json=body | {"preview": 9000}).json()["detail"]


def test_the_command_compares_styles_and_names_an_alternative(data_dir, tiles, portraits, tmp_path, capsys):
    def run(*words):
        options = ["--model", "portraits", "--data-dir", str(data_dir), "--target", "hair", "-o", str(tmp_path)]
        return main(["replace", str(portraits / "male-43.jpg"), *options, *words])

    assert run("--count", "4", "--sheet") == run("--count", "2") == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["male-43-1.png", "male-43-2.png", "male-43.png"]
    assert Image.open(tmp_path / "male-43.png").width == 2 * 256 + 4
    assert run("--sheet", "--count", "0") == 1 and "--count: say how many" in capsys.readouterr().err
    assert run("--with", str(portraits / "female-65.jpg")) == 0
    assert "This style fits: --with " in "".join(capsys.readouterr())
