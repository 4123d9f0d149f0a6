"""A browser that stores nothing, or no more: the page says so before any work is lost."""

from playwright.sync_api import expect

from tests.browser.editor import ASKS

NO_STORAGE = """for (const name of ["indexedDB", "sessionStorage", "localStorage"]) {
    Object.defineProperty(window, name, { get() { throw new DOMException("Access is denied", "SecurityError"); } });
}"""


def test_denied_storage_is_announced_before_the_first_edit_and_for_as_long_as_it_lasts(new_editor):
    editor = new_editor()
    editor.page.add_init_script(NO_STORAGE)
    editor.load()
    expect(editor.error).to_contain_text("Your work is not being saved. This browser does not let")

    editor.apply_tile(0)

    expect(editor.error).to_contain_text("not being saved")
    assert editor.page.evaluate(ASKS)
    editor.expect_accessible()


def test_full_storage_is_announced_and_the_work_is_stored_once_there_is_room(new_editor):
    editor = new_editor()
    browser = editor.page.context.new_cdp_session(editor.page)
    site = {"origin": str(editor.api.base_url)}
    browser.send("Storage.overrideQuotaForOrigin", site | {"quotaSize": 1})
    hair = editor.load().apply_tile(0)
    expect(editor.error).to_contain_text("storage is full")
    assert editor.page.evaluate(ASKS)

    browser.send("Storage.overrideQuotaForOrigin", site)
    editor.page.evaluate("dispatchEvent(new Event('focus'))")

    expect(editor.error).to_be_empty()
    assert not editor.page.evaluate(ASKS)
    editor.load().expect_slot("hair", hair)
