"""Finding a hairstyle: filters, tiles on the user's own head, stars, and the offer after a swap that cannot be good."""

import json
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.outlines import FIRST_USE_MS, click, picture_of, prompt
from tests.browser.test_history import STORE_RECORDS
from tests.browser.test_photographs import expect_library, listed

ME, FRIEND = "male-12.jpg", "female-12.jpg"
LEFT, RIGHT = (0.25, 0.55), (0.81, 0.65)
OFFER = "Use a style that fits"


@pytest.fixture(scope="module")
def api(serve, photo, portrait_folder, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server"), SLOTPAINT_PORTRAITS=str(portrait_folder)) as client:
        yield client


@pytest.fixture
def selfie(new_editor, photo):
    editor = new_editor().open_photograph("me.jpg", photo(ME))
    expect_library(editor)
    return editor


@pytest.fixture
def cut_off(photo, kit):
    """A donor whose hair runs out of the frame."""
    return kit.saved(picture_of(photo("female-27.jpg")).crop((150, 75, 330, 260)))


def tried_on(editor):
    """By its id, what each tile shows once all show the user's head."""
    expect(editor.tiles().first).to_be_visible()
    expect(editor.page.locator("#tiles img:not(.tried-on)")).to_have_count(0)
    return {id: editor.shown(f"[data-slot-id='{id}'] img") for id in listed(editor)}


def take_hair(editor, donor):
    editor.page.get_by_role("tab", name="Donor").click()
    editor.choose_file("friend.png", donor, "#open-donor")
    expect(editor.button("Take Hair from the donor")).to_be_visible(timeout=FIRST_USE_MS)
    editor.edit("Take Hair from the donor")


def test_hair_is_filtered_by_tag_and_colour_on_a_phone(new_editor, photo):
    editor = new_editor(phone=True).open_photograph("me.jpg", photo(ME))
    expect_library(editor)
    page, tiles = editor.page, editor.api.get("/models/portraits/concepts/hair/slots").json()["slots"]
    expect(page.get_by_role("group", name="Filter by style")).to_have_accessible_description("Model-labelled")
    tag, colour = tiles[0]["tags"][0], tiles[0]["colour"]

    editor.button("Only short" if tag == "long" else "Only long").tap()
    editor.button(f"Only {tag}").tap()
    tagged = [tile for tile in tiles if tag in tile["tags"]]
    assert len(tagged) < len(tiles)
    editor.until(lambda: set(listed(editor)) == {tile["id"] for tile in tagged})
    editor.button(f"Only {colour}").tap()
    expect(page.locator("#tile-count")).to_contain_text(f"{tag} {colour}")
    assert set(listed(editor)) == {tile["id"] for tile in tagged if tile["colour"] == colour}
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    editor.expect_accessible()

    editor.browse("face")
    expect(page.get_by_text("Model-labelled")).to_be_hidden()


def test_tiles_show_the_users_head_and_wait_for_an_edit(new_editor, photo):
    editor = new_editor()
    asked, first = editor.requests_to("/variations"), editor.hold("/variations")
    editor.open_photograph("me.jpg", photo(ME))
    expect_library(editor)
    editor.until(lambda: first)

    edit = editor.hold_edit()
    editor.until(lambda: first[0].request.failure)
    editor.page.wait_for_timeout(300)
    assert len(asked) == 1
    with editor.new_step():
        edit.continue_()

    drawings = tried_on(editor)
    assert len(set(drawings.values())) == len(drawings)
    count = len(asked)
    editor.browse("face")
    editor.browse("hair")
    assert tried_on(editor) == drawings and len(asked) == count


def test_a_tile_that_cannot_be_tried_on_does_not_stop_the_others(selfie):
    editor, refused = selfie, listed(selfie)[0]
    editor.wait_until_stored(steps=1, index=0)

    def answer(route):
        return route.fulfill(status=422, json={}) if refused in route.request.post_data else route.continue_()

    editor.page.route("**/variations", answer)
    expect_library(editor.load())
    expect(editor.page.locator("#tiles img:not(.tried-on)")).to_have_count(1)
    expect(editor.page.locator(f"[data-slot-id='{refused}'] img:not(.tried-on)")).to_be_visible()
    expect(editor.error).to_be_empty()


def test_a_starred_style_comes_first_for_the_next_photograph_and_in_another_tab(selfie, photo):
    order, other = listed(selfie), selfie.second_tab().load()
    star = f"[data-star='{order[-1]}']"
    selfie.tiles().last.focus()
    selfie.page.keyboard.press("Tab")
    selfie.page.keyboard.press("Space")
    for editor in (selfie, other):
        expect(editor.page.locator(star)).to_have_attribute("aria-pressed", "true")
    assert listed(selfie) == order
    selfie.expect_steps(1)

    selfie.load().send_file("drop", "friend.jpg", photo(FRIEND))
    expect(selfie.page.locator("#prompt .card-name", has_text="Person")).to_be_visible(timeout=FIRST_USE_MS)
    selfie.browse("hair")
    expect(selfie.tiles().first).to_have_attribute("data-slot-id", order[-1])
    selfie.button("Star Hair 1").click()
    expect(other.page.locator(star)).to_have_attribute("aria-pressed", "false")


def test_stars_of_version_1_are_listed_under_their_own_filters(new_editor, photo):
    records = json.loads(Path(__file__).with_name("stars-1.json").read_text("utf-8"))
    [hat] = records[0][1]["tiles"]
    editor = new_editor()
    editor.page.goto("/static/logo.svg")
    editor.page.evaluate(STORE_RECORDS, records)
    editor.open_photograph("me.jpg", photo(ME))

    expect(editor.tiles().first).to_have_attribute("data-slot-id", hat["id"])
    expect(editor.button("Star Hair 1")).to_have_attribute("aria-pressed", "true")
    editor.button("Only long").click()
    expect(editor.page.locator("#tile-count")).to_contain_text("long")
    assert hat["id"] not in listed(editor)


def test_a_swap_that_cannot_be_good_offers_another_style_in_the_donors_colour(selfie, cut_off):
    with selfie.page.expect_response("**/compose") as drawing:
        take_hair(selfie, cut_off)
    offered = drawing.value.json()["alternative"]
    expect(selfie.page.locator("#warnings")).not_to_be_empty()
    selfie.wait_until_stored(steps=2, index=1)
    selfie.load().expect_accessible()

    selfie.button(OFFER).focus()
    selfie.press("Enter")
    [hair] = [slot for slot in selfie.prompt() if slot["concept"] == "hair"]
    assert (hair["id"], hair["colour"]) == (offered["id"], offered["colour"])
    expect(selfie.button(OFFER)).to_be_hidden()
    expect(selfie.button("Undo")).to_be_focused()
    selfie.button("Undo").click()
    expect(selfie.button(OFFER)).to_be_visible()


def test_tiles_and_the_offer_follow_the_chosen_person(editor, photo, cut_off, kit):
    picture = Image.new("RGB", (900, 448), "#9a9a9a")
    picture.paste(picture_of(photo(ME)))
    picture.paste(picture_of(photo("female-21.jpg")).resize((330, 330)), (560, 118))
    editor.send_file("drop", "pair.png", kit.saved(picture))
    expect(editor.page.locator("#prompt .card-name", has_text="Person")).to_have_count(2, timeout=FIRST_USE_MS)
    editor.browse("hair")
    expect(editor.button("Only long")).to_be_visible()
    largest = tried_on(editor)

    with editor.page.expect_response("**/variations") as drawing:
        click(editor, RIGHT)
    assert drawing.value.request.post_data_json["target"]["at"][0] > 0.6
    assert not set(tried_on(editor).values()) & set(largest.values())

    take_hair(editor, cut_off)
    [borrowed] = [slot for slot in prompt(editor) if slot["concept"] == "hair"]
    click(editor, LEFT)
    editor.edit(OFFER)
    [hair] = [slot for slot in prompt(editor) if slot["concept"] == "hair"]
    assert hair["person"] == borrowed["person"] and hair["id"] and hair["colour"]
