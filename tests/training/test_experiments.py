import json
import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from slotpaint.cli import main
from slotpaint.errors import InputError
from slotpaint.model.completion.tspn import first
from slotpaint.training.data.dataset import Example, write_dataset
from slotpaint.training.data.mnist import load_mnist
from slotpaint.training.experiments import boxes, networks
from slotpaint.training.experiments.comparison import Budget, Comparison, split, split_points
from slotpaint.training.experiments.learner import Learner, predict
from slotpaint.training.experiments.methods import METHODS, build
from slotpaint.training.experiments.set_losses import chamfer, hungarian
from slotpaint.training.experiments.set_mnist import point_clouds
from slotpaint.training.experiments.sets import Examples, Prediction, average_precision, chamfer_loss, size_rmse

TINY = {"side": 16, "condition": 8, "encoder_width": 16, "width": 8, "depth": 1, "batch": 4}
DIGITS, BOXES = replace(networks.SMALL_DIGITS, **TINY), replace(networks.SMALL_BOXES, **TINY)


def squares(count):
    """Pictures of one to three white squares, with their labels."""
    rng = np.random.default_rng(0)
    for number in range(count):
        labels = np.zeros((32, 32), np.uint8)
        for label in range(1, number % 3 + 2):
            y, x = rng.integers(24), 10 * (label - 1)
            labels[y : y + 8, x : x + 8] = label
        yield Image.fromarray(labels > 0).convert("RGB"), labels


@pytest.fixture
def scenes():
    torch.manual_seed(0)
    return boxes.with_boxes(squares(16), 32)


@pytest.fixture
def clouds(scenes):
    return Examples(scenes.elements[..., :2], scenes.present)


def test_boxes_hug_what_shows_and_skip_a_hidden_object():
    labels = np.zeros((10, 10), np.uint8)
    labels[1:3, 4:9], labels[9, 0] = 1, 3
    torch.testing.assert_close(boxes.boxes_of(labels), torch.tensor([[0.4, 0.1, 0.9, 0.3], [0, 0.9, 0.1, 1]]))


def test_mirrored_boxes_still_hug_their_objects(scenes):
    varied = boxes.varied(scenes)
    assert not torch.equal(varied.elements, scenes.elements) and not varied.elements[~varied.present].any()
    for row, index in varied.present.nonzero():
        left, top, right, bottom = (32 * varied.elements[row, index]).round().long()
        assert varied.pictures[row, :, top:bottom, left:right].sum() == 3 * 64 * 255


def test_average_precision_by_hand():
    a, b, miss = [0, 0, 0.4, 0.4], [0.5, 0.5, 1, 1], [0.6, 0, 0.9, 0.2]
    true = Examples(torch.tensor([[a, b, miss]]), torch.tensor([[True, True, False]]))
    # The last has an IoU of 0.8 with b. The second is a duplicate, and the third lies on padding.
    offered = torch.tensor([[a, a, miss, [0.5, 0.5, 1, 0.9]]])

    def score(confidence, threshold=0.5):
        return average_precision(Prediction(offered, torch.tensor([confidence])), true, threshold)

    assert score([1.0, 0, 0, 1]) == 100 and score([0.0, 0, 0, 0]) == 0
    assert score([1.0, 0, 0, 1], 0.9) == 25
    assert score([1.0, 1, 1, 1]) == 50
    assert score([0.9, 0.8, 0.7, 0.6]) == 75
    assert score([0.8, 0, 0.9, 0.7]) == pytest.approx(200 / 3)


def test_predicting_nothing_is_not_a_perfect_score(clouds):
    nothing = Prediction(torch.zeros(16, 3, 2), torch.zeros(16, 3))
    assert chamfer_loss(nothing, clouds) > 0.01
    assert size_rmse(nothing, clouds) == pytest.approx(math.sqrt((6 + 5 * 4 + 5 * 9) / 16))


@pytest.mark.parametrize("name", METHODS)
def test_a_few_steps_lower_every_methods_loss(clouds, name):
    method = build(name, DIGITS, clouds, chamfer)
    optimiser, losses = torch.optim.Adam(method.parameters(), 1e-2), []
    for _ in range(12):
        optimiser.zero_grad()
        losses.append(method.loss(clouds))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.parametrize("name", METHODS)
def test_boxes_are_predicted_from_the_picture_alone(scenes, name):
    method = build(name, BOXES, scenes, hungarian).eval()
    blind = Examples(torch.zeros_like(scenes.elements), torch.ones_like(scenes.present), scenes.pictures)
    found = []
    for examples in (scenes, blind):
        torch.manual_seed(1)
        found.append(predict(method, examples))
    torch.testing.assert_close(*found)


def test_dspn_is_equivariant_ignores_its_batch_and_learns_through_its_steps(clouds):
    method = build("DSPN", replace(DIGITS, step_size=5), clouds, hungarian)
    method.loss(clouds).backward()
    assert method.set_encoder.pool.knots.grad.any()
    before = predict(method, clouds)
    assert before.confidence.min() >= 0 and before.confidence.max() <= 1
    method.start.data = method.start.data.flip(0)
    torch.testing.assert_close(predict(method, clouds.rows(slice(2))).elements, before.elements[:2].flip(1))


@pytest.mark.parametrize(("loss", "every_step"), [(chamfer, True), (chamfer, False), (hungarian, True)])
def test_only_chamfer_scores_dspns_earlier_steps(clouds, loss, every_step):
    method = build("c-DSPN", replace(DIGITS, descent_steps=1, every_step=every_step), clouds, loss)
    sets = method.start.expand(16, -1, -1), predict(method, clouds, clouds.sizes).elements
    start, last = (loss(elements, clouds.present, *clouds.trimmed()).mean() for elements in sets)
    torch.testing.assert_close(method.loss(clouds), (start + last) / 2 if every_step and loss is chamfer else last)


@pytest.mark.parametrize("name", ["DSPN", "c-DSPN"])
def test_the_baselines_refuse_a_size_that_they_cannot_give(clouds, name):
    with pytest.raises(InputError, match="sizes"):
        predict(build(name, DIGITS, clouds, chamfer), clouds, torch.full((16,), 4))


def test_a_diverged_learner_stops_with_its_weights_whole(clouds):
    method = build("c-DSPN", DIGITS, clouds, chamfer)
    learner = Learner(method, lambda _: clouds._replace(elements=clouds.elements * torch.nan), 60)
    learner.advance(1)
    assert learner.diverged and learner.steps == 1 and all(p.isfinite().all() for p in method.parameters())


@pytest.mark.parametrize("count", [16, 17, 1001, 24_000])
def test_the_split_divides_no_group(count):
    validation, held_out = split_points(count, 2)
    assert 0 < validation < held_out < count and validation % 2 == held_out % 2 == 0


def test_tuning_keeps_the_best_of_five_trials_and_never_sees_the_held_out(clouds):
    data, errors = split(clouds), iter([3, math.nan, 2, 1, 4])

    def error(predicted, true):
        assert true is data.validation
        return next(errors)

    best, trials = Comparison(data, DIGITS, Budget(1e-6, 0, torch.device("cpu")), error).tune("DSPN", chamfer)
    assert len(trials) == 5
    assert best == replace(DIGITS, learning_rate=3 * DIGITS.learning_rate, step_size=DIGITS.step_size / 4)


def test_real_digits_become_their_bright_pixels(shared):
    digits = torch.from_numpy(load_mnist(shared / "data/mnist.npz")[:64])
    found = point_clouds(digits, 28)
    x, y = (27 * found.elements[0, found.present[0]]).round().long().T
    bright = digits[0] > digits[:48].float().mean()
    assert bright[y, x].all() and len(x) == bright.sum()
    assert torch.equal(found.present, first(found.sizes))


def test_the_set_mnist_command(tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "SMALL_DIGITS", replace(DIGITS, side=7))
    np.savez(tmp_path / "digits.npz", images=[np.asarray(p.convert("L").resize((28, 28))) for p, _ in squares(16)])
    flags = ["--mnist", str(tmp_path / "digits.npz"), "--minutes", "1e-6", "--out", str(tmp_path)]
    assert main(["experiment", "set-mnist", "--device", "cpu", *flags]) == 0
    methods = json.loads((tmp_path / "set-mnist.json").read_text())["methods"]
    assert tuple(methods)[:3] == METHODS and methods["TSPN"]["chamfer_by_size"]["1,000 points"] > 0
    assert (tmp_path / "set-mnist.png").exists()


def test_the_boxes_command(tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "SMALL_BOXES", BOXES)
    examples = (Example(str(row), str(row), *pair) for row, pair in enumerate(squares(16)))
    write_dataset(tmp_path / "data", examples, (32, 32), ["back", "objects"], 2)
    flags = ["--data", str(tmp_path / "data"), "--minutes", "1e-6", "--out", str(tmp_path)]
    assert main(["experiment", "boxes", "--device", "cpu", *flags]) == 0
    figures = json.loads((tmp_path / "boxes.json").read_text())
    assert figures["examples"] == {"training": 12, "validation": 2, "held_out": 2}
    assert len(figures["methods"]) == 6 and "ap_0.99" in figures["methods"]["c-DSPN, Hungarian"]
    assert (tmp_path / "boxes.png").exists()


@pytest.mark.parametrize(
    ("flags", "field"),
    [
        ("set-mnist --minutes 0", "minutes"),
        ("set-mnist --minutes nan", "minutes"),
        ("set-mnist --seed -1", "seed"),
        ("set-mnist --mnist absent.npz", "mnist"),
        ("boxes --data absent", "data"),
        ("boxes --pictures 3", "pictures"),
        ("boxes --encoder resnet34", "encoder"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, capsys, flags, field):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(networks, "find_spec", lambda name: None)
    assert main(["experiment", *flags.split()]) == 1
    assert f"experiment: {field}: " in capsys.readouterr().err


def test_only_the_command_line_imports_the_experiments():
    root, wanted = Path(__file__).parents[2], re.compile(r"import.*\bexperiments\b|\.experiments\b")
    files = [
        file for top in ("slotpaint", "server", "editing", "model", "training") for file in (root / top).rglob("*.py")
    ]
    importers = [file for file in files if file.parent.name != "experiments" and wanted.search(file.read_text("utf-8"))]
    assert importers == [root / "slotpaint/cli.py"]
