"""A parts model and a library of objects, with their runs and kept slots, as a release wrote them. Never rewrite it."""

import json
import shutil
from pathlib import Path

import pytest

import slotpaint
from slotpaint import FromLibrary, InputError
from slotpaint.folders import SHIPPED
from slotpaint.imaging.files import read_file
from slotpaint.training.recipes.parts.review import Review
from slotpaint.training.record import begin_or_resume


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("pixel-models-1.zip"), tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["snowmen", "toys"])
def test_its_library_and_its_kept_slot_draw_the_same_picture(stored, kit, name):
    studio = slotpaint.load(name, data_dir=stored, device="cpu")
    ids = json.loads((stored / "expected.json").read_text())[name]
    assert ids[-1] in [tile.id for tile in studio.library.kept.tiles()]
    assert kit.psnr(studio.compose([FromLibrary(id) for id in ids]).image, read_file(stored / f"{name}.png")) > 35


def test_its_parts_can_be_reviewed_further(stored):
    review = Review(stored / "models" / "snowmen")
    assert [part.name for part in review.parts] == ["background", "coat", "part-2", "part-3"]
    review.resize(5)
    assert len(review.parts) == 5 and review.sheet("coat") != review.sheet("part-2")


@pytest.mark.parametrize(("name", "record"), [("snowmen", "parts-run.json"), ("toys", "objects-run.json")])
def test_its_run_resumes_under_its_own_plan_only(stored, name, record):
    run, model = stored / "runs" / name, stored / "models" / name
    plan = json.loads((run / record).read_text())["plan"]
    begin_or_resume(run, model, record, plan)
    assert json.loads((run / record).read_text())["seconds"] > 0
    with pytest.raises(InputError, match="different source"):
        begin_or_resume(run, model, record, plan | {"source": "elsewhere"})


def test_its_objects_have_no_category_and_a_rebuild_keeps_their_ids(stored):
    before = slotpaint.load("toys", data_dir=stored, device="cpu").library.tiles("object")
    slotpaint.rebuild_library("toys", SHIPPED / "photos" / "samples", pictures=1, data_dir=stored)
    library = slotpaint.load("toys", data_dir=stored, device="cpu").library
    assert before and [library.slot(tile.id).category for tile in before] == [None] * len(before)
