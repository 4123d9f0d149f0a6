"""A kept slot stores and shows nothing but itself, outlives its deletion as a file, and takes no room once deleted."""

import base64
import io
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import slotpaint
from slotpaint import FromLibrary, FromPicture, Selector, Slot
from slotpaint.editing.slot_files import CHUNK
from slotpaint.editing.work import KeptSlot, Work
from slotpaint.imaging.pictures import digest, png_bytes, read_picture
from slotpaint.server.access import Access
from slotpaint.training.recipes.parts.review import Review

FORMATS = Path(__file__).parents[1] / "formats"
SECRET = (255, 0, 255)
EVERYWHERE = [{"points": [[0, y], [1, y]], "radius": 0.25} for y in (0.1, 0.5, 0.9)]
each_model = pytest.mark.parametrize("model", ["portraits", "snowmen", "photos"])


def marked(picture, *boxes):
    """A picture with squares of a colour that must not come out of the server again."""
    picture = picture.convert("RGB")
    for box in boxes:
        picture.paste(SECRET, tuple(round(each) for each in np.multiply(box, picture.size * 2)))
    return picture


def shows_secret(data):
    """Whether a file shows that colour, even under what is transparent, or in a map that it carries."""
    image = Image.open(io.BytesIO(data))
    maps = json.loads(image.info.get(CHUNK, "{}")).get("maps", {}).values()
    has = (np.abs(np.asarray(image.convert("RGB"), int) - SECRET).max(-1) < 50).any()
    return has or any(shows_secret(base64.b64decode(each)) for each in maps)


def stored_picture(data_dir, id):
    with closing(sqlite3.connect(data_dir / "work.sqlite3")) as database:
        return database.execute("SELECT picture FROM kept WHERE id = ?", [id]).fetchone()[0]


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    shutil.unpack_archive(FORMATS / "pixel-models-1.zip", folder := tmp_path_factory.mktemp("data"))
    return folder


@pytest.fixture(scope="module")
def client(start, data_dir, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOTPAINT_PORTRAITS", str(tmp_path_factory.mktemp("none")))
        patch.setattr("slotpaint.server.app.DOWNLOAD_WAIT_SECONDS", 600)
        with start(data_dir) as client:
            yield client


@pytest.fixture
def case(model, kit, request):
    """A marked picture, the selector of a slot that is clear of the marks, and another picture with its target."""
    if model == "portraits":
        friend, me = (Image.open(request.getfixturevalue("portraits") / f"female-{n}.jpg") for n in (19, 12))
        hair = {"concept": "hair"}
        return marked(friend, (0, 0, 0.05, 0.05), (0.48, 0.5, 0.51, 0.52)), hair, me, hair
    if model == "snowmen":
        return marked(kit.snowman(1), (0.54, 0.4, 0.57, 0.43)), {"concept": "coat"}, kit.snowman(2), {"concept": "coat"}
    picture = marked(kit.toys("egg", "block")[0], (0.65, 0.6, 0.7, 0.7), (0.72, 0.5, 0.73, 0.52))
    return picture, {"at": [0.79, 0.64]}, kit.toys("ball")[0], {"at": [0.19, 0.62]}


@pytest.fixture
def kept(post, model, case, kit):
    return post(f"/models/{model}/slots", image=kit.base64(case[0]), selector=case[1])["id"]


def served(client, model, id):
    """Every picture that a client can get from a slot's id."""
    files = [client.get(f"/models/{model}/slots/{id}/{name}") for name in ("thumbnail.png", "picture.jpg", "slot.png")]
    yield from (file.raise_for_status().content for file in files)
    for slot in ({"id": id}, {"id": id, "strokes": EVERYWHERE}, {"id": id, "canvas": True, "scale": 0.5}):
        for route, body in (("/compose", {"slots": [slot]}), ("/locate", {"slot": slot})):
            yield base64.b64decode(client.post(route, json=body | {"model": model}).raise_for_status().json()["image"])


@each_model
def test_nothing_but_the_slot_is_stored_or_served(client, data_dir, model, case, kept, kit):
    assert shows_secret(kit.saved(case[0])) and digest(case[0]) not in kept
    assert not any(map(shows_secret, [stored_picture(data_dir, kept), *served(client, model, kept)]))


@each_model
def test_a_kept_slot_draws_as_its_picture_does_and_as_a_file_once_deleted(client, post, model, case, kept, kit):
    edit = {"model": model, "image": kit.base64(case[2]), "target": case[3]}
    stored = post("/replace_slot", **edit, replacement={"id": kept})["image"]
    direct = post("/replace_slot", **edit, replacement={"image": kit.base64(case[0])} | case[1])["image"]
    assert kit.psnr(kit.decoded(stored), kit.decoded(direct)) > 36 > kit.psnr(kit.decoded(stored), case[2])

    file = base64.b64encode(client.get(f"/models/{model}/slots/{kept}/slot.png").content).decode()
    alone = post("/compose", model=model, slots=[{"id": kept}])["image"]
    client.delete(f"/models/{model}/slots/{kept}").raise_for_status()
    assert client.post("/replace_slot", json=edit | {"replacement": {"id": kept}}).status_code == 404
    assert post("/replace_slot", **edit, replacement={"id": kept, "image": file})["image"] == stored
    reply = post("/compose", model=model, slots=[{"id": kept, "image": file}])
    assert reply["image"] == alone == post("/compose", model=model, slots=reply["slots"])["image"]
    for route in ("/locate", "/similar"):
        post(route, model=model, slot={"id": kept, "image": file})


@each_model
def test_a_file_that_is_altered_or_of_another_slot_is_refused_or_drawn(client, model, case, kept, kit):
    image = read_picture(client.get(f"/models/{model}/slots/{kept}/slot.png").content)
    header = json.loads(image.info[CHUNK])

    def status(changes, picture=image):
        slot = {
            "id": kept,
            "image": base64.b64encode(png_bytes(picture, {CHUNK: json.dumps(header | changes)})).decode(),
        }
        edit = {"model": model, "image": kit.base64(case[2]), "target": case[3], "replacement": slot}
        replies = (
            client.post("/replace_slot", json=edit),
            client.post("/compose", json={"model": model, "slots": [slot]}),
        )
        return max(reply.status_code for reply in replies)

    refused = [{"id": "kept-0"}, {"version": 99}, {"size": [9000, 9000]}, {"corner": [5000, 0]}, {"numbers": {}}]
    assert {status(changes) for changes in refused} == {422} == {status({}, Image.new("RGBA", image.size))}
    for value in (0, 1e6):
        assert status({"numbers": {name: [value] * len(each) for name, each in header["numbers"].items()}}) in (
            200,
            422,
        )
    plain = {"model": model, "slots": [{"id": kept, "image": kit.base64(case[0])}]}
    assert "slot.png" in client.post("/compose", json=plain).json()["detail"]


def test_a_file_outlives_its_model_and_a_merge_of_its_part(tmp_path, kit):
    for folder in ("before", "after"):
        shutil.unpack_archive(FORMATS / "pixel-models-1.zip", tmp_path / folder)
    Review(tmp_path / "after" / "models" / "snowmen").merge(["part-2", "part-3"])
    before, after = (slotpaint.load("snowmen", data_dir=tmp_path / folder) for folder in ("before", "after"))
    id = before.keep(kit.snowman(1), "part-2").id
    drawn = before.compose([Slot([], id=id, image=read_picture(before.library.slot_png(id)))])
    assert kit.psnr(after.compose(drawn.slots).image, drawn.image) > 40


def test_only_a_kept_slot_with_pixels_has_a_file(client, post, kit):
    own = client.get("/models/photos/concepts/background/slots").json()["slots"][-1]["id"]
    drawn = post("/models/avatars/slots", image=kit.base64(kit.avatar()), selector={"concept": "hair"})["id"]
    paths = f"photos/slots/{own}", f"avatars/slots/{drawn}", "photos/slots/kept-0"
    assert [client.get(f"/models/{path}/slot.png").status_code for path in paths] == [422, 422, 404]


@pytest.mark.parametrize(("model", "selector"), [("avatars", "hair"), ("scenes", Selector(index=0))])
def test_a_drawn_model_stores_nothing_but_the_slot(model, selector, tmp_path, kit):
    studio = slotpaint.load(model, data_dir=tmp_path)
    picture = kit.avatar(clothesColor="#ff00ff")
    if model == "scenes":
        picture = marked(studio.shuffle(objects=1).image, (0, 0, 0.04, 0.04))
        selector = Selector(
            at=next(slot.centre for slot in studio.open(picture).slots if slot.centre and slot.centre[1] > 0.2)
        )
    id = studio.keep(picture, selector).id
    assert shows_secret(kit.saved(picture)) and not shows_secret(stored_picture(tmp_path, id))
    assert not shows_secret(kit.saved(studio.library.kept.readable(id)))


@pytest.mark.parametrize("model", ["portraits"])
def test_a_part_that_was_stored_with_its_photograph_works_and_stops_showing_it(client, post, data_dir, case, kit):
    picture, hair, me, _ = case
    id = f"kept-{digest(picture)}-0-hair"
    whole = png_bytes(picture)
    Work(data_dir).keep("shipped/portraits", KeptSlot(id, "older", "hair", "brown", 0.5, 0.4, [0.5] * 200, whole))
    edit = {"model": "portraits", "image": kit.base64(me), "target": hair}
    direct = post("/replace_slot", **edit, replacement={"image": kit.base64(picture)} | hair)["image"]
    assert (
        kit.psnr(kit.decoded(post("/replace_slot", **edit, replacement={"id": id})["image"]), kit.decoded(direct)) > 36
    )
    assert not any(map(shows_secret, [stored_picture(data_dir, id), *served(client, "portraits", id)]))
    assert whole[50_000:50_040] not in (data_dir / "work.sqlite3").read_bytes()
    guessed = {"model": "portraits", "slot": {"id": f"photo-{digest(picture)}-0-face"}}
    assert client.post("/locate", json=guessed).status_code == 404


@pytest.mark.parametrize(("archive", "model"), [("pixel-models-1", "toys"), ("version-1", "compact")])
def test_an_older_slot_is_pared_in_the_data_folder_unless_the_server_is_read_only(start, archive, model, tmp_path):
    shutil.unpack_archive(FORMATS / f"{archive}.zip", tmp_path)
    [row] = Work(tmp_path).kept_rows(model)
    whole, thumbnails = stored_picture(tmp_path, row.id), set()
    for read_only in (True, False):
        with start(tmp_path, access=Access(read_only=read_only)) as client:
            thumbnails.add(client.get(f"/models/{model}/slots/{row.id}/thumbnail.png").raise_for_status().content)
        assert (stored_picture(tmp_path, row.id) == whole) == read_only
    pared = np.asarray(Image.open(io.BytesIO(stored_picture(tmp_path, row.id))))
    assert len(thumbnails) == 1 and not pared[pared[..., 3] == 0].any()


def test_deleting_gives_back_the_space_and_leaves_no_bytes(tmp_path):
    shutil.unpack_archive(FORMATS / "version-1.zip", tmp_path)
    work, noise = Work(tmp_path), np.random.default_rng(0).bytes(200_000)
    before = work.path.stat().st_size
    for number in range(6):
        work.keep(f"model-{number // 3}", KeptSlot(f"kept-{number}", "", "hair", "red", 0, 0, [0], noise))
    assert all(work.forget("model-0", f"kept-{number}") for number in range(3))
    work.rename_model("model-1", None)
    assert work.path.stat().st_size < before + 20_000 and noise[:40] not in work.path.read_bytes()


def test_searching_and_listing_read_no_slot_twice(tmp_path, kit, monkeypatch):
    studio = slotpaint.load("photos", data_dir=tmp_path)
    egg = Selector(at=(0.79, 0.64))
    first = Work(tmp_path).kept("shipped/photos", studio.keep(picture := kit.toys("egg")[0], egg).id)
    for number in range(20):
        Work(tmp_path).keep("shipped/photos", replace(first, id=f"kept-{number}"))
    reads, read = [], Work.kept
    monkeypatch.setattr(Work, "kept", lambda self, model, id: reads.append(id) or read(self, model, id))
    for _ in range(2):
        assert all(tile.kept for tile in studio.similar(FromPicture(picture, egg), 21))
        studio.library.concepts()
    assert len(reads) == len(set(reads))
    studio.compose([FromLibrary(first.id)])
