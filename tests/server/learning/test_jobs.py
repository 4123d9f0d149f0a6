"""Jobs: their queue, their processes, and what they report."""

import sys
import time
from subprocess import PIPE, Popen

import pytest

from slotpaint.events import Progress
from slotpaint.server.learning import worker
from slotpaint.server.learning.jobs import Job, Jobs
from slotpaint.server.learning.reporting import Reporter
from slotpaint.server.learning.runner import NICENESS_SETTING

TIMEOUT_S = 300


def until(client, job, condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition(info := client.get(f"/jobs/{job}").json()):
        assert info["state"] != "failed" and time.monotonic() < deadline, info
        time.sleep(0.1)
    return info


def run_here(client, data, job):
    """Do a queued job's work in this process, which saves starting another. Return its exit status and the job."""
    return worker._work(data, job["id"], "cpu", []), client.get(f"/jobs/{job['id']}").json()


def test_a_job_outlives_its_server_and_a_cancelled_one_resumes(start, idle, data, sender, monkeypatch):
    # The other tests would leave a job of the lowest priority no processor.
    monkeypatch.setenv(NICENESS_SETTING, "0")
    cut = sender.drawings[0][1][:-200]
    upload = sender.upload(idle, [*sender.drawings, ("toons/cut.png", cut), ("toons/notes.txt", b"")])
    with start(data) as client:
        job, second = (client.post("/jobs", json={"upload": upload, "preset": "compact"}).json() for _ in range(2))
        assert (job["model"], second["model"], job["minutes"]) == ("toons", "toons-2", 5)
        until(client, job := job["id"], lambda info: info["state"] == "running")
        assert client.get(f"/jobs/{second['id']}").json()["state"] == "waiting"
        assert client.post(f"/jobs/{second['id']}/cancel").json()["state"] == "cancelled"
    assert idle.get(f"/jobs/{job}").json()["state"] == "waiting"

    with start(data) as client:
        training = until(client, job, lambda info: info["stage"] == "Training" and info["done"] > 0)
        assert 0 < training["seconds_left"] < 300 and not training["usable"]
        assert client.post("/compose", json={"slots": [{"concept": "hair"}]}).is_success
        assert client.post(f"/jobs/{job}/resume").status_code == client.delete(f"/jobs/{job}").status_code == 422
        client.post(f"/jobs/{job}/cancel")
        until(client, job, lambda info: info["state"] == "cancelled")
    assert (data / "runs" / "toons" / "state.pt").exists()

    status, done = run_here(idle, data, idle.post(f"/jobs/{job}/resume", json={"minutes": 0.001}).json())
    assert status == 0 and done["usable"] and idle.get(done["sheet"]).content.startswith(b"\xff\xd8")
    assert sender.skipped(idle, f"/jobs/{job}").keys() == {"toons/cut.png", "toons/notes.txt"}
    assert idle.post("/shuffle", json={"model": "toons"}).is_success


IDLE_WORKER = """
import os, stat, sys, time
from slotpaint.server.learning import worker

def work(*_):
    print(stat.S_ISFIFO(os.fstat(0).st_mode), flush=True)
    time.sleep(300)

worker._work = work
worker.main(sys.argv[1], "id", "cpu", "0")
"""


def test_a_worker_waits_on_no_pipe_that_its_libraries_can_touch_and_still_stops_with_its_server(tmp_path):
    """On Windows, importing NumPy hangs while a thread reads a pipe that is standard input."""
    with Popen([sys.executable, "-c", IDLE_WORKER, tmp_path], stdin=PIPE, stdout=PIPE) as process:
        assert process.stdout.readline().strip() == b"False" and process.poll() is None
    assert process.returncode == worker.STOPPED


def test_a_job_that_cannot_be_done_says_why(idle, data, sender):
    upload = sender.upload(idle, [*sender.drawings[:29], ("cut.png", sender.drawings[29][1][:-200])])
    job = idle.post("/jobs", json={"upload": upload, "preset": "compact"}).json()
    assert run_here(idle, data, job)[0] == 1
    problem = "the upload has 29 different readable pictures, and at least 30 are needed"
    assert Jobs(data).progress(job["id"]).problem == problem


def test_a_job_whose_process_dies_fails_and_the_next_one_runs(start, idle, data, sender, monkeypatch):
    monkeypatch.setattr(worker, "__name__", "no_such_module")
    body = {"upload": sender.upload(idle), "preset": "compact"}
    jobs = [idle.post("/jobs", json=body).json()["id"] for _ in range(2)]
    with start(data) as client:
        for job in jobs:
            assert f"see jobs/{job}/log.txt" in until(client, job, lambda info: info["state"] == "failed")["problem"]
    assert "no_such_module" in (data / "jobs" / job / "log.txt").read_text()


@pytest.mark.parametrize(
    ("count", "fields", "detail"),
    [
        (29, {}, "upload: it has 29 different readable pictures, and needs at least 30"),
        (30, {"preset": "paper"}, "preset: there is no 'paper'; choose from photo-parts, photo-objects, compact"),
        (30, {"name": "portraits"}, "name: 'portraits' is the name of a shipped model; choose another"),
        (30, {"minutes": 0}, "minutes: must be greater than 0"),
        (30, {"upload": "../models"}, "upload: there is no upload '../models'"),
    ],
)
def test_a_bad_job_is_refused(idle, sender, count, fields, detail):
    body = {"upload": sender.upload(idle, sender.drawings[:count]), "preset": "compact"} | fields
    assert idle.post("/jobs", json=body).json()["detail"] == detail
    assert idle.get("/jobs").json()["jobs"] == []


def listed(client, concept):
    return {slot["id"] for slot in client.get(f"/models/mine/concepts/{concept}/slots?limit=5000").json()["slots"]}


def test_added_drawings_join_the_library_once(idle, data, mine, sender):
    before = listed(idle, "hair")
    upload = sender.upload(idle, [*sender.drawings[:5], ("cut.png", sender.drawings[5][1][:-200])])
    job = idle.post("/models/mine/pictures", json={"upload": upload}).json()
    assert run_here(idle, data, job)[1]["summary"] == "The library has gained 5 pictures."
    assert listed(idle, "hair") > before and list(sender.skipped(idle, f"/jobs/{job['id']}")) == ["cut.png"]
    added = {"model": "mine", "slots": [{"id": min(listed(idle, "hair") - before)}]}
    assert idle.post("/compose", json=added).is_success
    assert run_here(idle, data, job)[1]["summary"] == "The library has gained 0 pictures."


@pytest.mark.parametrize(
    ("preset", "minutes", "left"), [("photo-parts", 60, 30), ("photo-objects", 0.5, 20), ("compact", 5, 290)]
)
def test_the_time_left_follows_the_pace_and_the_minutes(tmp_path, preset, minutes, left):
    (jobs := Jobs(tmp_path)).save(job := Job("mine", "upload", preset, minutes))
    now = 0
    report = Reporter(jobs, job, {}, lambda: now)
    report(Progress("Reading", 20, 100))
    now = 10
    report(Progress("Reading", 40, 100))
    assert jobs.progress(job.id).seconds_left == left
