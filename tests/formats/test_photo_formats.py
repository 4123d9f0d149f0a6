"""The photo library's and run's formats, and models that users named `portraits` before one was shipped."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import slotpaint
from slotpaint import FromLibrary, InputError
from slotpaint.editing.catalogue import Catalogue
from slotpaint.folders import SHIPPED
from slotpaint.imaging.files import read_file
from slotpaint.library.layers import file as library_file
from slotpaint.library.layers.file import LayerLibraryFile
from slotpaint.model.checkpoint import read_checkpoint
from slotpaint.training.data.folder import Folder
from slotpaint.training.recipes.portraits.recipe import RECORD, PortraitRecipe
from slotpaint.training.record import begin_or_resume

HERE = Path(__file__).parent


@pytest.mark.parametrize("version", [1, 3])
def test_a_library_of_parts_opens(version):
    stored = LayerLibraryFile.load(HERE / f"photo-library-{version}.npz")
    first, second = stored.records
    assert (stored.fingerprint, stored.address) == ("0123456789abcdef", "https://pictures.invalid/")
    assert (second.key, second.name, second.checksum, second.size) == ("b" * 12, "people/1.jpg", "b" * 64, 1001)
    assert (first.listed, second.listed, first.entries[2].area, second.entries[2].colour) == (True, False, 0, "brown")
    assert (second.subject.crop.angle, second.subject.cut_off, second.vectors[0, 1]) == (0.1, 0.25, 1)


@pytest.mark.parametrize("version", [2, 3])
def test_a_library_of_objects_opens(version):
    """`test_pixel_models.py` draws from one of version 1."""
    stored, then = LayerLibraryFile.load(HERE / f"object-library-{version}.npz"), np.load(HERE / "object-library-2.npz")
    index = json.loads(then["index"].tobytes())
    assert (stored.concepts, stored.grid, stored.by_category) == (index["concepts"], 0, index["by_category"])
    entries = [vars(entry) for record in stored.records for entry in record.entries]
    assert entries == [each | {"area": 0, "bounds": tuple(each["bounds"])} for each in index["entries"]]
    assert np.array_equal(np.concatenate([record.vectors for record in stored.records]), then["vectors"])


def test_a_newer_or_a_truncated_photo_library_is_refused_by_name(tmp_path, monkeypatch):
    (tmp_path / "cut.npz").write_bytes((HERE / "photo-library-1.npz").read_bytes()[:400])
    with monkeypatch.context() as patch:
        patch.setattr(library_file, "VERSION", 99)
        LayerLibraryFile([]).save(tmp_path / "newer.npz")
    for name, cause in (("cut.npz", "is damaged"), ("newer.npz", "has format version 99")):
        with pytest.raises(InputError, match=f"{name} {cause}"):
            LayerLibraryFile.load(tmp_path / name)


def test_a_model_that_was_stored_under_its_familys_former_name_opens(tmp_path):
    stored = (SHIPPED / "portraits" / "settings.json").read_text().replace('"portraits"', '"photo-parts"')
    (tmp_path / "settings.json").write_text(stored)
    assert '"photo-parts"' in stored and read_checkpoint(tmp_path) == read_checkpoint(SHIPPED / "portraits")


@pytest.fixture
def begun(tmp_path, monkeypatch):
    """A run's record, and the plan that it was begun with."""
    monkeypatch.chdir(tmp_path)
    for folder in ("people", "run"):
        Path(folder).mkdir()
    record = shutil.copyfile(HERE / "photo-run-1.json", Path("run/photo-run.json"))
    plan = PortraitRecipe(slotpaint.TrainingSpec("people", preset="photo-heads", pictures=60)).plan
    return record, plan | {"source": "people"}


def test_a_photo_run_of_version_1_resumes_under_its_own_plan_alone(begun):
    record, plan = begun
    begin_or_resume(record.parent, Path("model"), RECORD, plan)
    assert record.read_bytes() == (HERE / "photo-run-1.json").read_bytes()
    with pytest.raises(InputError, match="'run' was begun with different pictures;"):
        begin_or_resume(record.parent, Path("model"), RECORD, plan | {"pictures": 61})


def test_a_newer_or_a_truncated_photo_run_is_refused_by_name(begun):
    record, plan = begun
    text = record.read_text()
    newer = text.replace('"version": 1', '"version": 99')
    for stored, cause in ((text[:90], "is damaged"), (newer, "has format version 99")):
        record.write_text(stored)
        with pytest.raises(InputError, match=f"photo-run.json {cause}"):
            begin_or_resume(record.parent, Path("model"), RECORD, plan)


@pytest.fixture
def theirs(tmp_path):
    """The first release's data folder, with its model `compact` named `portraits`."""
    shutil.unpack_archive(HERE / "version-1.zip", tmp_path)
    for kind in ("models", "runs", "libraries"):
        (tmp_path / kind / "compact").rename(tmp_path / kind / "portraits")
    with closing(sqlite3.connect(tmp_path / "work.sqlite3", isolation_level=None)) as database:
        for table in ("kept", "labels"):
            database.execute(f"UPDATE {table} SET model = 'portraits' WHERE model = 'compact'")
    return tmp_path


def test_a_users_own_portraits_keeps_its_name_and_its_work(theirs, kit):
    catalogue, then = Catalogue(theirs, "cpu"), json.loads((theirs / "expected.json").read_text())["compact"]
    families = {listing.name: listing.checkpoint.settings.family for listing in catalogue.listings()}
    assert (families["portraits"], families["shipped-portraits"]) == ("compact", "portraits")
    drawn = catalogue.studio("portraits").compose([FromLibrary(then["kept"]), FromLibrary(then["listed"][-1])])
    assert kit.psnr(drawn.image, read_file(theirs / "compact.png")) > 45
    shipped = catalogue.studio("shipped-portraits")
    assert shipped.name == "shipped-portraits" and shipped.library.kept.tiles() == []


def test_the_shipped_one_lends_its_hair_and_keeps_its_work_under_either_name(theirs, portraits):
    catalogue, picture = Catalogue(theirs, "cpu"), read_file(portraits / "female-12.jpg")
    assert catalogue.studio("photos").library.holding("hair") is catalogue.studio("shipped-portraits").library
    kept = catalogue.studio("shipped-portraits").keep(picture, "hair")
    assert kept not in catalogue.studio("portraits").library.kept.tiles()
    shutil.rmtree(theirs / "models" / "portraits")
    assert catalogue.studio("portraits").library.kept.tiles() == [kept]


@pytest.mark.parametrize("name", [None, "portraits"])
def test_its_training_resumes_and_no_new_model_takes_the_name(theirs, name, kit, monkeypatch):
    (source := theirs / "pictures" / "portraits").mkdir(parents=True)
    kit.avatar(32).save(source / "1.png")
    run = theirs / "runs" / "portraits"
    record = json.loads((run / "run.json").read_text())
    record["plan"]["source"] = Folder(source).identity
    (run / "run.json").write_text(json.dumps(record))

    def stop(trainer, seconds, state, **_):
        raise InterruptedError(state.parent.name, trainer.seconds)

    monkeypatch.setattr("slotpaint.training.trainer.Trainer.run", stop)
    options = {"name": name, "pictures": record["plan"]["pictures"], "settings": record["plan"]["settings"]}
    with pytest.raises(InterruptedError) as stopped:
        slotpaint.train(source, data_dir=theirs, threads=1, **options)
    assert stopped.value.args == ("portraits", json.loads((theirs / "expected.json").read_text())["compact"]["seconds"])
    with pytest.raises(InputError, match="name of a shipped model"):
        slotpaint.train(source, name="portraits", data_dir=theirs / "new")
