"""One picture's history: undo, compare, reloads, earlier formats, new weights, and edits that are under way."""

import base64
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

STORE_RECORDS = """(records) => new Promise((resolve) => {
    const request = indexedDB.open("slotpaint", 1);
    request.onupgradeneeded = () => {
        const store = request.result.createObjectStore("work");
        for (const [key, record] of records) store.put(record, key);
    };
    request.onsuccess = () => resolve(request.result.close());
})"""


def test_undo_redo_the_strip_and_compare_and_all_that_survives_a_reload(editor):
    pictures = [editor.shown()]
    for index in (0, 1):
        editor.apply_tile(index)
        pictures.append(editor.shown())
    assert len(set(pictures)) == 3

    editor.button("Hold to compare").hover()
    editor.page.mouse.down()
    expect(editor.page.locator("#original")).to_be_visible()
    assert editor.shown("#original") == pictures[0]
    editor.page.mouse.up()
    expect(editor.page.locator("#original")).to_be_hidden()

    editor.button("Undo").click()
    assert editor.shown() == pictures[1]
    editor.button("Redo").click()
    assert editor.shown() == pictures[2]
    editor.steps.first.click()
    assert editor.shown() == pictures[0]
    expect(editor.button("Undo")).to_be_disabled()

    editor.apply_tile(1)
    editor.expect_steps(2)
    expect(editor.button("Redo")).to_be_disabled()
    # Each step is drawn from the original, so the way to it leaves no trace.
    assert editor.shown() == pictures[2]

    editor.button("Lock Face").click()
    worn = editor.card("hair").get_attribute("data-library-id")
    editor.apply_tile(0)
    editor.button("Undo").click()
    editor.wait_until_stored(steps=3, index=1)

    editor.load()

    assert editor.shown() == pictures[2]
    editor.expect_slot("hair", worn)
    expect(editor.button("Lock Face")).to_have_attribute("aria-pressed", "true")
    editor.button("Redo").click()
    assert editor.shown() == pictures[1]
    editor.apply_tile(1)
    assert editor.shown() == pictures[2]


def stored_as(editor, version):
    """Fill the browser's storage with a sample of that version of the format. Returns its records."""
    records = json.loads(Path(__file__).with_name(f"history-{version}.json").read_text("utf-8"))
    pairs = list(records.items()) if isinstance(records, dict) else records
    models = {model["name"]: model for model in editor.api.get("/models").json()["models"]}
    # It is the format that is tested, whatever the weights are by now.
    for _, record in pairs:
        for field in {"fingerprint", "revision"} & record.keys() if "fingerprint" in record else ():
            record[field] = models[record["model"]][field]
    editor.page.goto("/static/logo.svg")
    editor.page.evaluate(STORE_RECORDS, pairs)
    return records


def test_a_history_of_version_1_opens_whole(new_editor):
    editor = new_editor()
    records = stored_as(editor, 1)
    steps = [records[f"step/{name}"] for name in records["history"]["steps"]]

    editor.load()

    editor.expect_steps(3)
    assert editor.shown() == base64.b64decode(steps[1]["picture"])
    expect(editor.button("Lock Face")).to_have_attribute("aria-pressed", "true")
    editor.button("Redo").click()
    assert editor.shown() == base64.b64decode(steps[2]["picture"])
    editor.page.get_by_role("tab", name="Donor").click()
    editor.edit("Take Hair from the donor")
    editor.wait_until_stored(steps=4, index=3)
    editor.load().expect_steps(4)
    expect(editor.pictures).to_have_count(1)


@pytest.mark.parametrize("version", [2, 3])
def test_stored_work_of_two_models_opens_as_two_pictures(new_editor, version):
    """Version 2's one history goes from an avatar to a shape and back, and its last step is undone."""
    editor = new_editor()
    stored_as(editor, version)

    editor.load()

    expect(editor.pictures).to_have_count(2)
    labels = ["Opened “Sample 1”", "Changed Hair", "Returned to avatars", "Changed Clothes"]
    editor.expect_steps(4)
    assert [step.get_attribute("title") for step in editor.steps.all()] == labels
    expect(editor.steps.nth(2)).to_have_attribute("aria-current", "step")
    # The pictures now know their models by more than a name.
    editor.alter_models(lambda models: [model | {"name": f"old {model['name']}"} for model in models])
    expect(editor.button("Sample 1, in old shapes, 2 steps")).to_be_visible()
    editor.alter_models(lambda models: models)
    editor.button("Sample 1, in shapes, 2 steps").click()
    expect(editor.steps.last).to_have_attribute("title", "Replaced Object")
    with editor.new_step():
        editor.tiles("object").nth(3).click()


def test_the_pending_edits_of_version_4_are_drawn(new_editor):
    editor = new_editor()
    stored_as(editor, 4)

    editor.load().button("Try again").click()

    editor.expect_steps(6)
    labels = ["Changed Hair", "Flipped Hair", "Corrected the mask of Hair, as placed", "Seed 5", "Shuffled"]
    assert [step.get_attribute("title") for step in editor.steps.all()[1:]] == labels


def test_after_a_change_of_weights_every_step_stays_and_is_read_again_when_it_is_shown(editor):
    pictures = [editor.shown()]
    editor.button("Lock Face").click()
    for index in (0, 1):
        editor.apply_tile(index)
        pictures.append(editor.shown())
    editor.button("Undo").click()
    editor.retrain()

    expect(editor.page.locator("#news")).to_contain_text("read again")
    editor.expect_steps(3)
    expect(editor.card("hair")).not_to_have_attribute("data-library-id", re.compile("."))
    expect(editor.button("Lock Face")).to_have_attribute("aria-pressed", "true")
    editor.wait_until_stored(steps=3, index=1)
    editor.load()
    for index in (0, 1, 2):
        editor.steps.nth(index).click()
        editor.expect_steps(3)
        assert not editor.changed_since(pictures[index]).any()
    editor.apply_tile(2)
    editor.expect_steps(4)


def test_a_late_reply_to_an_undone_edit_never_overwrites_a_newer_one(new_editor):
    editor = new_editor()
    # With cancelling switched off, the late reply really arrives.
    editor.page.add_init_script("{ const real = fetch; fetch = (url, init) => real(url, { ...init, signal: null }); }")
    late = editor.load().hold_edit()
    editor.button("Undo").click()
    newer = editor.apply_tile(1)
    picture = editor.shown()

    with editor.page.expect_request_finished(lambda request: request == late.request):
        late.continue_()
    # A round trip, by whose end the page has dealt with the late reply.
    editor.browse("face")

    editor.expect_steps(2)
    editor.expect_slot("hair", newer)
    assert editor.shown() == picture


def test_quick_edits_are_a_step_each_and_undo_cancels_only_the_last(editor):
    hair = editor.tiles().first.get_attribute("data-slot-id")
    first = editor.hold_edit()
    # This is for the hair that has yet to arrive.
    editor.button("Flip").click()
    editor.browse("clothes")
    editor.tiles("clothes").first.dispatch_event("click")
    editor.button("Shuffle").click()
    editor.button("Undo").click()
    # A step that is picked meanwhile is shown after them.
    editor.steps.first.click()
    first.continue_()

    editor.expect_steps(4)
    labels = [step.get_attribute("title") for step in editor.steps.all()[1:]]
    assert labels == ["Changed Hair", "Flipped Hair", "Changed Clothes"]
    expect(editor.steps.first).to_have_attribute("aria-current", "step")
    editor.button("Redo").click()
    editor.expect_slot("hair", hair)
    assert not any(slot.get("flip") for slot in editor.prompt())


def test_hundreds_of_random_actions_in_two_tabs_lose_nothing(new_editor):
    page = new_editor().page
    page.route("**/random_use.js", lambda route: route.fulfill(path=Path(__file__).with_name("random_use.js")))
    page.goto("/health")

    counts = page.evaluate("async () => (await import('/random_use.js')).play(17, 500)")

    # These are rare, and the seed must reach them all.
    assert set(counts) == {
        "arrival in a hidden picture",
        "copy",
        "discarded",
        "download of waiting edits",
        "download refused",
        "edit behind waiting ones",
        "edits that were stored",
        "full history",
        "refused for its name",
        "refused for its weights",
        "reloaded",
        "tried again",
    }
