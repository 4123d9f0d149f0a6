"""Editing the objects of any picture. Nothing here depends on how well the model outlines or fills."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from slotpaint.editing.layers.parts.segmenter import NO_SUBJECT
from tests.browser.outlines import (
    FIRST_USE_MS,
    STEP,
    click,
    drag,
    expect_selected,
    height,
    inside,
    open_sample,
    picture_of,
    png_of,
    prompt,
    slot_of,
)


def test_an_object_is_transformed_replaced_and_exported_and_the_work_is_restored(new_editor):
    editor = open_sample(new_editor())
    page = editor.page
    count = len(prompt(editor))
    first = prompt(editor)[-1]
    key = first["key"]
    expect(editor.button("Flip")).to_be_disabled()

    page.mouse.move(*editor.at(*inside(editor, key)))
    expect(page.locator("#highlight")).to_be_visible()
    click(editor, inside(editor, key))
    expect_selected(editor)
    editor.expect_accessible()
    editor.edit("Behind")
    assert prompt(editor)[1]["key"] == key
    editor.press("ArrowLeft")
    assert prompt(editor)[1]["key"] == key
    x, y = inside(editor, key)
    expect_selected(editor)
    drag(editor, editor.at(x, y), editor.at(x + 0.1, y))
    moved = slot_of(editor, key)
    assert moved["centre"][0] == pytest.approx(first["centre"][0] + 0.08, abs=0.02)
    click(editor, (0.02, 0.02), "Shift")
    expect(page.locator("#news")).to_contain_text("Undo its changes first")

    editor.edit("Smaller")
    smaller = slot_of(editor, key)
    assert height(smaller) < height(moved)
    assert smaller["bounds"][3] == pytest.approx(moved["bounds"][3], abs=0.002)
    x, y = editor.centre(page.locator("#resize-handle"))
    drag(editor, (x, y), (x + 15, y - 15))
    assert height(slot_of(editor, key)) > height(smaller)
    editor.press("f")
    editor.press("d")
    old, copy = prompt(editor)[-2:]
    assert (copy["cut"], copy["flip"], copy["scale"]) == (old["cut"], True, old["scale"])
    assert picture_of(editor.download("PNG")[1]).getchannel("A").getextrema() == (0, 255)

    with editor.new_step():
        editor.tiles(None).first.click()
    new = slot_of(editor, copy["key"])
    assert new["id"] == editor.tiles(None).first.get_attribute("data-slot-id")
    assert new["bounds"][3] == pytest.approx(min(copy["bounds"][3], 1), abs=0.002)
    editor.press("Delete")
    editor.drop_tile(1, inside(editor, prompt(editor)[0]["key"]))
    assert len(prompt(editor)) == count + 1

    with editor.new_step():
        page.get_by_label("Background colour").fill("#00ff00")
    assert (editor.pixels(editor.shown()) == (0, 255, 0)).all(-1).any()
    editor.button("Undo").click()
    expect(page.get_by_label("Background colour")).not_to_have_value("#00ff00")
    editor.button("Redo").click()
    expect(page.get_by_label("Background colour")).to_have_value("#00ff00")
    with editor.new_step():
        editor.choose_file("sky.png", png_of(Image.new("RGB", (90, 60), "blue")), "#open-backdrop")
    assert (editor.pixels(editor.shown()) == (0, 0, 255)).all(-1).any()

    steps = editor.steps.count()
    shown = editor.shown()
    editor.wait_until_stored(steps=steps, index=steps - 1)
    page.reload()
    editor.expect_steps(steps)
    assert editor.shown() == shown
    assert np.array_equal(editor.pixels(editor.download()[1]), editor.pixels(shown))
    editor.button("Undo").click()
    assert editor.shown() != shown
    editor.button("Redo").click()
    # The background was locked from the start, and its swaps have left it so.
    editor.page.locator("#prompt [aria-label^=Lock][aria-pressed=true]").click()
    editor.edit("Shuffle")
    assert prompt(editor)[0]["id"] and not prompt(editor)[0]["donor"]


def test_what_is_not_listed_is_selected_by_a_click_or_a_box_and_corrected(new_editor):
    editor = new_editor()
    page = editor.page
    unlisted = []

    def without_the_last_object(route):
        reply = route.fetch(timeout=FIRST_USE_MS).json()
        unlisted.append(reply["slots"].pop())
        route.fulfill(json=reply)

    page.route("**/open", without_the_last_object, times=1)
    open_sample(editor)
    before = editor.shown()
    count = len(prompt(editor))
    with editor.new_step():
        click(editor, unlisted[0]["centre"])
    expect_selected(editor)
    found = prompt(editor)[-1]
    assert found["cut"] in [each["cut"] for each in page.evaluate(STEP)["lifted"]]
    assert len(prompt(editor)) == count + 1

    with editor.new_step():
        click(editor, inside(editor, found["key"]), "Shift")
    with editor.new_step():
        click(editor, inside(editor, prompt(editor)[0]["key"]), "Alt")
    selector = slot_of(editor, found["key"])["selector"]
    assert (len(selector["include"]), len(selector["exclude"])) == (1, 1)

    left, top, right, bottom = unlisted[0]["bounds"]
    page.keyboard.press("b")
    drag(editor, editor.at(left, top), editor.at(right, bottom))
    boxed = prompt(editor)[-1]
    assert boxed["selector"]["box"] == pytest.approx(unlisted[0]["bounds"], abs=0.01)
    assert len(prompt(editor)) == count + 1
    assert not editor.changed_since(before).any()

    name, png = editor.download("PNG")
    assert name.startswith("Sample 1-")
    assert picture_of(png).size == picture_of(before).size
    assert picture_of(png).getchannel("A").getextrema() == (0, 255)
    editor.button("Keep").click()
    expect(page.locator("[data-slot-id][aria-label*='kept by you']")).to_have_count(1)

    editor.edit("Remove")
    assert editor.changed_since(before).any()
    page.keyboard.press("b")
    editor.start_drag(editor.at(left, top), editor.at(right, bottom))
    page.mouse.up()
    expect(page.locator("#news")).to_contain_text("moved, changed or removed")


def test_a_phone_borrows_from_a_donor_and_lists_variations(new_editor):
    phone = open_sample(new_editor(phone=True, color_scheme="dark"))
    page = phone.page
    old = prompt(phone)[-1]
    page.touchscreen.tap(*phone.at(*inside(phone, old["key"])))
    expect_selected(phone)
    phone.button("Add").tap()
    with phone.new_step():
        page.touchscreen.tap(*phone.at(*inside(phone, old["key"])))
    phone.expect_accessible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    held = phone.hold("/open")
    page.route("**/progress?*", lambda route: route.fulfill(json={"stage": "Finding objects", "share": 0.5}))
    page.get_by_role("tab", name="Donor").tap()
    phone.button("Borrow from sample 2").tap()
    expect(page.get_by_role("progressbar", name="Finding objects")).to_have_attribute("value", "0.5")
    held[0].continue_()
    with phone.new_step():
        page.locator("#donor-parts button").last.tap()
    assert slot_of(phone, old["key"])["donor"] == "Sample 2"
    with phone.new_step():
        page.locator("#donor-parts [data-part=background]").tap()
    assert prompt(phone)[0]["donor"] == "Sample 2"

    page.get_by_role("tab", name="Variations").tap()
    variation = page.locator("[data-variation]").first
    with phone.new_step():
        variation.tap()
    assert slot_of(phone, old["key"])["id"] == variation.get_attribute("data-variation")


def test_a_picture_that_a_chosen_model_cannot_use_is_offered_to_one_that_outlines(new_editor):
    editor = new_editor()
    page = editor.page

    editor.load()
    editor.button("Settings and code").click()
    assert picture_of(editor.download("Export Hair as PNG")[1]).getchannel("A").getextrema() == (0, 255)

    page.route("**/portraits/setup", lambda route: route.fulfill(json={"ready": True, "steps": []}))
    page.route(
        "**/open",
        lambda route: route.fulfill(status=422, json={"detail": f"image: {NO_SUBJECT.format('face')}"}),
        times=1,
    )
    editor.reveal_model("portraits")
    editor.button("portraits").click()
    editor.choose_file("no one.png", editor.sample(0, "photos"), "#welcome-open")
    with editor.new_picture():
        editor.button("Edit it with photos").click()
    expect(page.locator("#file-name")).to_have_text("no one.png")
