"""One picture in `photos`: each person opens into parts, beside the objects and the background."""

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.outlines import FIRST_USE_MS, click, picture_of, prompt

LEFT, RIGHT = (0.25, 0.55), (0.81, 0.65)


@pytest.fixture(scope="module")
def api(serve, photo, portrait_folder, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server"), SLOTPAINT_PORTRAITS=str(portrait_folder)) as client:
        yield client


@pytest.fixture
def pair(editor, photo, kit):
    """A photograph of two people is dropped on a cartoon."""
    picture = Image.new("RGB", (900, 448), "#9a9a9a")
    picture.paste(picture_of(photo("female-12.jpg")))
    picture.paste(picture_of(photo("female-21.jpg")).resize((330, 330)), (560, 118))
    editor.send_file("drop", "pair.png", kit.saved(picture))
    expect(editor.page.locator("#prompt .card-name", has_text="Person")).to_have_count(2, timeout=FIRST_USE_MS)
    return editor


def sides_changed(editor, before):
    changed = editor.changed_since(before)
    return [changed[:, :448].mean() > 0.02, changed[:, 560:].mean() > 0.02]


def test_each_person_gets_new_hair_and_keeps_it_when_moved_or_on_another_background(pair):
    page, own = pair.page, pair.shown()
    expect(pair.model_option("photos")).to_have_attribute("aria-pressed", "true")
    expect(pair.pictures).to_have_count(2)
    pair.browse("hair")
    pair.drop_tile(0, RIGHT)
    assert sides_changed(pair, own) == [False, True]
    with pair.new_step():
        pair.tiles().last.click()
    assert sides_changed(pair, own) == [True, True]
    assert pair.shown("#original") == own

    click(pair, RIGHT)
    pair.edit("Flip")
    with pair.new_step():
        page.get_by_label("Background colour").fill("#00ff00")
    expect(pair.card("hair")).to_have_count(2)
    assert (pair.pixels(pair.download()[1]) == pair.pixels(pair.shown())).all()
    pair.button("Settings and code").click()
    assert pair.download("Download the layers as PSD")[1].startswith(b"8BPS")
    pair.edit("Remove")
    expect(pair.card("hair")).to_have_count(1)
    expect(pair.error).to_be_empty()


def test_the_tiles_stay_while_a_growing_library_is_ranked_again(pair):
    pair.browse("hair")
    # Every ranking is held, as the portraits that are still being read ask for more.
    held = pair.hold("/suggest", times=None)
    pair.page.evaluate("async () => (await import('/static/js/state/setup.js')).setup.emit('pictures', 'portraits')")
    pair.until(lambda: held)
    expect(pair.tiles().first).to_be_visible()
    pair.drop_tile(0, RIGHT)
    for route in held:
        route.continue_()


def test_a_person_opens_into_parts_that_take_every_tool_and_a_donors_hair(pair, photo):
    page, own = pair.page, pair.shown()
    click(pair, LEFT)
    pair.edit("Parts")
    assert [slot["concept"] for slot in prompt(pair) if slot["person"]] == ["hair", "face", "clothes"]
    assert sides_changed(pair, own) == [False, False]
    pair.card("hair").locator(".card-face").click()
    pair.edit("Recolour", "Blue")
    pair.edit("Nudge up")
    assert sides_changed(pair, own) == [True, False]
    assert picture_of(pair.download("PNG")[1]).getchannel("A").getextrema() == (0, 255)
    with page.expect_response("**/photos/slots") as keeping:
        pair.button("Keep").click()
    assert keeping.value.json()["colour"] == "blue"
    pair.open_brush()
    pair.paint((0.1, 0.1), (0.3, 0.1))
    pair.button("Done").click()

    before = pair.shown()
    page.get_by_role("tab", name="Donor").click()
    pair.choose_file("friend.jpg", photo("male-12.jpg"), "#open-donor")
    expect(pair.button("Take Hair from the donor")).to_be_visible(timeout=FIRST_USE_MS)
    pair.edit("Take Hair from the donor")
    assert sides_changed(pair, before) == [True, False]
    before = pair.shown()
    pair.edit("Remove")
    assert sides_changed(pair, before) == [True, False]
    pair.expect_accessible()
