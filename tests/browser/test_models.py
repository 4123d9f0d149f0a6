"""Choosing a model, completing a prompt, and comparing two models."""

from playwright.sync_api import expect

PARTS = ["background", "clothes", "face", "hair"]


def test_the_picker_previews_every_model_and_loads_only_the_chosen_one(new_editor):
    editor = new_editor(phone=True)
    page, asked = editor.page, []
    page.on("request", lambda request: asked.append(request.url + (request.post_data or "")[:40]))
    avatar = editor.load().shown()
    editor.button("Model: Avatars").click()
    for model in editor.api.get("/models").json()["models"]:
        expect(editor.model_option(model["name"])).to_contain_text(model["description"])
        expect(editor.model_option(model["name"]).locator("img").first).not_to_have_js_property("naturalWidth", 0)
    assert [request for request in asked if "shapes" in request and "/samples/" not in request] == []

    editor.button("shapes").click()
    expect(editor.tiles("object").first).to_be_visible()
    editor.choose_model("avatars")
    assert editor.shown() == avatar


def test_one_hairstyle_is_completed_again_and_again_and_so_is_nothing(editor):
    editor.button("Complete").click()
    expect(editor.page.locator("#nothing-missing")).to_be_visible()
    editor.expect_steps(1)
    [hair] = [slot["vector"] for slot in editor.prompt() if slot["concept"] == "hair"]
    pictures = set()
    for button in ("Start from Hair", "Complete again"):
        editor.edit(button)
        assert editor.prompt()[0]["vector"] == hair
        assert sorted(slot["concept"] for slot in editor.prompt()) == PARTS
        pictures.add(editor.shown())
    assert len(pictures) == 2

    editor.button("Lock Face").click()
    [face] = [slot["vector"] for slot in editor.prompt() if slot["concept"] == "face"]
    editor.edit("Complete again")
    assert [slot["vector"] for slot in editor.prompt()[:2]] == [hair, face]

    tile = editor.tiles().nth(1)
    tile.drag_to(editor.page.locator("#complete"))
    editor.expect_slot("hair", tile.get_attribute("data-slot-id"))
    expect(editor.page.locator(".card.imagined")).to_have_count(2)
    expect(editor.page.locator("#news")).to_contain_text("kept as well: Face")
    editor.edit("Start from one slot or from nothing", "Start from nothing")
    assert editor.prompt()[0]["vector"] == face
    editor.button("Lock Face").click()
    editor.edit("Start from one slot or from nothing", "Start from nothing")
    expect(editor.page.locator(".card.imagined")).to_have_count(4)


def test_a_scene_is_completed_around_one_object(new_editor):
    editor = new_editor().load("scenes")
    given = editor.objects()[0]
    editor.drag_object(given, editor.centre(editor.page.locator("#complete")))
    first = editor.prompt()
    editor.edit("Complete again")
    for prompt in (first, editor.prompt()):
        assert prompt[0]["vector"] == given["vector"]
        assert len(prompt) > 2
    assert first != editor.prompt()


def test_two_models_draw_the_prompt_side_by_side(new_editor):
    editor = new_editor().load("twin")
    page = editor.page
    expect(editor.button("Complete")).to_be_hidden()
    editor.apply_tile(0)
    editor.button("Compare models").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_alt_text("as avatars draws it")).to_be_visible()
    ours, theirs = (editor.pixels(editor.shown(f"img[alt$='{name} draws it']")) for name in ("twin", "avatars"))
    assert abs(ours - theirs).mean() < 2
    expect(dialog.get_by_role("status")).to_be_empty()

    dialog.get_by_label("Second model").select_option("shapes")
    expect(dialog.get_by_role("status")).to_contain_text("shapes does not know pictures like these")
    editor.button("Close").click()
    expect(dialog).to_be_hidden()

    # A user's model has a description of its own, whatever pictures it knows.
    editor.alter_models(lambda models: [model | {"description": model["name"]} for model in models])
    expect(page.locator("#description")).to_have_text("twin")
    editor.choose_model("avatars")
    editor.button("Compare models").click()
    expect(page.locator("#no-second-model")).to_contain_text("Choose the second model")
    expect(dialog.get_by_role("option", name="twin")).to_be_attached()
    editor.button("Close").click()

    editor.button("Settings and code").click()
    editor.button("About this model").click()
    expect(dialog.get_by_role("table").first).to_be_visible()
    expect(dialog).not_to_contain_text("|---")


def test_cartoons_are_in_the_top_bar_and_a_head_of_their_kind_opens_there(editor):
    expect(editor.button("Avatars (avatars)")).to_have_attribute("aria-pressed", "true")
    with editor.new_picture():
        editor.send_file("drop", "head.png", editor.sample(1, "cartoons"))
    expect(editor.button("Cartoons (cartoons)")).to_have_attribute("aria-pressed", "true")
