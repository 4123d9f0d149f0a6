"""A server that is away, fails or hangs: the page says so, loses nothing, and recovers without a reload."""

import pytest
from playwright.sync_api import expect

LOADED = "(images) => images.length > 0 && images.every((image) => image.naturalWidth > 0)"
# Every wait of the page is a hundredth as long.
HURRIED = """for (const name of ["setTimeout", "setInterval"]) {
    const real = window[name];
    window[name] = (action, ms) => real(action, ms / 100);
}"""


def test_after_an_outage_the_library_thumbnails_and_variations_recover_and_edits_are_tried_again(new_editor):
    editor = new_editor()
    page = editor.page

    def go_away(*parts):
        page.route(lambda url: any(part in url for part in ("/health", *parts)), lambda route: route.abort())

    def come_back():
        expect(page.locator("#outage")).to_contain_text("not answering")
        page.unroute_all()
        expect(page.locator("#outage")).to_be_empty()

    go_away("/thumbnail.png", "/compose")
    editor.load()
    picture, hair = editor.shown(), editor.tiles().first.get_attribute("data-slot-id")
    editor.tiles().first.dispatch_event("click")
    editor.button("Flip").click()
    expect(editor.error).to_contain_text("did not answer")
    editor.expect_steps(1)
    assert editor.shown() == picture

    come_back()
    editor.until(lambda: page.locator("#tiles img").evaluate_all(LOADED))
    editor.button("Try again").click()
    editor.expect_steps(3)
    editor.expect_slot("hair", hair)
    expect(editor.error).to_be_empty()

    go_away("/compose", "/slots?")
    page.locator("#concepts [data-control=face]").click()
    page.get_by_role("tab", name="Variations").click()
    come_back()
    expect(page.locator("[data-variation]").first).to_be_visible()
    page.get_by_role("tab", name="Library").click()
    expect(editor.tiles("face").first).to_be_visible()


@pytest.mark.slow
def test_a_server_that_hangs_gets_a_message_and_its_late_answer_is_taken(editor):
    page, message = editor.page, editor.page.locator("#outage")
    page.evaluate(f"() => {{ {HURRIED} }}")
    late = editor.hold_edit()
    expect(message).to_contain_text("taking a long time")
    hanging = [True]
    page.route("**/health", lambda route: hanging or route.continue_())
    expect(message).to_contain_text("not answering")

    hanging.clear()
    late.continue_()
    editor.expect_steps(2)
    expect(message).to_be_empty()
