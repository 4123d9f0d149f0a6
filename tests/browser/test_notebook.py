"""Use a notebook's editor inside a page of another origin, as Jupyter shows it."""

import re
from functools import partial

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

import slotpaint
from slotpaint.folders import SHIPPED
from tests.browser.test_storage import NO_STORAGE

FRIEND = SHIPPED / "avatars" / "samples" / "6.png"
STORED = """async () => (await import("/static/js/state/index.js")).pictures.settled()"""


@pytest.fixture(scope="module")
def edit(tmp_path_factory):
    return partial(slotpaint.edit, data_dir=tmp_path_factory.mktemp("data"), device="cpu")


@pytest.fixture(scope="module")
def me(studio):
    return studio.shuffle(seed=1)


@pytest.fixture(scope="module")
def first(edit, me):
    """While this editor is open, the others share its server."""
    with edit(me) as editor:
        yield editor


def get(url, **headers):
    return httpx.get(url, headers=headers, timeout=60, trust_env=False)


def test_two_cells_edit_their_own_pictures_and_keep_them_over_a_reload(edit, first, me, studio, browser, kit):
    with edit(FRIEND) as second, browser.new_context(viewport={"width": 1000, "height": 1600}) as context:
        context.add_init_script(NO_STORAGE)
        page = context.new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error.stack))
        # This reply has no policy, and its origin differs from the editor's.
        page.goto(first.url.partition("/cells")[0].replace("127.0.0.1", "localhost") + "/health")
        cells = first._repr_html_() + second._repr_html_()
        page.evaluate("(html) => (document.body.innerHTML = html)", cells)
        one, two = (page.frame_locator("iframe").nth(number) for number in (0, 1))
        expect(two.locator("#file-name")).to_have_text(FRIEND.name)
        expect(one.locator("#file-name")).to_have_text("Picture")

        with page.expect_response(lambda reply: reply.url.endswith("/request") and '"id"' in reply.request.post_data):
            one.locator("[data-slot-id][data-concept=hair]").nth(3).drag_to(one.locator("#picture"), steps=3)
        shown = kit.decoded(one.locator("#picture").get_attribute("src").partition(",")[2])
        assert 0.03 < kit.changed(first.picture(), me).mean() < 0.7
        assert kit.psnr(first.picture(), shown) > 40
        assert np.array_equal(second.picture(), studio.open(FRIEND))

        expect(one.locator("#pictures .picture-cover")).to_have_attribute("title", re.compile("2 steps$"))
        page.frames[1].evaluate(STORED)
        page.evaluate("(html) => (document.body.innerHTML = html)", cells)
        expect(one.locator("#history button")).to_have_count(2)
        expect(two.locator("#history button")).to_have_count(1)
        expect(one.get_by_role("alert")).to_be_empty()
        assert faults == []


def test_a_commit_to_a_cells_history_is_refused_if_another_page_came_first(first):
    with httpx.Client(base_url=f"{first.url}/", trust_env=False) as page:
        index = page.get("records").json()
        for name, status in [("ours", 204), ("theirs", 409)]:
            page.put(f"records/{name}", json=[name]).raise_for_status()
            assert page.put("records", json=index | {"names": {"key": name}}).status_code == status
        assert page.get("records/ours").json() == ["ours"]
        page.put("records", json=page.get("records").json() | {"names": {}}).raise_for_status()
        assert page.get("records/ours").status_code == 409


def test_only_an_open_cells_own_address_may_be_framed(edit, first, tmp_path):
    named = tmp_path / '"><b>.png'
    named.write_bytes(FRIEND.read_bytes())
    with edit(named) as editor:
        address = editor.url.partition("/cells")[0]
        page = get(editor.url)
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+", address) and "<b>" not in page.text
        assert "frame-ancestors" not in page.headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in get(address).headers["Content-Security-Policy"]
        assert get(f"{editor.url}x").status_code == 404
        assert get(f"{editor.url}/picture", Origin="https://page.test").status_code == 403
        assert get(f"{editor.url}/picture", Host="page.test").status_code == 403
    assert get(f"{editor.url}/picture").status_code == 404


def test_bad_arguments_are_refused_in_the_notebook(edit, first):
    taken = httpx.URL(first.url).port
    for field, arguments in {
        "image": {"picture": b"text"},
        "model": {"model": "none"},
        "height": {"height": "1; color: red"},
        "port": {"port": taken},
    }.items():
        with pytest.raises(slotpaint.InputError, match=f"^{field}: "):
            edit(**arguments)
