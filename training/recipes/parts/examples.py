"""`review.npz`: how alike a parts model's groups are, and a dozen pictures to show its parts on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from slotpaint.errors import InputError
from slotpaint.imaging.sheets import grid, overlay
from slotpaint.library.file import stored_arrays, write_arrays
from slotpaint.library.holdings import Holdings
from slotpaint.model.checkpoint import load_as, read_checkpoint
from slotpaint.model.families.parts.grouping import part_masks
from slotpaint.model.families.parts.network import PartsModel
from slotpaint.model.filters import levels, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import backbone_folder
from slotpaint.model.transforms import scaled_shape
from slotpaint.training.recipes.parts.merging import Groups, Linkage

VERSION = 1
FILE = "review.npz"
SHOWN = 12
COLUMNS = 6
SIDE = 192


@dataclass(frozen=True, eq=False)
class Example:
    picture: Pixels
    scores: Floats
    """(rows, columns, groups)."""

    @classmethod
    def of(cls, model: PartsModel, backbone: Backbone, picture: Pixels) -> "Example":
        found = model.find(backbone, picture)
        shown = picture[found.box]
        return cls(resize(shown, scaled_shape(shown.shape, SIDE / max(shown.shape[:2]))), found.scores)

    def mask(self, parts: Sequence[Groups], number: int) -> Floats:
        return np.asarray(resize(part_masks(self.scores, parts)[..., number].copy(), self.picture.shape))


def sheet_of_all(examples: Sequence[Example], parts: Sequence[Groups]) -> Image.Image:
    """Return the examples with each part but the background in a tint of its own."""
    tinted = []
    for each in examples:
        masks = [Image.fromarray(levels(each.mask(parts, number))) for number in range(1, len(parts))]
        tinted.append(overlay(Image.fromarray(each.picture), masks, 0.45))
    return grid(tinted, COLUMNS, SIDE)


def write_review(folder: Path, linkage: Linkage, examples: Sequence[Example]) -> None:
    arrays: dict[str, NDArray[Any]] = {}
    for number, example in enumerate(examples):
        arrays |= {f"picture-{number}": example.picture, f"scores-{number}": example.scores.astype(np.float16)}
    write_arrays(folder / FILE, VERSION, {"examples": len(examples)}, vars(linkage) | arrays)


def read_review(folder: Path) -> tuple[Linkage, list[Example]]:
    with stored_arrays(folder / FILE, VERSION) as (index, stored):
        examples = [Example(stored[f"picture-{n}"], stored[f"scores-{n}"]) for n in range(index["examples"])]
        return Linkage(stored["likeness"], stored["areas"]), examples


def save_without_examples(folder: Path, target: Path) -> None:
    """Write in `target` a model's review with nothing of any one picture, if the model has a review."""
    if (folder / FILE).exists():
        linkage, _ = read_review(folder)
        write_review(target, Linkage(linkage.likeness, linkage.areas.mean(0, keepdims=True)), [])


def restock(folder: Path, library: Holdings) -> None:
    """Give a model's review new examples, from the pictures that a library lists."""
    model = load_as(PartsModel, folder, read_checkpoint(folder), torch.device("cpu"))
    backbone = Backbone(backbone_folder(model.pretrained), model.device)
    examples = []
    for key in library.listed[:SHOWN]:
        with suppress(InputError):
            examples.append(Example.of(model, backbone, np.array(library.picture(key))))
    if not examples:
        raise InputError("model", "its library has no readable picture to show the parts on")
    write_review(folder, read_review(folder)[0], examples)
