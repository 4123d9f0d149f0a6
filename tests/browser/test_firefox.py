"""The main tests again, in the system's own Firefox, which Playwright drives by WebDriver BiDi."""

import os
import shutil

import pytest

from tests.browser.test_access import test_the_keyboard_alone_swaps_locks_removes_compares_and_undoes
from tests.browser.test_files import test_an_export_is_full_size_and_restores_its_prompt_when_dropped_back
from tests.browser.test_history import test_a_history_of_version_1_opens_whole
from tests.browser.test_mouse import test_dragging_hair_onto_the_avatar_changes_the_hair_and_not_the_rest

__all__ = [
    "test_a_history_of_version_1_opens_whole",
    "test_an_export_is_full_size_and_restores_its_prompt_when_dropped_back",
    "test_dragging_hair_onto_the_avatar_changes_the_hair_and_not_the_rest",
    "test_the_keyboard_alone_swaps_locks_removes_compares_and_undoes",
]

FIREFOX = os.environ.get("SLOTPAINT_FIREFOX") or shutil.which("firefox-esr")
# No animations, and as few processes as will do, as each takes most of a second to start.
PREFERENCES = {
    "ui.prefersReducedMotion": 1,
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.keepProcessesAlive.web": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "layout.frame_rate": 30,
}

pytestmark = pytest.mark.skipif(not FIREFOX, reason="needs firefox-esr on the path, or a Firefox in SLOTPAINT_FIREFOX")


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(driver, downloads):
    options = {"executable_path": FIREFOX, "firefox_user_prefs": PREFERENCES, "downloads_path": downloads}
    with driver.firefox.launch(channel="moz-firefox", **options) as firefox:
        yield firefox
