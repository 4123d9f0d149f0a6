"""Nothing is lost: undo, compare, reloads, new weights, and slow or failed requests."""

import base64
import json
from pathlib import Path

from playwright.sync_api import expect

STORE_AS_MADE_BY_OTHER_WEIGHTS = """async () => {
    const { loadHistory, saveHistory } = await import("/static/js/state/storage.js");
    const { steps, index } = await loadHistory();
    const source = { ...steps[0].source, id: "old", fingerprint: "old" };
    await saveHistory({ steps: steps.map((step) => ({ ...step, id: `old-${step.id}`, source })), index });
}"""
STORE_RECORDS = """(records) => new Promise((resolve) => {
    const request = indexedDB.open("slotpaint", 1);
    request.onupgradeneeded = () => {
        const store = request.result.createObjectStore("work");
        for (const [key, record] of Object.entries(records)) store.put(record, key);
    };
    request.onsuccess = () => resolve(request.result.close());
})"""


def test_undo_redo_the_strip_and_compare(editor):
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


def test_work_survives_a_reload(editor):
    first = editor.apply_tile(0)
    editor.button("Lock Face").click()
    editor.apply_tile(1)
    undone = editor.shown()
    editor.button("Undo").click()
    picture = editor.shown()
    editor.wait_until_stored(steps=3, index=1)

    editor.load()

    assert editor.shown() == picture
    editor.expect_slot("hair", first)
    expect(editor.button("Lock Face")).to_have_attribute("aria-pressed", "true")
    editor.button("Redo").click()
    assert editor.shown() == undone
    editor.apply_tile(0)
    assert editor.shown() == picture


def test_a_history_of_version_1_opens_whole(new_editor):
    records = json.loads(Path(__file__).with_name("history-1.json").read_text("utf-8"))
    steps = [records[f"step/{name}"] for name in records["history"]["steps"]]
    editor = new_editor()
    [model] = [model for model in editor.api.get("/models").json()["models"] if model["name"] == "avatars"]
    # It is the format that is tested, whatever the weights are by now.
    records[f"source/{steps[0]['source']}"]["fingerprint"] = model["fingerprint"]
    editor.page.goto("/health")
    editor.page.evaluate(STORE_RECORDS, records)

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


def test_after_a_change_of_weights_the_picture_is_read_again(editor):
    editor.apply_tile(0)
    picture = editor.shown()
    editor.wait_until_stored(steps=2, index=1)
    editor.page.evaluate(STORE_AS_MADE_BY_OTHER_WEIGHTS)

    editor.load()

    expect(editor.page.locator("#news")).to_contain_text("read again")
    assert not editor.changed_since(picture).any()
    assert editor.card("hair").get_attribute("data-library-id") is None
    editor.apply_tile(1)


def test_a_late_reply_never_overwrites_a_newer_one(new_editor):
    editor = new_editor()
    # With cancelling switched off, the late reply really arrives.
    editor.page.add_init_script("{ const real = fetch; fetch = (url, init) => real(url, { ...init, signal: null }); }")
    editor.load()
    held = editor.hold("/compose")
    editor.tiles().first.dispatch_event("click")
    editor.until(lambda: held)
    newer = editor.apply_tile(1)
    picture = editor.shown()

    with editor.page.expect_request_finished(lambda request: request == held[0].request):
        held[0].continue_()
    # A round trip, by whose end the page has dealt with the late reply.
    editor.browse("face")

    editor.expect_steps(2)
    editor.expect_slot("hair", newer)
    assert editor.shown() == picture


def test_quick_edits_add_up_and_undo_cancels_one_that_is_under_way(editor):
    hair = editor.tiles().first.get_attribute("data-slot-id")
    held = editor.hold("/compose")
    editor.tiles().first.dispatch_event("click")
    editor.until(lambda: held)
    editor.browse("clothes")
    clothes = editor.apply_tile(0, "clothes")
    editor.expect_slot("hair", hair)

    editor.page.mouse.move(0, 0)
    held = editor.hold("/compose")
    editor.button("Shuffle").click()
    editor.until(lambda: held)
    editor.button("Undo").click()
    editor.expect_steps(2)
    editor.expect_slot("clothes", clothes)


def test_a_failed_request_loses_nothing_and_can_be_tried_again(editor):
    first = editor.apply_tile(0)
    picture = editor.shown()
    editor.page.route("**/compose", lambda route: route.abort())
    editor.tiles().nth(1).click()

    expect(editor.error).to_contain_text("did not answer")
    editor.expect_steps(2)
    editor.expect_slot("hair", first)
    assert editor.shown() == picture

    editor.page.unroute("**/compose")
    editor.button("Try again").click()
    editor.expect_slot("hair", editor.tiles().nth(1).get_attribute("data-slot-id"))
    expect(editor.error).to_be_empty()


def test_a_model_that_was_trained_meanwhile_is_listed_and_the_work_stays(editor):
    worn, [model] = editor.apply_tile(0), editor.api.get("/models").json()["models"][:1]
    editor.page.route("**/models", lambda route: route.fulfill(json={"models": [model, model | {"name": "mine"}]}))
    editor.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(editor.page.locator("#models strong")).to_have_text([model["name"], "mine"])
    editor.expect_slot("hair", worn)
