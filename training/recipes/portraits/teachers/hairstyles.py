"""Fit the head that names hairstyles to the model-labelled `hairstyles.csv`, and print its cross-validated scores.

python -m slotpaint.training.recipes.portraits.teachers.hairstyles FOLDER_OF_THE_CC0_PORTRAITS
"""

import csv
import sys
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
import torch.nn.functional as F
from PIL import Image, ImageColor
from torch import Tensor

from slotpaint.imaging.colours import COLOURS
from slotpaint.model.checkpoint import load_as, read_checkpoint
from slotpaint.model.families.portraits.hairstyles import CHOICES, HEAD, JudgesHair
from slotpaint.model.filters import floats, levels, mix
from slotpaint.model.hairstyles import BALD, HEADWEAR
from slotpaint.model.portraits import HAIR, Floats
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import backbone_folder

DYES = [("blond", shade) for shade in ("#d9a760", "#e8cf9c", "#e0b878")] + [("ginger", "#c4571f")]
DYES += [(name, COLOURS[name]) for name in ("blond", "ginger", "red", "green", "blue", "purple", "pink")]
"""Few of the portraits have these colours, so copies of those with lighter hair are tinted."""
SHADES = 0.55, 0.95
DECAY = 1e-4
FOLDS = 5


def _examples(model: JudgesHair, folder: Path) -> Iterator[tuple[int, Floats, set[str]]]:
    """Yield each hair's fold, its vector and its labels. A tinted copy has only a colour."""
    backbone = Backbone(backbone_folder(model.pretrained), model.device)
    rng, dyes = np.random.default_rng(0), cycle(DYES)
    for number, row in enumerate(csv.DictReader(Path(__file__).with_suffix(".csv").read_text().splitlines())):
        subject = model.sketch(backbone, np.array(Image.open(folder / f"{row['portrait']}.jpg")))
        if subject is None or not (solid := subject.masks[..., HAIR] > 127).any():
            continue
        yield number % FOLDS, subject.vectors[HAIR], (labels := set(row["labels"].split()))
        if not labels & {"black", BALD, HEADWEAR}:
            dye, shade = next(dyes)
            colour = np.multiply(ImageColor.getrgb(shade), rng.uniform(*SHADES))
            tinted = levels(floats(subject.strands) * colour / subject.strands[solid].mean(0))
            if copy := model.sketch(backbone, mix(subject.pixels, tinted, floats(subject.masks[..., HAIR]))):
                yield number % FOLDS, copy.vectors[HAIR], {dye}


def _fitted(inputs: Tensor, targets: Tensor, classes: int) -> Tensor:
    """Return the matrix of a logistic regression, in which a rare class counts for more."""
    matrix = torch.zeros(inputs.shape[1], classes, requires_grad=True)
    optimiser = torch.optim.LBFGS([matrix], max_iter=200, line_search_fn="strong_wolfe")
    weights = targets.bincount(minlength=classes).clamp(1).rsqrt()

    def loss() -> Tensor:
        total = F.cross_entropy(inputs @ matrix, targets, weights) + DECAY * matrix[:-1].square().sum()
        [matrix.grad] = torch.autograd.grad(total, matrix)
        return total

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    return matrix.detach()


def main(folder: Path) -> None:
    model = load_as(JudgesHair, HEAD.parent, read_checkpoint(HEAD.parent), torch.device("cpu"))
    all_folds, vectors, labels = zip(*_examples(model, folder), strict=True)
    all_inputs, head = torch.from_numpy(model.style_inputs(np.stack(vectors))), {}
    for choice, names in CHOICES.items():
        rows = [row for row, own in enumerate(labels) if (own & set(names) if choice == "colour" else len(own) > 1)]
        targets = torch.tensor([max(n * (name in labels[row]) for n, name in enumerate(names)) for row in rows])
        inputs, folds, guesses = all_inputs[rows], torch.tensor(all_folds)[rows], targets.clone()
        for held in (folds == fold for fold in range(FOLDS)):
            guesses[held] = (inputs[held] @ _fitted(inputs[~held], targets[~held], len(names))).argmax(1)
        for number, name in enumerate(names):
            found, true = guesses == number, targets == number
            print(f"{name or 'not ' + choice}: {(found & true).sum()} of {true.sum()}, {(found & ~true).sum()} wrongly")
        head[choice] = _fitted(inputs, targets, len(names)).half().numpy()
    safetensors.numpy.save_file(head, HEAD)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
