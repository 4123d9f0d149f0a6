"""The paper's first experiment: autoencode MNIST's digits as clouds of points."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from slotpaint.errors import InputError
from slotpaint.model.completion.tspn import first
from slotpaint.training.data.mnist import load_mnist
from slotpaint.training.experiments.comparison import Budget, Comparison, split, split_points
from slotpaint.training.experiments.learner import predict
from slotpaint.training.experiments.methods import FIXED_START, METHODS, Method
from slotpaint.training.experiments.networks import Sizes
from slotpaint.training.experiments.pictures import cloud, write_sheet
from slotpaint.training.experiments.set_losses import chamfer
from slotpaint.training.experiments.sets import Examples, Prediction, chamfer_loss, size_rmse

SHOWN = 8
RESIZED = 128
SIZE_FACTORS = (0.5, 0.9, 1.0, 1.1, 1.5)
MANY = 1000


def point_clouds(digits: Tensor, side: int) -> Examples:
    """Turn digits (digits, 28, 28) into sets of x and y in [0, 1].

    A set has the pixels that are brighter than the training digits' mean. Blank digits are left out.
    """
    shrunk = F.adaptive_avg_pool2d(digits.float(), side)
    shrunk = shrunk[shrunk.flatten(1).any(-1)]
    ink = shrunk > shrunk[: split_points(len(shrunk))[0]].mean()
    present = first(ink.sum((1, 2)))
    if not present.any(-1).all():
        raise InputError("mnist", "some pictures have no pixel above the mean, so they are not MNIST's digits")
    elements = torch.zeros(*present.shape, 2)
    elements[present] = ink.nonzero()[:, [2, 1]] / (side - 1)
    return Examples(elements, present)


def run(mnist: Path | None, out: Path, sizes: Sizes, budget: Budget) -> dict[str, dict[str, Any]]:
    """Write `set-mnist.json` and `set-mnist.png`, and return each method's figures."""
    data = split(point_clouds(torch.from_numpy(load_mnist(mnist)), sizes.side))
    out.mkdir(parents=True, exist_ok=True)
    comparison = Comparison(data, sizes, budget, chamfer_loss)
    true = data.held_out
    rows = {"Input": _clouds(Prediction(true.elements, true.present.float()))}
    results = comparison.run({name: (name, chamfer) for name in (*METHODS, FIXED_START)}, _scores)
    records = {name: result.record for name, result in results.items()}
    rows |= {name: _clouds(predict(result.method, true.rows(slice(SHOWN)))) for name, result in results.items()}
    subset = true.rows(slice(RESIZED))
    for name in ("c-DSPN", "TSPN"):
        resized = _resized(results[name].method, subset, name == "TSPN")
        records[name]["chamfer_by_size"] = {asked: chamfer_loss(sets, subset) for asked, sets in resized.items()}
        last = list(resized)[-1]
        rows[f"{name}, {last}"] = _clouds(resized[last])
    spread, mean = torch.std_mean(true.sizes.float())
    set_sizes = {"mean": mean.item(), "spread": spread.item(), "largest": true.present.shape[1]}
    # What ignoring the input scores: each digit is answered with its neighbour.
    other = Prediction(true.elements.roll(1, 0), true.present.roll(1, 0).float())
    references = {"another_digit": _scores(other, true), "random_ink": _scores(_random_ink(true, sizes.side), true)}
    comparison.write(out / "set-mnist.json", records, set_sizes=set_sizes, **references)
    write_sheet(out / "set-mnist.png", rows)
    return {name: result.figures for name, result in results.items()}


def _scores(predicted: Prediction, true: Examples) -> dict[str, float]:
    spread, mean = torch.std_mean(predicted.present.sum(-1).float())
    errors = {"chamfer": chamfer_loss(predicted, true), "size_rmse": size_rmse(predicted, true)}
    return errors | {"size_mean": mean.item(), "size_spread": spread.item()}


def _random_ink(true: Examples, side: int) -> Prediction:
    """Return what a decoder scores that knows each digit exactly, but places each point on its ink independently."""
    generator = torch.Generator().manual_seed(0)
    chosen = true.present.float().multinomial(true.present.shape[1], True, generator=generator)
    within_pixel = (torch.rand(true.elements.shape, generator=generator) - 0.5) / (side - 1)
    return Prediction(true.elements.take_along_dim(chosen[..., None], 1) + within_pixel, true.present.float())


def _resized(method: Method, true: Examples, unbounded: bool) -> dict[str, Prediction]:
    """Predict sets of other sizes than the input's. c-DSPN cannot exceed the size of its learned set."""
    largest = true.present.shape[1]
    asked = {f"{factor:g} x size": (true.sizes * factor).round().long().clamp(1, largest) for factor in SIZE_FACTORS}
    for size in (largest, MANY) if unbounded else (largest,):
        asked[f"{size:,} points"] = torch.full_like(true.sizes, size)
    return {label: predict(method, true, sizes) for label, sizes in asked.items()}


def _clouds(sets: Prediction) -> list[Image.Image]:
    return [cloud(points[present]) for points, present in zip(sets.elements[:SHOWN], sets.present, strict=False)]
