import json
import re
import shutil
import warnings
from html import escape
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import slotpaint
from slotpaint.cli import main
from slotpaint.editing.catalogue import Catalogue
from slotpaint.evaluation.evaluator import ModelReport
from slotpaint.evaluation.features import Dinov2
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.report import write_report
from slotpaint.evaluation.run import SKIPPABLE
from slotpaint.evaluation.votes import Votes
from slotpaint.model.decoding.batch import decode
from slotpaint.model.interface import Prompt
from slotpaint.training.synthetic.worlds import Scenes

PICTURES, HELD_OUT = 60, 6
STORED = Path(__file__).parents[1] / "formats" / "report-1.json"


class Colours(torch.nn.Module):
    """It is called as the Inception file is, and is far quicker."""

    def forward(self, pictures: torch.Tensor, return_features: bool = False) -> torch.Tensor:
        return pictures.float().mean((2, 3))


def draw_pictures(folder, numbers):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        picture = Image.new("RGB", (32, 32), (200, 220, 100 + number))
        ImageDraw.Draw(picture).ellipse((4 + number % 7, 6, 20 + number % 7, 22), (number * 37 % 256, 30, 60))
        picture.save(folder / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A data folder. `mine` is a baseline, barely trained on a folder that has a built-in data set's name."""
    home = tmp_path_factory.mktemp("data")
    folder = draw_pictures(home / "scenes", range(PICTURES))
    plan = {"preset": "mixture", "pictures": PICTURES, "settings": {"image_size": 32, "output_size": 64}}
    slotpaint.train(folder, name="mine", minutes=0.001, data_dir=home, device="cpu", **plan)
    with warnings.catch_warnings(action="ignore"):
        torch.jit.script(Colours()).save(home / "colours.pt")
    return home


@pytest.fixture
def evaluate(home, tmp_path):
    def evaluate(name, only=(), **options):
        usual = {"samples": 4, "inception": home / "colours.pt", "skip": set(SKIPPABLE) - set(only), "out": tmp_path}
        return slotpaint.evaluate(name, data_dir=home, device="cpu", **usual | options)

    return evaluate


def fields(value):
    """Every path of keys in some JSON."""
    if isinstance(value, list):
        return set().union(*map(fields, value))
    return {(key, *rest) for key in value for rest in fields(value[key]) | {()}} if isinstance(value, dict) else set()


def test_the_command_takes_every_measure_with_dinov2(home, tmp_path, capsys, monkeypatch):
    words = f"evaluate scenes --samples 4 --feature-size 56 --discriminator-steps 2 -o {tmp_path} --data-dir {home}"
    assert main(words.split()) == 0
    report, page = json.loads((tmp_path / "report.json").read_text()), (tmp_path / "report.html").read_text("utf-8")
    [model] = report["models"]
    assert report["features"]["weights"] == "facebook/dinov2-small" and report["features"]["dimensions"] == 384
    # The model redraws the half that gives the floor, and does it well.
    assert model["reconstruction"]["frechet"] == pytest.approx(report["floor"], rel=0.5) and report["floor"] > 0
    assert model["reconstruction"]["psnr"] > 30 and model["segmentation"]["foreground_ari"] > 0.9
    squares = model["reconstruction"]["mse"] / (3 * 96**2)
    assert -10 * np.log10(squares) == pytest.approx(model["reconstruction"]["psnr"], abs=2)
    assert [kind["samples"] for kind in model["out_of_distribution"].values()] == [2, 2]
    assert len(model["edits"]) == 5 and min(edit["psnr"] for edit in model["edits"].values()) > 25
    assert fields(json.loads(STORED.read_text())) <= fields(report)

    said = capsys.readouterr()
    assert f"{model['composition']['frechet']:.1f}" in said.out and "\r" not in said.err
    assert f"{model['composition']['frechet']:,.1f}" in page and "Slot masks" in page and "row-3-column-3" in page
    assert "FID" not in re.sub(r'"data:[^"]*"', "", page) + said.out + json.dumps(report)
    assert set(re.findall(r'(?:src|href)="([^,"]*)', page)) == {"data:image/png;base64"}

    render, rendered = Scenes.render, []
    monkeypatch.setattr(Scenes, "render", lambda *given: rendered.append(given) or render(*given))
    monkeypatch.setattr(Dinov2, "_of", lambda *_: pytest.fail("features were computed again"))
    assert main([*words.split(), "--skip", "ood,edits", "--skip", "concepts,reconstruction"]) == 0
    [again] = json.loads((tmp_path / "report.json").read_text())["models"]
    assert (again["composition"], again["discriminator"]) == (model["composition"], model["discriminator"])
    assert "edits" not in again and len(rendered) == 2


def test_avatars_get_swaps_and_withheld_pairings(evaluate):
    [model] = evaluate("avatars", ["ood", "edits"], samples=2)["models"]
    assert model["out_of_distribution"]["withheld_pairings"]["samples"] == 2
    assert [edit["right"] for edit in model["edits"].values()] == [1, 1, 1, 1]


def test_two_copies_of_a_model_tie_and_their_votes_are_counted(evaluate, home, tmp_path):
    shutil.copytree(home / "models/mine", home / "models/twin")
    options = {"against": "twin", "only": ["reconstruction", "discriminator"], "discriminator_steps": 2}
    report = evaluate("mine", **options)
    assert report["models"][0] == report["models"][1] | {"name": "mine"} and report["models"][0]["votes"] == []
    assert "No votes have been cast" in (tmp_path / "report.html").read_text("utf-8")

    votes = Votes(home)
    votes.cast(report["study"], votes.pair().id, "left", "someone")
    again = evaluate("mine", **options)
    [mine], [twin] = (model["votes"] for model in again["models"])
    assert again["study"] == report["study"] and (mine["against"], mine["votes"]) == ("twin", 1)
    assert mine["won"] + twin["won"] == 1 and "of 1 blind votes" in " ".join(
        (tmp_path / "report.html").read_text("utf-8").split()
    )


def test_unlike_models_meet_at_one_size_and_their_differences_are_noted(evaluate):
    report = evaluate("stacks", ["ood"], against="mine", images="stacks", samples=2)
    ours, theirs = (model["out_of_distribution"]["two_towers"] for model in report["models"])
    assert report["size"] == 32 and ours["samples"] == 2 and "cannot make such prompts" in theirs["unavailable"]
    assert ["different rules" in note for note in report["notes"]] == [True, False]
    assert "libraries" in report["notes"][1]


def test_a_slow_model_draws_fewer_samples_by_default(evaluate, monkeypatch):
    monkeypatch.setattr("slotpaint.evaluation.run.DRAWING_SECONDS", 0)
    report = evaluate("mine", samples=None, images="shapes")
    assert report["samples"] == 10 and "Drawing is slow" in report["notes"][0]


def test_the_baseline_is_not_blurred_by_resizing(home):
    evaluated = EvaluatedModel(Catalogue(home, "cpu"), "mine")
    prompt = next(evaluated.random_prompts(0))
    own = evaluated.model.paint(evaluated.model.generate([Prompt(prompt)], decode), 32).permute(0, 2, 3, 1) * 255
    assert (evaluated.draw([prompt], 32) - own).abs().max() <= 0.5


def test_only_pictures_that_training_never_saw_are_used(evaluate, home, tmp_path):
    report = evaluate("mine", samples=50)
    assert report["samples"] == HELD_OUT // 2 and f"Only {HELD_OUT} pictures" in report["notes"][0]

    grown = draw_pictures(tmp_path / "grown", range(PICTURES + 10))
    assert evaluate("mine", samples=50, images=grown)["samples"] == (HELD_OUT + 10) // 2

    (tmp_path / "copies").mkdir()
    for file in grown.iterdir():
        Image.open(file).resize((96, 96)).save(tmp_path / "copies" / f"{file.stem}.jpg")
    assert evaluate("mine", samples=50, images=tmp_path / "copies")["samples"] == (HELD_OUT + 10) // 2

    # With no run, the trained-on pictures are not all known, so only the listed ones are safe.
    shutil.copytree(home / "models/mine", home / "models/shared")
    assert evaluate("shared", samples=50, images=grown)["samples"] == HELD_OUT // 2
    assert evaluate("shared", samples=50, images=draw_pictures(tmp_path / "new", range(100, 110)))["samples"] == 5
    with pytest.raises(slotpaint.InputError, match="no run folder"):
        evaluate("shared")


def test_a_folder_is_not_mistaken_for_the_built_in_set_of_its_name(evaluate, home, monkeypatch):
    monkeypatch.chdir(home)
    for images in (None, "scenes", "./scenes"):
        report = evaluate("mine", SKIPPABLE[:2], images=images)
        assert report["samples"] == HELD_OUT // 2 and "out_of_distribution" not in report["models"][0]
    assert "rendered afresh" in evaluate("scenes", samples=2)["data"]["unseen"]


def test_an_imported_model_is_measured_outside_its_library(evaluate, home, shared):
    numbers = {"slots": 4, "iterations": 3, "heads": 4, "slot_heads": 2, "minutes": 0.02}
    file, few = shared / "official-format/best_model.pt", draw_pictures(home / "few", range(10))
    slotpaint.import_checkpoint(file, name="theirs", images=few, data_dir=home, **numbers)
    report = evaluate("theirs", ["reconstruction", "concepts"], images=home / "scenes", samples=50)
    assert report["samples"] == (PICTURES - report["models"][0]["library_pictures"]) // 2
    assert "trained on is unknown" in report["notes"][0]


def test_names_stay_text(tmp_path):
    report, name = json.loads(STORED.read_text()), '<img src="x"> {{ 6 * 7 }}'
    tally = {"against": name, "votes": 2, "won": 1, "voters": 1}
    figures = report.pop("models")[0] | {"name": name, "votes": [tally]}
    shared = report | {"data": {"name": name, "unseen": ""}, "notes": [name]}
    picture = Image.new("RGB", (4, 4))
    write_report(tmp_path, shared, [ModelReport(figures, {"composition": picture}, {f"concept {name}": picture})])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert '<img src="x"' not in page and f"concept {escape(name).replace('&quot;', '&#34;')}" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nobody", "there is no model 'nobody'"),
        ("mine --against nobody", "against.model: there is no model 'nobody'"),
        ("mine --against mine", "against: must be another model"),
        ("mine --against shapes", "the models know different pictures"),
        ("mine --samples 1", "samples: must be from 2 to 40,000"),
        ("mine --feature-size 100", "must be a multiple of 14"),
        ("mine --skip edits,all", "skip: there is no 'all'"),
        ("mine --images nowhere", "images: 'nowhere' is neither a folder"),
        ("mine --images empty", "at least 4 are needed"),
        ("mine --inception text", "text is not TorchScript"),
        ("mine -o text", "out: text cannot be made a folder"),
    ],
)
def test_bad_input_is_named(home, tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "text").write_text("text")
    usual = ["--data-dir", str(home), "--inception", str(home / "colours.pt"), "--samples", "4"]
    assert main(["evaluate", *usual, *words.split()]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.rglob("report.*"))
