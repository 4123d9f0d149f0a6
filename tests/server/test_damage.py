"""Whatever is damaged is named and left alone, and the rest is served."""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from slotpaint.folders import SHIPPED

HAIR = {"slots": [{"concept": "hair"}]}


def halve(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def with_settings(**changes):
    def change(folder):
        file = folder / "settings.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))

    return change


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


FAULTS = {
    "description": with_settings(description=None),
    "misfit_limit": with_settings(misfit_limit=None),
    "fingerprint": with_settings(fingerprint=7),
    "library.npz": lambda folder: halve(folder / "library.npz"),
    "weights.safetensors": lambda folder: (folder / "weights.safetensors").unlink(),
}
if sys.platform == "linux":
    FAULTS["UTF-8"] = lambda folder: folder.rename(folder.with_name(os.fsdecode(b"caf\xe9")))


def test_odd_models_are_set_aside_and_come_back_once_mended(start, tmp_path, caplog):
    for number, damage in enumerate([*FAULTS.values(), with_settings(description="caf\udce9")]):
        damage(shutil.copytree(SHIPPED / "shapes", tmp_path / "models" / f"mine-{number}"))
    before = contents(tmp_path)
    client = start(tmp_path)
    listed = client.get("/models").json()
    assert [model["name"] for model in listed["models"] if "mine" in model["name"]] == [f"mine-{len(FAULTS)}"]
    assert len(listed["set_aside"]) == len(FAULTS) and client.get("/own-models").is_success
    for word in FAULTS:
        [thing] = [thing for thing in listed["set_aside"] if word in thing["problem"].replace("the fingerprint", "")]
        assert thing["whole_model"] and thing["problem"] in caplog.text
    assert {client.post("/shuffle", json={"model": f"mine-{number}"}).status_code for number in range(5)} == {422}
    assert contents(tmp_path) == before

    shutil.copy(SHIPPED / "shapes" / "library.npz", tmp_path / "models" / "mine-3")
    assert len(client.get("/models").json()["set_aside"]) == len(FAULTS) - 1


def test_a_half_copied_library_gives_way_to_the_models_own(start, tmp_path):
    names = {"avatars": "avatars", "portraits": "shipped/portraits", "photos": "shipped/photos"}
    for name, stored in names.items():
        (folder := tmp_path / "libraries" / stored).mkdir(parents=True)
        [file] = (SHIPPED / name).glob("*library.npz")
        halve(shutil.copy(file, folder / file.name))
    with start(tmp_path) as client:
        assert client.post("/compose", json=HAIR).is_success
        for name in names:
            assert {thing["model"] for thing in client.get("/models").json()["set_aside"]} == set(names)
            assert "library.npz is damaged" in client.get(f"/models/{name}/concepts").json()["notice"]


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_zeroed_completer_is_not_offered(start, tmp_path, share):
    file = shutil.copytree(SHIPPED / "shapes", tmp_path / "models" / "mine") / "completer.safetensors"
    data = file.read_bytes()
    sound = max(8 + int.from_bytes(data[:8], "little"), int(share * len(data)))
    file.write_bytes(data[:sound].ljust(len(data), b"\0"))
    client = start(tmp_path)
    listed = client.get("/models").json()
    assert "complete" not in listed["models"][-1]["abilities"] and not listed["set_aside"][0]["whole_model"]
    assert "all zeros" in client.post("/complete", json={"model": "mine"}).json()["detail"]
    assert client.post("/shuffle", json={"model": "mine"}).is_success


def test_damaged_kept_slots_spoil_no_others_and_can_be_deleted(start, tmp_path, kit):
    body = {"image": kit.base64(kit.avatar()), "selector": {"concept": "hair"}}
    client = start(tmp_path)
    sound = client.post("/models/avatars/slots", json=body).json()["id"]
    faults = [
        "vector = '[1, 2'",
        "vector = '[1, 2]'",
        "vector = NULL",
        "vector = '[NaN' || substr(vector, instr(vector, ','))",
        "vector = CAST(x'ff' AS TEXT)",
        "picture = substr(picture, 1, 200)",
        "picture = NULL, fingerprint = 'older'",
        "colour = NULL",
        "x = 'left'",
    ]
    with closing(sqlite3.connect(tmp_path / "work.sqlite3")) as database, database:
        for number, fault in enumerate(faults):
            columns = "fingerprint, concept, colour, x, y, vector, picture"
            database.execute(
                f"INSERT INTO kept SELECT model, 'kept-{number}', {columns} FROM kept WHERE id = ?", [sound]
            )
            database.execute(f"UPDATE kept SET {fault} WHERE id = 'kept-{number}'")
    page = client.get("/models/avatars/concepts/hair/slots").json()
    assert [slot["id"] for slot in page["slots"] if slot["kept"]] == [sound] and "kept-8" in page["notice"]
    assert client.post("/similar", json={"slot": {"id": sound}}).json()["slots"][0]["id"] == sound
    assert client.get("/models/avatars/slots/kept-5/thumbnail.png").status_code == 404
    assert len(client.get("/models").json()["set_aside"]) == len(faults)
    assert client.delete("/models/avatars/slots/kept-0").status_code == 204
    assert len(client.get("/models").json()["set_aside"]) == len(faults) - 1
