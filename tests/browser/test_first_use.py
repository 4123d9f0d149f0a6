"""The first use of a model for photographs: its downloads, and what works with its library out of reach."""

import pytest
from PIL import Image
from playwright.sync_api import expect

ME, FRIEND = "male-12.jpg", "female-13.jpg"


@pytest.fixture(scope="module")
def api(serve, photo, tmp_path_factory):
    """It looks for the portraits at the closed port that every test is given."""
    with serve(tmp_path_factory.mktemp("server")) as client:
        yield client


def downloading(state, problem=None):
    step = {"name": "DINOv2", "state": state, "done": 22e6, "total": 88e6, "unit": "bytes", "problem": problem}
    return {"ready": False, "steps": [step]}


def test_a_photograph_waits_through_a_download_and_its_failure(new_editor, photo):
    editor = new_editor()
    page, report = editor.page, downloading("working")
    page.route("**/setup", lambda route: route.fulfill(json=report) if report else route.continue_())
    page.goto("/?model=portraits")
    expect(page.locator("#setup")).to_contain_text("22 of 88 MB")
    editor.choose_file("<i>me</i>.jpg", photo(ME), "#welcome-open")
    expect(page.locator("#welcome-status")).to_have_text("Opening “<i>me</i>.jpg”…")
    expect(page.locator("#waiting-picture canvas")).to_be_visible()

    report = downloading("failed", "the <b>line</b> went dead")
    expect(page.locator("#setup-problems")).to_have_text("The <b>line</b> went dead")
    editor.expect_accessible()

    report = None
    editor.button("Try again").click()
    editor.wait_for_photograph()
    expect(page.locator("#file-name")).to_have_text("<i>me</i>.jpg")


def test_with_no_library_a_second_photograph_is_a_donor_and_can_fill_it(new_editor, photo, kit):
    editor = new_editor().open_photograph("me.jpg", photo(ME))
    page, before = editor.page, editor.shown()
    expect(page.locator("#setup-problems")).to_contain_text("SLOTPAINT_PORTRAITS")
    expect(page.locator("#empty-library")).to_be_visible()

    page.get_by_role("tab", name="Donor").click()
    editor.send_file("drop", "friend.jpg", photo(FRIEND), "#donor-view")
    editor.edit("Take Hair from the donor")
    assert editor.changed_since(before).mean() > 0.01

    # The step holds the donor's pixels, and so outlives both the donor and the page.
    after = editor.shown()
    editor.button("Put the donor away").click()
    editor.wait_until_stored(steps=2, index=1)
    page.reload()
    editor.expect_steps(2)
    assert (editor.pixels(editor.download()[1]) == editor.pixels(after)).all()

    editor.send_file("drop", "wall.png", kit.saved(Image.new("RGB", (200, 200), "teal")), "#tiles")
    expect(editor.error).to_contain_text("“wall.png”: No face")
    editor.send_file("drop", "friend.jpg", photo(FRIEND), "#tiles")
    expect(editor.tiles()).to_have_count(1)
    expect(page.locator("#empty-library")).to_be_hidden()
    editor.apply_tile(0)
    editor.button("Keep Clothes in the library").click()
    expect(editor.tiles("clothes")).to_have_count(1)
