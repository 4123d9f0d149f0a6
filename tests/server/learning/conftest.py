import io
import shutil
import zipfile

import pytest

from slotpaint.folders import SHIPPED


class Sender:
    """Makes pictures and zips, and sends them."""

    def __init__(self, kit):
        self.drawings = [
            (f"toons/{seed}.png", kit.saved(kit.avatar(96, **kit.random_options(seed)))) for seed in range(30)
        ]

    @staticmethod
    def zipped(files, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
            for name, content in files:
                archive.writestr(name, content)
        return buffer.getvalue()

    @staticmethod
    def add(client, upload, files):
        return client.post(f"/uploads/{upload}/files", files=[("files", file) for file in files])

    def upload(self, client, files=None, name="toons"):
        upload = client.post("/uploads", json={"name": name}).json()["id"]
        self.add(client, upload, files or self.drawings).raise_for_status()
        return upload

    @staticmethod
    def skipped(client, path):
        return {row["file"]: row["reason"] for row in client.get(f"{path}/skipped").json()["files"]}


@pytest.fixture(scope="session")
def sender(kit):
    return Sender(kit)


@pytest.fixture(scope="module")
def idle_server(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home") / "data"
    return start(folder), folder


@pytest.fixture
def data(idle_server):
    """An empty data folder."""
    shutil.rmtree(folder := idle_server[1], ignore_errors=True)
    return folder


@pytest.fixture
def idle(idle_server, data):
    """A client of a server that was never started, and so queues jobs without running them."""
    return idle_server[0]


@pytest.fixture
def mine(data):
    """The user's model `mine`, which is a copy of `avatars`."""
    return shutil.copytree(SHIPPED / "avatars", data / "models" / "mine")
