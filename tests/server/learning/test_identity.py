"""A model is known by its id, whatever it is called."""

import json
import shutil

import pytest

from slotpaint.editing.recipes import CHUNK
from slotpaint.folders import SHIPPED
from slotpaint.identity import model_id, whole_model
from slotpaint.imaging.containers import separated, with_png_text
from slotpaint.server.access import Access
from slotpaint.server.replies import encoded
from slotpaint.server.uploads import file_bytes


def ids(client):
    return {model["name"]: model["id"] for model in client.get("/models").json()["models"]}


def drawn(client, model):
    body = {"model": model, "slots": [{"concept": "hair"}], "recipe": True}
    return file_bytes(client.post("/compose", json=body).json()["image"])


def opened(client, png):
    return client.post("/open", files={"image": png}, data={"model": "shapes"}).json()


def test_an_id_stays_with_its_model_and_no_other_has_it(idle, data, mine):
    first = ids(idle)["mine"]
    with whole_model(mine) as retrained:
        shutil.copytree(SHIPPED / "digits", retrained, dirs_exist_ok=True)
    idle.patch("/models/mine", json={"name": "new"})
    shutil.copytree(mine.with_name("new"), mine)
    exported = {"file": idle.get("/models/new/export").content}
    idle.post("/models/import", files=exported).raise_for_status()
    found = ids(idle)
    assert found["new"] == first and len(set(found.values())) == len(found) and "new-2" in found

    idle.delete("/models/new")
    idle.post("/models/import", files=exported, params={"name": "back"})
    assert ids(idle)["back"] == first


def test_a_model_with_no_stored_id_keeps_one_in_another_data_folder_and_a_new_model_has_its_own(mine, tmp_path):
    assert model_id(shutil.copytree(mine, tmp_path / "moved" / "mine")) == model_id(mine)
    with whole_model(learned := tmp_path / "other" / "mine") as draft:
        shutil.copytree(mine, draft, dirs_exist_ok=True)
    assert model_id(learned) != model_id(mine)


@pytest.mark.parametrize("has_id", [True, False])
def test_a_saved_prompt_opens_with_its_model_when_another_has_its_name_and_weights(idle, data, mine, has_id):
    png = drawn(idle, "mine")
    if not has_id:
        png = with_png_text(png, CHUNK, json.dumps(json.loads(separated(png)[1][CHUNK]) | {"model_id": None}))
    saved = idle.post("/prompts", json={"name": "first", "image": encoded(png)}).json()
    idle.patch("/models/mine", json={"name": "new"})
    shutil.copytree(SHIPPED / "avatars", mine)

    [listed] = idle.get("/prompts").json()["prompts"]
    reply = opened(idle, idle.get(listed["image"]).content)
    assert (reply["model"], reply["restored"], listed["model"]) == ("new", True, "new")
    assert reply["model_id"] == listed["model_id"] == saved["model_id"] == ids(idle)["new"]


def test_a_recipe_follows_a_rename_and_never_opens_with_a_namesake(idle, data, mine):
    png = drawn(idle, "mine")
    idle.patch("/models/mine", json={"name": "new"})
    shutil.copytree(SHIPPED / "digits", mine)
    assert opened(idle, png)["model"] == "new"
    assert idle.post("/prompts", json={"name": "late", "image": encoded(png)}).json()["model"] == "new"

    recipe = json.loads(separated(png)[1][CHUNK]) | {"fingerprint": "of no other model"}
    png = with_png_text(png, CHUNK, json.dumps(recipe))
    assert opened(idle, png)["model"] == "new"
    idle.delete("/models/new")
    reply = opened(idle, png)
    assert reply["model"] == "shapes" and any("not here" in warning for warning in reply["warnings"])
    assert idle.post("/prompts", json={"name": "late", "image": encoded(png)}).status_code == 422


@pytest.mark.parametrize(
    ("options", "shared"),
    [
        ({}, False),
        ({"allow_hosts": ["localhost:9000"], "access": Access(host="::1")}, False),
        ({"allow_hosts": ["paint.example.org"]}, True),
        ({"access": Access(host="0.0.0.0")}, True),
        ({"access": Access(read_only=True)}, True),
    ],
)
def test_the_list_of_models_says_whether_others_can_reach_the_server(start, data, options, shared):
    assert start(data, **options).get("/models").json()["shared"] is shared
