"""Downloads, from servers on loopback. The model `mine` has the shipped weights and a library of three pictures."""

import base64
import hashlib
import os
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from slotpaint import events
from slotpaint.folders import SHIPPED
from slotpaint.library.layers.file import PARTS, LayerLibraryFile
from slotpaint.library.layers.part_builder import PartBuilder
from slotpaint.model.pretrained.downloads import DINOV2, backbone_folder
from slotpaint.tasks import Task

CLOSED = os.environ["SLOTPAINT_PORTRAITS_URL"]
NAMES = ["female-01.jpg", "female-02.jpg", "male-01.jpg"]
PAGE = "/models/mine/concepts/face/slots"
HAIR = {"concept": "hair"}


class Host(BaseHTTPRequestHandler):
    """Serves `files` by the last part of the path, as both the portraits' address and the hub do.

    If it is `busy`, it answers 429 to the first request of each kind for each path.
    """

    def do_HEAD(self):
        self.answer(self.server.files.get(self.path.rpartition("/")[2], b""))

    def do_GET(self):
        self.server.asked.append(name := self.path.rpartition("/")[2])
        self.server.open.wait(120)
        body = self.answer(self.server.files.get(name, b""))
        self.wfile.write(body[: len(body) // 2] if name in self.server.cut_short else body)

    def answer(self, body):
        refused = self.server.busy and (self.command, self.path) not in self.server.refused
        self.server.refused.add((self.command, self.path))
        body = b"" if refused else body
        self.send_response(429 if refused else 200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", self.path.split("/")[-2])
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def host():
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.files, server.asked, server.cut_short, server.open = {}, [], set(), threading.Event()
        server.busy, server.refused = False, set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.open.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.open.set()
        server.shutdown()


@pytest.fixture
def socks(host):
    """The variables that name a SOCKS proxy. It leads to `host`, whichever port of the loopback address is asked."""

    class Proxy(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            for reply in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                client.recv(512)
                client.sendall(reply)
            with socket.create_connection(host.server_address) as server:
                while data := (sender := select.select([client, server], [], [])[0][0]).recv(2**16):
                    (server if sender is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        address = f"socks5://127.0.0.1:{proxy.server_address[1]}"
        yield {"all_proxy": address, "http_proxy": address, "no_proxy": "", "NO_PROXY": ""}
        proxy.shutdown()


@pytest.fixture
def dinov2(host):
    """The files of DINOv2, which `host` serves."""
    real = backbone_folder(DINOV2)
    host.files = {name: (real / name).read_bytes() for name in ("config.json", "model.safetensors")}
    return dict(host.files)


@pytest.fixture(scope="module")
def mine(portraits, photo_model, tmp_path_factory):
    folder = shutil.copytree(SHIPPED / "portraits", tmp_path_factory.mktemp("models") / "mine")
    builder = PartBuilder.of(*photo_model)
    records = [replace(builder.read((portraits / name).read_bytes()), name=name) for name in NAMES]
    LayerLibraryFile(records, builder.fingerprint, "https://portraits.invalid").save(folder / PARTS.index)
    return folder


@pytest.fixture
def data_dir(mine, portraits, host, tmp_path, monkeypatch):
    host.files = {name: (portraits / name).read_bytes() for name in NAMES}
    monkeypatch.setenv("SLOTPAINT_PORTRAITS_URL", host.url)
    monkeypatch.setattr("slotpaint.server.app.DOWNLOAD_WAIT_SECONDS", 120)
    shutil.copytree(mine, tmp_path / "models" / "mine")
    return tmp_path


@pytest.fixture
def swap(portraits):
    image = base64.b64encode((portraits / "female-12.jpg").read_bytes()).decode()
    own = {"image": image} | HAIR
    body = {"model": "mine", "image": image, "target": HAIR}
    return lambda client, replacement=own: client.post("/replace_slot", json=body | {"replacement": replacement})


def settled(client, model="mine"):
    while True:
        setup = client.get(f"/models/{model}/setup").json()
        if all(step["state"] in ("done", "failed") for step in setup["steps"]):
            return setup
        time.sleep(0.05)


def hub_at(address, home):
    """The hub reads its settings on import, so they need a process of their own."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "SLOTPAINT_DINOV2"))}
    return env | {"HF_ENDPOINT": address, "HF_HOME": str(home)}


def saved(data_dir):
    return sorted(path.read_bytes() for path in data_dir.glob("downloads/*"))


def test_the_pictures_are_fetched_once_and_only_when_the_library_is_used(start, data_dir, host, swap):
    with start(data_dir) as client:
        listed = {
            model["name"]: "keep_pixels" in model["abilities"] for model in client.get("/models").json()["models"]
        }
        assert listed["portraits"] and listed["mine"] and not listed["avatars"]
        assert swap(client).status_code == 200 and host.asked == []
        setup = settled(client)
        assert setup["ready"] and [(step["state"], step["problem"]) for step in setup["steps"]] == [("done", None)] * 2
        assert setup["steps"][1]["done"] == setup["steps"][1]["total"] == 3
    with start(data_dir) as client:
        assert client.get(PAGE).json()["total"] == 3
    assert sorted(host.asked) == NAMES and saved(data_dir) == sorted(host.files.values())


def test_a_slow_download_holds_up_only_what_needs_it(start, data_dir, host, swap, monkeypatch):
    monkeypatch.setattr("slotpaint.server.app.DOWNLOAD_WAIT_SECONDS", 0.05)
    host.open.clear()
    with start(data_dir) as client:
        for reply in (client.get(PAGE), swap(client, HAIR)):
            assert reply.status_code == 503 and int(reply.headers["retry-after"]) > 0 and "not ready" in reply.text
        assert client.get(PAGE, params={"partial": True}).json()["total"] == 0
        assert "on the way" in client.get("/models/mine/concepts").json()["notice"]
        assert swap(client).status_code == client.post("/compose", json={"slots": [HAIR]}).status_code == 200
        host.open.set()
        settled(client)
        assert client.get(PAGE).json()["total"] == 3


@pytest.mark.parametrize(("fault", "cause"), [("altered", "checksum"), ("cut", "cut short"), ("gone", "404")])
def test_a_bad_file_is_named_and_left_out_and_only_it_is_fetched_again(start, data_dir, host, fault, cause):
    whole, bad = dict(host.files), NAMES[1]
    host.files[bad] = {"altered": whole[bad][:-9] + bytes(9), "cut": whole[bad], "gone": b""}[fault]
    host.cut_short = {bad} if fault == "cut" else set()
    with start(data_dir) as client:
        step = settled(client)["steps"][1]
        assert step["state"] == "failed" and all(
            word in step["problem"] for word in (bad, cause, "SLOTPAINT_PORTRAITS")
        )
        assert saved(data_dir) == sorted(data for name, data in whole.items() if name != bad)
        page = client.get(PAGE, params={"partial": True}).json()
        assert page["total"] == 2 and "incomplete" in page["notice"]
        host.files, host.cut_short, host.asked = whole, set(), []
        assert settled(client)["steps"][1]["state"] == "done" and host.asked == [bad]
        assert client.get("/models/mine/concepts").json()["notice"] is None


def test_the_pictures_come_through_a_socks_proxy_from_a_busy_server(start, data_dir, host, socks, monkeypatch):
    host.busy = True
    for name, value in (socks | {"SLOTPAINT_PORTRAITS_URL": CLOSED}).items():
        monkeypatch.setenv(name, value)
    with start(data_dir) as client:
        assert settled(client)["steps"][1]["state"] == "done"
    assert sorted(host.asked) == sorted(2 * NAMES) and saved(data_dir) == sorted(host.files.values())


def test_a_file_that_is_damaged_on_the_disk_is_fetched_again(start, data_dir, host):
    with start(data_dir) as client:
        address = client.get(PAGE).json()["slots"][0]["thumbnail"]
        before = client.get(address).content
        for path in data_dir.glob("downloads/*"):
            path.write_bytes(path.read_bytes()[:-100])
        assert client.get(address).content == before and len(host.asked) == 4


def test_with_the_portraits_out_of_reach_the_library_says_how_to_fill_it(start, tmp_path):
    with start(tmp_path) as client:
        assert settled(client, "portraits")["ready"]
        listed = client.get("/models/portraits/concepts").json()
        assert [concept["size"] for concept in listed["concepts"]] == [0] * 4
        assert all(words in listed["notice"] for words in ("empty", "out of reach", "SLOTPAINT_PORTRAITS"))
        assert "from http://127.0.0.1:" in listed["notice"], "the tests must keep away from the public address"
        assert client.get("/models/portraits/concepts/hair/slots").json()["slots"] == []
        drawn = client.post("/shuffle", json={"model": "portraits"})
        assert drawn.status_code == 503 and "out of reach" in drawn.text and "retry-after" in drawn.headers
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]


def test_a_folder_stands_in_for_the_download_and_is_read_once(start, data_dir, host, portraits, monkeypatch):
    (folder := data_dir / "mine").mkdir()
    shutil.copy(portraits / NAMES[0], folder / "known.jpg")
    shutil.copy(portraits / "male-14.jpg", folder / "new.jpg")
    (folder / "broken.jpg").write_bytes(b"\xff\xd8 nothing")
    monkeypatch.setenv("SLOTPAINT_PORTRAITS", str(folder))
    with start(data_dir) as client:
        first = client.get(PAGE).json()
    assert first["total"] == 2 and len(list(data_dir.glob("cache/photos/*/*"))) == 1
    monkeypatch.setattr("slotpaint.model.families.portraits.network.PortraitModel.detect", None)
    with start(data_dir) as client:
        assert client.get(PAGE).json() == first and host.asked == []


def test_a_folder_is_served_from_while_it_is_being_read(start, data_dir, portraits, swap, monkeypatch):
    (folder := data_dir / "mine").mkdir()
    shutil.copy(portraits / "male-12.jpg", folder / "a-new.jpg")
    shutil.copy(portraits / NAMES[0], folder / "known.jpg")
    monkeypatch.setenv("SLOTPAINT_PORTRAITS", str(folder))
    monkeypatch.setattr("slotpaint.server.app.DOWNLOAD_WAIT_SECONDS", 1)
    read, may_read = PartBuilder.read, threading.Event()
    monkeypatch.setattr(PartBuilder, "read", lambda *given: may_read.wait(120) and read(*given))
    with start(data_dir) as client:
        while not (ready := client.get(PAGE.replace("face", "hair"), params={"partial": True}).json()["slots"]):
            time.sleep(0.05)
        drawn, named = (swap(client, slot).raise_for_status().json() for slot in (HAIR, ready[0]))
        assert drawn["image"] == named["image"] and "may give another picture later" in drawn["warnings"][0]
        may_read.set()
        settled(client)
        assert client.get(PAGE).json()["total"] == 2


def test_a_style_that_is_not_listed_is_still_found_by_its_id(start, data_dir, swap):
    library = PARTS.load(folder := data_dir / "models" / "mine")
    entries = library.records[1].entries
    entries[2] = replace(entries[2], listed=False)
    library.save(folder / PARTS.index)
    with start(data_dir) as client:
        assert [client.get(PAGE.replace("face", part)).json()["total"] for part in ("face", "hair")] == [3, 2]
        assert swap(client, {"id": f"{entries[2].key}-hair"}).status_code == 200


def test_an_alternative_is_offered_before_any_picture_is_fetched(start, data_dir, host, swap, portraits):
    turned = base64.b64encode((portraits / "female-65.jpg").read_bytes()).decode()
    with start(data_dir) as client:
        alternative = swap(client, {"image": turned} | HAIR).json()["alternative"]
        assert alternative and host.asked == [] and swap(client, alternative).status_code == 200


def test_a_wrong_folder_of_dinov2_is_named_and_stops_no_other_model(start, tmp_path, monkeypatch, kit):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_bytes(b"half")
    monkeypatch.setenv("SLOTPAINT_DINOV2", str(tmp_path))
    body = {"image": kit.base64(kit.avatar())}
    with start(tmp_path / "data") as client:
        reply = client.post("/decompose", json=body | {"model": "portraits"})
        assert reply.status_code == 503 and "SLOTPAINT_DINOV2" in reply.text and "checksum" in reply.text
        assert client.post("/decompose", json=body).status_code == 200
        assert not settled(client, "portraits")["ready"]
        monkeypatch.delenv("SLOTPAINT_DINOV2")
        assert settled(client, "portraits")["ready"]


def test_dinov2_comes_from_the_hub_whole_or_not_at_all_and_then_needs_no_network(host, dinov2, tmp_path):
    whole = dinov2
    script = """
import sys
from slotpaint import Unavailable
from slotpaint.model.pretrained.downloads import DINOV2, fetch_backbone
for _ in sys.stdin:
    reports = [(0, 0)]
    try:
        folder = fetch_backbone(DINOV2, lambda *report: reports.append(report))
        print(folder.name, *reports[-1], flush=True)
    except Unavailable as error:
        print(error, flush=True)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", script], env=hub_at(host.url, tmp_path), text=True, **pipes
    ) as process:

        def attempt(files):
            host.files, host.asked = files, []
            print(file=process.stdin, flush=True)
            return process.stdout.readline()

        assert "could not be downloaded" in attempt({})
        for name in whole:
            altered = attempt(whole | {name: b"other"})
            assert f"{name} does not match its checksum" in altered and "SLOTPAINT_DINOV2" in altered
            assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.read_bytes() == b"other"]
        size = len(whole["model.safetensors"])
        assert attempt(whole) == f"{DINOV2.revision} {size} {size}\n"
        assert attempt({}) == f"{DINOV2.revision} 0 0\n" and host.asked == []
        next(tmp_path.rglob("config.json")).write_text("{}")
        assert attempt(whole).startswith(DINOV2.revision) and host.asked == ["config.json"]


def test_a_hub_that_is_out_of_reach_is_not_waited_for(tmp_path):
    script = """
import time
from slotpaint.model.pretrained.downloads import DINOV2, backbone_folder
time.sleep = lambda seconds: print("slept")
backbone_folder(DINOV2)
"""
    ended = subprocess.run([sys.executable, "-c", script], env=hub_at(CLOSED, tmp_path), text=True, capture_output=True)
    assert ended.stdout == "" and ended.stderr.count("Check the connection and try again") == 1


def test_dinov2_comes_through_a_socks_proxy_from_a_busy_hub(host, dinov2, socks, tmp_path):
    host.busy = True
    script = """
from slotpaint.model.pretrained.downloads import DINOV2, fetch_backbone
fetch_backbone(DINOV2, lambda done, total: print(total))
"""
    env = hub_at(CLOSED, tmp_path) | socks
    totals = subprocess.run([sys.executable, "-c", script], env=env, stdout=subprocess.PIPE, check=True).stdout.split()
    assert [host.asked.count(name) for name in dinov2] == [2, 2]
    assert set(map(int, totals)) == {len(dinov2["model.safetensors"])}


def test_progress_never_runs_backwards():
    def work(report):
        for done in (2, 6, 0, 4, 8):
            report(done, 8)

    seen = []
    with events.listening(seen.append):
        Task("Weights", "bytes", work).finish()
    assert [progress.done for progress in seen] == [0, 2, 6, 6, 6, 8, 8]
