"""The editor acts on what the server says of a model: its abilities, featured concept and placement rules."""

import pytest
from playwright.sync_api import expect


def alter_model(editor, name, **fields):
    """Change a model's entry in the page's /models."""
    editor.alter_models(lambda models: [model | fields if model["name"] == name else model for model in models])


def test_the_buttons_follow_the_abilities_and_the_library_opens_on_the_featured_concept(new_editor):
    editor = new_editor()
    for ability, concept in [("complete", "clothes"), ("compare", "face")]:
        alter_model(editor, "avatars", abilities=[ability], featured_concept=concept)
        if editor.page.url == "about:blank":
            editor.load("avatars")

        expect(editor.tiles(concept).first).to_be_visible()
        expect(editor.button("Complete")).to_be_visible(visible=ability == "complete")
        expect(editor.button("Compare models")).to_be_visible(visible=ability == "compare")


def test_only_a_model_of_heads_asks_for_a_face(new_editor):
    editor = new_editor()
    lead = editor.page.locator("#welcome .lead:visible")
    alter_model(editor, "portraits", abilities=["keep_pixels", "heads"])
    editor.page.goto("/?model=portraits")
    expect(lead).to_contain_text("A face")

    alter_model(editor, "portraits", abilities=["keep_pixels"])
    expect(lead).to_contain_text("Choose one like")


def test_a_model_that_can_suggest_has_its_tiles_ranked(new_editor):
    editor = new_editor()
    alter_model(editor, "avatars", abilities=["suggest"])
    tiles = editor.api.get("/models/avatars/concepts/hair/slots").json()["slots"][:3][::-1]
    editor.page.route("**/suggest", lambda route: route.fulfill(json={"slots": tiles}))
    editor.load()

    expect(editor.page.locator("#tile-count")).to_have_text("3 slots, best fit first")
    expect(editor.tiles().first).to_have_attribute("data-slot-id", tiles[0]["id"])


def test_objects_stay_put_in_a_model_that_cannot_move_them(new_editor):
    editor = new_editor()
    alter_model(editor, "stacks", abilities=[])
    editor.load("stacks").wait_until_stored(steps=1, index=0)
    requests = editor.requests_to("/compose")
    top = editor.objects()[-1]

    editor.point_at(top)
    editor.start_drag(editor.at(*top["centre"]), editor.at(0.1, 0.8))
    expect(editor.page.locator(".ghost")).to_have_count(0)
    editor.page.mouse.up()
    editor.page.locator("#prompt [data-part=object] .card-face").last.focus()
    editor.page.keyboard.press("ArrowLeft")
    editor.press("Delete")
    assert len(requests) == 1


def test_an_edit_of_a_tower_waits_for_the_placement_rules(new_editor):
    editor = new_editor()
    held = editor.hold("/concepts")
    editor.page.goto("/?model=stacks")
    editor.wait_until_stored(steps=1, index=0)
    before = editor.objects()

    editor.point_at(before[0])
    editor.page.keyboard.press("Delete")
    expect(editor.steps).to_have_count(1)
    held[0].continue_()
    editor.wait_until_stored(steps=2, index=1)

    heights = [slot["centre"][1] for slot in editor.objects()]
    assert heights == pytest.approx([slot["centre"][1] for slot in before[:-1]], abs=0.03)
