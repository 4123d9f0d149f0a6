"""The library: filters, the user's own slots and labels, its length, and other models."""

import json
import re
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

HAIR = "/models/avatars/concepts/hair"


def test_the_library_is_filtered_by_colour(editor):
    concepts = editor.api.get("/models/avatars/concepts").json()["concepts"]
    [hair] = [concept for concept in concepts if concept["name"] == "hair"]
    colour = hair["colours"][1]
    count = editor.page.locator("#tile-count")

    editor.button(f"Only {colour['name']}").click()
    expect(count).to_contain_text(f"{colour['size']} {colour['name']} slot")
    expect(editor.tiles().first).to_be_visible()
    assert {tile.get_attribute("aria-label").split(", ")[1] for tile in editor.tiles().all()} == {colour["name"]}

    editor.button(f"Only {colour['name']}").click()
    expect(count).to_have_text(f"{hair['size']:,} slots")


def test_a_slot_is_kept_found_worn_and_deleted(editor):
    kept = editor.page.get_by_role("button", name="kept by you")
    editor.button("Keep Clothes in the library").click()
    expect(kept).to_have_attribute("data-concept", "clothes")
    slot_id = kept.get_attribute("data-slot-id")
    editor.button("Similar").click()
    expect(editor.page.locator("#tile-count")).to_contain_text("most similar first")
    expect(kept).to_be_in_viewport()
    editor.button("Similar").click()

    with editor.new_picture():
        editor.button("Edit sample 2").click()
    kept.click()
    editor.expect_slot("clothes", slot_id)

    editor.page.locator("#tiles").get_by_role("button", name="Delete").click()
    editor.answer("Delete")
    expect(editor.page.locator("#news")).to_contain_text("Deleted")
    expect(editor.tiles("clothes").first).to_be_visible()
    expect(kept).to_have_count(0)
    # The picture that wears it can still be edited.
    editor.browse("hair")
    editor.apply_tile(0)


def test_a_renamed_concept_shows_its_label_as_text_still_works_and_is_reset(editor):
    label = "<b>mop</b> 髪"
    try:
        editor.button("Rename this concept").click()
        editor.answer("Rename", label)
        expect(editor.card("hair")).to_contain_text(label)
        editor.load()
        expect(editor.page.locator("#concepts [aria-pressed=true]")).to_have_text(label)
        editor.apply_tile(0)
        editor.button("Rename this concept").click()
        editor.answer("Rename", "face")
        expect(editor.error).to_contain_text("Another concept is already called")
        editor.button("Rename this concept").click()
        editor.answer("Reset to “Hair”")
        expect(editor.card("hair")).to_have_text("Hair")
    finally:
        editor.api.patch(HAIR, json={"label": "hair"})


def test_thousands_of_slots_scroll_with_few_tiles_and_requests(new_editor):
    editor = new_editor()
    page, total = editor.page, 6000
    [real] = editor.api.get(f"{HAIR}/slots", params={"limit": 1}).json()["slots"]
    png = editor.api.get(real["thumbnail"]).content
    offsets, thumbnails = [], []

    def list_slots(route):
        query = parse_qs(urlsplit(route.request.url).query)
        offset, limit = int(query["offset"][0]), int(query["limit"][0])
        offsets.append(offset)
        numbers = range(offset, min(total, offset + limit))
        slots = [real | {"id": f"n{n}", "thumbnail": f"/thumbnail-{n}"} for n in numbers]
        route.fulfill(json={"slots": slots, "total": total})

    def draw_thumbnail(route):
        thumbnails.append(route.request.url)
        route.fulfill(body=png, content_type="image/png")

    page.route(f"**{HAIR}/slots?*", list_slots)
    page.route("**/thumbnail-*", draw_thumbnail)
    editor.load()

    page.locator("#tiles").evaluate("tiles => tiles.scrollTo(0, tiles.scrollHeight / 2)")
    expect(page.locator("[data-slot-id=n3004] img[src]")).to_be_in_viewport()
    page.locator("#tiles [tabindex='0']").press("End")
    last = page.locator(f"[data-slot-id=n{total - 1}]")
    expect(last).to_be_focused()
    expect(last.locator("img[src]")).to_be_in_viewport()

    assert editor.tiles().count() < 60
    assert len(offsets) < 6
    assert len(thumbnails) < 180


def test_thumbnails_leave_connections_free_for_an_edit(new_editor):
    editor = new_editor()
    slots = editor.api.get(f"{HAIR}/slots", params={"limit": 40}).json()["slots"]
    urls = {slot["thumbnail"] for slot in slots}
    held = []
    editor.page.route(lambda url: any(url.endswith(path) for path in urls), lambda route: held.append(route))
    editor.load().apply_tile(0)
    assert 0 < len(held) <= 3


def test_another_model_is_offered_with_its_own_concepts(new_editor):
    editor = new_editor()
    page = editor.page
    names = {
        "avatars": "mine",
        "shipped-avatars": "my-id",
        "hair": "part-1",
        "face": "part-2",
        "clothes": "part-3",
        "background": "part-4",
    }

    def translated(text, words):
        return re.sub(rf"(?<=[\"/])({'|'.join(words)})(?=[\"/])", lambda match: words[match[0]], text)

    def as_another_model(route):
        """Serve the shipped model a second time, under other names."""
        request, back = route.request, {new: old for old, new in names.items()}
        if request.url.endswith("/models"):
            [model] = [model for model in route.fetch().json()["models"] if model["name"] == "avatars"]
            mine = model | {"name": "mine", "id": "my-id", "description": "My own."}
            route.fulfill(json={"models": [model, mine]})
        elif "/mine/" in request.url or '"mine"' in (request.post_data or ""):
            body = request.post_data and translated(request.post_data, back)
            reply = route.fetch(url=translated(request.url, back), post_data=body)
            route.fulfill(
                json=json.loads(translated(reply.text(), names)) if "json" in reply.headers["content-type"] else None,
                response=reply,
            )
        else:
            route.continue_()

    page.route(re.compile(r"/(models|models/mine/.*|open|compose)$"), as_another_model)
    editor.load()
    editor.reveal_model("mine")
    editor.button("mine").click()

    expect(page.locator("#description")).to_have_text("My own.")
    expect(page.locator("#concepts button").first).to_contain_text("Part-")
    editor.browse("part-3")
    editor.apply_tile(0, "part-3")
    editor.button("Sample 1, in avatars").click()
    expect(editor.model_option("avatars")).to_have_attribute("aria-pressed", "true")
    expect(editor.tiles().first).to_be_visible()


def test_similar_takes_a_colour_from_the_whole_library_and_follows_the_picture(editor):
    page, count = editor.page, editor.page.locator("#tile-count")
    concepts = editor.api.get("/models/avatars/concepts").json()["concepts"]
    [hair] = [concept for concept in concepts if concept["name"] == "hair"]
    rare = min(hair["colours"], key=lambda colour: colour["size"])

    def nearest():
        [slot] = [slot for slot in editor.prompt() if slot["concept"] == "hair"]
        return editor.api.post("/similar", json={"slot": {"vector": slot["vector"]}, "k": 1}).json()["slots"][0]["id"]

    editor.button("Similar").click()
    first = nearest()
    expect(editor.tiles().first).to_have_attribute("data-slot-id", first)
    # Trying a tile of the list leaves the list where it is.
    editor.apply_tile(5)
    expect(editor.tiles().first).to_have_attribute("data-slot-id", first)
    with editor.new_picture():
        editor.button("Edit sample 3").click()
    assert nearest() != first
    expect(editor.tiles().first).to_have_attribute("data-slot-id", nearest())

    editor.button(f"Only {rare['name']}").click()
    expect(count).to_contain_text(f"{min(60, rare['size'])} {rare['name']} slot")
    expect(page.locator("#similar")).to_have_attribute("aria-pressed", "true")
