"""A picture that is not framed as the model's are: the frame that is found, and the cures that a warning offers."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

FRAME = """async () => (await import("/static/js/state/index.js")).session.step.source.frame"""


def test_a_bad_frame_is_warned_of_and_adjusted_and_every_download_has_the_pictures_size(editor, kit):
    page = editor.page
    avatar = Image.open(io.BytesIO(editor.sample(2))).convert("RGB").resize((240, 240))
    poster = Image.new("RGB", (720, 480), "teal")
    poster.paste(avatar, (400, 60))

    def badly_framed(route):
        route.continue_(post_data=route.request.post_data_json | {"frame": [0.25, 0, 0.25 + 2 / 3, 1]})

    page.route("**/open", badly_framed, times=1)
    with editor.new_picture():
        editor.send_file("drop", "poster.png", kit.saved(poster))
    page.locator("#cure-frame").click()
    editor.expect_accessible()
    picture = page.locator("#framing-picture").bounding_box()
    side = 100 * (picture["height"] / 2) / page.locator("#framing-view").bounding_box()["width"]
    page.locator("#framing-size").evaluate(f"(size) => {{ size.value = {side}; size.oninput(); }}")
    middle = picture["x"] + picture["width"] * 520 / 720, picture["y"] + picture["height"] * 180 / 480
    editor.start_drag(editor.centre(page.locator("#framing-square")), middle)
    page.mouse.up()
    editor.edit("Use this frame")

    assert page.evaluate(FRAME) == pytest.approx([400 / 720, 60 / 480, 640 / 720, 300 / 480], abs=0.01)
    expect(page.locator("#warnings")).to_be_empty()
    expect(page.locator("#cure-frame")).to_be_hidden()
    editor.apply_tile(0)
    changed = (abs(editor.pixels(editor.download()[1]) - editor.pixels(kit.saved(poster))) > 24).any(axis=2)
    assert changed[60:300, 400:640].mean() > 0.05
    assert not changed[:, :380].any()

    editor.button("Settings and code").click()
    with editor.new_step():
        page.get_by_label("own pixels").click()
    assert editor.pixels(editor.download()[1]).shape == (480, 720, 3)


def test_a_picture_opens_in_the_model_that_suits_it_and_another_can_be_chosen(editor):
    page = editor.page
    with editor.new_picture():
        editor.send_file("drop", "scene.png", editor.sample(1, "scenes"))
    expect(editor.model_option("scenes")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#warnings")).to_be_empty()
    expect(editor.pictures).to_have_count(2)

    editor.button("Settings and code").click()
    with editor.new_picture():
        page.get_by_label("Open this file with").select_option("avatars")
    expect(page.locator("#warnings")).to_contain_text("unlike")
    expect(editor.pictures).to_have_count(2)
