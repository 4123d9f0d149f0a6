"""The evaluator, which measures every model on the same real pictures and at the same size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from statistics import fmean
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from slotpaint.evaluation.discriminator import training_curves
from slotpaint.evaluation.features import Features, frechet_distance
from slotpaint.evaluation.models import EvaluatedModel, PictureSlots
from slotpaint.evaluation.pictures import Cache, Halves, digest, in_blocks
from slotpaint.evaluation.segmentation import ari, foreground_ari, mean_iou
from slotpaint.events import Meter

COLUMNS = 10
GAP = 2
MOST_CONCEPTS = 10
THUMBNAIL = 96
Figures = dict[str, Any]
# So many of a set's first pictures are kept, for the discriminator, the voters and the report.
KEPT = 2000
MASK_ROWS = 4
LEAST_ERROR = 1e-6
MASK_MEASURES: dict[str, Callable[[Tensor, Tensor], float | None]] = {
    "ari": ari,
    "foreground_ari": foreground_ari,
    "miou": mean_iou,
}


def images_of(pictures: Tensor) -> list[Image.Image]:
    return [Image.fromarray(picture.numpy()) for picture in pictures]


def sheet(rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    """Lay out squares of one size on a transparent background. Small ones are enlarged, with sharp pixels."""
    side = rows[0][0].width * -(-THUMBNAIL // rows[0][0].width)
    step = side + GAP
    whole = Image.new("RGBA", (step * max(map(len, rows)) - GAP, step * len(rows) - GAP))
    for y, row in enumerate(rows):
        for x, picture in enumerate(row):
            whole.paste(picture.resize((side, side), Image.Resampling.NEAREST), (x * step, y * step))
    return whole


def mask_sheet(pictures: Tensor, splits: Sequence[PictureSlots]) -> Image.Image:
    """Return a sheet with a row for each picture: the picture, and then what each of its slots shows of it."""
    rows = []
    for picture, split in zip(pictures, splits, strict=True):
        masks = torch.cat([torch.ones(1, *picture.shape[:2]), split.masks_at(len(picture))])
        alphas = (20 + 235 * masks.clamp(0, 1)).byte()[..., None]
        rows.append(images_of(torch.cat([picture.expand(len(masks), -1, -1, -1), alphas], -1)))
    return sheet(rows)


def concept_sheets(evaluated: EvaluatedModel) -> dict[str, Image.Image]:
    """Return a row of thumbnails for each of the largest concepts, spread evenly over its slots."""
    library = evaluated.studio.library
    sheets = {}
    tiles = {name: library.built_in.tiles(name) for name in library.built_in.concepts}
    largest = sorted(tiles, key=lambda name: -len(tiles[name]))[:MOST_CONCEPTS]
    for name, listed in tiles.items():
        if name in largest and listed:
            shown = listed[:: max(1, len(listed) // COLUMNS)][:COLUMNS]
            sheets[name] = sheet([[library.thumbnail(tile.id).resize((THUMBNAIL, THUMBNAIL)) for tile in shown]])
    return sheets


@dataclass(frozen=True)
class Sample:
    """The features (pictures, features) of a set of real or drawn pictures, and the first of those pictures."""

    features: Tensor
    first: Tensor
    """(up to KEPT, side, side, 3) bytes"""


@dataclass(frozen=True)
class Reference:
    """Two samples of real pictures of one kind. Distances are measured to `target`."""

    halves: Halves
    target: Sample
    other: Sample

    @cached_property
    def floor(self) -> float:
        """The distance between the two halves, which a perfect model would score. It falls as the samples grow."""
        return frechet_distance(self.target.features, self.other.features)

    def figures(self, drawn: Sample) -> Figures:
        distance = frechet_distance(self.target.features, drawn.features)
        return {"samples": len(drawn.features), "frechet": distance, "floor": self.floor}


@dataclass
class ModelReport:
    """The figures and pictures that the report shows for one model."""

    figures: Figures
    sheets: dict[str, Image.Image] = field(default_factory=dict)
    """Contact sheets, under the names of the figures that they illustrate."""
    concepts: dict[str, Image.Image] = field(default_factory=dict)

    def show(self, name: str, drawn: Tensor, real: Tensor) -> None:
        """Add a row each of the first drawn and real pictures, which are never chosen by their looks."""
        for key, pictures in {name: drawn, f"real {name}": real}.items():
            self.sheets[key] = sheet([images_of(pictures[:COLUMNS])])


Results = dict[EvaluatedModel, ModelReport]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


class Evaluator:
    """Takes the measures that need only real pictures. It compares all pictures at `side` pixels."""

    def __init__(self, features: Features, cache: Cache, side: int) -> None:
        self._features = features
        self._cache = cache
        self.side = side

    def _features_of(self, block: Tensor) -> Tensor:
        key = f"{self._features.about} {block.shape} {digest(block.numpy().tobytes())}"
        return self._cache.get(key, lambda: {"features": self._features(block)})["features"]

    def _sample(self, title: str, count: int, blocks: Iterable[Tensor]) -> Sample:
        features = list[Tensor]()
        first = list[Tensor]()
        with Meter(title, count) as meter:
            for block in blocks:
                if sum(len(kept) for kept in first) < KEPT:
                    first.append(block)
                features.append(self._features_of(block))
                meter.add(len(block))
        return Sample(torch.cat(features), torch.cat(first)[:KEPT])

    def reference(self, title: str, halves: Halves) -> Reference:
        """Compute the features of both halves of the real pictures."""
        samples = (self._sample(title, half.count, half.blocks(self.side)) for half in halves)
        return Reference(halves, *samples)

    def compositions(self, title: str, evaluated: EvaluatedModel, prompts: Iterator[Tensor], count: int) -> Sample:
        """Draw the first `count` prompts, each (slots, vector_size), and return their sample."""
        # A model that cannot make such prompts says so before a progress bar appears.
        prompts = chain([next(prompts)], prompts)
        blocks = (evaluated.draw(list(islice(prompts, len(numbers))), self.side) for numbers in in_blocks(count))
        return self._sample(f"{evaluated.name}: {title}", count, blocks)

    def discriminate(self, title: str, real: Sample, other: Sample, steps: int, seed: int) -> Figures:
        """Return the training curves of a discriminator between two samples."""

        def train() -> dict[str, Tensor]:
            return training_curves(real.first, other.first, steps, seed, self._features.device, title)

        pictures = [digest(sample.first.numpy().tobytes()) for sample in (real, other)]
        curves = self._cache.get(f"discriminator of detail {pictures} {steps} {seed} {self._features.device}", train)
        return {name: curve.tolist() for name, curve in curves.items()}

    def reconstruct(self, evaluated: EvaluatedModel, reference: Reference, result: ModelReport) -> None:
        """Redraw real pictures from their slots, and add the errors, mask scores and sheets to `result`.

        The model reads the second half, so that a perfect one would score the floor and not 0.
        """
        real = reference.halves[1]
        errors = list[Tensor]()
        overlaps: list[Sequence[float | None]] = []

        def redrawn() -> Iterator[Tensor]:
            for numbers in in_blocks(real.count):
                block = real.block(numbers, self.side)
                given = block if self.side == evaluated.image_size else real.block(numbers, evaluated.image_size)
                encoded = evaluated.encode(given.pictures)
                drawn = evaluated.draw([picture.vectors for picture in encoded], self.side)
                errors.append((drawn / 255 - block.pictures / 255).square().mean((1, 2, 3)))
                for picture, labels in zip(encoded, () if block.labels is None else block.labels, strict=False):
                    owners = picture.owners(self.side)
                    overlaps.append([measure(owners, labels) for measure in MASK_MEASURES.values()])
                if not numbers.start:
                    result.show("reconstruction", drawn, block.pictures)
                    result.sheets["masks"] = mask_sheet(block.pictures[:MASK_ROWS], encoded[:MASK_ROWS])
                yield drawn

        sample = self._sample(f"{evaluated.name}: reconstructions", real.count, redrawn())
        error = torch.cat(errors)
        result.figures["reconstruction"] = reference.figures(sample) | {
            "mse": float(error.mean()) * 3 * self.side**2,
            "psnr": float((-10 * error.clamp_min(LEAST_ERROR).log10()).mean()),
        }
        if overlaps:
            means = map(_mean, zip(*overlaps, strict=True))
            result.figures["segmentation"] = {"samples": len(overlaps), **dict(zip(MASK_MEASURES, means, strict=True))}
