"""The editor by touch, by keyboard, on a narrow screen, and as axe-core sees it."""

import pytest
from playwright.sync_api import expect


def test_a_phone_shows_everything_on_one_screen_and_a_finger_drags_taps_and_scrolls(phone):
    for part in (phone.picture, phone.card("hair"), phone.tiles().nth(3), phone.button("Download")):
        expect(part).to_be_in_viewport(ratio=1)
    assert phone.page.evaluate("document.documentElement.scrollWidth") == 390

    ids = [tile.get_attribute("data-slot-id") for tile in phone.tiles().all()]
    phone.tiles().nth(1).tap()
    phone.expect_slot("hair", ids[1])
    phone.stroke(phone.centre(phone.tiles().nth(2)), phone.centre(phone.picture))
    phone.expect_slot("hair", ids[2])
    phone.stroke(phone.centre(phone.card("clothes").locator(".cut-out")), phone.centre(phone.picture))
    expect(phone.card("clothes")).to_have_count(0)

    x, y = phone.centre(phone.tiles().nth(6))
    phone.stroke((x, y), (x - 250, y))
    expect(phone.page.locator(f"[data-slot-id='{ids[0]}']")).not_to_be_in_viewport()
    phone.expect_steps(4)


def test_a_resting_finger_lifts_a_tile_in_the_direction_that_scrolls(new_editor):
    tablet = new_editor(viewport={"width": 820, "height": 700}, has_touch=True).load()
    tile = tablet.tiles().first
    x, y = tablet.centre(tile)
    tray = tablet.page.locator("#tray").bounding_box()
    end = (tray["x"] + tray["width"] - 10, tray["y"] + tray["height"] - 10)
    assert end[1] - y > abs(end[0] - x)

    tablet.stroke((x, y), end, rest_until=tablet.page.locator(".ghost"))
    tablet.expect_slot("hair", tile.get_attribute("data-slot-id"))


def test_the_keyboard_alone_swaps_locks_removes_compares_and_undoes(editor):
    page, keys = editor.page, editor.page.keyboard

    def tab_to(target, key="Tab"):
        for _ in range(60):
            keys.press(key)
            if target.evaluate("node => node === document.activeElement"):
                return
        pytest.fail(f"{key} never reached {target}")

    tab_to(editor.tiles().first, "Shift+Tab")
    keys.press("ArrowRight")
    expect(page.locator("#preview")).to_be_visible()
    keys.press("Enter")
    editor.expect_slot("hair", editor.tiles().nth(1).get_attribute("data-slot-id"))
    expect(editor.tiles().nth(1)).to_be_focused()

    tab_to(page.get_by_role("tab", name="Library"), "Shift+Tab")
    keys.press("ArrowLeft")
    expect(page.locator("#open-donor")).to_be_visible()

    tab_to(editor.button("Lock Face"), "Shift+Tab")
    keys.press("Space")
    expect(editor.button("Lock Face")).to_have_attribute("aria-pressed", "true")
    expect(editor.button("Lock Face")).to_be_focused()
    keys.press("Shift+Tab")
    keys.press("Delete")
    expect(editor.card("face")).to_have_count(0)
    expect(page.locator("#prompt :focus")).to_have_count(1)

    keys.down("c")
    expect(page.locator("#original")).to_be_visible()
    keys.up("c")
    expect(page.locator("#original")).to_be_hidden()
    keys.press("Control+z")
    expect(editor.card("face")).to_have_count(1)
    keys.press("Control+Shift+z")
    expect(editor.card("face")).to_have_count(0)


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("narrow", [False, True], ids=["desktop", "phone"])
def test_axe_finds_no_violations(new_editor, scheme, narrow):
    editor = new_editor(phone=narrow, color_scheme=scheme).load()
    page = editor.page

    paper = editor.pixels(page.screenshot(clip={"x": 0, "y": 0, "width": 4, "height": 4})).mean()
    assert (paper < 128) == (scheme == "dark")
    editor.apply_tile(0)
    editor.button("Lock Hair").click()
    editor.expect_accessible()

    editor.send_file("drop", "donor.png", editor.sample(1), target="#panel")
    expect(page.locator("#donor-picture")).to_be_visible()
    editor.send_file("drop", "notes.txt", b"not a picture")
    expect(editor.error).to_contain_text("notes.txt")
    editor.expect_accessible()

    if not narrow:
        page.get_by_role("tab", name="Variations").click()
        expect(page.locator("[data-variation]")).to_have_count(12)
        editor.button("Settings and code").click()
        editor.expect_accessible()
        editor.button("Save this prompt").click()
        expect(page.get_by_role("dialog")).to_be_visible()
        editor.expect_accessible()


def test_the_library_is_a_few_presses_of_tab_away(editor):
    keys, tile = editor.page.keyboard, editor.tiles().first
    keys.press("Tab")
    expect(editor.button("Skip to the library")).to_be_in_viewport(ratio=1)
    keys.press("Enter")
    expect(tile).to_be_focused()

    # The concepts, the pencil, the colours and Similar are a stop each.
    for _ in range(4):
        keys.press("Shift+Tab")
    expect(editor.page.locator("#concepts [data-control=hair]")).to_be_focused()
    keys.press("ArrowRight")
    keys.press("Enter")
    expect(editor.page.locator("#concepts :focus")).to_have_attribute("aria-pressed", "true")
    expect(tile).to_have_count(0)


def test_a_notice_covers_no_control_and_a_phone_held_sideways_has_a_large_picture(editor):
    page = editor.page
    editor.send_file("drop", "notes.txt", b"not a picture")
    notice, bar = (page.locator(name).bounding_box() for name in (".notice.error", ".bar"))
    assert notice["y"] >= bar["y"] + bar["height"]
    assert notice["x"] + notice["width"] <= page.locator("#panel").bounding_box()["x"]

    for width, height in [(844, 390), (667, 375)]:
        page.set_viewport_size({"width": width, "height": height})
        for part in (editor.picture, editor.tiles().nth(3), editor.button("Undo"), editor.button("Download")):
            expect(part).to_be_in_viewport(ratio=1)
        assert editor.picture.bounding_box()["height"] > 0.7 * height
        assert page.evaluate("document.documentElement.scrollWidth") == width
