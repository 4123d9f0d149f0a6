"""Each zip is a data folder as a release wrote it, with tiny models. Never rewrite one.

Beside the folder's own files are an exported picture of each model, and `expected.json`. The tensors in the runs'
`state.pt`, and the weights in `start.pt`, are zeroed to keep the zips small.
"""

import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import slotpaint
from slotpaint import FromLibrary
from slotpaint.cli import main
from slotpaint.editing.catalogue import Catalogue
from slotpaint.folders import SHIPPED
from slotpaint.imaging.files import read_file
from slotpaint.training.data.dataset import held_out_keys
from slotpaint.training.record import read_record

ZIPS = {"compact": "version-1.zip", "paper": "version-1.zip", "objects": "version-2.zip", "mixture": "version-2.zip"}
each_family = pytest.mark.parametrize("name", ZIPS)


@pytest.fixture
def stored(name, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(ZIPS[name]), tmp_path)
    return tmp_path


def expected(stored, name):
    return json.loads((stored / "expected.json").read_text())[name]


@each_family
def test_a_model_its_library_and_a_kept_slot_draw_what_they_drew(stored, name):
    studio, then = slotpaint.load(name, data_dir=stored), expected(stored, name)
    concepts = studio.library.concepts()
    assert [concept.name for concept in concepts] == then["concepts"] and concepts[0].label == "Первый"
    ids = {tile.id for concept in concepts for tile in studio.library.tiles(concept.name)}
    assert ids == {*then["listed"], then["kept"]}
    drawn = studio.compose([FromLibrary(then["kept"]), FromLibrary(then["listed"][-1])]).image
    assert np.abs(np.asarray(drawn, int) - np.asarray(read_file(stored / f"{name}.png"))).max() <= 2
    assert len(held_out_keys(stored / "models" / name)) == then.get("held_out", 5)


@each_family
def test_a_recipe_and_a_saved_prompt_open(stored, name):
    catalogue, then = Catalogue(stored, "cpu"), expected(stored, name)
    [prompt] = [prompt for prompt in catalogue.work.prompts() if prompt.name == f"my {name}"]
    assert catalogue.work.prompt_picture(prompt.id) == (stored / f"{name}.png").read_bytes()
    opened, restored = catalogue.open(read_file(stored / f"{name}.png"), "avatars")
    assert restored and opened.model == name
    assert [slot.id for slot in opened.slots] == [then["kept"], then["listed"][-1]]


@each_family
def test_a_run_resumes(stored, name, kit):
    run = stored / "runs" / name
    trainer = kit.new_trainer(run, "shapes" if name == "objects" else stored)
    trainer.resume(run / "state.pt")
    assert trainer.seconds == expected(stored, name)["seconds"]
    assert not trainer.work_done().startswith("0 ")


@pytest.mark.parametrize("name", ["objects", "mixture"])
def test_a_completer_completes_as_it_did(stored, name):
    completed = slotpaint.load(name, data_dir=stored).complete(seed=3)
    assert [slot.id for slot in completed.slots] == expected(stored, name)["completed"]


@pytest.mark.parametrize("name", ["compact"])
def test_a_model_from_before_completers_can_be_given_one(stored, name):
    slotpaint.fit_completer(name, minutes=0.001, data_dir=stored)
    assert slotpaint.load(name, data_dir=stored).complete().slots


@pytest.mark.parametrize("name", ["paper"])
def test_newer_formats_are_refused_by_name(stored):
    for file in (stored / "models" / "paper" / "settings.json", stored / "runs" / "paper" / "run.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 99}))
    sqlite3.connect(stored / "work.sqlite3").execute("PRAGMA user_version = 99").connection.close()
    for opening in (
        lambda: slotpaint.load("paper", data_dir=stored),
        lambda: read_record(stored / "runs" / "paper"),
        Catalogue(stored, "cpu").work.prompts,
    ):
        with pytest.raises(slotpaint.InputError, match="format version 99"):
            opening()


def test_the_slots_that_decompose_wrote_draw_their_picture_and_are_still_written_alike(kit, tmp_path):
    sample = SHIPPED / "shapes" / "samples" / "1.png"
    stored = json.loads(Path(__file__).with_name("slots-1.json").read_text())
    slots = [slotpaint.Slot(slot["vector"], fingerprint=slot["fingerprint"]) for slot in stored["slots"]]
    assert kit.psnr(slotpaint.load(stored["model"], data_dir=tmp_path).compose(slots).image, read_file(sample)) > 30
    main(["decompose", str(sample), "--model", "shapes", "-o", str(tmp_path), "--data-dir", str(tmp_path)])
    written = json.loads((tmp_path / "1" / "slots.json").read_text())
    assert written.keys() >= stored.keys() and written["slots"][0].keys() >= stored["slots"][0].keys()
