"""Models of objects: adding, replacing, moving and removing by mouse, keyboard and touch, and the map."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect


def near(point, by=0.02):
    return pytest.approx(list(point), abs=by)


def free_floor(editor):
    """Where some library picture has an object, well inside the floor and far from the prompt's."""
    spots = np.array(editor.api.get("/models/scenes/concepts").json()["placement"]["spots"])
    spots = spots[(np.abs(spots - spots.mean(0)) < 1.4 * spots.std(0)).all(1)]
    taken = np.array([slot["centre"] for slot in editor.objects()])
    return spots[np.linalg.norm(spots[:, None] - taken, axis=2).min(1).argmax()].round(2).tolist()


def worn(editor, slot_id):
    [slot] = [slot for slot in editor.objects() if slot["id"] == slot_id]
    return slot


def changed_at(changed, x, y):
    return changed[int(y * changed.shape[0]), int(x * changed.shape[1])]


def test_the_mouse_adds_replaces_moves_and_removes_in_an_upload(new_editor):
    editor = new_editor().load("scenes")
    page = editor.page
    upload = io.BytesIO()
    Image.open(io.BytesIO(editor.sample(1, "scenes"))).resize((400, 400)).save(upload, "PNG")
    with editor.new_picture():
        editor.send_file("drop", "mine.png", upload.getvalue())
    before, count, spot = editor.shown(), len(editor.objects()), free_floor(editor)

    with editor.new_step():
        editor.start_drag(editor.centre(editor.tiles(None).first), editor.at(*spot))
        expect(page.locator(".ghost")).to_have_text("Add here")
        expect(page.locator("#preview")).to_be_visible()
        previewed = editor.shown("#preview")
        page.mouse.up()
    expect(page.locator("#preview")).to_be_hidden()
    assert editor.shown() == previewed
    added = worn(editor, editor.tiles(None).first.get_attribute("data-slot-id"))
    assert added["centre"] == near(spot)
    assert changed_at(editor.changed_since(before), *spot)
    assert (editor.pixels(editor.shown()) == editor.pixels(upload.getvalue())).all(2).mean() > 0.6

    front = editor.objects()[0]
    editor.point_at(front)
    other = editor.drop_tile(1, (front["centre"][0] + 0.015, front["centre"][1]))
    assert worn(editor, other)["centre"] == near(front["centre"], 0.001)
    assert len(editor.objects()) == count + 1

    spot, unmoved = free_floor(editor), editor.shown()
    editor.drag_object(worn(editor, other), editor.at(*spot))
    assert worn(editor, other)["centre"] == near(spot)
    assert all(changed_at(editor.changed_since(unmoved), *point) for point in (spot, front["centre"]))

    moved = editor.shown()
    editor.press("Delete")
    assert other not in [slot["id"] for slot in editor.objects()]
    editor.drag_object(editor.objects()[0], editor.centre(page.locator("#hint")))
    editor.point_at(editor.objects()[0])
    editor.press("Delete")
    assert len(editor.objects()) == count - 2
    for _ in range(3):
        page.keyboard.press("Control+z")
    assert editor.shown() == moved


def test_the_keyboard_adds_selects_moves_replaces_and_removes_up_to_a_full_prompt(new_editor):
    editor = new_editor().load("scenes")
    page, tiles, count = editor.page, editor.tiles(None), len(editor.objects())
    ids = [tile.get_attribute("data-slot-id") for tile in tiles.all()[:2]]
    tiles.first.focus()
    editor.press("Enter")
    x, y = worn(editor, ids[0])["centre"]

    card = editor.button(f"Object {count + 1}")
    card.focus()
    editor.press("ArrowRight" if x < 0.5 else "ArrowLeft")
    place = worn(editor, ids[0])["centre"]
    assert place == near([x + (0.04 if x < 0.5 else -0.04), y], 0.001)
    card.press("Enter")
    expect(page.locator("#outline")).to_be_visible()
    tiles.nth(1).focus()
    editor.press("Enter")
    assert worn(editor, ids[1])["centre"] == near(place, 0.001)
    page.keyboard.press("Escape")
    expect(card).to_have_attribute("aria-pressed", "false")
    card.focus()
    editor.press("Delete")
    assert len(editor.objects()) == count

    tiles.first.evaluate("tile => { for (let i = 0; i < 16; i++) tile.click(); }")
    expect(page.locator("#news")).to_contain_text("up to 16 slots")
    cards = page.locator("#prompt .card")
    expect(cards).to_have_count(16)
    assert len({tuple(slot["centre"]) for slot in editor.objects()}) == 15
    for part in (cards.last, editor.picture):
        expect(part).to_be_in_viewport(ratio=1)


def test_objects_keep_apart_and_an_arrow_adds_a_step_only_if_it_moves_one(new_editor):
    editor = new_editor().load("scenes")
    page, tiles = editor.page, editor.tiles(None)
    rules = editor.api.get("/models/scenes/concepts").json()["placement"]
    editor.edit("Unusual scenes", "Empty scene")

    def gap():
        (x, y), (u, v) = (slot["centre"] for slot in editor.objects())
        return np.hypot(x - u, rules["depth"] * (y - v))

    # Both would be held back at the same corner of the floor.
    first, second = editor.drop_tile(0, (0.01, 0.02)), editor.drop_tile(1, (0.01, 0.02))
    assert gap() > 0.4 * rules["clearance"]
    editor.drag_object(worn(editor, second), editor.at(0.5, 0.6))
    editor.drag_object(worn(editor, first), editor.at(*worn(editor, second)["centre"]))
    assert gap() > 0.4 * rules["clearance"]

    editor.drag_object(worn(editor, first), editor.at(0.99, 0.6))
    with editor.new_step():
        tiles.nth(2).click()
    third, count = tiles.nth(2).get_attribute("data-slot-id"), editor.steps.count()
    x, y = worn(editor, third)["centre"]
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    editor.expect_steps(count + 1)
    assert worn(editor, third)["centre"] == near([x - 0.04, y], 0.002)


def test_a_finger_adds_selects_moves_and_removes(new_editor):
    phone = new_editor(phone=True).load("scenes")
    page, count, spot = phone.page, len(phone.objects()), free_floor(phone)
    expect(page.locator("#map")).to_be_in_viewport(ratio=1)
    with phone.new_step():
        phone.stroke(phone.centre(phone.tiles(None).first), phone.at(*spot))
    assert worn(phone, phone.tiles(None).first.get_attribute("data-slot-id"))["centre"] == near(spot)

    front, spot = phone.objects()[0], free_floor(phone)
    page.touchscreen.tap(*phone.at(*front["centre"]))
    expect(page.locator("#outline")).to_be_visible()
    with phone.new_step():
        phone.stroke(phone.at(*front["centre"]), phone.at(*spot))
    assert [slot["centre"] for slot in phone.objects() if slot["key"] == front["key"]] == [near(spot)]
    expect(page.locator("#outline")).to_be_visible()
    with phone.new_step():
        phone.stroke(phone.at(*phone.objects()[0]["centre"]), phone.centre(page.locator("#hint")))
    assert len(phone.objects()) == count
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, 390]


def test_the_map_filters_by_position_and_shuffle_offers_unusual_scenes(new_editor):
    editor = new_editor().load("scenes")
    page = editor.page
    library = editor.api.get("/models/scenes/concepts").json()
    cells = [concept for concept in library["concepts"] if concept["cell"]]
    expect(page.locator("#concepts button")).to_have_text(["Object", "Background"])
    expect(page.locator("#cells button")).to_have_count(len(cells))
    cell = max(cells, key=lambda concept: concept["size"])
    row, column = cell["cell"]
    editor.button(f"Row {row + 1}, column {column + 1}").click()
    expect(page.locator("#tile-count")).to_contain_text(f"{cell['size']} slots from this part")
    assert {tile.get_attribute("data-concept") for tile in editor.tiles(None).all()} == {cell["name"]}
    editor.expect_accessible()

    editor.button("Lock Background").click()
    [background] = [slot["vector"] for slot in editor.prompt() if not slot["centre"]]
    for case, counts in {"7 or 8 objects": (7, 8), "1 or 2 objects": (1, 2), "Empty scene": (0,)}.items():
        editor.edit("Unusual scenes", case)
        assert len(editor.objects()) in counts
        assert background in [slot["vector"] for slot in editor.prompt()]

    with editor.new_step():
        editor.tiles(None).first.click()
    [placed] = editor.objects()
    assert placed["concept"] == cell["name"]
    editor.edit("Shuffle")
    scene = editor.objects()
    editor.button("Lock Object 1").click()
    editor.edit("Shuffle")
    assert [slot["centre"] for slot in editor.objects()] == [near(slot["centre"], 0.001) for slot in scene]
    assert 1 <= len({slot["id"] for slot in scene} & {slot["id"] for slot in editor.objects()}) < len(scene)


def test_one_object_is_replaced_wherever_a_tile_a_variation_or_a_donors_lands(new_editor):
    editor = new_editor().load("shapes")
    page, [old] = editor.page, editor.objects()
    dropped = editor.drop_tile(0, (0.05, 0.05))
    assert [(slot["id"], slot["centre"]) for slot in editor.objects()] == [(dropped, near(old["centre"], 0.001))]

    page.get_by_role("tab", name="Variations").click()
    variation = page.locator("[data-variation]").nth(2)
    with editor.new_step():
        variation.click()
    editor.expect_slot("object", variation.get_attribute("data-variation"))

    editor.send_file("drop", "donor.png", editor.sample(1, "shapes"), target="#panel")
    editor.edit("Take Object from the donor")
    assert [(slot["id"], slot["centre"]) for slot in editor.objects()] == [(None, near(old["centre"], 0.001))]


def test_blocks_land_on_the_tower_or_the_floor_and_never_float(new_editor):
    editor = new_editor().load("stacks")
    levels = editor.api.get("/models/stacks/concepts").json()["placement"]["levels"]

    def expect_blocks(*blocks):
        found = {slot["id"]: slot["centre"] for slot in editor.objects()}
        assert found == {slot_id: near([x, levels[level]], 0.03) for slot_id, x, level in blocks}

    editor.edit("Unusual scenes", "Empty scene")
    first, second = editor.drop_tile(0, (0.3, 0.3)), editor.drop_tile(1, (0.35, 0.1))
    with editor.new_step():
        editor.tiles(None).nth(2).click()
    third = editor.tiles(None).nth(2).get_attribute("data-slot-id")
    expect_blocks((first, 0.3, 0), (second, 0.3, 1), (third, 0.3, 2))

    editor.drag_object(worn(editor, first), editor.at(0.7, 0.2))
    expect_blocks((first, 0.7, 0), (second, 0.3, 0), (third, 0.3, 1))
    editor.drag_object(worn(editor, third), editor.at(0.3, levels[0]))
    expect_blocks((first, 0.7, 0), (second, 0.3, 1), (third, 0.3, 0))
    editor.press("Delete")
    expect_blocks((first, 0.7, 0), (second, 0.3, 0))

    editor.drag_object(worn(editor, first), editor.at(0.99, 0.8))
    count = editor.steps.count()
    for key in ("ArrowRight", "ArrowUp", "ArrowDown"):
        editor.page.keyboard.press(key)
    editor.edit("Unusual scenes", "Two towers")
    editor.expect_steps(count + 1)
    left, right = sorted(slot["centre"] for slot in editor.objects()[:2])
    assert right[0] - left[0] > 0.2
    assert [left[1], right[1]] == near([levels[0]] * 2, 0.05)
