"""The paper's second experiment: from a picture to its objects' bounding boxes, on `scenes` in place of CLEVR."""

from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import find_objects
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from slotpaint.errors import InputError
from slotpaint.model.completion.tspn import first
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.data.sources import Wanted
from slotpaint.training.experiments.comparison import Budget, Comparison, Split, split
from slotpaint.training.experiments.learner import predict
from slotpaint.training.experiments.methods import METHODS
from slotpaint.training.experiments.networks import Sizes, check_encoder
from slotpaint.training.experiments.pictures import boxed, write_sheet
from slotpaint.training.experiments.set_losses import chamfer, hungarian
from slotpaint.training.experiments.sets import Examples, Prediction, average_precision, size_rmse
from slotpaint.training.find_source import find_source

LOSSES = {"Chamfer": chamfer, "Hungarian": hungarian}
THRESHOLDS = (0.3, 0.5, 0.7, 0.9, 0.95, 0.98, 0.99)
# A short trial finds nothing at the strict thresholds, so looser ones tell the trials apart.
TUNING_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
RENDERED_SIDE = 288
SHOWN = 6

Labelled = tuple[Image.Image, NDArray[np.integer] | None]


def boxes_of(labels: NDArray[np.integer]) -> Tensor:
    """Return the visible left, top, right and bottom of each label but 0, (objects, 4), in fractions."""
    edges = [(x.start, y.start, x.stop, y.stop) for y, x in filter(None, find_objects(labels.astype(np.int32)))]
    return torch.tensor(edges).reshape(-1, 4) / len(labels)


def with_boxes(labelled: Iterable[Labelled], side: int) -> Examples:
    """Return the pictures at `side` pixels, each with the set of its objects' boxes."""
    pictures = []
    boxes = []
    for picture, labels in labelled:
        if labels is None or not labels.any():
            raise InputError("data", "every picture needs a mask with at least one object")
        pictures.append(np.asarray(picture.resize((side, side), Image.Resampling.BOX)))
        boxes.append(boxes_of(labels))
    present = first(torch.tensor([len(objects) for objects in boxes]))
    return Examples(pad_sequence(boxes, True), present, torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2))


def load(folder: Path | None, count: int, side: int) -> Split:
    """Load the examples from a training run's data folder, or else render `count` new scenes."""
    if folder:
        try:
            data = Dataset(folder)
        except (OSError, ValueError, KeyError) as error:
            raise InputError("data", f"{folder} is not the `data` folder of a training run: {error}") from error
        labels = repeat(None) if data.labels is None else data.labels.numpy()
        stored = zip(map(Image.fromarray, data.large.numpy()), labels, strict=False)
        return split(with_boxes(stored, side), data.group_size)
    source = find_source("scenes", True)
    with TemporaryDirectory() as scratch:
        examples = source.examples(Wanted(RENDERED_SIDE, count, Path(scratch)))
        return split(with_boxes(((example.picture, example.labels) for example in examples), side), source.group_size)


def varied(examples: Examples) -> Examples:
    """Mirror half the examples and shuffle the colour channels, as a few thousand scenes are soon learnt by heart."""
    boxes, present, pictures = examples
    assert pictures is not None
    flip = torch.rand(len(boxes)) < 0.5
    mirrored = torch.stack([1 - boxes[..., 2], boxes[..., 1], 1 - boxes[..., 0], boxes[..., 3]], -1)
    pictures = pictures.flip(-1).where(flip[:, None, None, None], pictures)[:, torch.randperm(3)]
    return Examples(mirrored.where((flip[:, None] & present)[..., None], boxes), present, pictures)


def _tuning_error(predicted: Prediction, true: Examples) -> float:
    return 100 - float(np.mean([average_precision(predicted, true, threshold) for threshold in TUNING_THRESHOLDS]))


def run(folder: Path | None, count: int, out: Path, sizes: Sizes, budget: Budget) -> dict[str, dict[str, Any]]:
    """Write `boxes.json` and `boxes.png`, and return the figures of each method with each loss."""
    check_encoder(sizes)
    out.mkdir(parents=True, exist_ok=True)
    data = load(folder, count, sizes.side)
    comparison = Comparison(data, sizes, budget, _tuning_error, varied)
    true = data.held_out
    rows = {"Truth": _boxed(true, Prediction(true.elements, true.present.float()))}
    entries = {f"{name}, {kind}": (name, loss) for kind, loss in LOSSES.items() for name in METHODS}
    results = comparison.run(entries, _scores)
    rows |= {label: _boxed(true, predict(result.method, true)) for label, result in results.items()}
    comparison.write(out / "boxes.json", {label: result.record for label, result in results.items()})
    write_sheet(out / "boxes.png", rows)
    return {label: result.figures for label, result in results.items()}


def _scores(predicted: Prediction, true: Examples) -> dict[str, float]:
    precisions = {f"ap_{threshold}": average_precision(predicted, true, threshold) for threshold in THRESHOLDS}
    return precisions | {"size_rmse": size_rmse(predicted, true)}


def _boxed(examples: Examples, sets: Prediction) -> list[Image.Image]:
    assert examples.pictures is not None
    # Every other row, as a group's two pictures have the same objects.
    rows = range(len(examples.present))[: 2 * SHOWN : 2]
    return [boxed(examples.pictures[row], sets.elements[row][sets.present[row]]) for row in rows]
