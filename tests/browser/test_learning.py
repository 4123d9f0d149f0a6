"""A model of the user's own: from a dropped folder to its named parts, and managing it."""

import json
import shutil
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from slotpaint.folders import SHIPPED

EXPORTED = Path(__file__).parents[1] / "formats" / "model-1.slotpaint"
# It may have to download DINOv2.
JOB_MS = 300_000


@pytest.fixture(autouse=True)
def tidy(api):
    """Leaves the server as the other modules expect it."""
    yield
    for job in api.get("/jobs").json()["jobs"]:
        api.post(f"/jobs/{job['id']}/cancel")
        while api.delete(f"/jobs/{job['id']}").status_code == 422:
            time.sleep(0.1)
    for model in api.get("/own-models").json()["models"]:
        if model["name"] != "twin":
            api.delete(f"/models/{model['name']}").raise_for_status()


def drop(editor, path):
    """Drag a file or a folder in from the desktop. A made-up event could not carry a folder."""
    desktop = editor.page.context.new_cdp_session(editor.page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        desktop.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 300, "data": data})


def test_a_dropped_folder_becomes_a_model_whose_parts_are_reviewed_and_named(editor, api, kit, tmp_path):
    page = editor.page
    (folder := tmp_path / "snowmen" / "winter").mkdir(parents=True)
    for seed in range(30):
        kit.snowman(seed).save(folder / f"{seed}.png")
    (folder / "cut.png").write_bytes(kit.saved(kit.snowman(30))[:-200])
    (folder / "notes.txt").write_text("Not a picture.")
    drop(editor, folder.parent)
    expect(page.locator("#kinds label:has(.suggested:visible):has(:checked)")).to_contain_text("Parts of one subject")
    editor.button("Learn").click()
    expect(editor.button("Cancel the job")).to_be_visible()

    page.reload()
    expect(page.locator("#job-stage")).to_have_text("Finished", timeout=JOB_MS)
    [job] = api.get("/jobs").json()["jobs"]
    expect(page.locator("#job-verdict")).to_contain_text(job["verdict"]["why"])
    expect(page.locator("#job-sheet-image")).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator("#job-skipped li")).to_contain_text(["snowmen/winter/cut.png", "snowmen/winter/notes.txt"])

    picture = {"image": kit.base64(kit.snowman(31))}
    kept = api.post("/models/snowmen/slots", json=picture | {"selector": {"concept": "part-1"}}).json()["id"]
    editor.button("Review the parts").click()
    cards = page.locator("#review-parts li")
    for control, count in [("More parts", 5), ("Fewer parts", 4), ("Split background", 5)]:
        editor.button(control).click()
        expect(cards).to_have_count(count)
    for place in (2, 3):
        cards.nth(place).get_by_role("checkbox").check()
    editor.button("Merge 2 parts").click()
    expect(cards).to_have_count(4)
    field = page.get_by_label("Name of part 2")
    field.fill("a/b")
    field.press("Enter")
    expect(page.locator("#model-dialog-error")).to_contain_text("must be up to 40 letters")
    expect(field).to_have_value("part-1")
    field.fill("тёплая шуба")
    field.press("Enter")
    expect(page.get_by_alt_text("тёплая шуба, on a dozen pictures")).not_to_have_js_property("naturalWidth", 0)

    part = {"concept": "тёплая шуба"}
    assert api.get("/models/snowmen/concepts/тёплая шуба/slots").json()["slots"][0]["id"] == kept
    assert api.post(
        "/replace_slot", json=picture | {"model": "snowmen", "target": part, "replacement": {"id": kept}}
    ).is_success
    copy = api.post("/models/import", files={"file": api.get("/models/snowmen/export").content}).json()
    assert copy == {"name": "snowmen-2", "verdict": job["verdict"], "can_review": True}
    swapped = api.post("/replace_slot", json=picture | {"model": "snowmen-2", "target": part, "replacement": part})
    assert kit.changed(kit.decoded(swapped.json()["image"]), kit.snowman(31)).any()


def test_a_zip_with_too_few_pictures_is_refused_with_the_reasons(phone, kit, tmp_path):
    (folder := tmp_path / "few").mkdir()
    kit.avatar(64).save(folder / "one.png")
    (folder / "<img src=x>.png").write_text("Not a picture.")
    phone.button("New model").tap()
    expect(phone.page.locator("#upload-limits")).to_contain_text("30 to 10,000 pictures")
    phone.choose_file("few.zip", Path(shutil.make_archive(folder, "zip", folder)).read_bytes(), "#choose-files")
    expect(phone.page.locator("#model-dialog-error")).to_contain_text("1 different readable picture, and a model needs")
    phone.page.get_by_text("1 file skipped").tap()
    expect(phone.page.locator("#refused-files li")).to_contain_text("<img src=x>.pngThis is not a PNG")
    expect(phone.button("Choose a folder")).to_be_in_viewport(ratio=1)


def test_a_model_is_imported_renamed_exported_and_deleted(editor):
    page = editor.page
    drop(editor, EXPORTED)
    expect(page.locator("#own-models li", has_text="mixture")).to_contain_text("WeakIt had little time.")
    editor.expect_accessible()
    editor.button("Open “mixture”").click()
    expect(editor.model_option("mixture")).to_have_attribute("aria-pressed", "true")
    editor.button("Manage your models").click()

    editor.button("Rename “mixture”").click()
    editor.answer("Rename", "twin")
    expect(page.locator("#model-dialog-error")).to_contain_text("There is already a model")
    editor.button("Rename “mixture”").click()
    editor.answer("Rename", "Мои фигуры")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export “Мои фигуры” as one file").click()
    assert download.value.suggested_filename == "Мои фигуры.slotpaint"
    editor.choose_file("copy.slotpaint", download.value.path().read_bytes(), "#import-model")
    editor.button("Delete “Мои фигуры-2”").click()
    editor.answer("Delete")
    expect(page.locator("#own-models strong")).to_have_text(["twin", "Мои фигуры"])

    editor.button("Close").click()
    expect(editor.model_option("Мои фигуры")).to_have_attribute("aria-pressed", "true")


@pytest.fixture
def snowmen(api, tmp_path):
    """The server has a parts model, whose parts were recognised as those of a head."""
    shutil.unpack_archive(EXPORTED.with_name("pixel-models-1.zip"), tmp_path)
    stored = json.loads((folder := tmp_path / "models" / "snowmen").joinpath("settings.json").read_text())
    for role, part in enumerate(stored["settings"]["parts"]):
        part["role"] = role
    (folder / "settings.json").write_text(json.dumps(stored))
    (folder / "slotpaint-model.json").write_text(json.dumps({"version": 1, "name": "snowmen"}))
    file = Path(shutil.make_archive(folder, "zip", folder)).read_bytes()
    api.post("/models/import", files={"file": file}).raise_for_status()


def test_a_review_says_what_a_merge_costs_and_undoes_it_after_a_reload(snowmen, editor):
    page, undo = editor.page, editor.button("Undo the last change to the parts")
    editor.button("Manage your models").click()
    editor.button("Review “snowmen”").click()
    expect(page.locator("#review-parts li")).to_have_count(4)
    expect(undo).to_be_disabled()
    for name in ("coat", "part-2"):
        page.get_by_label(f"Merge {name}").check()
    editor.button("Merge 2 parts").click()
    expect(page.locator("#review-warning")).to_contain_text("no longer a head")
    page.get_by_label("Name of part 2").fill("body")
    page.get_by_label("Name of part 2").press("Enter")
    expect(page.get_by_label("Merge body")).to_be_visible()
    editor.expect_accessible()

    page.reload()
    undo.click()
    expect(page.get_by_label("Name of part 2")).to_have_value("coat")
    undo.click()
    expect(page.locator("#review-parts li")).to_have_count(4)
    expect(page.locator("#review-warning")).to_be_empty()
    expect(undo).to_be_disabled()


def test_a_models_pictures_are_shown_and_deleted_for_good(snowmen, editor, api):
    page = editor.page
    editor.button("Manage your models").click()
    editor.button("See the pictures of “snowmen”").click()
    tiles = page.locator("#held li")
    expect(tiles).to_have_count(30)
    expect(tiles.first.locator("img")).not_to_have_js_property("naturalWidth", 0)
    editor.button("Tick all").click()
    editor.button("Delete 30 pictures").click()
    editor.answer("Delete")
    expect(page.locator("#model-dialog-error")).to_contain_text("A library needs at least one picture")

    editor.button("Tick none").click()
    chosen = [tiles.nth(place).locator("input") for place in (0, 2)]
    for tick in chosen:
        tick.check()
    gone = {tick.input_value() for tick in chosen}
    editor.expect_accessible()
    editor.button("Delete 2 pictures").click()
    editor.answer("Delete")
    expect(tiles).to_have_count(28)
    slots = api.get("/models/snowmen/concepts/background/slots").json()["slots"]
    assert len(slots) == 28 and not gone & {slot["id"].partition("-")[0] for slot in slots}


def test_a_drawn_models_parts_are_named_and_the_editor_follows(editor, api, tmp_path):
    folder = shutil.copytree(SHIPPED / "cartoons", tmp_path / "heads")
    (folder / "slotpaint-model.json").write_text(json.dumps({"version": 1, "name": "heads"}))
    api.post("/models/import", files={"file": Path(shutil.make_archive(folder, "zip", folder)).read_bytes()})
    page = editor.load("heads").page
    editor.button("Manage your models").click()
    editor.button("Review “heads”").click()
    page.get_by_label("Name of part 3").fill("wig")
    page.get_by_label("Name of part 3").press("Enter")
    expect(page.get_by_alt_text("wig, on a dozen pictures")).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator("#review :is(button, [type=checkbox]):visible")).to_have_text(["Open in the editor"])
    editor.button("Open in the editor").click()
    editor.browse("wig")
    editor.apply_tile(3, "wig")
