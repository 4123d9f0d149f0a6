"""Editing photographs, with a library of six. Nothing here depends on how well the model paints."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

ME, FRIEND = "male-12.jpg", "female-13.jpg"
ORIENTATION, TURNED_LEFT = 274, 6


@pytest.fixture(scope="module")
def api(serve, photo, portrait_folder, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server"), SLOTPAINT_PORTRAITS=str(portrait_folder)) as client:
        yield client


@pytest.fixture
def opened(new_editor):
    """Makes an editor that shows a photograph, beside the whole library."""

    def make(content, name="me.jpg", **options):
        editor = new_editor(**options).open_photograph(name, content)
        expect_library(editor)
        return editor

    return make


def expect_library(editor):
    # The samples come once the library is whole, and with them its last change of order.
    expect(editor.page.locator("#samples button").first).to_be_attached()
    [size] = [c["size"] for c in editor.api.get("/models/portraits/concepts").json()["concepts"] if c["name"] == "hair"]
    expect(editor.tiles()).to_have_count(size)


def picture_of(content):
    return Image.open(io.BytesIO(content))


def listed(editor):
    return editor.tiles().evaluate_all("tiles => tiles.map((tile) => tile.dataset.slotId)")


def test_a_selfie_is_opened_with_portraits_and_given_a_hairstyle(new_editor, photo):
    editor = new_editor()
    page, downloads = editor.page, editor.requests_to("/setup")
    editor.load()
    assert downloads == []
    editor.reveal_model("portraits")
    editor.model_option("portraits").click()
    editor.send_file("drop", "me.jpg", photo(ME), "#welcome")
    editor.wait_for_photograph()
    expect_library(editor)
    before = editor.shown()
    request = {"model": "portraits", "image": base64.b64encode(before).decode(), "concept": "hair"}
    assert listed(editor) == [tile["id"] for tile in editor.api.post("/suggest", json=request).json()["slots"]]

    page.mouse.move(*editor.at(0.5, 0.55))
    expect(page.locator("#part-name")).to_have_text("Face")
    editor.expect_slot("hair", editor.drop_tile(0, (0.5, 0.2)))
    assert 0.01 < editor.changed_since(before).mean() < 0.6
    editor.expect_accessible()

    after = editor.shown()
    editor.button("Undo").click()
    assert editor.shown() == before
    editor.button("Redo").click()
    editor.wait_until_stored(steps=2, index=1)
    editor.load().expect_steps(2)
    assert editor.shown() == after


def test_a_preview_becomes_the_edit_and_similar_and_variations_follow_it(opened, photo):
    editor = opened(photo(ME))
    page, drawings = editor.page, editor.requests_to("/compose")
    editor.tiles().nth(1).hover()
    expect(page.locator("#preview")).to_be_visible()
    preview = editor.shown("#preview")
    worn = editor.apply_tile(1)
    assert editor.shown() == preview
    assert len(drawings) == 1

    editor.button("Similar").click()
    expect(page.locator("#tile-count")).to_contain_text("most similar first")
    tiles = listed(editor)
    assert tiles[0] == worn

    page.get_by_role("tab", name="Variations").click()
    variations = page.locator("#variations button")
    expect(variations).to_have_count(len(tiles))
    assert len({editor.shown(f"[data-variation='{tile}'] img") for tile in tiles}) == len(tiles)
    variations.nth(1).click()
    editor.expect_slot("hair", tiles[1])


def test_a_large_turned_photograph_is_exported_whole_and_its_export_opens(opened, new_editor, photo, kit):
    upright = picture_of(photo(ME)).resize((1400, 1400)).crop((175, 0, 1225, 1400))
    exif = Image.Exif()
    exif[ORIENTATION] = TURNED_LEFT
    file = kit.saved(upright.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)
    editor = opened(file, phone=True)
    with editor.new_step():
        editor.tiles().first.tap()
    assert picture_of(editor.shown()).size == (768, 1024)
    assert editor.page.evaluate("document.documentElement.scrollWidth") == editor.page.viewport_size["width"]

    (png_name, png), (jpeg_name, jpeg) = editor.download(), editor.download("JPEG")
    assert (png_name, jpeg_name) == ("me-slotpaint.png", "me-slotpaint.jpg")
    assert (picture_of(jpeg).format, picture_of(jpeg).size, picture_of(png).size) == ("JPEG", *[upright.size] * 2)
    assert abs(editor.pixels(jpeg) - editor.pixels(png)).mean() < 3
    own = np.asarray(picture_of(file).transpose(Image.Transpose.ROTATE_270))
    assert 0.2 < (editor.pixels(png) == own).all(axis=2).mean() < 0.99

    other = new_editor().load()
    with other.new_picture():
        other.send_file("drop", png_name, png)
    expect(other.model_option("portraits")).to_have_attribute("aria-pressed", "true")
    expect(other.page.locator("#file-size")).to_have_text("1050 \N{MULTIPLICATION SIGN} 1400")


def test_each_of_two_people_is_edited_in_turn_and_can_give_a_part_to_the_library(opened, photo, kit):
    pair = Image.new("RGB", (896, 448), "grey")
    pair.paste(picture_of(photo(ME)))
    pair.paste(picture_of(photo(FRIEND)).resize((336, 336)), (560, 112))
    editor = opened(kit.saved(pair))
    expect(editor.button("Edit person 1")).to_have_attribute("aria-pressed", "true")
    before = editor.shown()
    editor.apply_tile(0)
    changed = editor.changed_since(before)
    assert changed[:, :448].any() and not changed[:, 672:].any()

    before = editor.shown()
    with editor.page.expect_response("**/suggest"):
        editor.edit("Edit person 2")
    assert not editor.changed_since(before).any()
    with editor.page.expect_response("**/portraits/slots") as keeping:
        editor.button("Keep Face in the library").click()
    assert keeping.value.request.post_data_json["at"][0] > 0.5
    expect(editor.tiles("face").first).to_have_attribute("data-slot-id", keeping.value.json()["id"])

    editor.browse("hair")
    editor.apply_tile(0)
    changed = editor.changed_since(before)
    assert changed[:, 560:].any() and not changed[:, :336].any()


def test_a_picture_with_no_face_is_refused_plainly_and_new_weights_read_the_last_one_again(opened, photo, kit):
    editor = opened(photo(ME))
    before = editor.shown()
    editor.page.route("**/choose_model", lambda route: route.fulfill(json={"model": "portraits"}))
    editor.send_file("drop", "<b>wall</b>.png", kit.saved(Image.new("RGB", (200, 200), "teal")))
    expect(editor.error).to_contain_text("Could not open “<b>wall</b>.png”. No face")
    editor.expect_steps(1)
    assert editor.shown() == before

    editor.retrain()
    expect(editor.page.locator("#news")).to_contain_text("read again")
    assert editor.shown() == before


def test_borrowed_hair_is_recoloured_and_corrected_in_its_own_picture(opened, photo):
    editor = opened(photo(ME))
    editor.apply_tile(0)
    editor.edit("Nudge left")
    editor.edit("Reset")
    editor.edit("Recolour", "Blue")
    before = editor.shown()
    editor.open_brush()
    assert editor.page.locator("#brush-part option:checked").inner_text() == "Hair, as placed"
    editor.button("Erase").click()
    editor.page.get_by_role("slider", name="Size").fill("25")
    editor.paint((0.05, 0.15), (0.95, 0.15))

    def blue(png):
        red, _, band = np.moveaxis(editor.pixels(png), -1, 0)
        return (band > red + 40).sum()

    assert blue(editor.shown()) < 0.9 * blue(before)
    editor.edit("Clear strokes")
    assert editor.shown() == before
