"""Several pictures, models and tabs: each picture keeps its own history, whatever happens beside it."""

import re

from playwright.sync_api import expect

from tests.browser.editor import ASKS


def test_each_picture_keeps_its_history_and_an_edit_under_way_reaches_it(editor):
    page = editor.page
    editor.apply_tile(0)
    editor.apply_tile(1)
    undone = editor.shown()
    editor.button("Undo").click()
    with editor.new_picture():
        editor.button("Edit sample 2").click()
    hair = editor.tiles().nth(2).get_attribute("data-slot-id")
    late = editor.hold_edit(2)
    assert page.evaluate(ASKS)

    editor.choose_model("shapes")
    shape = editor.shown()
    late.continue_()
    expect(editor.button("Sample 2, in avatars, 2 steps")).to_be_visible()
    assert editor.shown() == shape
    editor.until(lambda: not page.evaluate(ASKS))

    page.reload()
    expect(editor.tiles("object").first).to_be_visible()
    editor.choose_model("avatars")
    editor.expect_slot("hair", hair)
    editor.button("Sample 1, in avatars, 3 steps").click()
    editor.expect_steps(3)
    editor.button("Redo").click()
    assert editor.shown() == undone

    editor.button("Close “Sample 1”, in avatars").click()
    editor.answer("Close it")
    expect(editor.pictures).to_have_count(2)
    editor.expect_slot("hair", hair)


def test_two_tabs_keep_both_their_edits_and_share_the_library(editor):
    kept = editor.page.get_by_role("button", name="kept by you")
    editor.wait_until_stored(steps=1, index=0)
    other = editor.second_tab().load()
    theirs = other.apply_tile(1)
    other.button("Keep Face in the library").click()
    expect(other.tiles("face").first).to_be_visible()

    editor.page.bring_to_front()
    ours = editor.apply_tile(0)
    expect(editor.page.locator("#news")).to_contain_text("goes on in a copy")
    editor.browse("face")
    expect(kept).to_be_visible()
    # Neither tab gets the focus by this.
    other.page.locator("#tiles .icon-button").first.dispatch_event("click")
    other.page.locator("#dialog-agree").dispatch_event("click")
    expect(editor.tiles("face").first).not_to_have_attribute("aria-label", re.compile("kept"))

    for tab, hair in [(other, theirs), (editor, ours)]:
        tab.page.reload()
        tab.expect_slot("hair", hair)
        expect(tab.pictures).to_have_count(2)


def test_models_come_and_go_without_a_reload_and_the_work_stays(new_editor):
    editor = new_editor().load("twin")
    page = editor.page
    hair = editor.tiles().first.get_attribute("data-slot-id")
    late = editor.hold_edit()
    editor.alter_models(lambda models: [*models, models[0] | {"name": "mine", "id": "mine"}])
    expect(editor.model_option("mine")).to_be_attached()
    late.continue_()
    editor.expect_slot("hair", hair)

    editor.alter_models(lambda models: [model for model in models if model["name"] != "twin"])
    expect(page.locator("#news")).to_contain_text("no longer has the model “twin”")
    expect(editor.model_option("avatars")).to_have_attribute("aria-pressed", "true")
    editor.alter_models(lambda models: models)
    expect(editor.model_option("twin")).to_be_attached()
    editor.choose_model("twin")
    editor.expect_slot("hair", hair)
