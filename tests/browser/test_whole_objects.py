"""Named objects with what they carry, the subject, and the donor's tools.

The model outlines rendered solids here. Their names, and what carries what, are put into its replies, so that nothing
depends on what a detector makes of them.
"""

import pytest
from playwright.sync_api import expect

from tests.browser.outlines import FIRST_USE_MS, click, expect_selected, inside, open_sample, prompt, slot_of


@pytest.fixture
def skier(new_editor):
    """An editor whose picture has a person who carries skis, and a dog, which is its subject. Also gives their keys."""
    editor = new_editor()
    page, things = editor.page, {}

    def opened(route):
        reply = route.fetch(timeout=FIRST_USE_MS).json()
        background, *objects = reply["slots"]
        things.update(zip(["person", "skis", "dog"], objects[-3:], strict=True))
        for name, slot in things.items():
            slot.update(category=name, carries=[things["skis"]["id"]] if name == "person" else [])
        route.fulfill(json=reply | {"slots": [background, *things.values()]})

    def meant(selector):
        if selector.get("box") == things["person"]["bounds"] and not selector.get("alone"):
            both = {"box": None, "at": things["person"]["centre"], "include": [things["skis"]["centre"]]}
            return selector | both
        return {"box": things["dog"]["bounds"]} if selector.get("concept") == "subject" else selector

    def named(route):
        body = route.request.post_data_json
        body |= {"target": meant(body["target"])} if "target" in body else {"slots": [*map(meant, body["slots"])]}
        reply = route.fetch(post_data=body).json()
        names = {slot["id"]: name for name, slot in things.items()}
        route.fulfill(json=reply | {"slots": [slot | {"category": names.get(slot["id"])} for slot in reply["slots"]]})

    page.route("**/open", opened)
    page.route("**/select", named)
    page.route("**/compose", named)
    open_sample(editor)
    return editor, *(slot["key"] for slot in prompt(editor)[1:])


def names(editor):
    return editor.page.locator("#prompt .card-name")


def test_what_a_person_carries_goes_with_them_or_is_left_behind(skier):
    editor, person, skis, dog = skier
    expect(names(editor)).to_have_text(["Background", "Person", "Skis", "Dog"])
    assert names(editor).last.bounding_box()["width"] > 10
    click(editor, inside(editor, person))
    expect(editor.page.locator("#hint")).to_contain_text("Person, with Skis")
    editor.edit("Remove")
    expect(names(editor)).to_have_text(["Background", "Dog"])
    removed = editor.shown()
    editor.edit("Another fill")
    assert editor.shown() != removed

    editor.steps.first.click()
    own = [slot_of(editor, key)["bounds"] for key in (person, skis)]
    x, y = inside(editor, person)
    editor.point_at({"centre": (x, y)})
    editor.start_drag(editor.at(x, y), editor.at(x, y + 0.1))
    editor.page.mouse.up()
    editor.expect_steps(2)
    assert [slot["key"] for slot in prompt(editor)[1:]] == [dog, person]
    left, top, right, _ = zip(*own, strict=True)
    assert slot_of(editor, person)["bounds"][:3] == pytest.approx([min(left), min(top) + 0.1, max(right)], abs=0.02)
    expect(editor.button("Shadow")).to_have_attribute("aria-pressed", "true")
    shaded = editor.shown()
    editor.edit("Shadow")
    expect(editor.button("Shadow")).to_have_attribute("aria-pressed", "false")
    assert editor.shown() != shaded

    editor.steps.first.click()
    editor.button("Alone").click()
    editor.expect_steps(2)
    editor.edit("Whole")
    editor.edit("Alone")
    editor.edit("Remove")
    expect(names(editor)).to_have_text(["Background", "Skis", "Dog"])


def test_the_browser_places_an_object_itself_until_the_server_has_drawn_it(skier):
    editor, *_, dog = skier
    page, layer = editor.page, editor.page.locator("#lifted-object")
    own = slot_of(editor, dog)
    click(editor, inside(editor, dog))
    expect_selected(editor)
    held = []
    page.route("**/compose", lambda route: held.append(route))
    # The corner of its box is not on the object.
    x, y = own["bounds"][0] + 0.011, own["bounds"][1] + 0.011
    editor.start_drag(editor.at(x, y), editor.at(x, y + 0.1))
    expect(layer).to_be_visible()
    page.mouse.up()
    page.keyboard.press("f")
    expect(layer).to_have_css("scale", "-1 1")
    assert layer.bounding_box()["y"] == pytest.approx(editor.at(0, 0.1)[1], abs=2)

    editor.until(lambda: len(held) == 2)
    for route in held:
        route.continue_()
    page.unroute("**/compose")
    editor.expect_steps(3)
    expect(layer).to_be_hidden()
    assert slot_of(editor, dog)["centre"] == pytest.approx([own["centre"][0], own["centre"][1] + 0.1], abs=0.01)
    editor.edit("Reset")
    assert slot_of(editor, dog)["bounds"] == own["bounds"]


def test_a_new_background_keeps_the_selection_or_else_the_subject_and_says_what_it_dropped(skier):
    editor, person, *_ = skier
    colour, news = editor.page.get_by_label("Background colour"), editor.page.locator("#news")
    with editor.new_step():
        colour.fill("#00ff00")
    expect(names(editor)).to_have_text(["Background", "Dog"])
    expect(news).to_contain_text("Kept the subject: Dog. Dropped with the old background: Person, Skis.")

    editor.button("Undo").click()
    click(editor, inside(editor, person))
    expect_selected(editor)
    colour.fill("#0000ff")
    expect(news).to_contain_text("Dropped with the old background: Dog.")
    editor.expect_steps(2)
    assert [slot["key"] for slot in prompt(editor)[1:]] == [person]


def test_shuffle_leaves_what_the_library_has_no_like_of(skier):
    editor, *_ = skier
    editor.page.route("**/slots?limit=1", lambda route: route.fulfill(json={"slots": [], "total": 0}))
    editor.button("Shuffle").click()
    expect(editor.page.locator("#news")).to_contain_text("Nothing can be shuffled")
    editor.expect_steps(1)


def test_the_donor_has_the_stages_tools_and_its_ground_leaves_a_locked_background(skier):
    editor, person, *_ = skier
    page = editor.page
    own, point, background = slot_of(editor, person), inside(editor, person), prompt(editor)[0]
    page.get_by_role("tab", name="Donor").click()
    editor.choose_file("same.png", editor.shown(), "#open-donor")
    parts = page.locator("#donor-parts .card-name")
    expect(parts).to_have_text(["Background", "Person", "Skis", "Dog"])

    def at(x, y):
        return editor.at(x, y, "#donor-picture")

    page.route("**/select", lambda route: route.fulfill(json={"slots": [{"centre": None}]}), times=1)
    page.mouse.click(*at(*inside(editor, background["key"])))
    expect(page.locator("#news")).to_contain_text("Your background is locked")
    editor.expect_steps(1)

    with editor.new_step():
        page.mouse.click(*at(*point))
    whole = prompt(editor)[-1]
    editor.edit("Alone, in the donor")
    alone = prompt(editor)[-1]
    assert whole["key"] == alone["key"] and whole["bounds"] != alone["bounds"]
    assert alone["bounds"] == pytest.approx(own["bounds"], abs=0.01)

    editor.button("Add, in the donor").click()
    with editor.new_step():
        page.mouse.click(*at(*prompt(editor)[3]["centre"]))
    expect(parts).to_have_count(3)
    editor.expect_accessible()

    editor.button("Box, in the donor").click()
    left, top, right, bottom = prompt(editor)[2]["bounds"]
    editor.start_drag(at(left, top), at(right, bottom))
    page.mouse.up()
    expect(page.locator("#news")).to_contain_text("Outlined in the donor")
    assert prompt(editor)[0]["cut"] == background["cut"] and not prompt(editor)[0]["donor"]


def test_a_double_click_steps_down_to_a_piece_and_whole_steps_up(new_editor, photo):
    editor = open_sample(new_editor())
    with editor.new_picture():
        editor.send_file("drop", "me.jpg", photo("male-12.jpg"))
    expect(names(editor)).to_have_text(["Background", "Person"])
    whole = prompt(editor)[1]
    with editor.new_step():
        editor.page.mouse.dblclick(*editor.at(0.5, 0.5))
    expect(names(editor)).to_have_text(["Background", "Piece"])
    editor.press("w")
    assert prompt(editor)[1]["cut"] == whole["cut"]
