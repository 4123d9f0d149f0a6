"""`--preset photo-objects` and `slotpaint library`, on a folder of two pictures."""

import shutil

import numpy as np
import pytest
import torch

import slotpaint
from slotpaint import FromLibrary, InputError, Selector
from slotpaint.editing.catalogue import Catalogue
from slotpaint.model.families.cutouts.network import CutoutModel
from slotpaint.model.families.cutouts.shadow_network import ShadowNetwork
from slotpaint.training.learner import NetworkTrainer
from slotpaint.training.recipes.cutouts.pasting import PastedScenes

# A picture has its background and at most two objects.
OPTIONS = {"preset": "photo-objects", "name": "toys", "slots": 3, "threads": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def trained(kit, tmp_path_factory):
    """The pictures' folder, the data folder and the model's."""
    source, data_dir = tmp_path_factory.mktemp("toys"), tmp_path_factory.mktemp("data")
    kit.toys("ball", "block")[0].save(source / "one.png")
    kit.toys("ball", "egg")[0].convert("RGBA").save(source / "два.png")
    shutil.copy(source / "one.png", source / "copy.png")
    (source / "broken.jpg").write_bytes(b"not a picture")
    return source, data_dir, slotpaint.train(source, data_dir=data_dir, **OPTIONS)


@pytest.fixture
def no_reading(monkeypatch):
    monkeypatch.setattr(CutoutModel, "read", lambda *_: pytest.fail("a picture was read"))


def test_a_scene_is_built_from_the_objects_of_several_pictures(trained, kit):
    _, data_dir, folder = trained
    studio = slotpaint.load("toys", data_dir=data_dir, device="cpu")
    tiles = studio.library.tiles("object")
    assert sorted(tile.colour for tile in tiles) == ["blue", "green", "red", "red"]
    ball = next(tile for tile in tiles if tile.colour == "red")
    assert [tile.colour for tile in studio.similar(FromLibrary(ball.id), 2)] == ["red", "red"]
    others = [FromLibrary(tile.id) for tile in tiles if tile.colour != "red"]
    drawn = studio.compose([FromLibrary(studio.library.tiles("background")[0].id), *others]).image
    assert [kit.showing(name, drawn).any() for name in ("ball", "block", "egg")] == [False, True, True]
    card = " ".join((folder / "README.md").read_text().split())
    assert "4 objects of 2 pictures" in card and "does not discover objects" in card and str(data_dir) not in card


def test_objects_past_the_limit_are_not_listed_but_can_be_clicked(trained, kit):
    studio = slotpaint.load("toys", data_dir=trained[1], device="cpu")
    picture, masks = kit.toys("ball", "block", "egg")
    opened = studio.open(picture)
    assert len(opened.slots) == 3 and "Only the 2 surest objects" in opened.warnings[0]
    assert studio.replace(picture, "background", None).warnings == opened.warnings
    left, top, right, bottom = next(
        box
        for box in map(kit.box_of, masks.values())
        if not any(slot.bounds == pytest.approx(box, abs=0.03) for slot in opened.slots[1:])
    )
    removed = studio.replace(picture, Selector(at=((left + right) / 2, (top + bottom) / 2)), None).image
    assert sum(kit.showing(name, removed).any() for name in masks) == 2


def test_a_run_resumes_without_reading_again_and_only_under_its_own_plan(trained, no_reading):
    source, data_dir, folder = trained
    assert slotpaint.train(source, data_dir=data_dir, **OPTIONS) == folder
    with pytest.raises(InputError, match="different settings"):
        slotpaint.train(source, data_dir=data_dir, **OPTIONS | {"slots": 5})


def test_a_rebuilt_library_has_new_concepts_and_the_old_ids(trained, no_reading, tmp_path):
    source, _, folder = trained
    shutil.copytree(folder / "objects", tmp_path / "libraries/shipped/photos/objects")
    catalogue = Catalogue(tmp_path, "cpu")
    before = catalogue.studio("photos").shuffle()
    said = slotpaint.rebuild_library("photos", source, concepts=3, rename={"kind-1": "ball"}, data_dir=tmp_path)
    studio = catalogue.studio("photos")
    assert "4 objects of 2 pictures" in said
    assert [tile.colour for tile in studio.library.tiles("ball")] == ["red", "red"]
    assert studio.compose(before.slots).image == before.image

    slotpaint.rebuild_library("photos", source, by="grid", concepts=4, pictures=1, data_dir=tmp_path)
    library = catalogue.studio("photos").library
    assert len(library.tiles("object")) == 2 and [tile.colour for tile in library.tiles("row-2-column-1")] == ["red"]
    assert all(library.slot(tile.id) for tile in studio.library.tiles("object"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"by": "region"}, "by appearance or by grid"), ({"rename": {"kind-1": "background"}}, "meanings of their own")],
)
def test_a_bad_rebuild_is_refused_before_any_reading(trained, no_reading, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        slotpaint.rebuild_library("photos", trained[0], data_dir=tmp_path, **options)


@pytest.mark.parametrize(("source", "cause"), [("", "at least one readable picture"), ("absent", "not a folder")])
def test_a_source_with_no_pictures_is_refused(tmp_path, source, cause):
    with pytest.raises(InputError, match=cause):
        slotpaint.train(tmp_path / source, data_dir=tmp_path / ".data", **OPTIONS)


def test_a_few_steps_lower_the_shadow_networks_loss(kit):
    torch.manual_seed(0)
    trainer = NetworkTrainer(network := ShadowNetwork(), 3e-2, fewest_steps=5)
    trainer.losses = lambda: PastedScenes([np.asarray(kit.toys()[0])], 0).losses(network)
    before = trainer.losses()["shadow"]
    trainer.advance(0, 0)
    assert trainer.work_done() == "5 steps" and trainer.losses()["shadow"] < before
