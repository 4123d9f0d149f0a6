"""A stopped job with its upload, and an exported model, as a release wrote them. Never rewrite one."""

import json
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from slotpaint.server.app import create_app

VERDICT = {"grade": "weak", "why": "It had little time.", "advice": "Train it for longer."}


@pytest.fixture
def client(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("jobs-1.zip"), tmp_path)
    return TestClient(create_app(tmp_path, "cpu"), "http://127.0.0.1")


def test_a_stored_job_is_listed_with_its_upload_and_can_be_queued_again(client, tmp_path):
    [job] = client.get("/jobs").json()["jobs"]
    expected = {"model": "toons", "preset": "compact", "minutes": 5, "state": "cancelled", "verdict": VERDICT}
    assert {field: job[field] for field in expected} == expected
    assert client.get(f"/uploads/{job['upload']}").json()["pictures"] == 2
    skipped = client.get(f"/jobs/{job['id']}/skipped").json()["files"]
    assert [row["file"] for row in skipped] == ["toons/b.png", "toons/notes.txt"]
    assert client.post(f"/jobs/{job['id']}/resume").json()["state"] == "waiting"

    for folder, id, name in [("jobs", job["id"], "job.json"), ("uploads", job["upload"], "upload.json")]:
        file = tmp_path / folder / id / name
        file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 99}))
        assert "format version 99" in client.get(f"/{folder}/{id}").json()["detail"]


def test_an_exported_model_is_imported_and_draws(client):
    file = Path(__file__).with_name("model-1.slotpaint").read_bytes()
    reply = client.post("/models/import", files={"file": ("model-1.slotpaint", file)})
    assert reply.json() == {"name": "mixture", "verdict": VERDICT, "can_review": True}
    assert client.post("/shuffle", json={"model": "mixture"}).json()["slots"]


def test_a_model_has_its_stored_id_and_its_review_can_be_undone(client, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("pixel-models-1.zip"), tmp_path)
    for name in ("identity", "review-history"):
        shutil.copy(Path(__file__).with_name(f"{name}-1.json"), tmp_path / "models" / "snowmen" / f"{name}.json")
    assert "5f0c1d2e3a4b6978" in [model["id"] for model in client.get("/models").json()["models"]]
    assert client.post("/models/snowmen/parts/undo").json()["parts"][1]["name"] == "part-1"
