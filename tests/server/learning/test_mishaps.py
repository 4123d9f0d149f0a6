"""Kills and full disks, in the middle of uploads, imports, renames and jobs."""

import errno
import os
import shutil
import sqlite3
import tempfile

import pytest
from PIL import Image

from slotpaint.editing.work import Work
from slotpaint.server.learning import archives, worker
from slotpaint.server.learning.manager import ModelManager
from slotpaint.server.learning.runner import Runner


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


FULL = failing(OSError(errno.ENOSPC, "No space left on device"))


@pytest.fixture
def killed(data, tmp_path, monkeypatch):
    """Makes a request, and leaves the data folder as it was at the `number`th call of a function."""

    def kill(owner, name, request, number=1):
        real, calls = getattr(owner, name), []

        def copy(*arguments, **options):
            calls.append(arguments)
            if len(calls) == number:
                shutil.copytree(data, tmp_path / "killed")
            return real(*arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(owner, name, copy)
            request().raise_for_status()
        shutil.rmtree(data)
        (tmp_path / "killed").rename(data)

    return kill


@pytest.fixture
def restart(start, data, monkeypatch):
    def restart():
        monkeypatch.setattr(Runner, "start", lambda _: None)
        with start(data):
            pass

    return restart


@pytest.fixture
def saved_work(idle, data, mine, sender, kit):
    """Gives `mine` a kept slot, a run and a job, and returns a function that finds them by the model's name."""
    body = {"image": kit.base64(kit.avatar()), "selector": {"concept": "hair"}}
    kept = idle.post("/models/mine/slots", json=body).json()["id"]
    job = idle.post("/models/mine/pictures", json={"upload": sender.upload(idle, sender.drawings[:1])}).json()["id"]
    idle.post(f"/jobs/{job}/cancel")
    (data / "runs" / "mine").mkdir(parents=True)

    def are_with(name):
        drawn = idle.post("/compose", json={"model": name, "slots": [{"id": kept}]})
        return drawn.is_success and idle.get(f"/jobs/{job}").json()["model"] == name and (data / "runs" / name).exists()

    return are_with


def test_a_job_reads_only_the_pictures_that_its_upload_lists(idle, data, sender, killed, kit, monkeypatch):
    upload = sender.upload(idle)
    private = sender.zipped((f"{seed}.png", kit.saved(kit.snowman(seed))) for seed in range(5))
    killed(archives, "unpack", lambda: sender.add(idle, upload, [("private.zip", private)]), 5)
    assert len(list(data.rglob("*.png"))) == 34 and idle.get(f"/uploads/{upload}").json()["pictures"] == 30

    read = []
    monkeypatch.setattr("slotpaint.training.job.TrainingJob.run", lambda job: read.extend(job.spec.source.iterdir()))
    worker._work(data, idle.post("/jobs", json={"upload": upload, "preset": "compact"}).json()["id"], "cpu", [])
    assert len(read) == 30


@pytest.mark.parametrize("then", ["restart", "delete"])
def test_a_killed_import_and_a_killed_run_leave_no_hidden_pictures(idle, data, mine, killed, restart, then):
    exported = {"file": idle.get("/models/mine/export").content}
    killed(ModelManager, "install", lambda: idle.post("/models/import", files=exported))
    assert len(list((data / "models").iterdir())) == 2
    if then == "restart":
        restart()
    else:
        shutil.copytree(mine, mine.with_name(".mine.partial"))
        idle.delete("/models/mine").raise_for_status()
    assert list((data / "models").iterdir()) == [mine] * (then == "restart")


def test_an_import_that_is_under_way_is_left_alone(idle, data, mine, monkeypatch):
    exported, install = {"file": idle.get("/models/mine/export").content}, ModelManager.install
    monkeypatch.setattr(ModelManager, "install", lambda manager, *rest: manager.recover() or install(manager, *rest))
    assert idle.post("/models/import", files=exported).is_success


def test_a_killed_deletion_is_finished(idle, data, mine, killed, restart):
    killed(shutil, "rmtree", lambda: idle.delete("/models/mine"))
    restart()
    assert list((data / "models").iterdir()) == []


def test_a_killed_rename_is_finished(idle, saved_work, killed, restart):
    killed(Work, "rename_model", lambda: idle.patch("/models/mine", json={"name": "new"}))
    restart()
    assert saved_work("new")


@pytest.mark.parametrize("failure", [(os, "fsync", FULL), (sqlite3, "connect", failing(sqlite3.OperationalError()))])
def test_a_rename_on_a_full_disk_changes_nothing(idle, saved_work, monkeypatch, failure):
    with monkeypatch.context() as patch:
        patch.setattr(*failure)
        assert idle.patch("/models/mine", json={"name": "new"}).status_code in (422, 503)
    assert saved_work("mine")
    assert idle.patch("/models/mine", json={"name": "new"}).is_success and saved_work("new")


def test_a_full_disk_is_named_and_a_job_fails_on_it_and_can_be_discarded(idle, data, mine, sender, monkeypatch):
    body = {"upload": sender.upload(idle), "preset": "compact"}
    job, other = idle.post("/jobs", json=body).json()["id"], idle.post("/uploads").json()["id"]
    monkeypatch.setattr(os, "fsync", FULL)
    monkeypatch.setattr(tempfile, "TemporaryFile", FULL)
    for reply in (
        idle.post("/uploads"),
        sender.add(idle, other, sender.drawings[:1]),
        idle.post("/jobs", json=body),
        idle.get("/models/mine/export"),
        idle.post("/open", content=bytes(2**19)),
    ):
        assert reply.status_code == 503 and "disk is full" in reply.json()["detail"] and reply.headers["retry-after"]
    assert list(data.glob(f"uploads/{other}/*/*")) == []

    Runner(data, "cpu")._run(job)
    failed = idle.get(f"/jobs/{job}").json()
    assert failed["state"] == "failed" and "No space left" in failed["problem"]
    assert idle.delete(f"/jobs/{job}").is_success


def test_editing_needs_little_of_the_disk(idle, kit, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=20 * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert idle.post("/open", files={"image": kit.saved(Image.new("RGB", (460, 460)), "BMP")}).is_success
