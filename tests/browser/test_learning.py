"""A model of the user's own: from a dropped folder to its named parts, and managing it."""

import shutil
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

EXPORTED = Path(__file__).parents[1] / "formats" / "model-1.slotpaint"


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


def test_a_zip_with_too_few_pictures_is_refused_with_the_reasons(phone, kit, tmp_path):
    (folder := tmp_path / "few").mkdir()
    kit.avatar(64).save(folder / "one.png")
    (folder / "<img src=x>.png").write_text("Not a picture.")
    phone.button("New model").tap()
    expect(phone.page.locator("#upload-limits")).to_contain_text("30 to 10,000 pictures")
    phone.choose_file("few.zip", Path(shutil.make_archive(folder, "zip", folder)).read_bytes(), "#choose-files")
    expect(phone.page.locator("#workshop-error")).to_contain_text("1 different readable picture, and a model needs")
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
    expect(page.locator("#workshop-error")).to_contain_text("There is already a model")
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
