"""Editing by mouse: dragging, pointing, previews, the prompt tray, variations and the donor."""

import io

from PIL import Image
from playwright.sync_api import expect
from scipy.ndimage import binary_dilation


def test_dragging_hair_onto_the_avatar_changes_the_hair_and_not_the_rest(editor):
    expect(editor.page.locator("#hint")).to_be_in_viewport()
    expect(editor.picture).to_be_in_viewport(ratio=1)
    expect(editor.tiles().nth(8)).to_be_in_viewport(ratio=1)
    before = editor.shown()
    old_hair = editor.region(before, "hair")
    slot_id = editor.tiles().first.get_attribute("data-slot-id")

    # Dropped on a corner of the background, far from any hair.
    editor.tiles().first.drag_to(editor.picture, target_position={"x": 20, "y": 20})

    editor.expect_steps(2)
    editor.expect_slot("hair", slot_id)
    changed = editor.changed_since(before)
    hair = old_hair | editor.region(editor.shown(), "hair")
    rest = ~binary_dilation(hair, iterations=len(hair) // 24)
    assert changed[hair].mean() > 0.2
    assert rest.mean() > 0.3
    assert changed[rest].mean() < 0.02


def test_a_slot_is_dragged_out_of_the_prompt_and_another_into_it_and_the_last_one_stays(editor):
    before = editor.shown()
    editor.card("hair").locator(".cut-out").drag_to(editor.page.locator("#hint"))
    expect(editor.card("hair")).to_have_count(0)
    assert editor.changed_since(before)[editor.region(before, "hair")].mean() > 0.2

    editor.tiles().nth(1).drag_to(editor.page.locator("#tray"))
    editor.expect_slot("hair", editor.tiles().nth(1).get_attribute("data-slot-id"))
    editor.expect_steps(3)

    cards = editor.page.locator("#prompt .card")
    for left in range(cards.count(), 0, -1):
        expect(cards).to_have_count(left)
        cards.first.get_by_role("button", name="Remove").click()
    expect(editor.page.locator("#news")).to_contain_text("at least one slot")
    expect(cards).to_have_count(1)


def test_a_drag_that_misses_or_is_escaped_changes_nothing_and_one_that_lands_was_drawn_on_the_way(editor):
    mouse = editor.page.mouse
    editor.tiles().first.drag_to(editor.page.get_by_role("heading", level=1))
    editor.card("hair").locator(".cut-out").drag_to(editor.card("face"))
    mouse.move(*editor.centre(editor.tiles().first))
    mouse.down()
    mouse.move(*editor.centre(editor.picture), steps=3)
    expect(editor.page.locator(".ghost")).to_have_text("Replace Hair")
    editor.page.keyboard.press("Escape")
    mouse.up()

    expect(editor.page.locator(".ghost")).to_have_count(0)
    editor.expect_steps(1)

    page, tile = editor.page, editor.tiles().nth(2)
    with page.expect_response(lambda reply: reply.url.endswith("/compose") and "masks" in reply.request.post_data):
        page.mouse.move(*editor.centre(tile))
        page.mouse.down()
        page.mouse.move(*editor.centre(editor.picture), steps=3)
    editor.expect_steps(1)
    page.route("**/compose", lambda route: route.abort())
    page.mouse.up()
    editor.expect_slot("hair", tile.get_attribute("data-slot-id"))


def test_pointing_lights_a_part_and_clicking_opens_its_concept_and_neighbours(editor):
    page = editor.page
    for concept in ("face", "clothes"):
        page.mouse.move(*editor.point_in(concept))
        expect(page.locator("#part-name")).to_have_text(concept, ignore_case=True)
    lit = "([x, y]) => highlight.getContext('2d').getImageData(x, y, 1, 1).data[3] > 0"
    assert page.evaluate(lit, [192, 375])
    assert not page.evaluate(lit, [192, 150])

    page.mouse.click(*editor.point_in("clothes"))
    worn = editor.apply_tile(7, "clothes")
    expect(page.locator("#highlight")).to_be_hidden()
    editor.button("Similar").click()
    expect(page.locator("#tile-count")).to_contain_text("most similar first")
    expect(editor.tiles("clothes").first).to_have_attribute("data-slot-id", worn)


def test_hovering_over_a_tile_previews_it_on_a_small_copy(editor):
    before = editor.shown()
    preview = editor.page.locator("#preview")
    editor.tiles().first.hover()
    expect(preview).to_be_visible()
    small = editor.pixels(editor.shown("#preview"))
    assert len(small) < len(editor.pixels(before))
    assert editor.shown() == before

    editor.page.locator("#hint").hover()
    expect(preview).to_be_hidden()
    editor.apply_tile(0)
    expect(preview).to_be_hidden()

    def distance(png):
        return abs(Image.open(io.BytesIO(png)).convert("RGB").resize(small.shape[1::-1]) - small).mean()

    assert distance(editor.shown()) < distance(before) / 2


def test_shuffle_redraws_only_the_slots_that_are_not_locked(editor):
    hair = editor.apply_tile(0)
    editor.button("Lock Hair").click()
    editor.button("Lock Face").click()
    before = editor.shown()
    with editor.new_step():
        editor.button("Shuffle").click()

    for concept in ("clothes", "background"):
        expect(editor.page.locator(f"[data-part={concept}][data-library-id]")).to_have_count(1)
    editor.expect_slot("hair", hair)
    assert editor.card("face").get_attribute("data-library-id") is None
    assert editor.shown() != before

    editor.apply_tile(1)
    expect(editor.button("Lock Hair")).to_have_attribute("aria-pressed", "true")
    editor.button("Lock Clothes").click()
    editor.button("Lock Background").click()
    editor.button("Shuffle").click()
    expect(editor.page.locator("#news")).to_contain_text("Every slot is locked")


def test_settings_reach_the_request_and_follow_undo(editor):
    page = editor.page
    editor.button("Settings and code").click()
    with editor.new_step():
        page.get_by_label("Temperature").fill("0.8")
    with editor.new_step(), page.expect_request("**/compose") as sent:
        page.get_by_label("Seed").fill("7")
        page.keyboard.press("Enter")
    assert (sent.value.post_data_json["seed"], sent.value.post_data_json["temperature"]) == (7, 0.8)
    with editor.new_step(), page.expect_request("**/compose") as sent:
        page.get_by_label("own pixels").click()
    assert sent.value.post_data_json["preserve"] is False

    editor.steps.first.click()
    expect(page.locator("#seed")).to_have_value("0")
    expect(page.locator("#preserve")).to_be_checked()


def test_variations_show_a_dozen_pictures_and_a_click_gives_what_one_showed(editor):
    page = editor.page
    # The model would misread this picture, were it read again.
    editor.apply_tile(1)
    editor.edit("Recolour", "Green")
    editor.edit("Larger")
    page.get_by_role("tab", name="Variations").click()
    variations = page.locator("[data-variation]")
    expect(variations).to_have_count(12)
    assert len({image.get_attribute("src") for image in variations.locator("img").all()}) == 12
    chosen = variations.nth(4).get_attribute("data-variation")
    small = editor.pixels(editor.shown(f"[data-variation='{chosen}'] img"))
    variations.nth(4).click()
    editor.expect_slot("hair", chosen)
    result = Image.open(io.BytesIO(editor.shown())).convert("RGB").resize(small.shape[1::-1])
    assert (abs(result - small).max(axis=2) > 40).mean() < 0.005

    editor.button("Next dozen").click()
    expect(page.locator("#variation-count")).to_contain_text("13\N{EN DASH}24")
    expect(page.locator(f"[data-variation='{chosen}']")).to_have_count(0)


def test_hair_is_dragged_straight_across_from_a_donor(editor):
    page = editor.page
    before = editor.shown()
    editor.send_file("drop", "donor.png", editor.sample(1), target="#tiles")
    expect(page.locator("#donor-picture")).to_be_visible()
    donor = editor.shown("#donor-picture")
    assert editor.shown() == before

    with editor.new_step():
        page.mouse.move(*editor.point_in("hair", "#donor-picture"))
        page.mouse.down()
        page.mouse.move(*editor.centre(editor.picture), steps=3)
        page.mouse.up()

    def distance(png, region):
        return abs(editor.pixels(png) - editor.pixels(donor))[region].mean()

    hair = editor.region(donor, "hair")
    assert distance(editor.shown(), hair) < distance(before, hair) / 2
    with editor.new_step():
        editor.button("Take Clothes from the donor").click()

    editor.load()
    page.get_by_role("tab", name="Donor").click()
    expect(page.locator("#donor-picture")).to_have_attribute("alt", "The donor: donor.png")
    editor.button("Put the donor away").click()
    expect(page.locator("#donor-picture")).to_be_hidden()


def test_an_edit_whose_replies_always_lack_a_slot_is_given_up(editor):
    def short(route):
        reply = route.fetch().json()
        route.fulfill(json=reply | {"slots": reply["slots"][:-1]})

    editor.page.route("**/compose", short)
    editor.tiles().nth(2).drag_to(editor.picture)
    expect(editor.page.locator("body")).to_contain_text("was not changed")
    editor.expect_steps(1)
