"""Under a sub-path, however the server learns of it, and in a frame."""

import re
import sys
from types import SimpleNamespace

import pytest
from fastapi import WebSocket
from fastapi.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

import slotpaint
from slotpaint.server import admission
from slotpaint.server.access import STORE_NOTHING, Access
from slotpaint.server.app import create_app
from slotpaint.server.hosted import proxy_address

TOKEN = "open-sesame"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
# Each is the flag, the ASGI server's root path, the proxy's headers, and what is left of the sub-path in requests.
WAYS = {
    "flag, stripped": ("/paint/", "", {}, ""),
    "flag, kept": ("/paint", "", {}, "/paint"),
    "ASGI": ("", "/paint", {}, "/paint"),
    "header": ("", "", {"X-Forwarded-Prefix": "/paint"}, ""),
}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """Read-only and with a token, by their root paths. Each has two routes that nobody has opened."""
    apps = {}
    for root in ("", "/paint"):
        apps[root] = app = create_app(tmp_path_factory.mktemp("data"), "cpu", access=Access(TOKEN, True, root))
        app.post("/new")(lambda: "written")
        app.websocket("/socket")(greet)
    return apps


async def greet(socket: WebSocket):
    await socket.accept()
    await socket.send_text("hello")


@pytest.mark.parametrize("way", WAYS)
def test_checks_and_addresses_follow_the_root_path(locked, way):
    flag, root_path, headers, kept = WAYS[way]
    client = TestClient(locked[flag.rstrip("/")], "http://localhost", root_path=root_path, headers=headers)
    assert client.get(f"{kept}/health").is_success and client.get(f"{kept}/models").status_code == 401
    welcome = client.get(f"{kept}/vote?token={TOKEN}&study=a", follow_redirects=False)
    assert welcome.headers["Location"] == "./vote?study=a" and "Path=/paint;" in welcome.headers["Set-Cookie"]

    client.headers.update(BEARER)
    for method, path in [("PATCH", "/models/avatars/concepts/hair"), ("POST", "/prompts"), ("POST", "/new")]:
        assert "read-only" in client.request(method, kept + path, json={"label": "Wigs"}).json()["detail"]
    assert {client.post(kept + path, json={"typo": 1}).status_code for path in STORE_NOTHING} == {422}
    assert client.get(f"{kept}/docs/", follow_redirects=False).headers["Location"] == "/paint/docs"
    for page in ("/", "/vote", "/docs"):
        addresses = re.findall(r'(?:href|src)="(/[^"]*)"', client.get(kept + page).text)
        assert addresses and all(address.startswith("/paint/") for address in addresses)
        assert client.get(kept + addresses[0].removeprefix("/paint")).is_success
    assert client.get(f"{kept}/models").json()["models"][0]["samples"][0].startswith("/paint/models/")


def test_a_client_cannot_put_its_own_text_or_host_in_an_address(locked):
    client = TestClient(locked[""], "http://localhost", headers=BEARER)
    for prefix in ("//page.test", "/a'b", '/"><b>', "/a/..", "page.test"):
        assert client.get("/", headers={"X-Forwarded-Prefix": prefix}).status_code == 400
        with pytest.raises(slotpaint.InputError, match=r"^--root-path: "):
            Access(root_path=prefix)
    assert client.get("/a/metrics", headers={"X-Forwarded-Prefix": "/a"}).status_code == 404


def test_large_uploads_pass_the_queue_by_under_a_root_path(start, tmp_path, monkeypatch, kit):
    monkeypatch.setattr(admission, "MAX_BODY_BYTES", 10)
    client = start(tmp_path, access=Access(root_path="/paint"))
    files = {"files": ("a.png", kit.saved(kit.snowman(1)))}
    assert client.post(f"/paint/uploads/{client.post('/uploads').json()['id']}/files", files=files).json()["pictures"]


def test_a_websocket_meets_the_same_guards(locked, start, tmp_path):
    guarded = start(tmp_path, access=Access(TOKEN))
    guarded.app.websocket("/socket")(greet)
    address = "ws://localhost/socket"
    with guarded.websocket_connect(address, headers=dict(BEARER)) as socket:
        assert socket.receive_text() == "hello"
    for client, headers in [
        (guarded, {}),
        (guarded, BEARER | {"Origin": "https://page.test"}),
        (guarded, BEARER | {"Host": "page.test"}),
        (TestClient(locked[""]), BEARER),
    ]:
        with pytest.raises(WebSocketDisconnect), client.websocket_connect(address, headers=dict(headers)):
            pass


def test_another_site_cannot_pose_as_the_editor(locked):
    client = TestClient(locked[""], "http://localhost", headers=BEARER | {"Origin": "https://page.test"})
    preflight = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "slotpaint-page"}
    assert client.options("/compose", headers=preflight).status_code == 403
    assert client.get("/models", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert client.get("/models", headers={"Sec-Fetch-Site": "same-origin"}).is_success


def test_only_the_named_sites_may_frame_the_pages(start, tmp_path):
    client = start(tmp_path, access=Access(TOKEN, allow_frames=["https://hub.test/", "self"]))
    for page, headers in [("/", {"Accept": "text/html"}), ("/", BEARER), ("/vote", BEARER)]:
        policy = client.get(page, headers=headers).headers["Content-Security-Policy"]
        assert policy.endswith("frame-ancestors https://hub.test 'self'")
    welcome = client.get(f"/?token={TOKEN}", headers={"X-Forwarded-Proto": "https"}, follow_redirects=False)
    assert welcome.headers["Set-Cookie"].endswith("Secure; SameSite=none; Partitioned")
    with pytest.raises(slotpaint.InputError, match=r"^--allow-frame: "):
        Access(allow_frames=["https://hub.test; script-src *"])


def test_a_hosted_notebook_finds_its_proxy(monkeypatch):
    monkeypatch.setenv("JUPYTERHUB_SERVICE_PREFIX", "/user/me%40home/")
    assert proxy_address(None, 81, was_chosen=False) == "/user/me%40home/proxy/81"
    assert proxy_address(None, 81, was_chosen=True) is None
    assert proxy_address("https://lab.test/ports/{port}/", 81, was_chosen=True) == "https://lab.test/ports/81"
    answers = {"google.colab.kernel.proxyPort(81)": "https://81-kernel.test/"}
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "google.colab.output", SimpleNamespace(eval_js=answers.get))
    assert proxy_address(None, 81, was_chosen=False) == "https://81-kernel.test"


def test_a_cell_links_to_a_tab_except_in_colab(monkeypatch, tmp_path):
    with slotpaint.edit(data_dir=tmp_path) as editor:
        assert "Open in a tab" in editor._repr_html_()
        monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace())
        assert editor.url in editor._repr_html_() and "Open in a tab" not in editor._repr_html_()
