"""The recipe of `training/recipes/portraits`, with the real DINOv2 and no teacher."""

import shutil

import numpy as np
import pytest
from PIL import Image

import slotpaint
from slotpaint import FromPicture, InputError
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR
from slotpaint.training.adding import add_pictures
from slotpaint.training.data import sources
from slotpaint.training.recipes.parts.merging import Linkage
from slotpaint.training.recipes.portraits import discovery, fitting, reader, recipe
from slotpaint.training.recipes.portraits.labels import load_labels, save_labels

PRESET = "photo-heads"
OPTIONS = {"preset": PRESET, "name": "mine", "threads": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def trained(portraits, tmp_path_factory):
    """The pictures' folder, the data folder and the model's."""
    source, data_dir = tmp_path_factory.mktemp("people"), tmp_path_factory.mktemp("data")
    for path in sorted(portraits.glob("*.jpg"))[::7]:
        shutil.copy(path, source)
    (source / "broken.jpg").write_bytes(b"not a picture")
    fit = recipe.PortraitRecipe._fit

    def fit_briefly(self, name, *arguments):
        """Only the reader has to learn, as it must find faces. The other two networks only have to train."""
        with pytest.MonkeyPatch.context() as patch:
            if name != "reader":
                patch.setattr(recipe, "FEWEST_STEPS", 2)
            return fit(self, name, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "FEWEST_PICTURES", 25)
        # A reader that learns from so little must at least learn from the same little each time.
        patch.setattr(recipe, "_seed", lambda: 0)
        patch.setattr(recipe, "BATCH", 3)
        patch.setattr(reader, "FEWEST_VIEWS", 40)
        patch.setattr(fitting, "PROJECTED_PICTURES", 4)
        patch.setattr(recipe.PortraitRecipe, "_fit", fit_briefly)
        return source, data_dir, slotpaint.train(source, minutes=0.01, data_dir=data_dir, **OPTIONS)


def test_parts_found_with_no_labels_agree_with_the_shipped_models(trained, photo_model):
    (source, data_dir, _), (model, backbone, _), shared, either = trained, photo_model, 0, 0
    for file in sorted((data_dir / "runs/mine/labels").glob("*.npz"))[::5]:
        pixels = np.array(Image.open(source / f"{file.stem}.jpg"))
        found = load_labels(file, pixels).masks > 127
        taught = model.encode(backbone, pixels, model.detect(backbone, pixels)).masks > 127
        shared, either = shared + (found & taught).sum((0, 1)), either + (found | taught).sum((0, 1))
    assert (shared / either)[[BACKGROUND, FACE, HAIR]].min() > 0.5


def test_the_new_model_swaps_hair_and_its_card_says_how_it_was_made(trained, portraits, kit):
    _, data_dir, folder = trained
    studio = slotpaint.load("mine", data_dir=data_dir, device="cpu")
    me, donor = Image.open(portraits / "male-95.jpg"), Image.open(portraits / "female-89.jpg")
    assert 0.02 < kit.changed(studio.replace(me, "hair", FromPicture(donor, "hair")).image, me).mean() < 0.7
    assert len(studio.suggest(me, "hair", k=3)) == 3
    card = (folder / "README.md").read_text()
    assert "No labels guided this model" in card and f"--preset {PRESET}" in card and str(data_dir) not in card
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 8_000_000


def test_a_librarys_ids_outlive_further_training(trained, portraits, monkeypatch):
    def ids():
        return {tile.id for tile in slotpaint.load("mine", data_dir=data_dir, device="cpu").library.tiles("face")}

    source, data_dir, _ = trained
    monkeypatch.setattr(sources, "FEWEST_PICTURES", 25)
    monkeypatch.setattr(fitting, "PROJECTED_PICTURES", 4)
    assert "gained 1 picture" in add_pictures("mine", [portraits / "male-95.jpg"], data_dir, "cpu")
    earlier = ids()
    slotpaint.train(source, minutes=0.001, data_dir=data_dir, **OPTIONS)
    assert ids() >= earlier


def test_a_run_resumes_only_under_its_own_plan(trained):
    source, data_dir, _ = trained
    with pytest.raises(InputError, match="different settings"):
        slotpaint.train(source, slots=5, data_dir=data_dir, **OPTIONS)
    with pytest.raises(InputError, match="already a model"):
        slotpaint.train(source, name="mine", data_dir=data_dir)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"slots": 2}, "slots: must be greater than or equal to 3"),
        ({"masks": "nowhere"}, "not a folder"),
        ({}, "1 readable pictures"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_its_cause(tmp_path, options, cause):
    Image.new("RGB", (64, 64)).save(tmp_path / "only.png")
    with pytest.raises(InputError, match=cause):
        slotpaint.train(tmp_path, data_dir=tmp_path / ".data", **OPTIONS, **options)


def test_a_teachers_labels_must_have_the_models_parts(tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "only.png")
    save_labels(tmp_path / "labels/only.npz", np.zeros((8, 8, 3), np.uint8), np.zeros((40, 2), np.float32))
    with pytest.raises(InputError, match="4 masks and 40 landmarks"):
        slotpaint.train(tmp_path, masks=tmp_path / "labels", data_dir=tmp_path / ".data", **OPTIONS)


@pytest.mark.parametrize("count", [3, 4, 6])
def test_every_group_gets_a_part_and_every_part_a_group(count):
    shared = np.tile(np.eye(4), (3, 1)) + np.random.default_rng(0).random((12, 4)) / 9
    parts = discovery._parts(Linkage(shared @ shared.T, np.full((1, 12), 1 / 12)), shared, count)
    assert len(parts) == count and all(parts) and sorted(np.concatenate(parts)) == list(range(12))
    assert all(group % 4 == HAIR for group in parts[HAIR])
