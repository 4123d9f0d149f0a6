"""`--preset photo-parts` on 32 snowmen, and the review of its parts."""

import itertools
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import slotpaint
from slotpaint import FromLibrary, FromPicture, InputError, NotFound, Selector, TrainingJob, TrainingSpec, events
from slotpaint.editing.catalogue import Catalogue
from slotpaint.evaluation.cutouts.scores import iou
from slotpaint.library.layers.part_builder import PartBuilder
from slotpaint.model.checkpoint import load_parts_model, read_checkpoint
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import backbone_folder
from slotpaint.training.recipes.parts import learning
from slotpaint.training.recipes.parts.merging import Linkage
from slotpaint.training.recipes.parts.review import Review

# A run of a quarter of a minute learns from 32 pictures, and `pictures` makes it list the others however long it takes.
OPTIONS = {"preset": "photo-parts", "minutes": 0.25, "pictures": 40, "settings": {"image_size": 140}, "threads": 1}
BODY = Selector(at=(0.5, 0.72))


@pytest.fixture(scope="module")
def trained(kit, tmp_path_factory):
    """The specification, the model's folder, the run's events, and its library's size when it was first usable."""
    (source := tmp_path_factory.mktemp("pictures") / "snowmen").mkdir()
    for seed in range(35):
        kit.snowman(seed).save(source / f"{seed}.png")
    shutil.copy(source / "0.png", source / "copy.png")
    (source / "broken.jpg").write_bytes(b"not a picture")
    spec = TrainingSpec(source, data_dir=tmp_path_factory.mktemp("data"), device="cpu", **OPTIONS)
    heard, early = [], []

    def listen(event):
        heard.append(event)
        if isinstance(event, events.Usable):
            early.append(len(slotpaint.load("snowmen", data_dir=spec.data_dir).library.tiles("background")))

    return spec, TrainingJob(spec, listeners=[listen]).run(), heard, early


@pytest.fixture(scope="module")
def snowmen(trained):
    return slotpaint.load("snowmen", data_dir=trained[0].data_dir, device="cpu")


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained[1], tmp_path / "models" / "snowmen")


def showing(picture, colour):
    return np.abs(np.asarray(picture.convert("RGB"), int) - colour).max(-1) < 25


def body_colour(picture):
    return picture.getpixel((64, 92))


def names(folder):
    return [part.name for part in Review(folder).parts]


def test_a_run_is_usable_early_and_tells_what_it_skipped_and_how_good_it_is(trained, snowmen):
    spec, folder, heard, early = trained
    assert early == [32] and len(snowmen.library.tiles("background")) == 35
    assert [event.file.endswith("broken.jpg") for event in heard if isinstance(event, events.Skipped)] == [True]
    assert [event.verdict.grade for event in heard if isinstance(event, events.Judged)] == ["good"]
    assert any(isinstance(event, events.Samples) for event in heard)
    card = (folder / "README.md").read_text()
    assert "No label guided the parts" in card and str(spec.source.parent) not in card


def test_a_part_of_an_unseen_picture_is_found_and_swapped(snowmen, kit):
    picture, donor = kit.snowman(100), kit.snowman(101)
    body = showing(picture, body_colour(picture))
    background = snowmen.open(picture).slots[0]
    assert iou(np.asarray(background.mask.resize(picture.size)) > 127, showing(picture, 255)) > 0.9

    swapped = snowmen.replace(picture, BODY, FromPicture(donor, BODY)).image
    assert iou(showing(swapped, body_colour(donor)), body) > 0.7
    assert showing(swapped, body_colour(picture)).sum() < 0.1 * body.sum()
    assert not kit.changed(swapped, picture)[:50].any()


def test_a_finished_run_learns_nothing_again_and_keeps_its_plan(trained, monkeypatch):
    spec, folder, *_ = trained
    monkeypatch.setattr(Backbone, "__call__", lambda *_: pytest.fail("a picture was read"))
    assert TrainingJob(spec).run() == folder
    with pytest.raises(InputError, match="different settings"):
        slotpaint.train(spec.source, data_dir=spec.data_dir, slots=6, **OPTIONS)


def test_a_record_keeps_no_tensor_alive(trained):
    """Thousands of them would fragment the heap."""
    spec, folder, *_ = trained
    model = load_parts_model(folder, read_checkpoint(folder), torch.device("cpu"))
    builder = PartBuilder.of(model, Backbone(backbone_folder(model.pretrained), model.device), "")
    record = builder.read((spec.source / "0.png").read_bytes())
    assert record.vectors.flags.owndata and record.subject.pose.flags.owndata


def test_a_small_part_that_is_unlike_the_others_stays_apart():
    """So a portrait's strip of clothes is a part, and its forehead is not."""
    likeness = np.array([[1, 0.8, 0.1], [0.8, 1, 0], [0.1, 0, 1]])
    assert Linkage(likeness, np.array([[0.4, 0.3, 0.03]])).divided([0, 1, 2], 2) == [[0, 1], [2]]
    assert Linkage(likeness, np.array([[0.4, 0.3, 0.2]])).divided([0, 1, 2], 2) == [[0, 1], [2]]


@pytest.mark.parametrize(("last", "name"), [([1, 0, 0, 2], "clothes"), ([0, 2, 0, 0], "part-3")])
def test_the_last_part_of_a_head_is_called_clothes_only_if_it_is(trained, monkeypatch, last, name):
    model = load_parts_model(trained[1], read_checkpoint(trained[1]), torch.device("cpu"))
    monkeypatch.setattr(learning, "_overlaps", lambda *_: np.vstack([9 * np.eye(3, 4), last]))
    learning.name_heads(model, None, [])
    assert list(model.part_names) == ["background", "face", "hair", name] and model.settings.of_heads


def test_a_part_named_hair_does_not_make_a_model_of_heads(folder):
    Review(folder).rename("part-1", "hair")
    catalogue = Catalogue(folder.parents[1], "cpu")
    assert "heads" not in catalogue.listing("snowmen").abilities
    assert "heads" in catalogue.listing("portraits").abilities


def test_too_few_different_pictures_are_refused(kit, tmp_path):
    for number in range(30):
        kit.snowman(number % 29).save(tmp_path / f"{number}.png")
    with pytest.raises(InputError, match="29 different readable pictures"):
        slotpaint.train(tmp_path, name="few", data_dir=tmp_path / ".data", **OPTIONS)


def test_a_review_reaches_a_running_catalogue_and_old_ids_still_draw(folder, kit):
    catalogue, picture = Catalogue(folder.parents[1], "cpu"), kit.snowman(100)
    first, second = (catalogue.studio("snowmen").library.tiles(name)[0].id for name in ("part-1", "part-2"))
    before = catalogue.studio("snowmen").replace(picture, "part-1", FromLibrary(first)).image
    Review(folder).rename("part-1", "coat")
    assert catalogue.studio("snowmen").replace(picture, "coat", FromLibrary(first)).image == before

    Review(folder).merge(["part-3", "part-2", "coat"])
    studio = catalogue.studio("snowmen")
    assert [slot.concept for slot in studio.open(picture).slots] == ["background", "coat"]
    assert studio.replace(picture, "coat", FromLibrary(second)).slots[1].concept == "coat"


def test_a_split_keeps_the_name_for_the_larger_half_and_a_merge_undoes_it(folder):
    before = Review(folder).parts
    Review(folder).split("part-1")
    _, kept, *_, new = Review(folder).parts
    assert (kept.name, new.name) == ("part-1", "part-4") and kept.area > new.area > 0
    Review(folder).merge(["part-4", "part-1"])
    assert Review(folder).parts == before


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        ("merge", [["part-1", "part-1"]], "two different parts"),
        ("merge", [["background", "part-1", "part-2", "part-3"]], "must stay apart"),
        ("split", ["hat"], "there is no 'hat'"),
        ("resize", [13], "from 2 to 12"),
        ("rename", ["part-1", "part-2"], "another part is called"),
        ("rename", ["part-1", "../up"], "letters and digits"),
    ],
)
def test_a_bad_change_is_refused_and_saves_nothing(folder, change, arguments, cause):
    before = (folder / "settings.json").read_bytes()
    with pytest.raises((InputError, NotFound), match=cause):
        getattr(Review(folder), change)(*arguments)
    assert (folder / "settings.json").read_bytes() == before


@given(st.lists(st.integers(2, 8), min_size=1, max_size=3))
def test_any_number_of_parts_shares_out_the_whole_picture(trained, tmp_path_factory, counts):
    folder = tmp_path_factory.mktemp("review")
    for file in ("settings.json", "review.npz"):
        shutil.copy(trained[1] / file, folder)
    for count in counts:
        Review(folder).resize(count)
    parts = read_checkpoint(folder).settings.parts
    assert len(set(names(folder))) == counts[-1] and names(folder)[0] == "background"
    assert sorted(itertools.chain(*(part.groups for part in parts))) == list(range(40))
    assert sum(part.area for part in Review(folder).parts) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"settings": {"gruops": 30}}, "has no 'gruops'; it has groups"),
        ({"settings": {"parts": "hat"}}, "cannot be set"),
        ({"masks": "labels"}, "takes no masks, but photo-heads does"),
    ],
)
def test_what_the_preset_does_not_take_is_refused(tmp_path, options, cause):
    with pytest.raises(slotpaint.InputError, match=cause):
        slotpaint.train(tmp_path, preset="photo-parts", data_dir=tmp_path / ".data", **options)
