"""Someone else changes the server, and the page is not told: its pictures go on working."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

STORED = Path(__file__).parents[1] / "formats" / "pixel-models-1.zip"


@pytest.fixture(scope="module")
def api(serve, tmp_path_factory):
    """A server that others can reach, with a parts model, `snowmen`, and one of objects, `toys`."""
    folder = tmp_path_factory.mktemp("server")
    shutil.unpack_archive(STORED, folder / "data")
    with serve(folder, "--allow-host", "paint.test") as client:
        yield client


@pytest.fixture
def opened(new_editor):
    """Opens a model's sample. A parts model starts with its welcome screen."""

    def make(model):
        editor = new_editor()
        editor.page.goto(f"/?model={model}")
        if not model.startswith("toys"):
            editor.button("Try sample 1").click()
        expect(editor.page.locator("#prompt .card").first).to_be_visible(timeout=120_000)
        expect(editor.tiles(None).first).to_be_visible()
        return editor

    return make


def copy_of(api, model):
    reply = api.post("/models/import", files={"file": api.get(f"/models/{model}/export").content})
    return reply.raise_for_status().json()["name"]


def swap(editor, concept, index):
    editor.browse(concept)
    editor.apply_tile(index, concept)


def test_a_picture_and_a_saved_prompt_follow_a_merge_a_split_and_a_rename(opened, api):
    name = copy_of(api, "snowmen")
    editor = opened(name)
    cards = editor.page.locator("#prompt .card")
    swap(editor, "coat", 1)
    editor.button("Save this prompt").click()
    expect(editor.page.locator("#dialog")).to_contain_text("Everyone who can open this server will be able to see")
    editor.answer("Save", "Wrapped up")
    expect(editor.button("Wrapped up")).to_be_visible()

    api.post(f"/models/{name}/parts/merge", json={"names": ["part-2", "part-3"]}).raise_for_status()
    swap(editor, "coat", 2)
    expect(cards).to_have_count(3)
    api.post(f"/models/{name}/parts/resize", json={"count": 4}).raise_for_status()
    editor.edit("Flip")
    expect(cards).to_have_count(4)

    api.patch(f"/models/{name}", json={"name": "renamed"}).raise_for_status()
    assert copy_of(api, "snowmen") == name
    editor.edit("Smaller")
    expect(editor.model_option("renamed")).to_have_attribute("aria-pressed", "true")
    expect(editor.error).to_be_empty()
    editor.wait_until_stored(steps=5, index=4)

    api.patch("/models/renamed", json={"name": "again"}).raise_for_status()
    editor.page.reload()
    editor.expect_steps(5)
    expect(editor.model_option("again")).to_have_attribute("aria-pressed", "true")
    editor.choose_model("avatars")
    with editor.new_picture():
        editor.button("Wrapped up").click()
    expect(editor.model_option("again")).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize(("model", "keep"), [("snowmen", "Keep Coat in the library"), ("toys", "Keep")])
def test_a_picture_keeps_a_kept_slot_that_is_deleted_and_then_its_model_too(opened, api, model, keep):
    name = copy_of(api, model)
    editor = opened(name)
    page = editor.page
    if model == "toys":
        page.locator("#prompt .card-face").last.click()
    editor.button(keep).click()
    expect(page.locator("#dialog")).to_contain_text("Everyone who can open this server will be able to see it")
    editor.answer("Keep")
    tile = page.get_by_role("button", name="kept on this server")
    kept = tile.get_attribute("data-slot-id")
    expect(page.get_by_role("button", name="kept by you")).to_have_count(0)
    with editor.new_step():
        tile.click()
    editor.wait_until_stored(steps=2, index=1)
    before = editor.download()[1]

    api.delete(f"/models/{name}/slots/{kept}").raise_for_status()
    assert (editor.pixels(editor.download()[1]) == editor.pixels(before)).all()
    editor.edit("Flip")
    editor.open_brush()
    editor.paint((0.4, 0.5), (0.6, 0.5))
    editor.wait_until_stored(steps=4, index=3)

    exported = api.get(f"/models/{name}/export").content
    api.delete(f"/models/{name}").raise_for_status()
    api.post("/models/import", files={"file": exported}).raise_for_status()
    page.reload()
    editor.expect_steps(4)
    editor.steps.nth(1).click()
    assert (editor.pixels(editor.download()[1]) == editor.pixels(before)).all()
    assert kept in [slot.get("id") for slot in editor.prompt()]


@pytest.mark.parametrize("is_upgraded", [True, False])
def test_a_step_of_version_3_gains_the_file_of_its_kept_slot_or_else_is_read_again(opened, api, kit, is_upgraded):
    body = {"image": kit.base64(kit.snowman(40)), "selector": {"concept": "coat"}}
    kept = api.post("/models/snowmen/slots", json=body).json()["id"]
    editor = opened("snowmen")
    page = editor.page
    # That version stored neither the model's id nor the slot's file.
    page.route("**/open", lambda route: route.fulfill(json=route.fetch().json() | {"model_id": None}))
    page.route("**/slot.png", lambda route: route.fulfill(status=404))
    with editor.new_picture():
        editor.button("Edit sample 1").click()
    editor.browse("coat")
    with editor.new_step():
        page.locator(f"[data-slot-id='{kept}']").click()
    editor.wait_until_stored(steps=2, index=1)
    shown = editor.shown()
    page.unroute_all()
    if is_upgraded:
        page.reload()
        editor.expect_steps(2)

    api.delete(f"/models/snowmen/slots/{kept}").raise_for_status()

    assert (editor.pixels(editor.download()[1]) == editor.pixels(shown)).all()
    assert (kept in [slot.get("id") for slot in editor.prompt()]) == is_upgraded
    editor.edit("Flip")
