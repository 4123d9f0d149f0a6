"""Renaming, deleting, exporting and importing a user's own models."""

import io
import json
import os
import pickle
import shutil
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch

import slotpaint
from slotpaint.folders import SHIPPED
from slotpaint.server.learning.limits import LIMITS
from slotpaint.server.learning.sharing import MANIFEST
from slotpaint.training.names import sole_writer
from slotpaint.verdict import Verdict


def own(client):
    return [model["name"] for model in client.get("/own-models").json()["models"]]


def folders(data):
    """Including hidden ones."""
    return sorted(path.name for path in (data / "models").iterdir())


def hair(client, model):
    return client.get(f"/models/{model}/concepts/hair/slots", params={"limit": 5000}).json()["slots"]


def imported(client, content, **query):
    return client.post("/models/import", files={"file": ("shared.slotpaint", content)}, params=query)


def test_saved_work_follows_a_renamed_model_and_goes_with_a_deleted_one(idle, data, mine, kit):
    picture = {"image": kit.base64(kit.avatar())}
    kept = idle.post("/models/mine/slots", json=picture | {"selector": {"concept": "hair"}}).json()["id"]
    drawn = idle.post("/compose", json={"model": "mine", "slots": [{"id": kept}], "recipe": True}).json()["image"]
    idle.post("/prompts", json={"name": "first", "image": drawn}).raise_for_status()

    assert idle.patch("/models/mine", json={"name": "Мои лица"}).json()["name"] == "Мои лица"
    assert own(idle) == ["Мои лица"] and hair(idle, "Мои лица")[0]["id"] == kept
    assert idle.get("/prompts").json()["prompts"][0]["model"] == "Мои лица"
    opened = idle.post("/open", json={"model": "Мои лица", "image": drawn}).json()
    assert (opened["restored"], opened["model"]) == (True, "Мои лица")
    assert idle.post("/open", json={"model": "digits", "image": drawn}).json()["restored"]

    assert idle.delete("/models/Мои лица").status_code == 204
    assert folders(data) == [] and idle.get("/prompts").json()["prompts"] == []
    shutil.copytree(SHIPPED / "avatars", data / "models" / "Мои лица")
    assert hair(idle, "Мои лица")[0]["id"] != kept


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", "avatars", "Other", " ", "x" * 65, "\U00020000" * 64])
def test_a_bad_or_taken_name_is_refused(idle, data, mine, name):
    (data / "runs" / "other").mkdir(parents=True)
    for reply in (idle.patch("/models/mine", json={"name": name}), imported(idle, b"", name=name)):
        assert reply.status_code == 422 and reply.json()["detail"].startswith("name: ")
    assert own(idle) == ["mine"]


def test_shipped_and_busy_models_are_left_alone(idle, data, mine, sender):
    def refusals(model):
        path = f"/models/{model}"
        replies = [idle.patch(path, json={"name": "new"}), idle.delete(path), idle.post(f"{path}/pictures", json=body)]
        return {reply.json()["detail"] for reply in replies}

    body = {"upload": sender.upload(idle, sender.drawings[:1])}
    assert refusals("digits") == {"model: 'digits' is a shipped model, and this is only for your own"}
    with sole_writer(data / "runs" / "mine"):
        assert refusals("mine") == {"name: another process is working on 'mine'"}
    job = idle.post("/models/mine/pictures", json=body).json()["id"]
    assert refusals("mine") == {"model: a job is working on 'mine'; wait for it, or cancel it"}
    idle.post(f"/jobs/{job}/cancel")
    assert "resume it, or discard it" in idle.post("/models/mine/pictures", json=body).json()["detail"]
    assert "only those of photo-parts" in idle.post("/models/mine/parts/hair/split").json()["detail"]


def test_a_damaged_model_can_be_deleted_and_of_a_linked_one_only_the_link_goes(idle, data, mine):
    (mine / "settings.json").write_text("{")
    (data / "models" / "link").symlink_to(mine)
    assert own(idle) == ["link", "mine"]
    assert idle.delete("/models/link").is_success and (mine / "weights.safetensors").exists()
    assert idle.delete("/models/mine").is_success and own(idle) == []


def test_an_imported_model_draws_the_same_and_has_its_verdict_and_rebuilt_library(idle, data, mine, sender, tmp_path):
    Verdict("weak", "Why.", "Advice.").save(mine)
    (mine / "notes.py").write_text("This is no part of a model.")
    for number, (_, content) in enumerate(sender.drawings):
        (tmp_path / f"{number}.png").write_bytes(content)
    earlier = {"slots": [{"id": hair(idle, "mine")[0]["id"]}]}
    slotpaint.rebuild_library("mine", tmp_path, data_dir=data, device="cpu")
    exported = idle.get("/models/mine/export")
    assert exported.headers["content-disposition"].endswith("mine.slotpaint")

    verdict = {"grade": "weak", "why": "Why.", "advice": "Advice."}
    assert imported(idle, exported.content).json() == {"name": "mine-2", "verdict": verdict, "can_review": True}
    assert imported(idle, exported.content, name="third").json()["name"] == "third"
    assert folders(data) == ["mine", "mine-2", "third"]
    [concept, *_] = idle.get("/models/mine/concepts").json()["concepts"]
    assert concept in idle.get("/models/third/concepts").json()["concepts"] and concept["size"] <= 30
    body = {"slots": [{"concept": concept["name"]}]}
    first, second = (idle.post("/compose", json=body | {"model": name}).json()["image"] for name in ("mine", "third"))
    assert first == second
    assert [idle.post("/compose", json=earlier | {"model": name}).is_success for name in ("mine", "third")] == [
        True,
        False,
    ]


class Trap:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def files_of(model):
    files = {path.name: path.read_bytes() for path in (SHIPPED / model).iterdir() if path.is_file()}
    return files | {MANIFEST: json.dumps({"version": 1, "name": "../../up"})}


def with_settings(model, **changes):
    stored = json.loads((files := files_of(model))["settings.json"])
    return files | {"settings.json": json.dumps(stored | {"settings": stored["settings"] | changes})}


def with_arrays(model, name, **arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return files_of(model) | {name: buffer.getvalue()}


def index(**fields):
    return np.frombuffer(json.dumps(fields).encode(), np.uint8)


def huge_completer():
    settings = {"settings": json.dumps({"version": 1, "largest": 10**9})}
    return files_of("digits") | {"completer.safetensors": safetensors.torch.save({"a": torch.zeros(1)}, settings)}


UNSOUND = {
    "not a model that Slotpaint exported": lambda trap: {"a.png": ""},
    "format version 99": lambda trap: files_of("digits") | {MANIFEST: '{"version": 99}'},
    "'../up.json', which is no part": lambda trap: files_of("digits") | {"../up.json": ""},
    "up.json', which is no part": lambda trap: files_of("digits") | {f"{trap.path}up.json": ""},
    "'state.pt', which is no part": lambda trap: files_of("digits") | {"state.pt": pickle.dumps(trap)},
    "weights.safetensors is damaged": lambda trap: files_of("digits") | {"weights.safetensors": pickle.dumps(trap)},
    "library.npz is damaged": lambda trap: with_arrays("digits", "library.npz", index=np.array([trap])),
    "verdict.json is damaged": lambda trap: files_of("digits") | {"verdict.json": '{"version": 1}'},
    "built with other weights": lambda trap: files_of("digits") | {"library.npz": files_of("shapes")["library.npz"]},
    "does not know": lambda trap: with_settings("digits", family="os.system"),
    "does not have the sizes": lambda trap: with_settings("avatars", width=8192),
    "depth is above 64": lambda trap: with_settings("avatars", depth=10_000),
    "largest is above": lambda trap: huge_completer(),
    "does not pin": lambda trap: with_settings("portraits", backbone="someone/else"),
    "would download pictures": lambda trap: with_arrays("digits", "more.npz", index=index(address="pictures")),
    "outside its folder": lambda trap: with_arrays("digits", "more.npz", index=index(records=[{"name": "../up.jpg"}])),
}


@pytest.mark.parametrize("cause", UNSOUND)
def test_an_unsound_file_runs_no_code_and_leaves_nothing(idle, data, sender, cause):
    files = UNSOUND[cause](Trap(data.with_name("sprung")))
    reply = imported(idle, sender.zipped(files.items(), zipfile.ZIP_STORED))
    assert reply.status_code == 422 and cause in reply.json()["detail"] and str(data) not in reply.text
    assert {path.name for path in data.parent.rglob("*")} <= {"data", "models"}


def test_an_imported_name_is_made_plain_and_its_size_is_limited(idle, data, sender, monkeypatch):
    content = sender.zipped(files_of("digits").items(), zipfile.ZIP_STORED)
    assert imported(idle, content).json()["name"] == "up" and folders(data) == ["up"]
    monkeypatch.setattr(LIMITS, "unpacked_bytes", 2**20)
    assert imported(idle, content).status_code == 413


def test_a_name_in_another_case_means_the_same_model_with_all_its_work(idle, data, mine):
    (data / "runs" / "mine").mkdir(parents=True)
    idle.patch("/models/Mine/concepts/hair", json={"label": "Wigs"}).raise_for_status()
    assert idle.get("/models/MINE/pictures").json()["has_run"]
    idle.patch("/models/MINE", json={"name": "new"}).raise_for_status()
    assert "Wigs" in idle.get("/models/new/concepts").text and (data / "runs" / "new").exists()

    shutil.copytree(data / "models" / "new", data / "models" / "NEW")
    assert idle.delete("/models/New").status_code == 404
    idle.delete("/models/NEW").raise_for_status()
    assert (data / "runs" / "new").exists()
    idle.delete("/models/New").raise_for_status()
    assert not [*data.glob("models/*"), *data.glob("runs/*")]
