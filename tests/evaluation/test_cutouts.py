"""The scorers of a cut-out model, which must tell good work from bad, and its report."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import slotpaint
from slotpaint.cli import main
from slotpaint.evaluation.cutouts import run, scores
from slotpaint.evaluation.cutouts.run import measure_pasted


def block(left, top, right, bottom):
    mask = np.zeros((100, 100), bool)
    mask[top:bottom, left:right] = True
    return mask


UPPER, LOWER, ASIDE = block(40, 20, 60, 40), block(40, 40, 60, 70), block(5, 80, 15, 90)


@pytest.mark.parametrize(
    ("masks", "own", "stray"),
    [([UPPER, LOWER], 2, 0), ([UPPER | LOWER], 0, 0), ([UPPER, ASIDE], 1, 1), ([], 0, 0)],
)
def test_merged_missed_and_stray_slots_count_against_a_model(masks, own, stray):
    assert scores.match_centres(masks, [(50, 30), (50, 60)]) == (own, stray)


def test_a_tower_is_the_tallest_group_of_slots_that_touch():
    towers = [[ASIDE, UPPER, LOWER], [UPPER | LOWER], [UPPER, block(40, 50, 60, 75)], []]
    assert [scores.tower_height(masks) for masks in towers] == [2, 1, 1, 0]


def test_overlap_and_error_by_hand():
    assert (scores.iou(UPPER, UPPER | LOWER), scores.iou(UPPER, LOWER)) == (0.4, 0)
    truth = np.full((100, 100, 3), 51, np.uint8)
    darkened = truth * ~UPPER[..., None]
    assert scores.psnr_inside(darkened, truth, UPPER) == pytest.approx(20 * np.log10(5))
    assert scores.psnr_inside(darkened, truth, LOWER) == 60


def test_a_blur_is_not_as_sharp_as_its_surroundings():
    grain = np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8)
    smeared = np.where(LOWER[..., None], ndimage.gaussian_filter(grain, (2, 2, 0)), grain)
    assert scores.sharpness(grain, LOWER) == pytest.approx(1, abs=0.15) and scores.sharpness(smeared, LOWER) < 0.1


@pytest.fixture(scope="module")
def data(kit, tmp_path_factory):
    """One picture of a ball and an egg, laid out as CLEVR and as ShapeStacks, with wrong labels besides the right."""
    folder = tmp_path_factory.mktemp("sets")
    for name in ("images", "scenes", "train", "floors", "stickers"):
        (folder / name).mkdir()
    picture, masks = kit.toys("ball", "egg")
    for name in ("images/0.jpg", "train/0.jpg"):
        picture.save(folder / name, quality=95)
    # The second is on the bare floor, and the egg has no label.
    objects = [{"pixel_coords": [60, 150, 9.0]}, {"pixel_coords": [160, 20, 9.0]}]
    (folder / "scenes/0.json").write_text(json.dumps({"image_filename": "0.jpg", "objects": objects}))
    (folder / "train.csv").write_text("id,total_height\n0,1\n")
    kit.toys()[0].save(folder / "floors/0.png")
    picture.putalpha(Image.fromarray(masks["ball"]))
    picture.save(folder / "stickers/ball.png")
    return folder


def test_a_model_that_does_nothing_scores_badly(data):
    result = slotpaint.Result(None, [], "idle", "")
    idle = SimpleNamespace(
        cutout=lambda picture, *_: replace(result, image=picture.convert("RGBA")),
        replace=lambda picture, *_: replace(result, image=picture.point(lambda level: level + 1)),
    )
    figures = measure_pasted(idle, [data / "floors/0.png"], [], random.Random(0)).figures
    assert figures["iou"] < 0.3 and figures["untouched"] == 0 and figures["removal_psnr"] < figures["telea_psnr"] - 5


def test_the_report_has_each_measure_and_its_pictures(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(run, "SHOWN", 1)
    folders = {"clevr": data, "shapestacks": data, "images": data / "floors", "objects": data / "stickers"}
    flags = [f"--{flag}={folder}" for flag, folder in (folders | {"out": tmp_path, "data-dir": tmp_path}).items()]
    assert main(["evaluate", "photos", *flags]) == 0
    [model] = json.loads((tmp_path / "report.json").read_text())["models"]
    assert model["clevr"] == {"pictures": 1, "own_slot": 0.5, "stray_slots": 1}
    assert model["shapestacks"] == {"pictures": 1, "counted_rightly": 1}
    assert model["pasted"]["iou"] > 0.9 and model["pasted"]["untouched"] == 1 and model["pasted"]["removal_psnr"] > 28
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("Real CLEVR", "Real ShapeStacks", "50.0%")) and page.count("<img") == 16
    assert "own_slot 0.5" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("photos", {}, "name a folder"),
        ("photos", {"clevr": "."}, "clevr: .*laid out"),
        ("photos", {"shapestacks": "."}, "shapestacks: .*laid out"),
        ("photos", {"images": "."}, "not a folder with pictures"),
        ("photos", {"against": "scenes"}, "measured alone"),
        ("scenes", {"clevr": "."}, "such as photos"),
    ],
)
def test_what_cannot_be_measured_is_refused(tmp_path, monkeypatch, name, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(slotpaint.InputError, match=cause):
        slotpaint.evaluate(name, data_dir=tmp_path, **options)
