"""The brush, and the tools that nudge, resize, flip and recolour a part."""

import io
import json

import numpy as np
from PIL import Image
from playwright.sync_api import expect

RED = (0xC4, 0x26, 0x1D)


def red(editor):
    return np.abs(editor.pixels(editor.shown()) - RED).max(-1) < 20


def test_a_correction_is_a_step_that_is_saved_exported_and_kept(editor):
    page = editor.page
    editor.edit("Recolour", "Red")
    whole, before = red(editor), editor.shown()
    editor.open_brush()
    editor.button("Erase").click()
    page.get_by_role("slider", name="Size").fill("25")
    editor.paint((0.35, 0.01), (0.35, 0.4))
    editor.expect_accessible()
    corrected, left = editor.shown(), np.s_[:, : round(0.45 * whole.shape[1])]
    assert whole[left].any() and not red(editor)[left].any() and red(editor).any()
    page.keyboard.press("Control+z")
    editor.until(lambda: editor.shown() == before)
    page.get_by_role("dialog").get_by_label("Redo").click()
    editor.button("Done").click()

    editor.wait_until_stored(3, 2)
    editor.load()
    assert editor.shown() == corrected
    name, png = editor.download()
    [hair] = [
        slot for slot in json.loads(Image.open(io.BytesIO(png)).info["slotpaint"])["slots"] if slot["concept"] == "hair"
    ]
    assert hair["adjustment"]["strokes"][0]["erase"]
    with editor.new_picture():
        editor.send_file("drop", name, png)
    editor.edit("Recolour", "Its own colour")
    assert not red(editor).any()
    editor.edit("Recolour", "Red")
    assert red(editor).any() and not red(editor)[left].any()

    with page.expect_response("**/avatars/slots") as kept:
        editor.button("Keep Hair in the library").click()
    assert kept.value.request.post_data_json["selector"]["strokes"] == hair["adjustment"]["strokes"]
    editor.api.delete(f"/models/avatars/slots/{kept.value.json()['id']}")
    expect(page.locator("#warnings p")).to_have_count(0)


def test_a_placed_part_is_moved_by_buttons_keys_and_a_drag_and_then_reset(editor):
    editor.apply_tile(3)
    placed = editor.shown()
    start = editor.point_in("hair")
    editor.page.mouse.move(*start)
    expect(editor.page.locator("#part-name")).to_have_text("Hair")
    with editor.new_step():
        editor.start_drag(start, (start[0] + 0.1 * editor.picture.bounding_box()["width"], start[1]))
        editor.page.mouse.up()
    editor.edit("Nudge up")
    editor.press("+")
    editor.press("f")
    editor.wait_until_stored(6, 5)
    [hair] = [slot for slot in editor.prompt() if slot["concept"] == "hair"]
    assert (hair["shift"], hair["scale"], hair["flip"]) == ([0.1, -0.01], 1.04, True)
    assert editor.changed_since(placed).mean() > 0.02
    editor.edit("Reset")
    assert editor.shown() == placed
    editor.browse("background")
    expect(editor.button("Flip")).to_be_disabled()


def test_a_phone_has_the_whole_menu_of_colours_and_can_open_a_picture_from_its_first_screen(phone):
    expect(phone.button("Open a picture")).to_be_in_viewport(ratio=1)
    phone.button("Adjust the part").tap()
    phone.button("Recolour").tap()
    for name in ("Black", "Pink"):
        expect(phone.button(name)).to_be_in_viewport(ratio=1)
    assert phone.page.locator("#recolour-menu").evaluate("(menu) => menu.scrollWidth <= menu.clientWidth")
