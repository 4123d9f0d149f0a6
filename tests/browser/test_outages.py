"""A server that is away, fails or hangs: the page says so, loses nothing, and recovers without a reload."""

from playwright.sync_api import expect

LOADED = "(images) => images.length > 0 && images.every((image) => image.naturalWidth > 0)"
PAINTED_AT = """(points) => {
    const canvas = document.getElementById("brush-mask");
    const alphaAt = (x, y) => canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1).data[3];
    return points.map((point) => alphaAt(...point) > 200);
}"""
# Every wait of the page is a hundredth as long.
HURRIED = """for (const name of ["setTimeout", "setInterval"]) {
    const real = window[name];
    window[name] = (action, ms) => real(action, ms / 100);
}"""


def test_after_an_outage_the_library_thumbnails_and_variations_recover_and_edits_are_tried_again(new_editor):
    editor = new_editor()
    page = editor.page

    def come_back():
        expect(page.locator("#outage")).to_contain_text("not answering")
        page.unroute_all()
        expect(page.locator("#outage")).to_be_empty()

    editor.go_away("/health", "/thumbnail.png", "/compose")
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

    editor.go_away("/health", "/compose", "/slots?")
    page.locator("#concepts [data-control=face]").click()
    page.get_by_role("tab", name="Variations").click()
    come_back()
    expect(page.locator("[data-variation]").first).to_be_visible()
    page.get_by_role("tab", name="Library").click()
    expect(editor.tiles("face").first).to_be_visible()


def test_edits_that_failed_outlast_other_edits_a_failed_download_and_a_reload(editor):
    page, waiting = editor.page, editor.page.locator("#waiting")
    editor.open_brush()
    editor.go_away()
    for count, y in enumerate((0.5, 0.8), 1):
        editor.make_stroke((0.4, y), (0.6, y))
        expect(page.locator("#brush-waiting")).to_contain_text(f"{count} edit")
    assert page.evaluate(PAINTED_AT, [[0.5, 0.5], [0.5, 0.8], [0.5, 0.65]]) == [True, True, False]
    editor.button("Done").click()
    editor.button("Flip").click()
    editor.button("Download").click()
    expect(page.locator("#errors")).to_contain_text("Could not export")
    expect(waiting).to_contain_text("3 edits of “Sample 1” are waiting")
    editor.expect_accessible()

    page.unroute_all()
    editor.load()
    expect(waiting).to_contain_text("3 edits")
    _, png = editor.download()
    editor.expect_steps(4)
    assert (editor.pixels(png) == editor.pixels(editor.shown())).all()
    expect(editor.error).to_be_empty()

    editor.go_away()
    editor.button("Flip").click()
    expect(waiting).to_contain_text("1 edit of")
    editor.button("Discard").click()
    expect(waiting).to_be_empty()
    editor.expect_steps(4)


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
